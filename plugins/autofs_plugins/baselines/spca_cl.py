"""SPCA-CL."""

from __future__ import annotations

import math
import time
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from autofs.plugin import Context
from autofs_plugins._adam import Adam
from autofs_plugins._limits import POSITIVE, Limit
from autofs_plugins._sparse.contrast import contrast
from autofs_plugins._sparse.linalg import Scatter, polar, row_norms
from autofs_plugins._sparse.selector import Problem, StructureSelector

_BATCH, _RATE = 128, 0.03


@dataclass(eq=False, repr=False)
class SPCACL(StructureSelector):
    """Sparse PCA under a contrastive loss (after Zhou, Gao, Wang et al., 2023).

    It minimises L_c(X, XWWᵀ) + λ‖W‖²₁,₂ over orthonormal W, so that each row is nearer to its own reconstruction than
    to any other row. The penalty sums the squared ℓ₁ norms of W's columns, and is ``penalty`` / 10 at the principal
    axes, from which Adam starts on batches of rows. The other parameters and the attributes are those of ``DSCOFSCL``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 10))
    >>> X[:50, :2] += 6
    >>> SPCACL(k=2).fit(X).get_support(indices=True)
    array([0, 1])
    """

    _limits: ClassVar[dict[str, Limit]] = {"temperature": POSITIVE}

    k: int = 100
    n_components: int | None = None
    _: KW_ONLY
    penalty: float = 1.0
    temperature: float = 0.5
    max_iter: int = 200
    scale: bool | str = "auto"
    random_state: int | None = 0
    context: Context | None = None

    def _solve(self, problem: Problem) -> np.ndarray:
        rng, scatter = self._rng(), Scatter(problem.x)
        w = scatter.components(self._width(problem, scatter)).axes
        weight = 0.1 * self.penalty / np.sum(np.abs(w).sum(axis=0) ** 2)
        adam, history = Adam(w, _RATE / math.sqrt(len(w))), []
        for _ in range(self.max_iter):
            rows = problem.x[rng.permutation(len(problem.x))[:_BATCH]]
            projected, sums = rows @ w, np.abs(w).sum(axis=0)
            loss, _, by_rebuilt = contrast(rows, projected @ w.T, self.temperature)
            history.append(loss + weight * np.sum(sums**2))
            gradient = by_rebuilt.T @ projected + rows.T @ (by_rebuilt @ w) + 2 * weight * sums * np.sign(w)
            w = polar(w - adam.step(gradient - w @ (gradient.T @ w)))
            if time.monotonic() > problem.deadline:
                break
        self.loadings_, self.objective_ = self._in_all_columns(w), np.array(history)
        return row_norms(w)
