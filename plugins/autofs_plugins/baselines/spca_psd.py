"""SPCA-PSD."""

from __future__ import annotations

import time
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from autofs.plugin import Context
from autofs_plugins._limits import POSITIVE, Limit
from autofs_plugins._sparse.linalg import Scatter, has_settled, row_norms
from autofs_plugins._sparse.selector import Problem, StructureSelector

_COMPONENTS, _MAX_ITER, _TOLERANCE, _SMOOTHING = 128, 50, 1e-6, 1e-12


def nearest_semidefinite(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """B, such that BBᵀ is the positive semidefinite matrix nearest to ``left @ right.T``."""
    basis, _ = np.linalg.qr(np.hstack([left, right]))
    small = (basis.T @ left) @ (right.T @ basis)
    values, vectors = np.linalg.eigh((small + small.T) / 2)
    return basis @ vectors[:, values > 0] * np.sqrt(values[values > 0])


@dataclass(eq=False, repr=False)
class SPCAPSD(StructureSelector):
    """Sparse PCA by projection onto the positive semidefinite cone (Zheng, Zhang, Liu et al., 2023).

    It minimises ‖X − XΩ‖² + λ‖Ω‖₂,₁ + η·Tr(Ω) over positive semidefinite Ω, and ranks the rows of Ω by their length.
    Each round projects (C − ηI/2)(C + λD)⁻¹, where C = XᵀX and D reweighs the rows. Unlike the paper, C is cut to 128
    components and the first factor to its positive part, so that no d × d matrix is formed.

    ``rank_penalty`` is η as a share of Tr(C), lowered where it would leave no component. ``penalty`` is λ as a multiple
    of η / 10. The other parameters are those of ``DSCOFS``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 10))
    >>> X[:50, :2] += 6
    >>> SPCAPSD(k=2).fit(X).get_support(indices=True)
    array([0, 1])
    """

    _limits: ClassVar[dict[str, Limit]] = {"rank_penalty": POSITIVE}

    k: int = 100
    _: KW_ONLY
    penalty: float = 1.0
    rank_penalty: float = 0.03
    scale: bool | str = "auto"
    context: Context | None = None

    def _solve(self, problem: Problem) -> np.ndarray:
        scatter = Scatter(problem.x)
        top = scatter.components(_COMPONENTS)
        axes, values = top.axes, top.values / scatter.diagonal().sum()
        eta = min(self.rank_penalty, values[0])
        weight, kept = self.penalty * eta / 10, values > eta / 2
        left = axes[:, kept] * (values[kept] - eta / 2)
        lengths, history = np.ones(len(axes)), []
        for _ in range(_MAX_ITER):
            # By Woodbury's identity, (C + λD)⁻¹U = EU(I + ΛUᵀEU)⁻¹ with E = (λD)⁻¹.
            spread = axes * (2 * np.sqrt(lengths**2 + _SMOOTHING) / weight)[:, None]
            inner = np.eye(len(values)) + values[:, None] * (axes.T @ spread)
            b = nearest_semidefinite(left, spread @ np.linalg.inv(inner)[:, kept])
            lengths = row_norms(b * np.linalg.norm(b, axis=0))
            seen = values @ (axes.T @ b) ** 2
            sizes = np.sum(b**2, axis=0)
            history.append(float(1 + seen @ (sizes - 2) + weight * lengths.sum() + eta * sizes.sum()))
            if has_settled(history, _TOLERANCE) or time.monotonic() > problem.deadline:
                break
        self.objective_ = np.array(history)
        return lengths
