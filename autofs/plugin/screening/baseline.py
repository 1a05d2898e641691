"""The model of the raw columns, whose residual the candidates are screened against."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from autofs.plugin.context import RAW_COLUMNS, Context
from autofs.plugin.screening.residuals import Learner, Matrix, OutOfFoldModel
from autofs.plugin.screening.signal import binned_signal
from autofs.scoring.splits import Split

# Screening reads a sample of the rows, and the most telling raw columns.
MOST_ROWS, _MOST_COLUMNS = 20_000, 120


@dataclass(frozen=True, eq=False)
class Baseline:
    """The model of the raw columns, which all plugins fitted on the same rows share."""

    rows: np.ndarray
    cv: list[Split]
    learner: Learner
    fit: OutOfFoldModel
    importances: Mapping[str, float]


def fit_baseline(
    frame: pl.DataFrame, y: np.ndarray, folds: Sequence[Split], context: Context, seed: int, threads: int
) -> Baseline:
    frame, kinds = context._memo.get(RAW_COLUMNS, (frame, context.kinds))
    classes, weights = len(context.classes), context.weights
    size = int(MOST_ROWS / max(1, classes / 3) ** 0.8)
    rows = np.sort(np.random.default_rng(seed).permutation(frame.height)[:size])
    position = np.full(frame.height, -1)
    position[rows] = np.arange(len(rows))
    parts = [
        tuple(inside[inside >= 0] for inside in (position[train], position[test])) for train, test in folds
    ]
    cv = [(train, test) for train, test in parts if len(train) and len(test)]
    learner = Learner(y[rows], classes, cv, None if weights is None else weights[rows], seed, threads)
    names = list(kinds)

    def matrix(chosen: list[str]) -> Matrix:
        return Matrix.of([frame.get_column(name).alias("x")[rows] for name in chosen], len(rows))

    if len(names) > _MOST_COLUMNS:
        batches = (matrix(names[start : start + 100]) for start in range(0, len(names), 100))
        signal = np.concatenate([binned_signal(b.values[:, learner.tested], learner.chance) for b in batches])
        names = [names[i] for i in np.sort(np.argsort(-signal, kind="stable")[:_MOST_COLUMNS])]
    fit = learner.fit(matrix(names))
    shares = fit.importances / (fit.importances.sum() or 1)
    return Baseline(rows, cv, learner, fit, dict(zip(names, shares.tolist(), strict=True)))
