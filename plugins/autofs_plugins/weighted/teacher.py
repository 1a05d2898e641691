"""A small network on the numbers, and the directions in which its prediction changes."""

from __future__ import annotations

import numpy as np

from autofs.plugin import Screen
from autofs_plugins.models.design import tuning_split
from autofs_plugins.models.network_math import predict, train
from autofs_plugins.models.outcome import Outcome

_NETWORKS, _PROBED_ROWS, _STEP = 2, 600, 0.2
_SHARED, _CLUSTERS, _SINGLE, _ROUNDS = 3, 12, 40, 8


def slopes(screen: Screen, x: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Some rows of the standardised ``x``, and at each the slope along each column of the output that changes most."""
    y, shares = Outcome.of(screen).values, bool(screen.context.classes)
    y = y if shares else (y - y.mean()) / (y.std() or 1)
    splits = [tuning_split(screen, random.permutation(len(x)), 0.1) for _ in range(_NETWORKS)]
    spent = screen.context.pace("training", screen.context.seconds_left / 3)
    layers = train(x, y, splits, shares, int(random.integers(2**31)), spent)
    rows = random.permutation(len(x))[:_PROBED_ROWS]

    def at(shift: np.ndarray) -> np.ndarray:
        return predict(layers, (x[rows] + shift).astype(np.float32), shares).mean(axis=0)

    found = np.stack([at(step) - at(-step) for step in _STEP * np.eye(x.shape[1])], axis=2)
    return rows, found[np.arange(len(rows)), (found**2).sum(axis=2).argmax(axis=1)].astype(float)


def directions(slopes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Those that all rows share, those of clusters of rows, and those of single rows with a steep slope."""

    def main_axes(some: np.ndarray) -> np.ndarray:
        return np.linalg.eigh(some.T @ some)[1].T[::-1]

    sizes = (slopes**2).sum(axis=1) + 1e-30
    single = slopes[random.choice(len(slopes), _SINGLE, p=sizes / sizes.sum())]
    axes = single[:_CLUSTERS] / (np.linalg.norm(single[:_CLUSTERS], axis=1, keepdims=True) + 1e-30)
    for _ in range(_ROUNDS):
        nearest = np.abs(slopes @ axes.T).argmax(axis=1)
        axes = np.array([main_axes(slopes[nearest == cluster])[0] for cluster in np.unique(nearest)])
    return np.vstack([main_axes(slopes)[:_SHARED], axes, single])
