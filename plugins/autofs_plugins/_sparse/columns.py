"""From a table as it comes to a centred matrix of distinct columns."""

from __future__ import annotations

import numpy as np

from autofs.plugin import Context
from autofs_plugins._limits import one_of

SCALE = one_of("auto", True, False)
# Pixels, spectra and log expression levels stay well below this. Counts beside prices go far above it.
_UNIT_RATIO = 20


def centre(x: np.ndarray) -> np.ndarray:
    """A centred copy. A missing value counts as its column's mean, and a constant column is exactly zero."""
    shifted = x - np.fmin.reduce(x, axis=0)
    missing = np.isnan(shifted)
    shifted[missing] = 0
    shifted -= shifted.sum(axis=0) / np.maximum(len(x) - missing.sum(axis=0), 1)
    shifted[missing] = 0
    return shifted


def should_standardise(x: np.ndarray, scale: bool | str, context: Context | None) -> bool:
    """Settle ``scale="auto"``.

    Units differ when a run's columns are not all numbers or all booleans, or when the widest column spans
    over 20 times the lower quartile of the columns' ranges.
    """
    if scale != "auto":
        return bool(scale)
    if context and set(context.kinds.values()) not in (set(), {"number"}, {"boolean"}):
        return True
    ranges = np.ptp(x, axis=0)
    ranges = ranges[ranges > 0]
    return bool(len(ranges) and ranges.max() > _UNIT_RATIO * np.quantile(ranges, 0.25, method="lower"))


def rescale(x: np.ndarray, each: bool) -> np.ndarray:
    """The centred ``x``, changed in place to a mean square of 1, in each column or over them all."""
    axis = 0 if each else None
    # Dividing by the range first keeps the squares from overflowing.
    ranges = np.ptp(x, axis=axis)
    x /= np.where(ranges > 0, ranges, 1)
    squares = np.einsum("ij,ij->j", x, x) / len(x)
    spread = np.sqrt(squares if each else squares.mean())
    x /= np.where(spread > 0, spread, 1)
    return x


def distinct(x: np.ndarray) -> np.ndarray:
    """The positions of the columns of the centred ``x`` that vary and repeat no earlier one."""
    first: dict[bytes, int] = {}
    columns = np.ascontiguousarray(x.T, dtype=np.float32)
    for position in np.flatnonzero(columns.any(axis=1)).tolist():
        first.setdefault(columns[position].tobytes(), position)
    return np.fromiter(first.values(), dtype=np.intp)


def sample_rows(x: np.ndarray, limit: int, rng: np.random.RandomState) -> np.ndarray:
    """At most ``limit`` rows of the centred ``x``, centred again."""
    if len(x) <= limit:
        return x
    return centre(x[np.sort(rng.choice(len(x), limit, replace=False))])
