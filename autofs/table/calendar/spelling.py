"""Giving a forecast's times back in the form in which they came."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from autofs.table.calendar import periods
from autofs.table.calendar.clocks import Clock
from autofs.table.calendar.zones import in_zone


@dataclass(frozen=True)
class Spelling:
    """``plain`` gives dates if all times are midnights, and whole numbers if all are.

    A ``datetime`` has a ``unit`` and perhaps a ``zone``. An ``integer`` or a ``text`` is a code with a ``pattern``.
    """

    form: Literal["plain", "datetime", "integer", "text"] = "plain"
    unit: Any = "us"
    zone: str | None = None
    pattern: str | None = None

    @classmethod
    def of(cls, raw: pl.Series, pattern: str | None, clock: Clock) -> Spelling:
        """``pattern`` is the one that the column is read by."""
        if isinstance(raw.dtype, pl.Datetime):
            return cls("datetime", raw.dtype.time_unit, raw.dtype.time_zone)
        if code := pattern if periods.period_of(pattern) else periods.spelt_pattern(raw):
            return cls("integer" if raw.dtype.is_numeric() else "text", pattern=code)
        return cls("datetime", zone=clock.zone) if clock.names_zone else cls()

    def written(self, times: pl.Series) -> pl.Series:
        if self.pattern:
            codes = periods.written(times, self.pattern)
            return codes.cast(pl.Int64) if self.form == "integer" else codes
        if self.form == "plain":
            return plainly(times)
        return (in_zone(times, self.zone) if self.zone else times).dt.cast_time_unit(self.unit)


def plainly(column: pl.Series) -> pl.Series:
    """A typed key or time as users write it: days with no midnight, and whole numbers with no point."""
    if column.dtype == pl.Datetime and (column.dt.truncate("1d") == column).all():
        return column.dt.date()
    is_whole = column.dtype == pl.Float64 and ((column % 1 == 0) & (column.abs() < 2**53)).all()
    return column.cast(pl.Int64) if is_whole else column
