"""Whatever the caller passes, as a polars frame, labels and folds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy.sparse import issparse
from sklearn.model_selection import check_cv

from autofs.plugin import Context, UserError
from autofs_plugins.switchtab.batches import Labels

MAX_INFERRED_CLASSES = 20
MAX_CLASSES = 1_000


def as_frame(X: Any) -> pl.DataFrame:
    """Columns with no names are called x0, x1, …"""
    if issparse(X):
        raise UserError("switchtab does not take sparse input. Convert it with .toarray().")
    if not isinstance(X, pl.DataFrame | pd.DataFrame):
        array = np.asarray(X, dtype=None if hasattr(X, "dtype") else object)
        if array.ndim != 2:
            raise UserError(
                f"switchtab takes rows and columns, not {array.ndim} dimensions. Reshape your data."
            )
        names = [f"x{i}" for i in range(array.shape[1])]
        if array.dtype.kind in "biuf":
            return pl.DataFrame(dict(zip(names, array.T, strict=True)))
        X = pd.DataFrame(array, columns=names)
    if isinstance(X, pd.DataFrame):
        names = [str(name) for name in X.columns]
        if len(set(names)) < len(names):
            raise UserError("Two columns have the same name. Rename one of them.")
        X = pl.DataFrame({name: _series(column) for name, (_, column) in zip(names, X.items(), strict=True)})
    for name, kind in X.schema.items():
        if kind.is_nested() or kind == pl.Object:
            raise UserError(f"switchtab cannot read the column {name!r}, of type {kind}. Drop or unpack it.")
    return X


def aligned(X: Any, columns: list[str], named: bool) -> pl.DataFrame:
    """The training ``columns`` of ``X``: by name where both tables have names, else by position."""
    frame = as_frame(X)
    if named and hasattr(X, "columns"):
        present = set(frame.columns)
        if missing := [name for name in columns if name not in present]:
            raise UserError(f"The column {missing[0]!r} was there in training and is missing now. Add it.")
        return pl.DataFrame([frame[name] for name in columns])
    if frame.width != len(columns):
        raise UserError(
            f"X has {frame.width} features, but SwitchTab is expecting {len(columns)} "
            "features as input. Give the columns that it was trained on."
        )
    return pl.DataFrame(dict(zip(columns, frame, strict=True)))


def _series(column: pd.Series) -> pl.Series:
    if column.dtype.kind == "c":
        raise UserError("Complex data not supported. Give the real and imaginary parts as two columns.")
    if column.dtype == object:
        column = column.convert_dtypes()
    if column.dtype == object and pd.api.types.infer_dtype(column) in ("date", "time", "decimal"):
        return pl.Series(column)
    if column.dtype.kind == "O":
        column = column.astype("string")
    return pl.Series(column)


def as_labels(y: Any, rows: int, context: Context | None) -> tuple[Labels | None, list[str]]:
    """The labels, or ``None`` if no row has one, and the classes' names."""
    if y is None or (context and context.task == "clustering"):
        return None, []
    array = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if array.shape not in ((rows,), (rows, 1)):
        raise UserError(f"y has the shape {array.shape}. Give one label for each of the {rows} rows.")
    column = pd.Series(array.ravel(), copy=False)
    if column.isna().all():
        return None, []
    if column.dtype == object:
        column = column.convert_dtypes()
    weights = None if context is None or context.weights is None else np.asarray(context.weights, float)
    if weights is not None and (weights.shape != (rows,) or not np.isfinite(weights).all()):
        raise UserError(
            f"The weights do not fit the table. Give one finite weight for each of the {rows} rows."
        )
    if context and context.classes:
        names = list(context.classes)
        return Labels(column.to_numpy(float, na_value=np.nan), len(names), weights), names
    if context.task == "regression" if context else _is_quantity(column):
        if column.dtype.kind not in "biuf":
            raise UserError("The target of a regression must hold numbers. Convert it, or change the task.")
        values = column.to_numpy(float, na_value=np.nan)
        if np.isinf(values).any():
            raise UserError("The target holds an infinite value. Remove that row, or leave its target blank.")
        return Labels(values, 0, weights), []
    codes, classes = pd.factorize(column, sort=True)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise UserError(
            f"The target has {len(classes)} class(es), and switchtab takes 2 to {MAX_CLASSES}. Check it."
        )
    names = [
        str(int(label) if isinstance(label, float) and label.is_integer() else label) for label in classes
    ]
    return Labels(np.where(codes < 0, np.nan, codes), len(classes), weights), names


def _is_quantity(column: pd.Series) -> bool:
    if column.dtype.kind not in "iuf":
        return False
    return bool((column.dropna() % 1 != 0).any()) or column.nunique() > MAX_INFERRED_CLASSES


def fold_masks(cv: Any, labels: Labels, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each fold's training and test rows. A number of folds is shuffled, and stratified for classes."""
    rows = len(labels.values)
    if isinstance(cv, int | np.integer):
        if cv < 2:
            raise UserError(f"cv is {cv}, and out-of-fold predictions need at least 2 folds.")
        order = rng.permutation(rows)
        strata = labels.values if labels.classes else np.isnan(labels.values)
        fold = np.empty(rows, np.int32)
        fold[order[np.argsort(strata[order], kind="stable")]] = np.arange(rows, dtype=np.int32) % cv
        yield from ((fold != k, fold == k) for k in range(min(cv, rows)))
        return
    known = np.nan_to_num(labels.values, nan=-1)
    for train_rows, test_rows in check_cv(cv).split(np.empty((rows, 0)), known):
        train, test = np.zeros((2, rows), bool)
        train[train_rows], test[test_rows] = True, True
        if (train & test).any():
            raise UserError("A fold of cv trains on its own test rows. Give folds whose two parts are apart.")
        yield train, test
