"""Forward and backward selection for least squares, scored on held-out folds.

The result is that of scikit-learn's ``SequentialFeatureSelector`` with a linear model and squared error. That
class gives no order and refits for every candidate. Here each step moves the coefficients along one direction
for each candidate, so that all candidates are scored at once from the folds' Gram matrices.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from autofs_plugins.supervised.sample import Folds

# A ridge this small changes no choice, and keeps duplicate columns solvable.
_RIDGE = 1e-6


def sequential_order(X: np.ndarray, Y: np.ndarray, folds: Folds, *, forward: bool) -> Iterator[int]:
    """The columns in the order in which they are added, or removed."""
    moments = zip(*(_moments(X, Y, train, test) for train, test in folds), strict=True)
    gram, cross, test_gram, test_cross = (np.stack(part) for part in moments)
    width = X.shape[1]
    directions = np.tile(np.eye(width), (len(folds), 1, 1)) if forward else np.linalg.inv(gram)
    coefficients = np.zeros_like(cross) if forward else directions @ cross
    # Adding a column removes its part of ``pull``, the residual's covariance; removing one, its coefficient.
    pivots, pull = (gram, cross) if forward else (directions.copy(), -coefficients)
    test_directions = test_gram @ directions
    slope = test_gram @ coefficients - test_cross
    left = np.ones(width, dtype=bool)
    for _ in range(width):
        diagonal = np.maximum(np.einsum("fjj->fj", pivots), _RIDGE / 10)
        steps = pull / diagonal[:, :, None]
        curvature = np.einsum("fij,fij->fj", directions, test_directions)
        change = 2 * (steps * (directions.mT @ slope)).sum(axis=2) + curvature * (steps**2).sum(axis=2)
        chosen = int(np.argmin(np.where(left, change.sum(axis=0), np.inf)))
        yield chosen
        left[chosen] = False
        step, share = steps[:, [chosen]], pivots[:, [chosen]] / diagonal[:, chosen, None, None]
        slope += test_directions[:, :, [chosen]] * step
        pull -= pivots[:, :, [chosen]] * step
        for matrix in (directions, test_directions, pivots):
            matrix -= matrix[:, :, [chosen]] * share


def _moments(X: np.ndarray, Y: np.ndarray, train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, ...]:
    x_mean, y_mean = X[train].mean(axis=0), Y[train].mean(axis=0)
    fitted, held = X[train] - x_mean, X[test] - x_mean
    return (
        fitted.T @ fitted / len(train) + _RIDGE * np.eye(X.shape[1]),
        fitted.T @ (Y[train] - y_mean) / len(train),
        held.T @ held / len(test),
        held.T @ (Y[test] - y_mean) / len(test),
    )
