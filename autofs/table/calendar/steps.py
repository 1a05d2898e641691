"""The steps of a forecast's time, which are numbered from 0 at the last known target."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from autofs.table.calendar.units import DAY, HOUR, MINUTE, MONTH, SECOND, WEEK, as_times, shown, time_numbers
from autofs.table.calendar.zones import clocks_moved, summer_step, to_local, to_utc

_UNITS = (("week", WEEK), ("day", DAY), ("hour", HOUR), ("minute", MINUTE), ("second", SECOND))
# From this distance on, a lag is to the same time on the local clock.
LOCAL_DISTANCE = 12 * HOUR
EVERY_DAY, WORKING_DAYS = "1111111", "1111100"


@dataclass(frozen=True, kw_only=True)
class Steps(ABC):
    """A time belongs to the nearest step. ``start`` and ``length`` are in microseconds if it is ``dated``.

    Typed times with a ``zone`` are in UTC. If ``is_local``, the steps are even on that zone's clocks, as days are.
    Otherwise they are even in UTC, as hours are. ``start`` is on the clock that they are even on.
    """

    start: float
    length: float
    dated: bool = True
    zone: str | None = None
    is_local: bool = False

    def of(self, times: pl.Series) -> np.ndarray:
        """The step of each time. NaN if it is missing, or is one that the calendar leaves out."""
        return self._steps(self.on_clock(times))

    def times(self, steps: np.ndarray, offsets: np.ndarray | float = 0.0) -> pl.Series:
        """The typed time of each step, or so much later."""
        return as_times(to_utc(self._numbers(steps) + offsets, self.even_zone), self.dated)

    def offsets(self, times: pl.Series) -> np.ndarray:
        """How far each time lies from its step, such as a weekly series' own weekday."""
        return self.on_clock(times) - self._numbers(self.of(times))

    def on_clock(self, times: pl.Series) -> np.ndarray:
        return to_local(time_numbers(times), self.even_zone)

    @property
    def even_zone(self) -> str | None:
        return self.zone if self.is_local else None

    @property
    def summer_steps(self) -> int:
        """The steps by which a change of the clocks moves a local time. 0 if it moves none."""
        count = 0 if self.is_local else summer_step(self.zone) / self.length
        return int(count) if count % 1 == 0 else 0

    def back(self, steps: np.ndarray, count: np.ndarray | int) -> np.ndarray | int:
        """The steps from each of these to the same local time, ``count`` steps earlier."""
        if not (self.zone and self.summer_steps):
            return count
        moved = clocks_moved(self._numbers(steps), count * self.length, self.zone) * self.summer_steps
        return count - np.where(count * self.length >= LOCAL_DISTANCE, moved, 0).astype(int)

    def days(self, times: pl.Series) -> np.ndarray:
        """Each time's local day, counted from 1970."""
        return to_local(time_numbers(times), self.zone) // DAY

    def usual(self, steps: np.ndarray) -> np.ndarray:
        """Whether the rows seldom lack such a step."""
        return np.ones(len(steps), bool)

    def shown(self, step: float) -> str:
        return self.shown_time(self.times(np.array([step])))

    def shown_time(self, time: pl.Series) -> str:
        """One typed time, on the local clock."""
        return shown(as_times(to_local(time_numbers(time), self.zone), self.dated)[0])

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(saved: Mapping[str, Any]) -> Steps:
        if "months" in saved:
            return MonthSteps(
                **{**saved, "days_of_month": tuple(MonthDay(*one) for one in saved["days_of_month"])}
            )
        return EvenSteps(**{**saved, "slots": tuple(saved["slots"]), "rare": tuple(saved["rare"])})

    @abstractmethod
    def within(self, length: float) -> float:
        """The most steps that a length of time holds."""

    @abstractmethod
    def seasons(self) -> list[int]:
        """The steps after which the calendar repeats itself, shortest first."""

    @abstractmethod
    def in_words(self, count: int = 1) -> str:
        """The length of so many steps, such as ``13 weeks``."""

    @abstractmethod
    def _steps(self, numbers: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _numbers(self, steps: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, kw_only=True)
class EvenSteps(Steps):
    """Times that lie ``length`` apart. Of each ``cycle`` of them, only the ``slots`` are steps, as working days are.

    ``rare`` are the positions among the slots that have few rows, which ``forecast`` leaves out.
    """

    cycle: int = 1
    slots: tuple[int, ...] = (0,)
    rare: tuple[int, ...] = ()

    @property
    def has_breaks(self) -> bool:
        return len(self.slots) < self.cycle

    def usual(self, steps: np.ndarray) -> np.ndarray:
        return ~np.isin(steps % len(self.slots), self.rare)

    def within(self, length: float) -> float:
        if not self.has_breaks:
            return length / self.length
        cycles, rest = divmod(int(length / self.length + 1e-9), self.cycle)
        slots = np.array(self.slots)
        ends = np.searchsorted(np.r_[slots, slots + self.cycle], slots + rest)
        return cycles * len(slots) + int((ends - np.arange(len(slots))).max())

    def seasons(self) -> list[int]:
        if not self.dated:
            return []
        # 52 weeks keep the weekday.
        year = (364 if self.length <= 2 * WEEK else 365) * DAY
        hour, *longer = (round(self.within(span)) for span in (HOUR, DAY, WEEK, year))
        # An hour of two or three steps is no season.
        return list(dict.fromkeys([hour, *longer] if hour >= 4 else longer))

    def in_words(self, count: int = 1) -> str:
        if not self.dated:
            return _counted(count * self.length, "unit")
        if self.has_breaks:
            is_working = self.length == DAY and len(self.slots) in (5, 6)
            return _counted(count, "working day" if is_working else "step")
        whole = count * self.length if self.length < DAY else self.length
        unit, size = next((one for one in _UNITS if whole % one[1] == 0), _UNITS[-1])
        return _counted(count * self.length / size, unit)

    def _steps(self, numbers: np.ndarray) -> np.ndarray:
        even = np.floor((numbers - self.start) / self.length + 0.5)
        if not self.has_breaks:
            return even
        places = np.full(self.cycle, np.nan)
        places[list(self.slots)] = np.arange(len(self.slots))
        cycles, slots = np.divmod(even, self.cycle)
        return cycles * len(self.slots) + places[np.nan_to_num(slots).astype(int)]

    def _numbers(self, steps: np.ndarray) -> np.ndarray:
        if self.has_breaks:
            cycles, places = np.divmod(steps, len(self.slots))
            steps = cycles * self.cycle + np.array(self.slots)[np.nan_to_num(places).astype(int)]
        return self.start + steps * self.length


class MonthDay(NamedTuple):
    """A rule that gives a day of each month, such as its last, its second Tuesday or its third working day.

    It starts from ``day``, or from the last day of a shorter month. It then rolls ``forward`` or back to one of the
    ``weekdays``, which are seven flags from Monday on, and goes ``further`` by so many of them.
    """

    day: int
    weekdays: str = EVERY_DAY
    forward: bool = True
    further: int = 0

    def dates(self, months: np.ndarray) -> np.ndarray:
        """From months since 1970 to days since 1970."""
        first = months.astype("M8[M]")
        days = np.minimum(first.astype("M8[D]") + (self.day - 1), (first + 1).astype("M8[D]") - 1)
        roll: Any = "forward" if self.forward else "backward"
        return np.busday_offset(days, self.further, roll, self.weekdays).astype(int)


@dataclass(frozen=True, kw_only=True)
class MonthSteps(Steps):
    """Some ``days_of_month`` of every so many calendar ``months``, at the time of day of ``start``.

    Step 0 is the day numbered ``first`` of the month ``first_month``, which counts from 1970.
    """

    months: int
    days_of_month: tuple[MonthDay, ...]
    first_month: int
    first: int = 0

    @property
    def borders(self) -> list[float]:
        """The days of the month at which one step gives way to the next. The first may be in the month before."""
        months = self.first_month + np.arange(28)
        starts = MonthDay(1).dates(months)
        days = [float(np.mean(one.dates(months) - starts)) + 1 for one in self.days_of_month]
        around = [days[-1] - MONTH / DAY, *days, days[0] + MONTH / DAY]
        return [(before + after) / 2 for before, after in pairwise(around)]

    def offsets(self, times: pl.Series) -> np.ndarray:
        return np.zeros(len(times))

    def within(self, length: float) -> float:
        return length / self.length

    def seasons(self) -> list[int]:
        count = len(self.days_of_month)
        return [count, 12 * count] if count > 1 else [12 // self.months] if 12 % self.months == 0 else []

    def in_words(self, count: int = 1) -> str:
        if len(self.days_of_month) == 1:
            return _counted(count * self.months, "month")
        return _counted(count, "half month" if len(self.days_of_month) == 2 else "step")

    def _steps(self, numbers: np.ndarray) -> np.ndarray:
        if len(self.days_of_month) == 1:
            return np.floor((numbers - self.start) / self.length + 0.5)
        days = np.nan_to_num(numbers // DAY).astype("M8[D]")
        months = days.astype("M8[M]")
        place = np.searchsorted(self.borders, (days - months).astype(int) + 1) - 1
        steps = (months.astype(int) - self.first_month) * len(self.days_of_month) + place - self.first
        return np.where(np.isnan(numbers), np.nan, steps)

    def _numbers(self, steps: np.ndarray) -> np.ndarray:
        cycles, places = np.divmod(np.nan_to_num(steps).astype(int) + self.first, len(self.days_of_month))
        months = self.first_month + cycles * self.months
        days = np.choose(places, [one.dates(months) for one in self.days_of_month])
        return np.where(np.isnan(steps), np.nan, days * float(DAY) + self.start % DAY)


def _counted(count: float, unit: str) -> str:
    return f"{count:,g} {unit}{'' if count == 1 else 's'}"
