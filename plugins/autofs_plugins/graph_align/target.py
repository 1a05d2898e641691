"""F, the soft cluster indicators that the chosen columns should explain."""

from __future__ import annotations

import numpy as np

from autofs_plugins._sparse.graph import neighbour_graph, soft_clusters, spectral_embedding
from autofs_plugins._sparse.linalg import Scatter

# Multiples of the number of clusters. Several of each make the choice less sensitive to that number.
_GRAPH_COMPONENTS = (2, 3, 5)
_EMBEDDING_WIDTHS = (0.7, 1.0, 1.4)


def graph_target(x: np.ndarray, clusters: int, neighbours: int, rng: np.random.RandomState) -> np.ndarray:
    """Spectral embeddings of three widths side by side, from the sum of three neighbour graphs."""
    top = Scatter(x).components(max(_GRAPH_COMPONENTS) * clusters)
    first, *others = (
        neighbour_graph(x, top.first(times * clusters), neighbours) for times in _GRAPH_COMPONENTS
    )
    # One eigenvector alone is constant, and says nothing.
    widths = [max(round(times * clusters), 2) for times in _EMBEDDING_WIDTHS]
    embedding = spectral_embedding(sum(others, first), max(widths), rng)
    blocks = [soft_clusters(embedding[:, :width]) for width in widths]
    return np.hstack([f / (np.linalg.norm(f.T @ f) ** 0.5 or 1) for f in blocks]).astype(x.dtype)
