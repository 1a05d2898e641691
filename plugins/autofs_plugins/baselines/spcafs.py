"""SPCAFS."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import numpy as np

from autofs.plugin import Context
from autofs_plugins._sparse.linalg import Scatter, row_norms
from autofs_plugins._sparse.selector import Problem, StructureSelector
from autofs_plugins.baselines.reweighted import minimise

_POWER = 0.5


@dataclass(eq=False, repr=False)
class SPCAFS(StructureSelector):
    """Sparse PCA with the penalty Σ‖wⁱ‖^½ on the rows of W (Li, Nie, Bian et al., 2023).

    At ``penalty=1``, the penalty on the principal axes is a tenth of the variance that they explain. The
    other parameters and the attributes are those of ``DSCOFS``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 10))
    >>> X[:50, :2] += 6
    >>> SPCAFS(k=2).fit(X).get_support(indices=True)
    array([0, 1])
    """

    k: int = 100
    n_components: int | None = None
    _: KW_ONLY
    penalty: float = 1.0
    scale: bool | str = "auto"
    context: Context | None = None

    def _solve(self, problem: Problem) -> np.ndarray:
        scatter = Scatter(problem.x)
        start = scatter.normalise(self._width(problem, scatter))
        weight = 0.1 * self.penalty * start.shape[1] / np.sum(row_norms(start) ** _POWER)
        w, history = minimise(
            lambda w: -scatter(w),
            np.ones(len(start)),
            start,
            weight=weight,
            power=_POWER,
            deadline=problem.deadline,
        )
        self.loadings_, self.objective_ = self._in_all_columns(w), np.array(history)
        return row_norms(w)
