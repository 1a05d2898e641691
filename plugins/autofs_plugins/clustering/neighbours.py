"""Estimating columns from the nearest rows, with no column helping to find its own neighbours."""

from __future__ import annotations

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neighbors import KNeighborsRegressor

_GROUPS, _SKETCH, _COPY_DISTANCE = 4, 64, 0.1


class NeighbourMeans:
    """A column of ``y`` that ``x`` holds is estimated without the quarter of ``x``'s columns that it is in.

    Otherwise a column of pure noise would earn its place by estimating itself.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray, neighbours: int) -> None:
        y, columns = y.reshape(len(y), -1), np.arange(x.shape[1])
        sources = _sources(x, y)
        self.means, self.parts = y.mean(axis=0), []
        groups = np.where(sources < 0, -1, sources % _GROUPS)
        for group in np.unique(groups):
            if len(used := columns[columns % _GROUPS != group]):
                model = KNeighborsRegressor(min(neighbours, len(x))).fit(x[:, used], y[:, groups == group])
                self.parts.append((used, groups == group, model))

    def predict(self, x: np.ndarray) -> np.ndarray:
        estimates = np.tile(self.means, (len(x), 1))
        for used, estimated, model in self.parts:
            estimates[:, estimated] = model.predict(x[:, used])
        return estimates


def _sources(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The column of ``x`` that each of ``y`` is, up to its unit and its filled gaps, or -1."""
    mixing = np.random.default_rng(0).normal(size=(len(x), _SKETCH))
    mixing -= mixing.mean(axis=0)
    nearest, distances = pairwise_distances_argmin_min(y.T @ mixing, x.T @ mixing, metric="cosine")
    return np.where(distances < _COPY_DISTANCE, nearest, -1)
