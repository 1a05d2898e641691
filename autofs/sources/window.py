"""The one kernel for a statistic of earlier rows, in time that grows with the logarithm of a window's length.

A step is one key at one time. Each key's steps are combined in twos, fours and so on, counted from its first, and a
window is made of the few such blocks that fill it. So a statistic is the same to the last bit whatever comes later,
and whichever other keys there are. A difference of running sums would let one huge value blur every later window.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from autofs.language.spans import Frame
from autofs.sources.ranges import WaveletMatrix
from autofs.table.calendar.units import DAY, SECOND

# A plain number's window starts and ends this share earlier, so that 0.4 less 0.1 reaches an event at 0.3.
ROUNDING = 2.0**-50


def _pairs(keys: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    """NumPy sorts and searches complex numbers by their real part first, so these order by key and then value."""
    pairs = keys.astype(complex)
    pairs.imag = values
    return pairs


@dataclass(frozen=True, eq=False)
class Slices:
    """For each row, the steps of a timeline from ``low`` up to ``high``."""

    timeline: Timeline
    now: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @cached_property
    def filling(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows and blocks, in pairs. A row's blocks together fill its slice."""
        return self.timeline.filling(self.low, self.high)

    @property
    def events(self) -> tuple[np.ndarray, np.ndarray]:
        """The same bounds, as positions among the events."""
        return self.timeline.bounds[self.low], self.timeline.bounds[self.high]

    def ages(self, times: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """In days, to the second, which hides the microsecond that a date lacks of its day's end."""
        elapsed = self.now[rows] - times
        return elapsed // SECOND / (DAY / SECOND) if self.timeline.dated else elapsed


class Timeline:
    """Events that are sorted by key and time. If ``shuffled``, those of one step may come in any order."""

    def __init__(
        self, keys: np.ndarray, times: np.ndarray, dated: bool = False, shuffled: bool = False
    ) -> None:
        is_new = np.ones(len(keys), dtype=bool)
        is_new[1:] = (keys[1:] != keys[:-1]) | (times[1:] != times[:-1])
        # There are under twice as many blocks as events.
        self.whole: Any = np.int32 if len(keys) < 2**30 else np.int64
        self.dated, self.shuffled = dated, shuffled
        self.bounds: np.ndarray = np.append(np.flatnonzero(is_new), len(keys)).astype(self.whole)
        self.step_of = is_new.cumsum(dtype=self.whole) - 1
        self.steps = _pairs(keys[self.bounds[:-1]], times[self.bounds[:-1]])
        self._key_of = np.zeros(len(self.steps), self.whole)
        np.cumsum(self.steps.real[1:] != self.steps.real[:-1], out=self._key_of[1:])
        sizes = np.bincount(self._key_of)
        # For each width: where each key's blocks start, and for each block of the next width its first half.
        self._offsets, self.halves = [np.cumsum(sizes) - sizes], list[np.ndarray]()
        self.size = len(self.steps)
        while (sizes := sizes // 2).any():
            starts = (ends := sizes.cumsum()) - sizes
            halves = (self._offsets[-1] - 2 * starts).repeat(sizes) + np.arange(0, 2 * ends[-1], 2)
            self.halves.append(halves.astype(self.whole))
            self._offsets.append(self.size + starts)
            self.size += len(self.halves[-1])

    @property
    def times(self) -> np.ndarray:
        """Each event's."""
        return self.steps.imag[self.step_of]

    def only(self, events: np.ndarray) -> Timeline:
        steps = self.steps[self.step_of[events]]
        return Timeline(steps.real, steps.imag, self.dated, self.shuffled)

    def first_steps(self, steps: np.ndarray) -> np.ndarray:
        """The first step of the same key."""
        return self._offsets[0][self._key_of[steps]]

    def slices(self, keys: np.ndarray, now: np.ndarray, frame: Frame) -> Slices:
        low, high = (
            np.searchsorted(self.steps, _pairs(keys, self._edge(now, one))) for one in (frame.far, frame.near)
        )
        if frame.count is not None:
            high = np.maximum(low, high - frame.skip)
            low = np.maximum(low, high - frame.count)
        return Slices(self, now, np.minimum(low, high), high)

    def _edge(self, now: np.ndarray, distance: Any) -> np.ndarray:
        if self.dated or not np.any(distance):
            return now - distance
        return now - distance - (np.abs(now) + np.abs(distance)) * ROUNDING

    def filling(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if len(low) == 1:
            own = np.array([*self._filling_one(int(low[0]), int(high[0]))], np.intp)
            return np.zeros(len(own), np.intp), own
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
        return np.concatenate(owners), np.concatenate(blocks)

    def _filling_one(self, low: int, high: int) -> Iterator[int]:
        """The same blocks in the same order. For one row, arrays would take twenty times as long."""
        key = self._key_of[low] if high > low else 0
        start, end = (bound - int(self._offsets[0][key]) for bound in (low, high)) if high > low else (0, 0)
        for offsets in self._offsets:
            if start >= end:
                return
            yield from (offsets[key] + place for odd, place in ((start, start), (end, end - 1)) if odd % 2)
            start, end = (start + 1) // 2, end // 2

    def combined(self, values: np.ndarray, combine: np.ufunc) -> np.ndarray:
        """A value for each block, from one for each event."""
        blocks, at = np.empty(self.size, values.dtype), len(self.steps)
        blocks[:at] = values if len(values) == at else combine.reduceat(values, self.bounds[:-1])
        for halves in self.halves:
            blocks[at : (at := at + len(halves))] = combine(blocks[halves], blocks[halves + 1])
        return blocks


class EventValues:
    """A number for each event of a timeline, or NaN. What a statistic needs is built when it is first asked for.

    A statistic is NaN where the window has no value, but a count or a sum is then 0.
    """

    def __init__(self, timeline: Timeline, values: np.ndarray) -> None:
        if timeline.shuffled and len(values) > len(timeline.steps):
            # So that sums round alike.
            values = values[np.lexsort((values, timeline.step_of))]
        self.timeline, self._values, self._known = timeline, values, ~np.isnan(values)
        self._extremes: dict[tuple[str, bool], np.ndarray] = {}
        self._faded: dict[float, np.ndarray] = {}

    def count(self, slices: Slices) -> np.ndarray:
        return _added(self._counts[slices.filling[1]], slices)

    def sum(self, slices: Slices) -> np.ndarray:
        return _added(self._sums[slices.filling[1]], slices)

    def mean(self, slices: Slices) -> np.ndarray:
        return self.sum(slices) / self.count(slices)

    def std(self, slices: Slices) -> np.ndarray:
        (rows, blocks), total = slices.filling, self.count(slices)
        counts = self._counts[blocks]
        apart = self._sums[blocks] / np.maximum(counts, 1) - self.mean(slices)[rows]
        squares = _added(self._squares[blocks] + counts * apart**2, slices)
        return np.where(total > 1, np.sqrt(squares / (total - 1)), np.nan)

    def extreme(self, name: str, slices: Slices, of_times: bool = False) -> np.ndarray:
        """The ``min`` or ``max`` of the values, or of the times of the events that have one."""
        (rows, blocks), found = slices.filling, np.full(len(slices.now), np.nan)
        getattr(np, f"f{name}").at(found, rows, self._block_extremes(name, of_times)[blocks])
        return found

    def distinct(self, slices: Slices) -> np.ndarray:
        """A value is counted at the event whose last like lies before the window."""
        low, high = self._among_known(slices)
        first, earlier = self._recurrences
        return earlier.count_under(low, high, low - first[np.minimum(low, len(first) - 1)] + 1).astype(float)

    def quantile(self, slices: Slices, share: float) -> np.ndarray:
        (low, high), (levels, ranks) = self._among_known(slices), self._ranks
        rows, found = np.flatnonzero(high > low), np.full(len(low), np.nan)
        place = share * (high - low - 1)[rows]
        below, above = (
            levels[ranks.smallest(low[rows], high[rows], rounded(place).astype(int))]
            for rounded in (np.floor, np.ceil)
        )
        found[rows] = below + (above - below) * (place % 1)
        return found

    def faded(self, slices: Slices, half_life: float) -> tuple[np.ndarray, np.ndarray]:
        """The sum and the mean, with weights that halve with each ``half_life`` of an event's age."""
        (rows, blocks), lasts = slices.filling, self._block_extremes("max", True)
        weights = np.fmax(np.exp2((lasts[blocks] - slices.now[rows]) / half_life), 0)
        total, weight = (_added(sums[blocks] * weights, slices) for sums in self._faded_blocks(half_life))
        return total, total / weight

    def _block_extremes(self, name: str, of_times: bool) -> np.ndarray:
        if (name, of_times) not in self._extremes:
            values = np.where(self._known, self.timeline.times, np.nan) if of_times else self._values
            self._extremes[name, of_times] = self.timeline.combined(values, getattr(np, f"f{name}"))
        return self._extremes[name, of_times]

    def _faded_blocks(self, half_life: float) -> np.ndarray:
        """Each block's sum and count, faded to the time of its last value."""
        if half_life not in self._faded:
            blocks, lasts = np.array([self._sums, self._counts]), self._block_extremes("max", True)
            at = len(self.timeline.steps)
            for first in self.timeline.halves:
                joined = slice(at, at := at + len(first))
                weights = np.fmax(np.exp2((lasts[first] - lasts[joined]) / half_life), 0)
                blocks[:, joined] = blocks[:, first] * weights + blocks[:, first + 1]
            self._faded[half_life] = blocks
        return self._faded[half_life]

    def _among_known(self, slices: Slices) -> tuple[np.ndarray, np.ndarray]:
        low, high = slices.events
        return self._known_before[low], self._known_before[high]

    @cached_property
    def _known_before(self) -> np.ndarray:
        return np.append(0, self._known.cumsum())

    @cached_property
    def _counts(self) -> np.ndarray:
        return self.timeline.combined(self._known.astype(self.timeline.whole), np.add)

    @cached_property
    def _sums(self) -> np.ndarray:
        return self.timeline.combined(np.where(self._known, self._values, 0.0), np.add)

    @cached_property
    def _squares(self) -> np.ndarray:
        """Each block's squared deviations from its own mean, merged as by Chan, Golub and LeVeque (1979)."""
        timeline, counts = self.timeline, self._counts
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

    @cached_property
    def _ranks(self) -> tuple[np.ndarray, WaveletMatrix]:
        levels, ranks = np.unique(self._values[self._known], return_inverse=True)
        return levels, WaveletMatrix(ranks)

    @cached_property
    def _recurrences(self) -> tuple[np.ndarray, WaveletMatrix]:
        """For each value: where its key's values start, and how far from there its last like is, from 1, or 0."""
        timeline, values = self.timeline, self._values[self._known]
        first = self._known_before[timeline.bounds[timeline.first_steps(timeline.step_of[self._known])]]
        order = np.lexsort((values, first))
        before, after = order[:-1], order[1:]
        again = (first[before] == first[after]) & (values[before] == values[after])
        earlier = np.zeros(len(values), np.int64)
        earlier[after[again]] = (before - first[before] + 1)[again]
        return np.append(first, 0), WaveletMatrix(earlier)


def _added(values: np.ndarray, slices: Slices) -> np.ndarray:
    return np.bincount(slices.filling[0], values, len(slices.now)).astype(float, copy=False)
