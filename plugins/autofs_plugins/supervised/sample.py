"""The rows that a ranking is computed on, as numbers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from sklearn.model_selection import KFold

Folds = list[tuple[np.ndarray, np.ndarray]]

_ROWS_OF_EACH_CLASS = 50
_MOST_LEVELS = 250
_FEWEST_ROWS_OF_A_LEVEL = 3
_SMOOTHING = 10.0


@dataclass(frozen=True, eq=False)
class Sample:
    """``values`` has NaN for a missing number and codes for categories. ``classes`` is 0 for regression."""

    values: np.ndarray
    categorical: np.ndarray
    y: np.ndarray
    classes: int
    folds: Folds
    rows: np.ndarray
    weights: np.ndarray | None = None

    @cached_property
    def targets(self) -> np.ndarray:
        """The target as centred columns: one for a number or two classes, else one for each class."""
        wide = np.eye(self.classes)[self.y] if self.classes > 2 else self.y.astype(float)[:, None]
        wide = wide - wide.mean(axis=0)
        return wide / (np.linalg.norm(wide) / np.sqrt(len(wide)) or 1.0)

    @cached_property
    def matrix(self) -> np.ndarray:
        """Complete, standardised columns. A category stands as its out-of-fold target mean."""
        matrix = self.values.copy()
        for column in np.flatnonzero(self.categorical):
            matrix[:, column] = _target_means(matrix[:, column].astype(int), self.targets, self.folds)
        missing = np.isnan(matrix)
        matrix[missing] = 0.0
        # Scaling first keeps the squares of huge values finite.
        matrix /= np.maximum(np.abs(matrix).max(axis=0), np.finfo(float).tiny)
        matrix -= matrix.sum(axis=0) / np.maximum((~missing).sum(axis=0), 1)
        matrix[missing] = 0.0
        spread = matrix.std(axis=0)
        matrix /= np.where(spread > 1e-12, spread, np.inf)
        return matrix

    @cached_property
    def correlation(self) -> np.ndarray:
        """The size of each column's correlation with the target."""
        return np.linalg.norm(self.matrix.T @ self.targets, axis=1) / len(self.y)


def draw(
    frame: pl.DataFrame,
    y: np.ndarray,
    classes: int,
    size: int,
    folds: Folds | None,
    weights: np.ndarray | None,
    seed: int,
) -> Sample:
    """About ``size`` rows, in their order, with every class present and the folds cut down to them."""
    rows = np.arange(len(y))
    if len(y) > size:
        shuffled = np.random.default_rng(seed).permutation(len(y))
        labels = y[shuffled]
        of_each = min(_ROWS_OF_EACH_CLASS, size // max(classes, 1) + 1)
        rare = [shuffled[labels == code][:of_each] for code in range(classes)]
        rows = np.unique(np.concatenate([shuffled[:size], *rare]))
        place = np.full(len(y), -1)
        place[rows] = np.arange(len(rows))
        moved = [(place[train], place[test]) for train, test in folds or []]
        folds = [(train[train >= 0], test[test >= 0]) for train, test in moved]
        frame, y, weights = frame[rows], y[rows], None if weights is None else weights[rows]
    folds = [(train, test) for train, test in folds or [] if len(train) and len(test)]
    if not folds:
        folds = list(KFold(min(5, len(y)), shuffle=True, random_state=seed).split(y))
    return Sample(*_as_numbers(frame), y, classes, folds, rows, weights)


def _is_quantity(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean


def _as_numbers(frame: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    categorical = np.array([not _is_quantity(dtype) for dtype in frame.dtypes])
    values = np.empty(frame.shape, order="F")
    for place, column in enumerate(frame):
        if categorical[place]:
            values[:, place] = _codes(column)
        else:
            values[:, place] = (
                column.to_physical() if column.dtype.is_temporal() else column.cast(float)
            ).to_numpy()
    values[np.isinf(values)] = np.nan
    return values, categorical


def _codes(column: pl.Series) -> np.ndarray:
    """Codes by frequency. Missing is a level, and rare levels share one, so an identifier carries nothing."""
    levels = column.cast(pl.String).rank("dense").fill_null(0).to_numpy()
    counts = np.bincount(levels)
    common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    common = common[counts[common] >= _FEWEST_ROWS_OF_A_LEVEL]
    codes = np.full(len(counts), len(common))
    codes[common] = np.arange(len(common))
    return codes[levels]


def _target_means(codes: np.ndarray, targets: np.ndarray, folds: Folds) -> np.ndarray:
    levels = codes.max() + 1
    means = np.zeros_like(targets)
    for train, test in folds:
        sums = np.zeros((levels, targets.shape[1]))
        np.add.at(sums, codes[train], targets[train] - targets[train].mean(axis=0))
        means[test] = (sums / (np.bincount(codes[train], minlength=levels) + _SMOOTHING)[:, None])[
            codes[test]
        ]
    # With several classes, the direction in which the levels differ most stands for them all.
    projected = means @ np.linalg.eigh(means.T @ means)[1][:, -1]
    return np.where(np.abs(projected) > 1e-9, projected, 0.0)
