"""One value of many series over their steps, and what each function of the language reads from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from autofs.language.aggregates import Window
from autofs.sources.related.database import positions
from autofs.sources.window import EventValues, Slices, Timeline

_STEP_BITS = 32
# Steps lie within this distance of 0, so that a lag stays within its own series.
FARTHEST_STEP = 2**30


def packed(codes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """One number for a series and a step, which orders by both."""
    return (codes.astype(np.int64) << _STEP_BITS) + (steps.astype(np.int64) + 2 ** (_STEP_BITS - 1))


def unpacked(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return places >> _STEP_BITS, (places & (2**_STEP_BITS - 1)) - 2 ** (_STEP_BITS - 1)


class SeriesIndex:
    """The ``rows`` of a panel in the order of some keys and then of their steps, without those that lack a key."""

    def __init__(self, frame: pl.DataFrame, names: tuple[str, ...], steps: np.ndarray) -> None:
        self._names, self._table = names, _keys(frame, names).drop_nulls().unique(maintain_order=True)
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
        return positions(_keys(frame, self._names), self._table)

    def of_codes(self, codes: np.ndarray) -> np.ndarray:
        """The positions in ``rows`` that have one of these codes."""
        codes = np.unique(codes[codes >= 0])
        sizes = np.diff(self.starts)[codes]
        return np.repeat(self.starts[codes] - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())


def _keys(frame: pl.DataFrame, names: tuple[str, ...]) -> pl.DataFrame:
    """With no names, all rows have one key."""
    keys = [frame.get_column(name) for name in names] or [pl.Series(np.zeros(frame.height, np.int8))]
    return pl.DataFrame({str(i): key for i, key in enumerate(keys)})


@dataclass(frozen=True, eq=False)
class QueryRows:
    """Rows to compute features for: each one's series, its step, its origin, and the last step that it may read."""

    codes: np.ndarray
    steps: np.ndarray
    origins: np.ndarray
    visible: np.ndarray


class SeriesValues:
    """Sorted places with their values. Rows that share a place count as their mean.

    Tracks that have all the places of an ``order`` share its timeline, which is large.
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

    def read(
        self, function: str, lengths: list[int], rows: QueryRows, slices: dict[object, Slices]
    ) -> np.ndarray:
        """``slices`` keeps the last window of these rows for the next function. All would take gigabytes."""
        if not len(self._places):
            return np.full(len(rows.steps), np.nan)
        if function in ("lag", "lead"):
            return self._at(rows, rows.steps + (lengths[0] if function == "lead" else -lengths[0]))
        if function.startswith("seasonal_"):
            return self._seasonal_mean(rows, *lengths)
        if function.startswith("steps_"):
            return self._steps_to_event(rows, function == "steps_until")
        window, back = Window(lengths[0], None if function == "last_mean" else "units"), sum(lengths[1:])
        timeline, values = self._windows
        if (window, back) not in slices:
            slices.clear()
            slices[window, back] = timeline.slices(rows.codes, rows.origins - back + 1.0, window)
        return values.statistic(function.partition("_")[2], slices[window, back])

    def _at(self, rows: QueryRows, steps: np.ndarray) -> np.ndarray:
        wanted = packed(rows.codes, steps)
        at = np.searchsorted(self._places, wanted).clip(max=len(self._places) - 1)
        return np.where((self._places[at] == wanted) & (steps <= rows.visible), self._values[at], np.nan)

    def _seasonal_mean(
        self, rows: QueryRows, period: int, count: int, steps: int | None = None
    ) -> np.ndarray:
        """Of the values whole periods before the row or, with ``steps``, of the windows as long before its origin."""
        nearest = np.maximum(1, -((rows.visible - rows.steps) // period))
        total, known = np.zeros(len(nearest)), np.zeros(len(nearest))
        for season in range(count):
            back = (nearest + season) * period
            if not (rows.steps - back >= self._first_step).any():
                break
            if steps is None:
                values = self._at(rows, rows.steps - back)
            else:
                timeline, events = self._windows
                window = timeline.slices(rows.codes, rows.origins - back + 1.0, Window(steps, "units"))
                values = events.statistic("mean", window)
            total += np.nan_to_num(values)
            known += ~np.isnan(values)
        return total / np.where(known > 0, known, np.nan)

    def _steps_to_event(self, rows: QueryRows, ahead: bool) -> np.ndarray:
        if not len(events := self._events):
            return np.full(len(rows.steps), np.nan)
        start = packed(rows.codes, rows.steps if ahead else np.minimum(rows.steps, rows.visible))
        at = np.searchsorted(events, start) if ahead else np.searchsorted(events, start, side="right") - 1
        codes, steps = unpacked(events[at.clip(0, len(events) - 1)])
        is_found = (at >= 0) & (at < len(events)) & (codes == rows.codes) & (steps <= rows.visible)
        return np.where(is_found, np.abs(steps - rows.steps), np.nan)

    @cached_property
    def _first_step(self) -> int:
        return int(unpacked(self._places)[1].min())

    @cached_property
    def _events(self) -> np.ndarray:
        return self._places[self._values != 0]

    @cached_property
    def _windows(self) -> tuple[Timeline, EventValues]:
        is_whole = self._places is self._order.places
        timeline = self._order.timeline if is_whole else Timeline(*unpacked(self._places))
        return timeline, EventValues(timeline, self._values)
