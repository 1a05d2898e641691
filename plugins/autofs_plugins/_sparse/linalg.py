"""Principal components, and the projections that sparse PCA is made of."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from sklearn.utils.extmath import randomized_svd

# The largest side of a Gram matrix that is worth forming.
_GRAM_LIMIT = 2000


@dataclass(frozen=True)
class Components:
    """The top of an SVD: ``axes`` is d × p, and ``values`` are the eigenvalues of XᵀX, largest first."""

    axes: np.ndarray
    values: np.ndarray

    def first(self, count: int) -> Components:
        return Components(self.axes[:, :count], self.values[:count])


class Scatter:
    """C = XᵀX as an operator. The matrix itself is formed only where it is smaller than X."""

    def __init__(self, x: np.ndarray) -> None:
        self.x = x
        self.matrix = x.T @ x if x.shape[1] <= min(len(x), _GRAM_LIMIT) else None
        self.unit = 1.0
        self._top: Components | None = None

    def __call__(self, w: np.ndarray) -> np.ndarray:
        product = self.x.T @ (self.x @ w) if self.matrix is None else self.matrix @ w
        return product / self.unit

    def diagonal(self) -> np.ndarray:
        return np.einsum("ij,ij->j", self.x, self.x) / self.unit

    def components(self, count: int) -> Components:
        """The top ``count`` components of X, or fewer where its rank is lower."""
        if self._top is None or len(self._top.values) < count:
            self._top = self._decompose(min(count, *self.x.shape))
        return self._top.first(count)

    def _decompose(self, count: int) -> Components:
        if self.matrix is not None:
            values, axes = _top_eigenpairs(self.matrix, count)
        elif len(self.x) <= _GRAM_LIMIT:
            values, left = _top_eigenpairs(self.x @ self.x.T, count)
            axes = self.x.T @ left
        else:
            _, singular, right = randomized_svd(self.x, count, random_state=0)
            values, axes = singular**2, right.T
        real = values > values[0] * 100 * np.finfo(values.dtype).eps
        return Components(unit_rows(axes[:, real].T).T, values[real])

    def normalise(self, count: int) -> np.ndarray:
        """Scale C so that its top ``count`` eigenvalues average 1, and return their eigenvectors.

        A solver's weights then mean the same on every table.
        """
        top = self.components(count)
        self.unit = float(top.values.mean())
        return top.axes


def _top_eigenpairs(gram: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = eigh(gram, subset_by_index=(len(gram) - count, len(gram) - 1), check_finite=False)
    if len(values) < count:
        # LAPACK's search by index can come back short inside a run of equal eigenvalues.
        values, vectors = np.linalg.eigh(gram)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def above_noise(values: np.ndarray) -> int:
    """How many of these falling eigenvalues stand before a clear gap and a flat rest. With no gap, all."""
    count = int(np.sum(values > 2 * values[-1]))
    return count if count and values[count - 1] > 2 * values[count] else len(values)


def row_norms(w: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", w, w))


def unit_rows(w: np.ndarray) -> np.ndarray:
    """Each row at length 1. A zero row stays zero."""
    norms = row_norms(w)
    return w / np.where(norms > 0, norms, 1)[:, None]


def polar(m: np.ndarray) -> np.ndarray:
    """The nearest matrix with orthonormal columns: UVᵀ from the thin SVD."""
    values, vectors = np.linalg.eigh(m.T @ m)
    # The p × p route is several times faster, but it squares the condition number.
    if values[0] > values[-1] * np.finfo(m.dtype).eps ** (1 / 3):
        return m @ ((vectors / np.sqrt(values)) @ vectors.T)
    left, _, right = np.linalg.svd(m, full_matrices=False)
    return left @ right


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """A mask of exactly the ``count`` largest values, or of all when there are fewer."""
    mask = np.zeros(values.size, dtype=bool)
    start = max(values.size - count, 0)
    mask[np.argpartition(values.ravel(), start)[start:]] = True
    return mask.reshape(values.shape)


def keep_rows(w: np.ndarray, count: int) -> np.ndarray:
    """The projection onto ‖W‖₂,₀ ≤ count."""
    return w * largest(row_norms(w), count)[:, None]


def keep_entries(w: np.ndarray, count: int) -> np.ndarray:
    """The projection onto ‖W‖₀ ≤ count."""
    return w if np.count_nonzero(w) <= count else w * largest(np.abs(w), count)


def shrinking_budgets(start: int, end: int, steps: int) -> list[int]:
    """Row budgets that fall geometrically from just under ``start`` to ``end``."""
    return np.geomspace(start, end, steps + 1)[1:].round().astype(int).tolist()


def support_first(w: np.ndarray, sparse: np.ndarray) -> np.ndarray:
    """Scores from the row norms of W, lowered by 1 for rows that its row-sparse copy drops."""
    return row_norms(w) - ~sparse.any(axis=1)


def has_settled(history: list[float], tol: float) -> bool:
    """The papers' stopping rule: |f′ − f| / (1 + |f|) ≤ tol."""
    return len(history) > 1 and abs(history[-1] - history[-2]) <= tol * (1 + abs(history[-2]))
