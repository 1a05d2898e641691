"""From the X, y, weights and validation rows that ``AutoFS`` is given, to one table with named roles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.table.cells import MARKERS, object_text
from autofs.table.frames import to_frame, to_series


def with_roles(
    X: Any, y: Any, weights: Any, names: Mapping[str, str | None]
) -> tuple[pl.DataFrame, dict[str, str | None], list[str]]:
    """One table with the target and the weights, their names there, and the names of ``X``'s other columns.

    Values take the ``names`` of their roles, or else one that is free.
    """
    frame, roles = to_frame(X), dict[str, str | None]()
    y = str(y) if _is_name(X, y) else y
    inputs = [name for name in frame.columns if not (isinstance(y, str) and name == y)]
    for role, values in (("target", y), ("weight", weights)):
        if values is None or isinstance(values, str):
            roles[role] = values
            continue
        column = _one_column(values, role)
        if len(column) != frame.height:
            raise UserError(f"X has {frame.height} rows, but the {role} has {len(column)} values.")
        name = column.name
        while name in frame.columns:
            name += "_"
        roles[role] = name = names.get(role) or name
        frame = pl.DataFrame(frame.to_dict() | {name: column})
    return frame, roles, inputs


def validation_rows(validation: Any, roles: Mapping[str, str | None]) -> pl.DataFrame | None:
    """One table, with the target and the weights under their names in the training table."""
    if validation is None:
        return None
    X, y, weights = (
        (*validation, None, None)[:3] if isinstance(validation, tuple) else (validation, None, None)
    )
    frame = with_roles(X, y, weights, roles)[0]
    weight = roles["weight"]
    return (
        frame if weight is None or weight in frame.columns else frame.with_columns(pl.lit(1.0).alias(weight))
    )


def _is_name(X: Any, y: Any) -> bool:
    """Whether ``y`` names a column. A tuple may hold the target's values instead."""
    return isinstance(y, str | Integral) or (isinstance(y, tuple) and y in list(getattr(X, "columns", ())))


def own_values(X: Any, y: Any) -> np.ndarray | None:
    """The target's values before they are read, whether ``y`` holds them or names a frame's column."""
    if _is_name(X, y):
        y = X[y] if y in getattr(X, "columns", ()) else None
    if y is None:
        return None
    if isinstance(y, pl.Series) and y.dtype == pl.String:
        # Unlike pandas, polars leaves a file's "NA" as it is.
        y = y.replace([*MARKERS], None)
    return np.asarray(y.to_list() if hasattr(y, "to_list") else y, dtype=object).ravel()


def label_objects(classes: Sequence[Any], y: np.ndarray | None) -> dict[Any, Any]:
    """Labels that a pipeline holds as text, such as the intervals of ``pandas.cut``, by that text."""
    plain = str | int | float | np.generic | None
    found = (
        {} if y is None or not classes else {object_text(one): one for one in y if not isinstance(one, plain)}
    )
    return {label: found[label] for label in classes} if {*classes} <= found.keys() else {}


def _one_column(values: Any, role: str) -> pl.Series:
    """A series, or a table's only column, named for its role unless it has a name."""
    if len(getattr(values, "shape", ())) < 2:
        return to_series(values).alias(str(getattr(values, "name", None) or role))
    if values.shape[1] != 1:
        raise UserError(f"The {role} has {values.shape[1]} columns. Give one value for each row.")
    column = to_frame(values).to_series()
    return column if hasattr(values, "columns") else column.alias(role)


def column_names(names: Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in (() if names is None else names)]
