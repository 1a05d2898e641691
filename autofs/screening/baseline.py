"""The model of the raw columns, whose residual the candidates are screened against."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from autofs.plugin.context import Context
from autofs.scoring.objectives import Objective
from autofs.scoring.splits import Split
from autofs.screening.linear import LinearLearner
from autofs.screening.residuals import Learner, Matrix, OutOfFoldModel
from autofs.screening.signal import binned_signal
from autofs.screening.terms import AdditiveModel
from autofs.terms import Kind

# Screening reads a sample of the rows, and the most telling raw columns.
MOST_ROWS, _MOST_COLUMNS = 20_000, 120


@dataclass(frozen=True, eq=False)
class Baseline:
    learner: Learner
    fit: OutOfFoldModel
    importances: Mapping[str, float]

    @cached_property
    def additive(self) -> AdditiveModel:
        return AdditiveModel(self.learner, self.fit)


def sample_rows(
    height: int, folds: Sequence[Split], classes: int, seed: int, most: int = MOST_ROWS
) -> tuple[np.ndarray, list[Split]]:
    """The rows that screening reads, and the folds as positions among them. Each class costs a tree a round."""
    size = int(most / max(1, classes / 3) ** 0.8)
    rows = np.sort(np.random.default_rng(seed).permutation(height)[:size])
    parts = [[np.flatnonzero(np.isin(rows, side)) for side in fold] for fold in folds]
    return rows, [(train, test) for train, test in parts if len(train) and len(test)]


def shared_baseline(
    frame: pl.DataFrame,
    y: np.ndarray,
    rows: np.ndarray,
    cv: Sequence[Split],
    context: Context,
    seed: int,
    threads: int,
) -> Baseline:
    """It is fitted once for all the plugins that have the same rows, folds and target."""
    state, kinds, cache = context._state, context.kinds, {}
    if state.raw is not None and state.raw.height == frame.height:
        frame, kinds, cache = state.raw, state.raw_kinds, state.baselines
    parts = (np.asarray(y), rows, np.array(len(context.classes)), *(test for _, test in cv))
    key = hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()
    if key not in cache:
        learner = learner_for(y, context.weights, context.objective, rows, cv, context, seed, threads)
        cache[key] = _fit(frame, kinds, rows, learner)
    return cache[key]


def learner_for(
    y: np.ndarray,
    weights: np.ndarray | None,
    objective: Objective,
    rows: np.ndarray,
    cv: Sequence[Split],
    context: Context,
    seed: int,
    threads: int,
) -> Learner:
    """Of these ``rows``. It is linear if the run's evaluator is."""
    kind, weights = (
        LinearLearner if context.is_linear else Learner,
        None if weights is None else weights[rows],
    )
    return kind(y[rows], len(context.classes), cv, weights, seed, threads, objective)


def _fit(frame: pl.DataFrame, kinds: Mapping[str, Kind], rows: np.ndarray, learner: Learner) -> Baseline:
    def matrix(chosen: list[str]) -> Matrix:
        columns = [
            pl.zeros(len(rows), eager=True)
            if kinds[name] == "constant"
            else frame.get_column(name).alias("x")[rows]
            for name in chosen
        ]
        return Matrix.of(columns, len(rows))

    names = list(kinds)
    if len(names) > _MOST_COLUMNS:
        batches = (matrix(names[start : start + 100]) for start in range(0, len(names), 100))
        signal = np.concatenate([binned_signal(b.values[:, learner.tested], learner.chance) for b in batches])
        names = [names[i] for i in np.sort(np.argsort(-signal, kind="stable")[:_MOST_COLUMNS])]
    fit = learner.fit(matrix(names))
    shares = fit.importances / (fit.importances.sum() or 1)
    return Baseline(learner, fit, dict(zip(names, shares.tolist(), strict=True)))
