"""The graph alignment estimator."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import numpy as np

from autofs.plugin import Context
from autofs_plugins._sparse.columns import sample_rows
from autofs_plugins._sparse.graph import GRAPH_ROWS, neighbour_graph, soft_clusters, spectral_embedding
from autofs_plugins._sparse.linalg import Scatter
from autofs_plugins._sparse.selector import Problem, StructureSelector
from autofs_plugins.graph_align.greedy import align


@dataclass(eq=False, repr=False)
class GraphAlign(StructureSelector):
    """Select the columns that explain the rows' neighbour graph with the least redundancy.

    F is the spectral embedding of a nearest-neighbour graph on at most 2,000 sampled rows. Columns are
    added greedily to maximise Σⱼ‖Fᵀxⱼ‖² / √(Σᵢⱼ(xᵢ·xⱼ)²), which is the alignment of their linear kernel
    with FFᵀ. A column whose own alignment is under 0.4 of the best waits until the others are taken.
    The choice for a smaller ``k`` is the start of the choice for a larger one.

    Parameters
    ----------
    k : int
        How many columns to keep. A table with fewer keeps them all.
    n_components : int, optional
        About how many clusters the rows form. By default it is the run's number of clusters, or
        else √(rows / 2) up to 30.
    n_neighbors : int
        Each row's neighbours in the graph.
    scale : "auto" or bool
        Whether to standardise the columns. ``"auto"`` does so when their units seem to differ.
    random_state : int, optional
        Seeds the row sample and the eigensolver.
    context : Context, optional
        Filled in by a run.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        1 for the first column chosen, falling evenly with the order of choice.
    objective_ : array
        The alignment, from 0 to 1, after each choice.
    scaled_ : bool
        Whether the columns were standardised.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 30))
    >>> X[:100, :3] += 6
    >>> GraphAlign(k=3, n_components=2).fit(X).get_support(indices=True)
    array([0, 1, 2])
    """

    k: int = 100
    n_components: int | None = None
    _: KW_ONLY
    n_neighbors: int = 5
    scale: bool | str = "auto"
    random_state: int | None = 0
    context: Context | None = None

    def _solve(self, problem: Problem) -> np.ndarray:
        rng = self._rng()
        x = sample_rows(problem.x, GRAPH_ROWS, rng).astype(np.float32)
        # One eigenvector alone is constant, and says nothing.
        clusters = max(self._clusters(problem), 2)
        graph = neighbour_graph(x, Scatter(x).components(3 * clusters), self.n_neighbors)
        target = soft_clusters(spectral_embedding(graph, clusters, rng)).astype(x.dtype)
        order, history = align(x, target, problem.k, problem.deadline)
        self.objective_ = np.array(history)
        return 1 - np.argsort(order) / len(order)
