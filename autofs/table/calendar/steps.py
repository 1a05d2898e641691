"""The regular steps of a forecast's time, which are numbered from 0 at the last known target."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

DAY = 86_400e6
MONTH = 30.436875 * DAY
_UNITS = (("week", 7 * DAY), ("day", DAY), ("hour", 3600e6), ("minute", 60e6), ("second", 1e6))


def as_numbers(times: pl.Series) -> np.ndarray:
    """Microseconds, or the time itself if it is a number. NaN where it is missing."""
    return times.alias("time").to_physical().cast(pl.Float64).to_numpy()


@dataclass(frozen=True)
class Steps:
    """A time belongs to the nearest step. ``start`` and ``length`` are in microseconds if it is ``dated``.

    With ``months``, a step is that many calendar months, on the day of ``start`` or at the ``month_end``.
    """

    start: float
    length: float
    dated: bool
    months: int = 0
    month_end: bool = False

    def of(self, times: pl.Series) -> np.ndarray:
        """The step of each time, or NaN."""
        return np.floor((as_numbers(times) - self.start) / self.length + 0.5)

    def times(self, steps: np.ndarray) -> pl.Series:
        numbers = self.start + steps * self.length
        if self.months:
            start = np.datetime64(int(self.start), "us")
            month = start.astype("M8[M]") + (np.nan_to_num(steps) * self.months).astype(int)
            first, following = month.astype("M8[us]"), (month + 1).astype("M8[us]")
            within = (start - start.astype("M8[M]")).astype(float)
            last = (following - first).astype(float) - DAY + within % DAY
            numbers = first.astype(float) + (last if self.month_end else np.minimum(within, last)) + 0 * steps
        series = pl.Series(numbers, nan_to_null=True)
        return series.round().cast(pl.Int64).cast(pl.Datetime("us")) if self.dated else series

    def shown(self, step: float) -> str:
        return shown(self.times(np.array([step]))[0])

    def in_words(self, count: int = 1) -> str:
        """The length of so many steps, such as ``13 weeks``."""
        length, unit = count * self.length, "unit"
        if self.months:
            length, unit = count * self.months, "month"
        elif self.dated:
            whole = length if self.length < DAY else self.length
            unit, size = next((one for one in _UNITS if whole % one[1] == 0), _UNITS[-1])
            length /= size
        return f"{length:,g} {unit}{'s' * (length != 1)}"


def shown(value: object) -> str:
    """A time or a key, as a user would write it."""
    if isinstance(value, datetime):
        return str(value.date() if (value - datetime.min) % timedelta(1) == timedelta(0) else value)
    return f"{value:.15g}" if isinstance(value, float) else repr(value)
