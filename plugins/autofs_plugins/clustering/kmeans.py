"""The papers' k-means: many runs from plain k-means++ starts, computed side by side."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

_MAX_ITER = 300
_TOLERANCE = 1e-4
# The most distances held at once.
_BLOCK = 1_000_000


def plain_starts(x: np.ndarray, clusters: int, seeds: Sequence[int]) -> np.ndarray:
    """k-means++ with one candidate a step, as runs × clusters × columns.

    scikit-learn's default keeps the best of several candidates, and scores higher than the published tables.
    """
    draws = np.array([np.random.RandomState(seed).random_sample(clusters) for seed in seeds])
    squares = np.einsum("ij,ij->i", x, x)
    weights = np.ones((len(seeds), len(x)))
    picks = np.empty(draws.shape, dtype=np.intp)
    for number in range(clusters):
        totals = weights.cumsum(axis=1)
        picked = picks[:, number] = (totals < draws[:, [number]] * totals[:, -1:]).sum(axis=1)
        distances = np.maximum(squares[picked, None] - 2 * x[picked] @ x.T + squares, 0, dtype=np.float64)
        weights = np.minimum(weights, distances) if number else distances
    return x[picks]


def assign(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The nearest centre of each row in each run, as rows × runs."""
    runs, clusters, columns = centres.shape
    flat = centres.reshape(-1, columns)
    offset = 0.5 * np.einsum("ij,ij->i", flat, flat)
    labels = np.empty((len(x), runs), dtype=np.intp)
    size = max(_BLOCK // len(flat), 1)
    for start in range(0, len(x), size):
        closeness = x[start : start + size] @ flat.T
        closeness -= offset
        labels[start : start + size] = closeness.reshape(-1, runs, clusters).argmax(axis=2)
    return labels


def lloyd(x: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Iterate each run until its centres stop moving. A cluster that empties keeps its centre."""
    centres, active = starts.copy(), np.arange(len(starts))
    clusters, tolerance = starts.shape[1], _TOLERANCE * x.var(axis=0).mean()
    for _ in range(_MAX_ITER):
        old = centres[active]
        slots = (assign(x, old) + clusters * np.arange(len(active))).ravel()
        members = sparse.csc_array(
            (np.ones(len(slots), x.dtype), slots, np.arange(len(x) + 1) * len(active)),
            shape=(len(active) * clusters, len(x)),
        )
        counts = np.bincount(slots, minlength=members.shape[0]).reshape(-1, clusters, 1).astype(x.dtype)
        new = np.where(counts > 0, (members @ x).reshape(old.shape) / np.maximum(counts, 1), old)
        centres[active] = new
        active = active[np.sum((new - old) ** 2, axis=(1, 2)) > tolerance]
        if not len(active):
            break
    return centres
