"""RNE."""

from __future__ import annotations

import time
from dataclasses import KW_ONLY, dataclass

import numpy as np

from autofs.plugin import Context
from autofs_plugins._sparse.columns import sample_rows
from autofs_plugins._sparse.graph import GRAPH_ROWS, nearest_rows
from autofs_plugins._sparse.linalg import row_norms
from autofs_plugins._sparse.selector import Problem, StructureSelector

_STEPS, _RIDGE, _MOST_WIDTH = 60, 1e-3, 100


def neighbour_residuals(x: np.ndarray, neighbours: int) -> np.ndarray:
    """What is left of each row after its best mixture of its neighbours, as in locally linear embedding."""
    nearest, _ = nearest_rows(x, neighbours)
    patches = np.column_stack([np.arange(len(x)), nearest])
    gram = (x @ x.T)[patches[:, :, None], patches[:, None, :]]
    local = gram[:, 1:, 1:] - gram[:, :1, 1:] - gram[:, 1:, :1] + gram[:, :1, :1]
    sizes = np.einsum("ijj->i", local)[:, None, None]
    local = local / np.where(sizes > 1e-12, sizes, np.inf) + _RIDGE * np.eye(nearest.shape[1])
    shares = np.linalg.solve(local, np.ones((*nearest.shape, 1)))
    shares /= shares.sum(axis=1, keepdims=True)
    return x - sum(shares[:, j] * x[nearest[:, j]] for j in range(nearest.shape[1]))


@dataclass(eq=False, repr=False)
class RNE(StructureSelector):
    """Robust neighbourhood embedding (Liu, Ye, Li et al., 2020).

    It minimises ‖AH‖₁ + α/4·‖HᵀH − I‖² over H ≥ 0, where A is what the neighbours of each row leave unexplained, and
    ranks the rows of H by their length. ``penalty`` is α as a multiple of a column's mean ‖A‖₁. As in the paper, ADMM
    splits off AH, and H takes multiplicative steps from a random start. They use the two signs of A in place of those
    of the d × d matrix AᵀA. The other parameters are those of ``GraphAlign``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 10))
    >>> RNE(k=2).fit_transform(X).shape
    (100, 2)
    """

    k: int = 100
    _: KW_ONLY
    penalty: float = 1.0
    n_neighbors: int = 5
    scale: bool | str = "auto"
    random_state: int | None = 0
    context: Context | None = None

    def _solve(self, problem: Problem) -> np.ndarray:
        rng = self._rng()
        a = neighbour_residuals(sample_rows(problem.x, GRAPH_ROWS, rng), self.n_neighbors)
        a /= np.abs(a).sum(axis=0).mean() or 1
        size = np.abs(a)
        h = rng.random_sample((a.shape[1], min(problem.k, _MOST_WIDTH)))
        h /= np.linalg.norm(h, axis=0)
        image = a @ h
        multiplier, stiffness, alpha, history = np.zeros_like(image), 0.1 * len(a), 10 * self.penalty, []
        for _ in range(_STEPS):
            shifted = image - multiplier
            split = np.sign(shifted) * np.maximum(np.abs(shifted) - 1 / stiffness, 0)
            wanted, signed, unsigned = a.T @ (split + multiplier), a.T @ image, size.T @ (size @ h)
            # The gradient in H is what pushes down less what pushes up, and neither is negative.
            up = alpha * h + stiffness * (np.maximum(unsigned - signed, 0) / 2 + np.maximum(wanted, 0))
            down = alpha * h @ (h.T @ h) + stiffness * ((unsigned + signed) / 2 + np.maximum(-wanted, 0))
            h *= np.sqrt(up / np.maximum(down, 1e-300))
            image = a @ h
            multiplier += split - image
            history.append(np.abs(image).sum() + alpha / 4 * np.sum((h.T @ h - np.eye(h.shape[1])) ** 2))
            if time.monotonic() > problem.deadline:
                break
        self.objective_ = np.array(history)
        return row_norms(h)
