"""Ridge regression on a sparse matrix, cross-fitted."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

_STEPS = 60
_MOST_ROWS = 150_000
_PENALTIES = (1.0, 4.0, 16.0, 64.0, 256.0)


def cross_fit_ridge(
    x: sparse.csr_array, y: np.ndarray, cv: Sequence[tuple[np.ndarray, np.ndarray]]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Out-of-fold predictions, and the weights and intercept of a fit on all rows."""
    train, test = (_thinned(rows, _MOST_ROWS // 6) for rows in max(cv, key=lambda fold: len(fold[0])))
    penalty, least = _PENALTIES[0], np.inf
    for candidate in _PENALTIES:
        weights, intercept = ridge(x[train], y[train], candidate)
        error = np.mean((x[test] @ weights + intercept - y[test]) ** 2)
        if error > least:
            break
        penalty, least = candidate, error
    predictions = np.full(y.shape, np.nan)
    for train, test in cv:
        rows = _thinned(train, _MOST_ROWS)
        weights, intercept = ridge(x[rows], y[rows], penalty)
        predictions[test] = x[test] @ weights + intercept
    rows = _thinned(np.arange(len(y)), _MOST_ROWS)
    return predictions, *ridge(x[rows], y[rows], penalty)


def ridge(x: sparse.csr_array, y: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """Conjugate gradients for all of ``y``'s columns at once, on ``x`` centred without making it dense."""
    rows, mean, across = len(y), np.asarray(x.mean(axis=0)).ravel(), x.T
    diagonal = (np.bincount(x.indices, x.data**2, x.shape[1]) - rows * mean**2 + penalty)[:, None]
    residual = across @ (y - y.mean(axis=0))
    weights, direction = np.zeros_like(residual), residual / diagonal
    size = first = (residual * direction).sum(axis=0)
    for _ in range(_STEPS):
        if (size <= 1e-7 * first).all():
            break
        pushed = across @ (x @ direction) - rows * np.outer(mean, mean @ direction) + penalty * direction
        step = size / np.maximum((direction * pushed).sum(axis=0), 1e-300)
        weights += step * direction
        residual -= step * pushed
        before, size = size, (residual**2 / diagonal).sum(axis=0)
        direction = residual / diagonal + size / np.maximum(before, 1e-300) * direction
    return weights, y.mean(axis=0) - mean @ weights


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]
