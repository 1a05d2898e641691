"""What both solvers start from, and what they return."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from autofs_plugins._sparse.graph import neighbour_graph, soft_clusters, spectral_embedding
from autofs_plugins._sparse.linalg import Scatter

_COMPONENTS = 128
_NEIGHBOURS = 5


@dataclass(frozen=True)
class Start:
    """The rows in their top principal ``axes``, the first W, and the first Z with rows that sum to 1."""

    points: np.ndarray
    axes: np.ndarray
    w: np.ndarray
    graph: sparse.csr_array


@dataclass(frozen=True)
class Settings:
    """The limits s₁, s₂ and r, and the rest of a solver's parameters."""

    rows: int
    entries: int
    rank: int
    temperature: float
    max_iter: int
    deadline: float


@dataclass(frozen=True)
class Solution:
    """The orthonormal W, its row-sparse copy P, its entry-sparse copy Q, and the objective's history."""

    w: np.ndarray
    p: np.ndarray
    q: np.ndarray
    history: list[float]


def graph_start(x: np.ndarray, width: int, rng: np.random.RandomState) -> Start:
    """Z starts as the mean over each row's neighbours, and W along that graph's clusters."""
    top = Scatter(x).components(max(_COMPONENTS, width))
    width = min(width, len(top.values))
    graph = neighbour_graph(x, top.first(3 * max(width, 2)), _NEIGHBOURS)
    # Centring removes the constant eigenvector, so one more is needed for a W of full rank.
    target = x.T @ soft_clusters(spectral_embedding(graph, width + 1, rng)).astype(x.dtype)
    w = np.linalg.svd(target, full_matrices=False)[0][:, :width]
    mean = sparse.diags_array(1 / graph.sum(axis=1)) @ graph
    return Start(x @ top.axes, top.axes, w, mean.astype(x.dtype))
