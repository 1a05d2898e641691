"""FSPCA."""

from __future__ import annotations

import time
from dataclasses import KW_ONLY, dataclass

import numpy as np

from autofs.plugin import Context
from autofs_plugins._sparse.linalg import Scatter, has_settled, largest
from autofs_plugins._sparse.selector import Problem, StructureSelector

_MAX_ITER = 50


def proxy_diagonal(scatter: Scatter, w: np.ndarray) -> np.ndarray:
    """The diagonal of CW(WᵀCW)⁺WᵀC, the low-rank proxy for C at W."""
    product = scatter(w)
    return np.sum(product @ np.linalg.pinv(w.T @ product, hermitian=True) * product, axis=1)


@dataclass(eq=False, repr=False)
class FSPCA(StructureSelector):
    """Sparse PCA with at most ``k`` nonzero rows in W (Nie, Tian, Wang et al., 2023).

    From PCA, it takes the ``k`` columns that a low-rank proxy for XᵀX weighs most, refits W on them, and
    repeats. The parameters and the attributes are those of ``DSCOFS``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 10))
    >>> X[:50, :2] += 6
    >>> FSPCA(k=2).fit(X).get_support(indices=True)
    array([0, 1])
    """

    k: int = 100
    n_components: int | None = None
    _: KW_ONLY
    scale: bool | str = "auto"
    context: Context | None = None

    def _solve(self, problem: Problem) -> np.ndarray:
        scatter = Scatter(problem.x)
        w = scatter.normalise(self._width(problem, scatter))
        history: list[float] = []
        for _ in range(_MAX_ITER):
            scores = proxy_diagonal(scatter, w)
            kept = largest(scores, problem.k)
            top = Scatter(problem.x[:, kept]).components(w.shape[1])
            w = np.zeros((len(w), len(top.values)))
            w[kept] = top.axes
            history.append(-float(top.values.sum()) / scatter.unit)
            if has_settled(history, 1e-9) or time.monotonic() > problem.deadline:
                break
        self.loadings_, self.objective_ = self._in_all_columns(w), np.array(history)
        return scores
