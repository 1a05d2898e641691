"""The rows' neighbour graph and its spectral embedding."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from autofs_plugins._sparse.linalg import Components, unit_rows

# Graphs are built on a sample of this many rows, so that time stays linear in the table's length.
GRAPH_ROWS = 2000


def nearest_rows(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's ``count`` nearest other rows, in no order, and the squared distances to them."""
    count = min(count, len(points) - 1)
    distances = points @ (-2 * points.T)
    squares = np.einsum("ij,ij->i", points, points)
    distances += squares
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    return nearest, np.maximum(np.take_along_axis(distances, nearest, axis=1) + squares[:, None], 0)


def link(nearest: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """The symmetric graph that joins two rows when either is among the other's nearest."""
    rows, count = nearest.shape
    graph = sparse.csr_array((weights.ravel(), nearest.ravel(), np.arange(rows + 1) * count), (rows, rows))
    return graph.maximum(graph.T)


def neighbour_graph(x: np.ndarray, top: Components, count: int) -> sparse.csr_array:
    """Neighbours by the angle between rows of U·S^½.

    The root damps the first components, which in images are mostly lighting.
    """
    nearest, _ = nearest_rows(unit_rows(x @ top.axes / top.values**0.25), count)
    return link(nearest, np.ones(nearest.shape))


def spectral_embedding(graph: sparse.csr_array, count: int, rng: np.random.RandomState) -> np.ndarray:
    """The top ``count`` eigenvectors of the normalised adjacency.

    Subspace iteration with a Chebyshev filter finds them. Lanczos would miss copies of the eigenvalue 1,
    which repeats for each separate piece of the graph.
    """
    root = sparse.diags_array(graph.sum(axis=1) ** -0.5)
    adjacency = (root @ graph @ root).tocsr()
    rows = adjacency.shape[0]
    basis, edge = rng.standard_normal((rows, min(count + 10, rows))), 0.5
    for _ in range(8):
        # The polynomial stays within ±1 on the eigenvalues below the edge, and grows fast above it.
        shifted = (adjacency * 2 + sparse.eye_array(rows) * (1 - edge)) / (1 + edge)
        previous, basis = basis, shifted @ basis
        for _ in range(min(int(8 / np.arccosh((3 - edge) / (1 + edge))), 30)):
            previous, basis = basis, 2 * (shifted @ basis) - previous
        basis, _ = np.linalg.qr(basis)
        values, vectors = np.linalg.eigh(basis.T @ (adjacency @ basis))
        edge = float(np.clip(values[0], 0, 0.995))
    return basis @ vectors[:, ::-1][:, :count]


def soft_clusters(embedding: np.ndarray) -> np.ndarray:
    """The spectral embedding with unit rows, centred: it stands in for the unknown class indicators."""
    embedding = unit_rows(embedding)
    return embedding - embedding.mean(axis=0)
