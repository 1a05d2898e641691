"""SOGFS."""

from __future__ import annotations

import time
from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, laplacian

from autofs.plugin import Context
from autofs_plugins._sparse.columns import sample_rows
from autofs_plugins._sparse.graph import GRAPH_ROWS, nearest_rows, spectral_embedding
from autofs_plugins._sparse.linalg import Scatter, row_norms
from autofs_plugins._sparse.selector import Problem, StructureSelector
from autofs_plugins.baselines.reweighted import minimise

_ROUNDS = 6


def adaptive_graph(points: np.ndarray, neighbours: int) -> tuple[sparse.csr_array, float]:
    """The S that minimises Σ dᵢⱼsᵢⱼ + αᵢsᵢⱼ² with rows that sum to 1, made symmetric, and the mean α.

    Each αᵢ is the largest that leaves row i with no more than ``neighbours`` links.
    """
    nearest, distances = nearest_rows(points, neighbours + 1)
    margins = distances.max(axis=1, keepdims=True) - distances
    totals = margins.sum(axis=1, keepdims=True)
    shares = np.divide(margins, totals, out=np.full(margins.shape, 1 / margins.shape[1]), where=totals > 0)
    starts = np.arange(len(points) + 1) * nearest.shape[1]
    graph = sparse.csr_array((shares.ravel(), nearest.ravel(), starts), (len(points), len(points)))
    return (graph + graph.T) / 2, float(totals.mean() / 2)


@dataclass(eq=False, repr=False)
class SOGFS(StructureSelector):
    """Selection with structured optimal graph learning (Nie, Zhu and Li, 2021).

    It minimises Σ‖Wᵀxᵢ − Wᵀxⱼ‖²sᵢⱼ + αsᵢⱼ² + γ‖W‖₂,₁ over orthonormal W and a graph S that is to fall into
    ``n_components`` pieces. Six rounds update W, the graph's spectral embedding and S in turn. The embedding's weight
    in the distances doubles while there are too few pieces, and halves while there are too many. Unlike the paper, W
    has ``n_components`` columns and starts from PCA. The parameters and the attributes are those of ``UDFS``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 10))
    >>> SOGFS(k=2).fit_transform(X).shape
    (100, 2)
    """

    k: int = 100
    n_components: int | None = None
    _: KW_ONLY
    penalty: float = 1.0
    n_neighbors: int = 5
    scale: bool | str = "auto"
    random_state: int | None = 0
    context: Context | None = None

    def _solve(self, problem: Problem) -> np.ndarray:
        rng = self._rng()
        x, pieces = sample_rows(problem.x, GRAPH_ROWS, rng), self._clusters(problem)
        scatter = Scatter(x)
        w = scatter.components(self._width(problem, scatter)).axes
        graph, pull = adaptive_graph(x, self.n_neighbors)[0], 1.0
        for _ in range(_ROUNDS):
            w, history = self._smoothest(x, laplacian(graph).tocsr(), w, problem.deadline)
            if time.monotonic() > problem.deadline:
                break
            projected = x @ w
            weight = pull * adaptive_graph(projected, self.n_neighbors)[1]
            embedding = spectral_embedding(graph, pieces, rng)
            graph, _ = adaptive_graph(np.hstack([projected, weight**0.5 * embedding]), self.n_neighbors)
            pull *= 2.0 ** np.sign(pieces - connected_components(graph > 0)[0])
        self.loadings_, self.objective_ = self._in_all_columns(w), np.array(history)
        return row_norms(w)

    def _smoothest(
        self, x: np.ndarray, matrix: sparse.csr_array, start: np.ndarray, deadline: float
    ) -> tuple[np.ndarray, list[float]]:
        diagonal = np.sum(x * (matrix @ x), axis=0)
        unit = diagonal.mean() or 1
        return minimise(
            lambda w: x.T @ (matrix @ (x @ w)) / unit,
            diagonal / unit,
            start,
            weight=self.penalty,
            power=1,
            deadline=deadline,
        )
