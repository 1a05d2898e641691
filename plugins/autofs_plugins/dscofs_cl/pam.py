"""The paper's solver: proximal alternating minimisation, with a dense Z, of

    λL_c(X, ZX) + (1 − λ)L_c(XW, ZXW) + μ‖WᵀW − I‖² + α‖Z − Y‖² + β‖W − P‖² + γ‖W − Q‖²

under ‖P‖₂,₀ ≤ s₁, ‖Q‖₀ ≤ s₂, rank(Y) ≤ r and Diag(Z) = 0. W and Z take gradient steps with a line search, and
Y, P and Q are projections, so no step raises the objective while the limits stay fixed.
"""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np

from autofs_plugins._sparse.contrast import double_contrast
from autofs_plugins._sparse.linalg import (
    Scatter,
    has_settled,
    keep_entries,
    keep_rows,
    polar,
    shrinking_budgets,
)
from autofs_plugins.dscofs_cl.problem import Settings, Solution, Start

_MU, _ALPHA = 0.1, 0.01
# β and γ, times the columns of W, since the loss does not grow with them.
_COUPLING = 10
_PROXIMAL = 0.01
_LEVELS = 60
_TOLERANCE = 1e-4

Block = Callable[[np.ndarray], tuple[float, np.ndarray]]


def descend(block: Block, at: np.ndarray, size: float) -> tuple[np.ndarray, float]:
    """One gradient step that lowers the block by at least its proximal term, and the next size to try."""
    value, gradient = block(at)
    slope = float(np.sum(gradient**2))
    for trial in size / 2.0 ** np.arange(20):
        moved = at - trial * gradient
        if block(moved)[0] <= value - slope * trial * max(0.3, _PROXIMAL * trial):
            return moved, 1.5 * trial
    return at, size


def low_rank(z: np.ndarray, rank: int) -> np.ndarray:
    """The projection onto rank(Y) ≤ rank."""
    axes = Scatter(z).components(rank).axes
    return z @ axes @ axes.T


class Alternation:
    """The five blocks, and one round over them."""

    def __init__(self, start: Start, settings: Settings) -> None:
        self.points, self.axes, self.settings = start.points, start.axes, settings
        self.w, self.z = start.w, start.graph.toarray()
        self.y, self.p, self.q = (
            low_rank(self.z, settings.rank),
            self.w,
            keep_entries(self.w, settings.entries),
        )
        self.w_size = self.z_size = 1.0

    def in_w(self, w: np.ndarray) -> tuple[float, np.ndarray]:
        """The objective, less the term that W does not enter, and its gradient."""
        beta = _COUPLING / w.shape[1]
        loss = double_contrast(self.points, self.z @ self.points, self.axes.T @ w, self.settings.temperature)
        skew, off_p, off_q = w.T @ w - np.eye(w.shape[1]), w - self.p, w - self.q
        value = loss.value + _MU * np.sum(skew**2) + beta * (np.sum(off_p**2) + np.sum(off_q**2))
        return value, self.axes @ loss.projection + 4 * _MU * w @ skew + 2 * beta * (off_p + off_q)

    def in_z(self, z: np.ndarray) -> tuple[float, np.ndarray]:
        """The terms that Z enters, and their gradient off the diagonal."""
        loss = double_contrast(self.points, z @ self.points, self.axes.T @ self.w, self.settings.temperature)
        gradient = loss.rebuilt @ self.points.T + 2 * _ALPHA * (z - self.y)
        np.fill_diagonal(gradient, 0)
        return loss.value + _ALPHA * np.sum((z - self.y) ** 2), gradient

    def objective(self) -> float:
        return float(self.in_w(self.w)[0] + _ALPHA * np.sum((self.z - self.y) ** 2))

    def step(self, rows: int) -> None:
        self.w, self.w_size = descend(self.in_w, self.w, self.w_size)
        self.z, self.z_size = descend(self.in_z, self.z, self.z_size)
        self.y = low_rank((self.z + _PROXIMAL * self.y) / (1 + _PROXIMAL), self.settings.rank)
        self.p = keep_rows((self.w + _PROXIMAL * self.p) / (1 + _PROXIMAL), rows)
        self.q = keep_entries((self.w + _PROXIMAL * self.q) / (1 + _PROXIMAL), self.settings.entries)


def solve_pam(start: Start, settings: Settings) -> Solution:
    """Shrink the row budget, then iterate at the last one. The history covers that last budget."""
    state = Alternation(start, settings)
    for budget in shrinking_budgets(len(start.w), settings.rows, _LEVELS):
        if time.monotonic() > settings.deadline:
            break
        state.step(budget)
    history: list[float] = []
    for _ in range(settings.max_iter):
        state.step(settings.rows)
        history.append(state.objective())
        if has_settled(history, _TOLERANCE) or time.monotonic() > settings.deadline:
            break
    return Solution(polar(state.w), state.p, state.q, history)
