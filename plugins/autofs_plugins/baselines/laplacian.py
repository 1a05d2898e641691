"""The Laplacian score."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import numpy as np

from autofs.plugin import Context
from autofs_plugins._sparse.columns import sample_rows
from autofs_plugins._sparse.graph import GRAPH_ROWS, link, nearest_rows
from autofs_plugins._sparse.selector import Problem, StructureSelector


def smoothness(x: np.ndarray, neighbours: int) -> np.ndarray:
    """1 − fᵀLf / fᵀDf for each column f, on a heat kernel scaled to the neighbours' distances."""
    nearest, distances = nearest_rows(x, neighbours)
    graph = link(nearest, np.exp(-distances / (distances.mean() or 1)))
    degrees = graph.sum(axis=1)
    x = x - degrees @ x / degrees.sum()
    spread = degrees @ x**2
    return np.divide(
        np.sum(x * (graph @ x), axis=0), spread, out=np.full(len(spread), -1.0), where=spread > 0
    )


@dataclass(eq=False, repr=False)
class LaplacianScore(StructureSelector):
    """Keep the columns that vary least between neighbouring rows (He, Cai and Niyogi, 2005).

    ``scores_`` is 1 less the Laplacian score. The parameters are those of ``GraphAlign``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 10))
    >>> X[:50, :2] += 6
    >>> LaplacianScore(k=2).fit(X).get_support(indices=True)
    array([0, 1])
    """

    k: int = 100
    _: KW_ONLY
    n_neighbors: int = 5
    scale: bool | str = "auto"
    random_state: int | None = 0
    context: Context | None = None

    def _solve(self, problem: Problem) -> np.ndarray:
        return smoothness(sample_rows(problem.x, GRAPH_ROWS, self._rng()), self.n_neighbors)
