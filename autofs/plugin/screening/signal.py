"""How much of a model's residual one candidate explains, as a z-score. About 0 for noise."""

from __future__ import annotations

import numpy as np

_BINS = 32
# Each candidate is read at these resolutions: a trend shows best in few bins, a sharp feature in many.
_RESOLUTIONS = (4, 32)


def binned_signal(values: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Scores for the rows of ``values``, from sums of the residual over equally full bins of each.

    ``residual`` has a row for each output of the model, and is centred and scaled. Missing values sort last.
    """
    count = values.shape[1]
    bins = min(_BINS, max(2, 2 ** int(np.log2(max(count // 8, 2)))))
    order = np.argsort(np.nan_to_num(values, nan=np.inf, posinf=np.inf), axis=1)[:, count % bins :]
    best = np.full(len(values), -np.inf)
    for output in residual:
        gathered = output.take(order).reshape(len(values), bins, -1)
        sums, squares = gathered.sum(axis=2), np.einsum("ijk,ijk->ij", gathered, gathered)
        for resolution in {min(bins, wanted) for wanted in _RESOLUTIONS}:
            total, spread = (
                part.reshape(len(values), resolution, -1).sum(axis=2) for part in (sums, squares)
            )
            # Each bin is held to its own spread, so that a noisy stretch is not taken for a signal.
            chi_square = (total**2 / (spread + 0.05 * count / resolution)).sum(axis=1)
            best = np.maximum(best, _normal(chi_square, resolution - 1))
    return best


def grouped_signal(ids: np.ndarray, size: int, residual: np.ndarray, squares: np.ndarray) -> float:
    """Whether rows of one group have like residuals. Only products of different rows count.

    The score is signed. An out-of-fold mean runs slightly against a row's own target, and an unsigned
    score would take that for a signal.
    """
    weight = 1 / (np.bincount(ids, minlength=size) + 8.0)
    sums, own = np.bincount(ids, residual, size), np.bincount(ids, squares, size)
    spread = 2 * (weight**2 @ (own**2 - np.bincount(ids, squares**2, size)))
    return float(weight @ (sums**2 - own) / np.sqrt(spread)) if spread > 1e-9 else 0.0


def _normal(chi_square: np.ndarray, freedom: int) -> np.ndarray:
    """Wilson and Hilferty's cube root, which puts different degrees of freedom on one scale."""
    variance = 2 / (9 * freedom)
    return (np.cbrt(chi_square / freedom) - 1 + variance) / np.sqrt(variance)
