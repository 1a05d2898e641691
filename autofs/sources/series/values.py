"""A panel's rows in the order of series and steps, and one value of all those series."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from autofs.sources.events import key_frame, positions
from autofs.sources.window import EventValues, Timeline

_STEP_BITS = 32
# Steps lie within this distance of 0, so that a lag stays within its own series.
FARTHEST_STEP = 2**30


def packed(codes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """One number for a series and a step, which orders by both."""
    return (codes.astype(np.int64) << _STEP_BITS) + (steps.astype(np.int64) + 2 ** (_STEP_BITS - 1))


def unpacked(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return places >> _STEP_BITS, (places & (2**_STEP_BITS - 1)) - 2 ** (_STEP_BITS - 1)


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """So many whole numbers from each start, end to end."""
    return np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())


class SeriesIndex:
    """The ``rows`` of a panel in the order of some keys and then of their steps, without those that lack a key."""

    def __init__(self, frame: pl.DataFrame, names: tuple[str, ...], steps: np.ndarray) -> None:
        self._names, self._table = names, key_frame(frame, names).drop_nulls().unique(maintain_order=True)
        codes = self.codes(frame)
        known = np.flatnonzero(codes >= 0)
        places = packed(codes[known], steps[known])
        order = np.argsort(places, kind="stable")
        self.rows, self.places = known[order].astype(np.uint32), places[order]
        self.starts = np.searchsorted(self.places, np.arange(self._table.height + 1) << _STEP_BITS)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(*unpacked(self.places))

    def codes(self, frame: pl.DataFrame) -> np.ndarray:
        """The number of each row's keys, or -1 if they are missing or new."""
        if frame.height == 1 and self._names:
            return np.array([self._numbers.get(tuple(frame.get_column(name)[0] for name in self._names), -1)])
        return positions(key_frame(frame, self._names), self._table)

    @cached_property
    def _numbers(self) -> dict[tuple[object, ...], int]:
        """A join takes time with the number of series, and many times as long as this for one row."""
        return {key: code for code, key in enumerate(self._table.iter_rows())}

    def of_codes(self, codes: np.ndarray) -> np.ndarray:
        """The positions in ``rows`` that have one of these codes."""
        codes = np.unique(codes[codes >= 0])
        return ranges(self.starts[codes], np.diff(self.starts)[codes])


class SeriesValues:
    """Sorted places with their values. Rows that share a place count as their mean.

    Values that have all the places of an ``order`` share its timeline, which is large.
    """

    def __init__(self, order: SeriesIndex, places: np.ndarray, values: np.ndarray) -> None:
        if not (known := ~np.isnan(values)).all():
            places, values = places[known], values[known]
        if not (is_new := np.diff(places, prepend=-1) != 0).all():
            starts = np.flatnonzero(is_new)
            places, values = (
                places[starts],
                np.add.reduceat(values, starts) / np.diff(starts, append=len(values)),
            )
        self._order, self._places, self._values = order, places, values

    def at(self, codes: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The window of one step, which needs no kernel."""
        if not len(self._places):
            return np.full(len(steps), np.nan)
        wanted = packed(codes, steps)
        at = np.searchsorted(self._places, wanted).clip(max=len(self._places) - 1)
        return np.where(self._places[at] == wanted, self._values[at], np.nan)

    def runs(self, codes: np.ndarray, first: np.ndarray, length: int) -> np.ndarray:
        """A row for each series, with its values on ``length`` steps from the ``first``."""
        start, found = packed(codes, first), np.full((len(codes), length), np.nan)
        low, high = (np.searchsorted(self._places, start + more) for more in (0, length))
        if (is_whole := high - low == length).any():
            found[is_whole] = sliding_window_view(self._values, length)[low[is_whole]]
        sizes = np.where(is_whole, 0, high - low)
        rows, at = np.repeat(np.arange(len(codes)), sizes), ranges(low, sizes)
        found[rows, self._places[at] - start[rows]] = self._values[at]
        return found

    def nearest_event(self, codes: np.ndarray, steps: np.ndarray, ahead: bool) -> np.ndarray:
        """The step of the next value that is not 0, or of the last, from these steps on. NaN if there is none."""
        if not len(events := self._events):
            return np.full(len(steps), np.nan)
        start = packed(codes, steps)
        at = np.searchsorted(events, start) if ahead else np.searchsorted(events, start, side="right") - 1
        series, found = unpacked(events[at.clip(0, len(events) - 1)])
        return np.where((at >= 0) & (at < len(events)) & (series == codes), found, np.nan)

    @cached_property
    def first_step(self) -> int:
        return int(unpacked(self._places)[1].min(initial=FARTHEST_STEP))

    @cached_property
    def kernel(self) -> EventValues:
        is_whole = self._places is self._order.places
        return EventValues(
            self._order.timeline if is_whole else Timeline(*unpacked(self._places)), self._values
        )

    @cached_property
    def _events(self) -> np.ndarray:
        return self._places[self._values != 0]
