"""The solver that UDFS and SPCAFS share."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np

from autofs_plugins._sparse.linalg import has_settled, row_norms

_MAX_ITER = 50
_TOLERANCE = 1e-4
_SMOOTHING = 1e-8


def minimise(
    quadratic: Callable[[np.ndarray], np.ndarray],
    diagonal: np.ndarray,
    start: np.ndarray,
    *,
    weight: float,
    power: float,
    deadline: float,
) -> tuple[np.ndarray, list[float]]:
    """Minimise Tr(WᵀAW) + weight·Σ‖wⁱ‖^power over orthonormal W, from A's products and rough diagonal.

    Each round bounds the penalty by a quadratic, as the papers do. They then decompose a d × d matrix.
    One LOBPCG step lowers the same bound without it.
    """
    w, width = start, start.shape[1]
    product, previous = quadratic(w), w[:, :0]
    history: list[float] = []
    for _ in range(_MAX_ITER):
        slopes = (weight * power / 2 * (row_norms(w) ** 2 + _SMOOTHING) ** (power / 2 - 1))[:, None]
        gradient = product + slopes * w
        direction = (gradient - w @ (w.T @ gradient)) / (diagonal[:, None] + slopes)
        basis, _ = np.linalg.qr(np.hstack([w, direction, previous]))
        image = quadratic(basis)
        lowest = np.linalg.eigh(basis.T @ (image + slopes * basis))[1][:, :width]
        previous, w, product = w, basis @ lowest, image @ lowest
        history.append(
            float(np.sum(w * product) + weight * np.sum((row_norms(w) ** 2 + _SMOOTHING) ** (power / 2)))
        )
        if has_settled(history, _TOLERANCE) or time.monotonic() > deadline:
            break
    return w, history
