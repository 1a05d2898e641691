"""Statistics over windows into the past of each key, in time that grows with the logarithm of a window's length.

A step is one key at one time. Each key's steps are combined in twos, fours and so on, counted from its first, and a
window is made of the few such blocks that fill it. So a statistic is the same to the last bit whatever comes later,
and whichever other keys there are. A difference of running sums would let one huge value blur every later window.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from autofs.language.aggregates import SPAN_UNITS, Window


def _pairs(keys: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    """NumPy sorts and searches complex numbers by their real part first, so these order by key and then value."""
    pairs = keys.astype(complex)
    pairs.imag = values
    return pairs


@dataclass(frozen=True, eq=False)
class Slices:
    """For each row, the steps from ``low`` up to ``high``. Together, ``blocks`` fill those of ``rows``."""

    keys: np.ndarray
    now: np.ndarray
    window: Window | None
    low: np.ndarray
    high: np.ndarray
    rows: np.ndarray
    blocks: np.ndarray


class Timeline:
    """Events that are sorted by key and time."""

    def __init__(self, keys: np.ndarray, times: np.ndarray) -> None:
        is_new = np.ones(len(keys), dtype=bool)
        is_new[1:] = (keys[1:] != keys[:-1]) | (times[1:] != times[:-1])
        # There are under twice as many blocks as events.
        self.whole: Any = np.int32 if len(keys) < 2**30 else np.int64
        self.starts: np.ndarray = np.flatnonzero(is_new).astype(self.whole)
        self.step_of = is_new.cumsum(dtype=self.whole) - 1
        self.steps = _pairs(keys[self.starts], times[self.starts])
        self._key_of = (np.diff(self.steps.real, prepend=self.steps.real[:1]) != 0).cumsum(dtype=self.whole)
        sizes = np.bincount(self._key_of)
        # For each width: where each key's blocks start, and for each block of the next width its first half.
        self._offsets, self.halves = [np.cumsum(sizes) - sizes], list[np.ndarray]()
        self.size = len(self.steps)
        while (sizes := sizes // 2).any():
            starts = np.cumsum(sizes) - sizes
            halves = np.repeat(self._offsets[-1] - 2 * starts, sizes) + 2 * np.arange(sizes.sum())
            self.halves.append(halves.astype(self.whole))
            self._offsets.append(self.size + starts)
            self.size += len(self.halves[-1])

    def slices(self, keys: np.ndarray, now: np.ndarray, window: Window | None) -> Slices:
        """The steps of each key that are in the window, and strictly before ``now``."""
        since = now - window.length * SPAN_UNITS[window.unit] if window and window.unit else -np.inf
        low, high = (np.searchsorted(self.steps, _pairs(keys, moment)) for moment in (since, now))
        if window and not window.unit:
            low = np.maximum(low, high - int(min(window.length, self.size)))
        rows = np.flatnonzero(high > low)
        key = self._key_of[low[rows]]
        start, end = (bound[rows] - self._offsets[0][key] for bound in (low, high))
        owners, blocks = [rows[:0]], [rows[:0]]
        for offsets in self._offsets:
            if not len(rows):
                break
            for odd, place in ((start % 2 == 1, start), (end % 2 == 1, end - 1)):
                owners.append(rows[odd])
                blocks.append(offsets[key[odd]] + place[odd])
            start, end = (start + 1) // 2, end // 2
            rest = start < end
            rows, key, start, end = rows[rest], key[rest], start[rest], end[rest]
        return Slices(keys, now, window, low, high, np.concatenate(owners), np.concatenate(blocks))

    def combined(self, values: np.ndarray, combine: np.ufunc) -> np.ndarray:
        """A value for each block, from one for each event."""
        blocks, at = np.empty(self.size, values.dtype), len(self.steps)
        blocks[:at] = values if len(values) == at else combine.reduceat(values, self.starts)
        for halves in self.halves:
            blocks[at : (at := at + len(halves))] = combine(blocks[halves], blocks[halves + 1])
        return blocks


class EventValues:
    """A number for each event of a timeline, or NaN. What a statistic needs is built when it is first asked for."""

    def __init__(self, timeline: Timeline, values: np.ndarray) -> None:
        self._timeline, self._values, self._known = timeline, values, ~np.isnan(values)
        self._extremes: dict[tuple[str, bool], np.ndarray] = {}
        self._departures: dict[Window | None, np.ndarray] = {}

    def statistic(self, function: str, slices: Slices) -> np.ndarray:
        """NaN where the window has no value, but a count or a sum is then 0. Times are in the timeline's units."""
        with np.errstate(all="ignore"):
            if function in ("count", "sum"):
                return _added((self._counts if function == "count" else self._sums)[slices.blocks], slices)
            if function == "mean":
                return self.statistic("sum", slices) / self.statistic("count", slices)
            if function == "std":
                return self._spread(slices)
            if function == "distinct":
                return self._distinct(slices)
            extreme = "fmin" if function in ("min", "time_since_first") else "fmax"
            found = self._extreme(extreme, function.startswith("time_"), slices)
            return slices.now - found if function.startswith("time_") else found

    @cached_property
    def _counts(self) -> np.ndarray:
        return self._timeline.combined(self._known.astype(self._timeline.whole), np.add)

    @cached_property
    def _sums(self) -> np.ndarray:
        return self._timeline.combined(np.where(self._known, self._values, 0.0), np.add)

    @cached_property
    def _squares(self) -> np.ndarray:
        """Each block's squared deviations from its own mean, merged as by Chan, Golub and LeVeque (1979)."""
        timeline, counts = self._timeline, self._counts
        means, squares, at = self._sums / np.maximum(counts, 1), np.empty(timeline.size), len(timeline.steps)
        apart = np.where(self._known, self._values - means[timeline.step_of], 0.0)
        squares[:at] = np.bincount(timeline.step_of, apart**2, at)
        for a in timeline.halves:
            b = a + 1
            between = (
                (means[a] - means[b]) ** 2 * counts[a] * counts[b] / np.maximum(counts[a] + counts[b], 1)
            )
            squares[at : (at := at + len(a))] = squares[a] + squares[b] + between
        return squares

    def _spread(self, slices: Slices) -> np.ndarray:
        counts, total = self._counts[slices.blocks], self.statistic("count", slices)
        apart = (
            self._sums[slices.blocks] / np.maximum(counts, 1) - self.statistic("mean", slices)[slices.rows]
        )
        squares = _added(self._squares[slices.blocks] + counts * apart**2, slices)
        return np.where(total > 1, np.sqrt(squares / (total - 1)), np.nan)

    def _extreme(self, name: str, of_times: bool, slices: Slices) -> np.ndarray:
        timeline, combine = self._timeline, getattr(np, name)
        if (name, of_times) not in self._extremes:
            values = self._values
            if of_times:
                values = np.where(self._known, timeline.steps.imag[timeline.step_of], np.nan)
            self._extremes[name, of_times] = timeline.combined(values, combine)
        found = np.full(len(slices.now), np.nan)
        combine.at(found, slices.rows, self._extremes[name, of_times][slices.blocks])
        return found

    @cached_property
    def _recurrences(self) -> tuple[np.ndarray, np.ndarray]:
        """For each event with a value, in order: its step, and the next step with that key and value, or -1."""
        steps, values = self._timeline.step_of[self._known], self._values[self._known]
        keys = self._timeline.steps.real[steps]
        order = np.lexsort((values, keys))
        earlier, later = order[:-1], order[1:]
        again = (keys[earlier] == keys[later]) & (values[earlier] == values[later])
        following = np.full(len(steps), -1)
        following[earlier[again]] = steps[later[again]]
        return steps, following

    def _distinct(self, slices: Slices) -> np.ndarray:
        """An event counts from its time until it leaves the window or its value recurs: arrivals less departures."""
        (steps, following), window, pairs = self._recurrences, slices.window, self._timeline.steps
        by_time = window is not None and window.unit is not None
        if window not in self._departures:
            clock = pairs.imag if by_time else np.arange(len(pairs), dtype=float)
            length = window.length * SPAN_UNITS[window.unit or "units"] if window else np.inf
            ends = np.minimum(clock[steps] + length, np.where(following < 0, np.inf, clock[following]))
            self._departures[window] = np.sort(_pairs(pairs.real[steps], ends))
        now = _pairs(slices.keys, slices.now if by_time else slices.high)
        return (np.searchsorted(steps, slices.high) - np.searchsorted(self._departures[window], now)).astype(
            float
        )


def _added(values: np.ndarray, slices: Slices) -> np.ndarray:
    return np.bincount(slices.rows, values, len(slices.now)).astype(float, copy=False)
