"""Cross-fitting for a representation that learns from the target and has none of its own, such as LDA."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from autofs.pipeline.blocks import output_columns
from autofs.plugin import Spec
from autofs.scoring.splits import Split


def needs_cross_fitting(spec: Spec, estimator: Any) -> bool:
    """A class that writes its own ``fit_transform``, or takes ``cv``, is trusted to do it."""
    writer = next((one for one in type(estimator).__mro__ if "fit_transform" in vars(one)), None)
    is_plain = writer is None or writer.__module__ == "sklearn.base"
    return spec.needs_target and is_plain and not hasattr(estimator, "cv") and not spec.needs_time


def cross_fitted(
    new: Callable[[], Any], x: Any, y: np.ndarray, cv: Sequence[Split], whole: list[pl.Series]
) -> list[pl.Series]:
    """``whole`` are the columns from a fit on all the rows. A row that no fold tests has no value."""
    columns = [column.clear(len(column)) for column in whole]
    for train, test in cv:
        estimator = new()
        estimator.fit(_rows(x, train), y[train])
        part = output_columns(estimator.transform(_rows(x, test)), len(test))
        for column, values, reference in zip(columns, part, whole, strict=False):
            # A direction's sign is arbitrary, so each fold takes that of the whole.
            is_flipped = values.dtype != pl.String and _correlation(values, reference[test]) < -0.5
            column.scatter(test, -values if is_flipped else values)
    return columns


def _rows(x: Any, rows: np.ndarray) -> Any:
    return x.iloc[rows].reset_index(drop=True) if hasattr(x, "iloc") else x[rows]


def _correlation(one: pl.Series, other: pl.Series) -> float:
    return float(np.nan_to_num(pl.select(pl.corr(pl.lit(one), pl.lit(other))).item() or 0))
