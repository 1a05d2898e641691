"""Proximal alternating minimisation of

    f(W, Y, Z) = −Tr(WᵀCW) + μ‖W − Y‖² + μ‖W − Z‖²,   WᵀW = I,  ‖Y‖₂,₀ ≤ s₁,  ‖Z‖₀ ≤ s₂.

No step raises f while the limits stay fixed.
"""

from __future__ import annotations

import time
from dataclasses import dataclass

import numpy as np

from autofs_plugins._sparse.linalg import (
    Scatter,
    has_settled,
    keep_entries,
    keep_rows,
    polar,
    shrinking_budgets,
)

_LEVELS = 30
_STEPS_PER_LEVEL = 3
# The paper's τ₁ / μ, τ₂ and τ₃.
_PROXIMAL = 0.01


@dataclass(frozen=True)
class Iterate:
    """The orthonormal W, its product with C, its row-sparse copy Y and its entry-sparse copy Z."""

    w: np.ndarray
    cw: np.ndarray
    y: np.ndarray
    z: np.ndarray


def objective(at: Iterate, mu: float) -> float:
    return float(mu * (np.sum((at.w - at.y) ** 2) + np.sum((at.w - at.z) ** 2)) - np.sum(at.w * at.cw))


def step(scatter: Scatter, at: Iterate, rows: int, entries: int, mu: float) -> Iterate:
    """One round of the W, Y and Z blocks."""
    pull = mu * (at.y + at.z + _PROXIMAL * at.w)
    # The trace term is concave, so its tangent bounds it from above, and polar minimises that bound.
    w = polar(at.cw + pull)
    # The trace cannot see a rotation of W, so the best one for the penalties is free.
    w = w @ polar(w.T @ pull)
    y = keep_rows((w + _PROXIMAL * at.y) / (1 + _PROXIMAL), rows)
    z = keep_entries((w + _PROXIMAL * at.z) / (1 + _PROXIMAL), entries)
    return Iterate(w, scatter(w), y, z)


def solve(
    scatter: Scatter,
    start: np.ndarray,
    *,
    rows: int,
    entries: int,
    mu: float,
    tol: float,
    max_iter: int,
    deadline: float,
) -> tuple[Iterate, list[float]]:
    """Shrink the row budget to ``rows``, then iterate there. Returns the end point and f at that budget."""
    at = Iterate(start, scatter(start), start, keep_entries(start, entries))
    for budget in np.repeat(shrinking_budgets(len(start), rows, _LEVELS), _STEPS_PER_LEVEL):
        if time.monotonic() > deadline:
            break
        at = step(scatter, at, budget, entries, mu)
    history: list[float] = []
    for _ in range(max_iter):
        at = step(scatter, at, rows, entries, mu)
        history.append(objective(at, mu))
        if has_settled(history, tol) or time.monotonic() > deadline:
            break
    return at, history
