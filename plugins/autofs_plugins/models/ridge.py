"""Ridge regression on a sparse matrix, cross-fitted."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

_STEPS = 60
MOST_ROWS = 100_000
_PENALTIES = (1.0, 4.0, 16.0, 64.0, 256.0)

Design = Callable[[pl.DataFrame], sparse.csr_array]


def cross_fit_ridge(
    frame: pl.DataFrame, design: Design, y: np.ndarray, cv: Sequence[tuple[np.ndarray, np.ndarray]]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Out-of-fold predictions, and the weights and intercept of a fit on all rows, or on a fair part of many."""
    used = _thinned(np.arange(len(y)), MOST_ROWS)
    x = design(frame[used])

    def among_used(rows: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(used, rows))

    train, test = (
        _thinned(among_used(rows), MOST_ROWS // 4) for rows in max(cv, key=lambda fold: len(fold[0]))
    )
    penalty, least = _PENALTIES[0], np.inf
    for candidate in _PENALTIES:
        weights, intercept = ridge(x[train], y[used[train]], candidate)
        error = np.mean((x[test] @ weights + intercept - y[used[test]]) ** 2)
        if error > least:
            break
        penalty, least = candidate, error
    predictions = np.full(y.shape, np.nan)
    for train, test in cv:
        rows = among_used(train)
        weights, intercept = ridge(x[rows], y[used[rows]], penalty)
        whole = len(used) == len(y)
        predictions[test] = (x[test] @ weights if whole else apply(frame[test], design, weights)) + intercept
    return predictions, *ridge(x, y[used], penalty)


def apply(frame: pl.DataFrame, design: Design, weights: np.ndarray) -> np.ndarray:
    return np.vstack([design(batch) @ weights for batch in frame.iter_slices(MOST_ROWS // 4)])


def ridge(x: sparse.csr_array, y: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """Weights and intercepts for all of ``y``'s columns, as one system. ``x`` is centred without being made dense."""
    rows, mean, across = len(y), np.asarray(x.mean(axis=0)).ravel(), x.T
    right = across @ (y - y.mean(axis=0))
    diagonal = np.bincount(x.indices, x.data**2, x.shape[1]) - rows * mean**2 + penalty

    def normal_equations(flat: np.ndarray) -> np.ndarray:
        weights = flat.reshape(right.shape)
        return across @ (x @ weights) - rows * np.outer(mean, mean @ weights) + penalty * weights

    system = LinearOperator((right.size, right.size), normal_equations, dtype=float)
    scaling = sparse.diags_array(np.repeat(1 / diagonal, y.shape[1]))
    weights = cg(system, right.ravel(), rtol=3e-4, maxiter=_STEPS, M=scaling)[0].reshape(right.shape)
    return weights, y.mean(axis=0) - mean @ weights


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]
