"""The fast solver: Z = ABᵀ less its diagonal, and projected Adam steps on batches of rows."""

from __future__ import annotations

import math
import time

import numpy as np
from scipy import sparse

from autofs_plugins._adam import Adam
from autofs_plugins._sparse.contrast import double_contrast
from autofs_plugins._sparse.linalg import keep_entries, keep_rows, polar, shrinking_budgets
from autofs_plugins.dscofs_cl.problem import Settings, Solution, Start

_BATCH = 128
_SHRINKING_SHARE = 0.8
_GRAPH_RATE = 0.002


class FactoredGraph:
    """Z = ABᵀ less its diagonal. A step moves only a batch's rows of A and B, so its cost is free of n."""

    def __init__(
        self, points: np.ndarray, graph: sparse.csr_array, rank: int, rng: np.random.RandomState
    ) -> None:
        # B spans the smoothest signals on the graph, and ABᵀ is the graph's action on those.
        b = rng.standard_normal((len(points), rank)).astype(points.dtype)
        for _ in range(2):
            for _ in range(4):
                b = (b + graph @ b) / 2
            b = polar(b)
        self.points, self.a, self.b, self.summary = points, graph @ b, b, b.T @ points
        self.adam_a, self.adam_b = (Adam(b, _GRAPH_RATE / math.sqrt(len(b))) for _ in range(2))

    def rebuild(self, batch: np.ndarray) -> np.ndarray:
        """The batch's rows of ZX."""
        diagonal = np.sum(self.a[batch] * self.b[batch], axis=1, keepdims=True)
        return self.a[batch] @ self.summary - diagonal * self.points[batch]

    def step(self, batch: np.ndarray, by_rebuilt: np.ndarray) -> None:
        rows, a, b = self.points[batch], self.a[batch], self.b[batch]
        by_diagonal = np.sum(by_rebuilt * rows, axis=1, keepdims=True)
        self.a[batch] -= self.adam_a.step(by_rebuilt @ self.summary.T - by_diagonal * b, batch)
        change = self.adam_b.step(rows @ (by_rebuilt.T @ a) - by_diagonal * a, batch)
        self.b[batch] -= change
        self.summary -= change.T @ rows


def solve_factored(start: Start, settings: Settings, rate: float, rng: np.random.RandomState) -> Solution:
    """Shrink the row budget over the first 80% of the steps. The history holds each batch's loss."""
    graph = FactoredGraph(start.points, start.graph, settings.rank, rng)
    w, adam = start.w, Adam(start.w, rate / math.sqrt(len(start.w)))
    budgets = shrinking_budgets(len(w), settings.rows, max(int(_SHRINKING_SHARE * settings.max_iter), 1))
    budgets += [settings.rows] * (settings.max_iter - len(budgets))
    history = []
    for budget in budgets:
        batch = rng.permutation(len(start.points))[:_BATCH]
        loss = double_contrast(
            start.points[batch], graph.rebuild(batch), start.axes.T @ w, settings.temperature
        )
        history.append(loss.value)
        graph.step(batch, loss.rebuilt)
        w = w - adam.step(start.axes @ loss.projection)
        w = polar(keep_entries(keep_rows(w, budget), settings.entries))
        if time.monotonic() > settings.deadline:
            break
    return Solution(w, keep_rows(w, settings.rows), keep_entries(w, settings.entries), history)
