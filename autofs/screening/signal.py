"""How much of a model's residual one candidate explains, as a z-score. About 0 for noise."""

from __future__ import annotations

from functools import lru_cache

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
    order, shuffle = _rough_order(values)[:, count % bins :].astype(np.intp), _shuffle(count)
    best = np.full(len(values), -np.inf)
    for output in residual:
        gathered = output.take(shuffle).take(order, mode="wrap").reshape(len(values), bins, -1)
        sums, squares = np.einsum("ijk->ij", gathered), np.einsum("ijk,ijk->ij", gathered, gathered)
        for resolution in {min(bins, wanted) for wanted in _RESOLUTIONS}:
            total, spread = (
                part.reshape(len(values), resolution, -1).sum(axis=2) for part in (sums, squares)
            )
            # Each bin is held to its own spread, so that a noisy stretch is not taken for a signal.
            chi_square = (total**2 / (spread + 0.05 * count / resolution)).sum(axis=1)
            best = np.maximum(best, _normal(chi_square, resolution - 1))
    return best


def _rough_order(values: np.ndarray) -> np.ndarray:
    """The rows in each candidate's order, given by their places in ``_shuffle``, so that ties fall at random.

    A row's place is written over the last bits of its value, since a plain sort is several times as fast as an
    argsort. Measured from a middle value, the bits that are left are ample for a few dozen bins.
    """
    count = values.shape[1]
    shuffle, mask = _shuffle(count), (1 << count.bit_length()) - 1
    some = np.sort(values[:, shuffle[:101]], axis=1)
    middle = some[np.arange(len(some)), np.isfinite(some).sum(axis=1) // 2, None]
    with np.errstate(over="ignore"):
        keys = np.subtract(values, np.nan_to_num(middle), dtype=np.float32)
    np.maximum(np.fmin(keys, 1e38, out=keys), -1e38, out=keys)
    bits = keys.view(np.int32)
    bits &= ~mask
    bits |= _places(count)
    keys.sort(axis=1)
    bits &= mask
    return bits


@lru_cache(maxsize=4)
def _shuffle(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)


@lru_cache(maxsize=4)
def _places(count: int) -> np.ndarray:
    return np.argsort(_shuffle(count)).astype(np.int32)


def grouped_signal(ids: np.ndarray, size: int, powers: np.ndarray) -> float:
    """Whether rows of one group have like residuals. Only products of different rows count.

    ``powers`` has the residual, its square and its fourth power.

    The score is signed. An out-of-fold mean runs slightly against a row's own target, and an unsigned
    score would take that for a signal.
    """
    weight = 1 / (np.bincount(ids, minlength=size) + 8.0)
    sums, own, fourth = (np.bincount(ids, power, size) for power in powers)
    spread = 2 * (weight**2 @ (own**2 - fourth))
    return float(weight @ (sums**2 - own) / np.sqrt(spread)) if spread > 1e-9 else 0.0


def _normal(chi_square: np.ndarray, freedom: int) -> np.ndarray:
    """Wilson and Hilferty's cube root, which puts different degrees of freedom on one scale."""
    variance = 2 / (9 * freedom)
    return (np.cbrt(chi_square / freedom) - 1 + variance) / np.sqrt(variance)
