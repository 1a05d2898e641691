"""What the functions of series read, in memory. ``autofs.export.sql_series`` gives the same in SQL."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from autofs.errors import UserError
from autofs.language.functions import FUNCTIONS
from autofs.language.spans import Frame
from autofs.sources.series.values import SeriesValues
from autofs.sources.window import Slices
from autofs.table.calendar.steps import Steps


@dataclass(frozen=True, eq=False)
class MemoryReader:
    """A ``SeriesReader`` for some rows: each one's series, its step, its origin, and the last step that it may read."""

    values: SeriesValues
    calendar: Steps
    codes: np.ndarray
    steps: np.ndarray
    origins: np.ndarray
    visible: np.ndarray
    # The last window of these rows, for the next function. All would take gigabytes.
    _slices: dict[object, Slices] = field(default_factory=dict)

    def at(self, back: np.ndarray | int) -> np.ndarray:
        steps = np.minimum(self.steps - self.calendar.back(self.steps, back), self.visible)
        return np.where(self.steps - back <= self.visible, self.values.at(self.codes, steps), np.nan)

    def seasons(self, period: int, count: int, length: int | None = None) -> np.ndarray:
        nearest = np.maximum(1, -((self.visible - self.steps) // period))
        total, known = np.zeros(len(nearest)), np.zeros(len(nearest))
        for season in range(count):
            back = (nearest + season) * period
            if not (self.steps - back + self.calendar.summer_steps >= self.values.first_step).any():
                break
            values = self.at(back) if length is None else self.recent("mean", length, back)
            total += np.nan_to_num(values)
            known += ~np.isnan(values)
        return total / np.where(known > 0, known, np.nan)

    def recent(self, aggregate: str, length: int, back: np.ndarray | int = 0) -> np.ndarray:
        near = self.calendar.back(self.origins, back)
        return self._statistic(aggregate, Frame(near, near + length), (length, np.asarray(back).tobytes()))

    def last(self, aggregate: str, count: int) -> np.ndarray:
        return self._statistic(aggregate, Frame(count=count), count)

    def steps_to_event(self, ahead: bool) -> np.ndarray:
        found = self.values.nearest_event(
            self.codes, self.steps if ahead else np.minimum(self.steps, self.visible), ahead
        )
        return np.where(found <= self.visible, np.abs(found - self.steps), np.nan)

    def _statistic(self, aggregate: str, frame: Frame, name: object) -> np.ndarray:
        kernel = self.values.kernel
        if name not in self._slices:
            self._slices.clear()
            self._slices[name] = kernel.timeline.slices(self.codes, self.origins + 1.0, frame)
        with np.errstate(all="ignore"):
            return FUNCTIONS[aggregate].compute(kernel, self._slices[name])


@dataclass(frozen=True, eq=False)
class MemoryCalendar:
    """What the functions of a row's time read: its steps from the origin, its local day, and the holidays."""

    ahead: np.ndarray
    days: np.ndarray
    holidays: np.ndarray | None

    def steps_ahead(self) -> np.ndarray:
        return self.ahead

    def days_to_holiday(self, ahead: bool) -> np.ndarray:
        if self.holidays is None:
            raise UserError("The days to or since a holiday need a country. Name it in data.country.")
        if (self.days > self.holidays[-1] + 366).any():
            year = self.holidays[-1].astype("M8[D]").item().year
            raise UserError(
                f"The pipeline knows the holidays up to {year}. Fit it again with a newer holidays package."
            )
        holidays = np.r_[np.nan, self.holidays, np.nan]
        if ahead:
            return holidays[np.searchsorted(self.holidays, self.days) + 1] - self.days
        return self.days - holidays[np.searchsorted(self.holidays, self.days, side="right")]
