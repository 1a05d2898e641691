"""The DSCOFS-CL estimator."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from autofs.plugin import Context, UserError
from autofs_plugins._limits import POSITIVE, Limit, one_of
from autofs_plugins._sparse.columns import sample_rows
from autofs_plugins._sparse.graph import GRAPH_ROWS
from autofs_plugins._sparse.linalg import Scatter, support_first
from autofs_plugins._sparse.selector import Problem, StructureSelector
from autofs_plugins.dscofs_cl.factored import solve_factored
from autofs_plugins.dscofs_cl.pam import solve_pam
from autofs_plugins.dscofs_cl.problem import Settings, graph_start

_PAM_ROWS = 1000


@dataclass(eq=False, repr=False)
class DSCOFSCL(StructureSelector):
    """Select columns by double sparsity under a contrastive loss.

    It minimises ½L_c(X, ZX) + ½L_c(XW, ZXW), where W is orthonormal with at most ``k`` nonzero rows and
    a limited number of nonzero entries, and Z has rank rows / 10 and a zero diagonal (Xiu, Yang and Li,
    "Sparse PCA Meets Contrastive Learning", 2025). Unlike the paper, it uses cosine similarity in the top
    128 principal components of at most 2,000 sampled rows, starts from the neighbour graph, and shrinks
    the row limit gradually.

    Parameters
    ----------
    k : int
        How many columns to keep. A table with fewer keeps them all.
    n_components : int, optional
        The columns of W, at most ``k`` and the table's rank. By default it is the run's number of
        clusters or else √(rows / 2) up to 30, but at most ``k / 2`` and the components that stand above noise.
    density : float
        The share of W's entries that may be nonzero. 1 turns this limit off.
    temperature : float
        The loss's τ.
    learning_rate : float
        Adam's rate for W, times √columns. ``"pam"`` searches for its own step.
    solver : {"factored", "pam"}
        ``"factored"`` takes Adam steps on batches, with Z as two thin factors. ``"pam"`` is the paper's
        alternating method. It keeps Z dense, and takes at most 1,000 rows.
    max_iter : int
        The Adam steps, or the most rounds of ``"pam"`` at the final row limit.
    scale : "auto" or bool
        Whether to standardise the columns. ``"auto"`` does so when their units seem to differ.
    random_state : int, optional
        Seeds the row sample, the start and the batches.
    context : Context, optional
        Filled in by a run.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        Higher is better, and the top ``k`` are the support.
    loadings_ : array of shape (n_features, n_components)
        The orthonormal W.
    objective_ : array
        Each batch's loss. With ``"pam"``, the objective at the final row limit, which never rises.
    n_iter_ : int
        The length of ``objective_``.
    scaled_ : bool
        Whether the columns were standardised.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 30))
    >>> X[:, :4] += 5 * rng.normal(size=(200, 2)).repeat(2, axis=1)
    >>> DSCOFSCL(k=4).fit(X).get_support(indices=True)
    array([0, 1, 2, 3])
    """

    _limits: ClassVar[dict[str, Limit]] = {
        "temperature": POSITIVE,
        "learning_rate": POSITIVE,
        "solver": one_of("factored", "pam"),
    }

    k: int = 100
    n_components: int | None = None
    _: KW_ONLY
    density: float = 0.5
    temperature: float = 0.5
    learning_rate: float = 0.03
    solver: str = "factored"
    max_iter: int = 200
    scale: bool | str = "auto"
    random_state: int | None = 0
    context: Context | None = None

    def _solve(self, problem: Problem) -> np.ndarray:
        dense = self.solver == "pam"
        if dense and len(problem.x) > _PAM_ROWS:
            raise UserError(
                f"solver='pam' keeps a rows × rows matrix and takes at most {_PAM_ROWS:,} rows, "
                f"not {len(problem.x):,}. Use solver='factored'."
            )
        rng = self._rng()
        x = sample_rows(problem.x, GRAPH_ROWS, rng).astype(np.float64 if dense else np.float32)
        start = graph_start(x, self._width(problem, Scatter(x)), rng)
        width = start.w.shape[1]
        settings = Settings(
            rows=problem.k,
            entries=max(round(self.density * start.w.size), width),
            rank=max(len(x) // 10, width),
            temperature=float(self.temperature),
            max_iter=self.max_iter,
            deadline=problem.deadline,
        )
        end = (
            solve_pam(start, settings) if dense else solve_factored(start, settings, self.learning_rate, rng)
        )
        self.loadings_ = self._in_all_columns(end.w)
        self.objective_, self.n_iter_ = np.array(end.history), len(end.history)
        return support_first(end.w, end.p)
