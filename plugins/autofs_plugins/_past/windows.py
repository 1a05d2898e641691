"""Windows into the past of each key, and statistics over them.

A window's statistic is built from the values inside it alone, in a fixed order. So it is the same to the last
bit whatever lies before or after the window, and whatever order the rows came in. Differences of running
sums would not be, and one huge value would blur every window after it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

Bounds = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Window:
    """For a row at ``t``, the events in ``[t - far, t - near)`` that are also before ``t - horizon``.

    With ``steps``, ``near`` and ``far`` count different times back from ``t - horizon`` instead: 0 to 1 is
    every event at the latest one.
    """

    near: float
    far: float
    steps: bool = False
    horizon: float = 0.0


class Timeline:
    """Events sorted by key, time and value. Those with the key -1, no time or no value are left out."""

    def __init__(self, keys: np.ndarray, times: np.ndarray, values: np.ndarray) -> None:
        known = np.flatnonzero((keys >= 0) & ~np.isnan(times) & ~np.isnan(values))
        self.rows = known[np.lexsort((values[known], times[known], keys[known]))]
        self.keys, self.times, self.values = keys[self.rows], times[self.rows], values[self.rows]
        self._moments, ranks = np.unique(self.times, return_inverse=True)
        self._stride = len(self._moments) + 1
        # A step is one key at one time.
        self._steps, starts = np.unique(self.keys * self._stride + ranks, return_index=True)
        self._starts = np.append(starts, len(self.rows))

    def bounds(self, keys: np.ndarray, times: np.ndarray, window: Window) -> Bounds:
        """The slice of the sorted events that each row's window holds."""
        if window.steps:
            first, end = self._before(keys, -np.inf), self._before(keys, times - window.horizon)
            low, high = (np.maximum(first, end - int(back)) for back in (window.far, window.near))
        else:
            high = self._before(keys, times - max(window.near, window.horizon))
            low = np.minimum(high, self._before(keys, times - window.far))
        return self._starts[low], self._starts[high]

    def needed(self, window: Window, since: float) -> np.ndarray:
        """The events that this window can hold for a row at ``since`` or later."""
        low, _ = self.bounds(self.keys, np.full(len(self.keys), since), window)
        return self.rows[np.arange(len(low)) >= low]

    def statistic(self, name: str, bounds: Bounds, times: np.ndarray) -> np.ndarray:
        """``count``, ``age``, ``sum``, ``mean``, ``std``, ``min`` or ``max``. NaN where there is none."""
        low, high = bounds
        counts = high - low
        if name == "count":
            return counts.astype(float)
        if name == "age":
            return np.where(counts > 0, times - np.append(np.nan, self.times)[high], np.nan)
        with np.errstate(all="ignore"):
            if name == "std":
                return np.where(counts > 1, np.sqrt(_squares(self.values, bounds) / (counts - 1)), np.nan)
            if name in ("min", "max"):
                return _fold(self.values, bounds, np.fmin if name == "min" else np.fmax, np.nan)
            sums = _fold(self.values, bounds, np.add, 0.0)
            return sums if name == "sum" else sums / counts

    def _before(self, keys: np.ndarray, times: np.ndarray | float) -> np.ndarray:
        return np.searchsorted(self._steps, keys * self._stride + np.searchsorted(self._moments, times))


def _pieces(bounds: Bounds) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Cut the slices into runs of 1, 2, 4, … events: each width, the slices that have one, and its start."""
    low, high = bounds
    counts = high - low
    for power in range(int(counts.max(initial=0)).bit_length()):
        width = 1 << power
        slices = np.flatnonzero(counts & width)
        yield width, slices, low[slices] + (counts[slices] & (width - 1))


def _fold(runs: np.ndarray, bounds: Bounds, combine: np.ufunc, empty: float) -> np.ndarray:
    result = np.full(len(bounds[0]), empty)
    for width, slices, starts in _pieces(bounds):
        if half := width // 2:
            runs = combine(runs[:-half], runs[half:])
        result[slices] = combine(result[slices], runs[starts])
    return result


def _squares(sums: np.ndarray, bounds: Bounds) -> np.ndarray:
    """Summed squared deviations, merged run by run so that values far from 0 lose no precision."""
    squares = np.zeros(len(sums))
    count, total, result = np.zeros((3, len(bounds[0])))
    for width, slices, starts in _pieces(bounds):
        if half := width // 2:
            squares = squares[:-half] + squares[half:] + (sums[:-half] - sums[half:]) ** 2 / width
            sums = sums[:-half] + sums[half:]
        seen = count[slices]
        apart = total[slices] / np.maximum(seen, 1) - sums[starts] / width
        result[slices] += squares[starts] + apart**2 * seen * width / (seen + width)
        total[slices] += sums[starts]
        count[slices] += width
    return result
