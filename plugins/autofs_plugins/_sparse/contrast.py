"""The contrastive loss between rows and their reconstructions, with its gradients."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from autofs_plugins._sparse.linalg import row_norms

# The paper's λ: the weight of the loss in the full space, against that in W's.
_BALANCE = 0.5


@dataclass(frozen=True)
class Loss:
    """The value, and its gradients in the projection and in the reconstructed rows."""

    value: float
    projection: np.ndarray
    rebuilt: np.ndarray


def contrast(a: np.ndarray, b: np.ndarray, temperature: float) -> tuple[float, np.ndarray, np.ndarray]:
    """L_c with cosine similarity, and its two gradients. Row i of ``a`` pairs with row i of ``b``."""
    both = np.concatenate([a, b])
    lengths = np.maximum(row_norms(both), 1e-8)[:, None]
    both /= lengths
    count = len(both)
    rows = np.arange(count)
    partners = np.roll(rows, len(a))
    logits = both @ (both.T / temperature)
    logits[rows, rows] = -np.inf
    logits -= logits.max(axis=1, keepdims=True)
    weights = np.exp(logits)
    totals = weights.sum(axis=1)
    value = float(np.mean(np.log(totals) - logits[rows, partners]))
    weights /= totals[:, None]
    weights[rows, partners] -= 1
    gradient = (weights + weights.T) @ both / (count * temperature)
    gradient = (gradient - both * np.sum(gradient * both, axis=1, keepdims=True)) / lengths
    return value, gradient[: len(a)], gradient[len(a) :]


def double_contrast(
    rows: np.ndarray, rebuilt: np.ndarray, projection: np.ndarray, temperature: float
) -> Loss:
    """λ·L_c(X, ZX) + (1 − λ)·L_c(XW, ZXW), where ``rebuilt`` is ZX."""
    full, _, by_rebuilt = contrast(rows, rebuilt, temperature)
    projected, by_left, by_right = contrast(rows @ projection, rebuilt @ projection, temperature)
    return Loss(
        _BALANCE * full + (1 - _BALANCE) * projected,
        (1 - _BALANCE) * (rows.T @ by_left + rebuilt.T @ by_right),
        _BALANCE * by_rebuilt + (1 - _BALANCE) * by_right @ projection.T,
    )
