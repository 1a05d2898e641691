"""The DSCOFS estimator."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from autofs.plugin import Context
from autofs_plugins._limits import Limit, one_of
from autofs_plugins._sparse.linalg import Scatter, polar, support_first
from autofs_plugins._sparse.selector import Problem, StructureSelector
from autofs_plugins.dscofs.solver import solve


@dataclass(eq=False, repr=False)
class DSCOFS(StructureSelector):
    """Select columns by sparse PCA with two sparsity limits.

    It maximises Tr(WᵀXᵀXW) over orthonormal W with at most ``k`` nonzero rows and a limited number of
    nonzero entries (Xiu, Yang, Huang et al., "Enhancing Unsupervised Feature Selection via Double Sparsity
    Constrained Optimization", 2025). Unlike the paper, it starts from PCA by default, updates W in closed
    form, and shrinks the row limit gradually from all columns to ``k``.

    Parameters
    ----------
    k : int
        How many columns to keep. A table with fewer keeps them all.
    n_components : int, optional
        The columns of W, at most ``k`` and the table's rank. By default it is the run's number of
        clusters or else √(rows / 2) up to 30, but at most ``k / 2`` and the components that stand above noise.
    density : float
        The share of W's entries that may be nonzero. 1 turns this limit off.
    penalty : float
        The paper's μ₁ and μ₂, as a multiple of the mean of the top eigenvalues.
    init : {"pca", "random"}
        The first W. The paper's is random.
    tol, max_iter : float, int
        At the final row limit, stop when the objective changes by this share, or after so many rounds.
    scale : "auto" or bool
        Whether to standardise the columns. ``"auto"`` does so when their units seem to differ.
    random_state : int, optional
        Seeds the random start.
    context : Context, optional
        Filled in by a run.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        Higher is better, and the top ``k`` are the support.
    loadings_ : array of shape (n_features, n_components)
        The orthonormal W.
    objective_ : array
        The objective after each round at the final row limit. It never rises.
    n_iter_ : int
        The length of ``objective_``.
    scaled_ : bool
        Whether the columns were standardised.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 30))
    >>> X[:, :3] += 3 * rng.normal(size=(200, 1))
    >>> DSCOFS(k=3).fit(X).get_support(indices=True)
    array([0, 1, 2])
    """

    _limits: ClassVar[dict[str, Limit]] = {"init": one_of("pca", "random")}

    k: int = 100
    n_components: int | None = None
    _: KW_ONLY
    density: float = 0.5
    penalty: float = 1.0
    init: str = "pca"
    tol: float = 1e-3
    max_iter: int = 100
    scale: bool | str = "auto"
    random_state: int | None = 0
    context: Context | None = None

    def _solve(self, problem: Problem) -> np.ndarray:
        scatter = Scatter(problem.x)
        start = scatter.normalise(self._width(problem, scatter))
        if self.init == "random":
            start = polar(self._rng().standard_normal(start.shape))
        end, history = solve(
            scatter,
            start,
            rows=problem.k,
            entries=max(round(self.density * start.size), start.shape[1]),
            mu=self.penalty,
            tol=self.tol,
            max_iter=self.max_iter,
            deadline=problem.deadline,
        )
        self.loadings_ = self._in_all_columns(end.w)
        self.objective_, self.n_iter_ = np.array(history), len(history)
        return support_first(end.w, end.y)
