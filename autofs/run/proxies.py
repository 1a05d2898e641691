"""Warnings about kept features that stand in for a dropped column, such as a postcode for a protected trait."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from autofs.fitting.jobs import JobResult
from autofs.table.cells import level_codes
from autofs.table.variation import Variation
from autofs.terms import Notice

# The share of a dropped column's variation that one feature must explain.
_EXPLAINED = 1 / 3
_MOST_ROWS, _BINS = 10_000, 16


def proxy_notices(dropped: pl.DataFrame, scored: JobResult) -> Iterator[Notice]:
    """One for each dropped column that a single feature of the verdict's model tells much of."""
    if not (dropped.width and scored.samples):
        return
    sample, kept = scored.samples[0], {one.name for one in scored.features}
    every = 1 + len(sample.split[0]) // _MOST_ROWS
    features = sample.columns.train.gather_every(every).get_columns()
    levels = {column.name: _levels(column) for column in features if column.name in kept}
    for column in dropped[sample.split[0][::every]].get_columns():
        if (known := column.is_not_null().to_numpy()).sum() < 2 or column.dtype == pl.Datetime:
            continue
        values = column.drop_nulls().rank("dense").to_numpy()
        variation = Variation.of(values, "regression" if column.dtype == pl.Float64 else "multiclass")
        shares = {name: variation.explained(codes[known]) for name, codes in levels.items()}
        found = [
            f"{name!r} ({share:.0%})"
            for name, share in sorted(shares.items(), key=lambda pair: -pair[1])
            if share >= _EXPLAINED and variation.beyond_chance(share, levels[name][known], len(levels))
        ]
        if found:
            more = f" and {len(found) - 3} more" * (len(found) > 3)
            yield Notice(
                "proxy",
                column.name,
                f"The dropped column {column.name!r} can be told from {', '.join(found[:3])}{more}, by that share of "
                "its variation. If it must not be used, drop the columns behind these too.",
            )


def _levels(column: pl.Series) -> np.ndarray:
    """Labels, or bins of about equal size. Level 0 is for missing values."""
    if column.dtype == pl.String or column.n_unique() <= 4 * _BINS:
        return level_codes(column)
    return (1 + column.rank("min").cast(pl.Int64) * _BINS // (len(column) + 1)).fill_null(0).to_numpy()
