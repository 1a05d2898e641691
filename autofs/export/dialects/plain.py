"""What SQLite and Spark share: they read only plain cells, and hold a time as whole microseconds from 1970.

SQLite has no type for times, and Spark's functions of them follow the session's time zone.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from datetime import datetime, timedelta

from autofs.export.dialects.base import Cells, Dialect
from autofs.export.scope import wrapped
from autofs.table.calendar.units import DAY, HOUR, MINUTE


def remainder(count: str, unit: int) -> str:
    """From 0 up to ``unit``, before 1970 too."""
    return f"({count} % {unit} + {unit}) % {unit}"


class PlainDialect(Dialect):
    time = "BIGINT"

    def timestamp(self, value: datetime) -> str:
        return str((value - datetime(1970, 1, 1)) // timedelta(microseconds=1))

    def table(self, columns: Mapping[str, Cells]) -> str:
        literals = (cells.literals for cells in columns.values())
        rows = [f"({', '.join(row)})" for row in zip(*literals, strict=True)]
        listed = ", ".join(
            f"CAST({self.values_column(at)} AS {cells.type}) AS {name}"
            for at, (name, cells) in enumerate(columns.items(), 1)
        )
        # VALUES needs a row.
        values = wrapped(rows or [f"({', '.join(['NULL'] * len(columns))})"], " " * 4)
        none = "" if rows else " WHERE FALSE"
        return f"  SELECT TRUE AS known, {listed}\n  FROM (VALUES\n    {values}\n  ) AS cells{none}"

    def microseconds(self, start: str | None, end: str) -> str:
        return f"{end} - {start}" if start else end

    def from_microseconds(self, count: str) -> str:
        return count

    def later(self, time: str, microseconds: str) -> str:
        return f"{time} + {microseconds}"

    def days(self, time: str) -> str:
        return f"CAST(({time} - {remainder(time, DAY)}) / {DAY} AS INTEGER)"

    def part(self, field: str, time: str) -> str:
        if field == "hour":
            return f"floor({remainder(time, DAY)} / {HOUR})"
        if field == "minute":
            return f"floor({remainder(time, HOUR)} / {MINUTE})"
        if field == "isodow":
            # 1970 began on a Thursday.
            return f"{remainder(f'({self.days(time)} + 3)', 7)} + 1"
        return self.calendar_part(field, self.days(time))

    def trimmed(self, text: str, characters: str) -> str:
        return f"trim({text}, {self.text(characters)})"

    def stored_time(self, column: str) -> str | None:
        """The value of a column whose type ties it to a zone, or else null. None if there is no such type."""
        return None

    @abstractmethod
    def values_column(self, position: int) -> str:
        """The engine's name for a column of ``VALUES``, counted from 1."""

    @abstractmethod
    def fits(self, text: str, pattern: str) -> str:
        """Whether the whole text fits a pattern with a shell's ``*``, ``?`` and ``[]``."""

    @abstractmethod
    def is_number(self, text: str) -> str:
        """Whether the text is digits with at most a sign, a decimal point and an exponent."""

    @abstractmethod
    def without_zero_fraction(self, text: str) -> str:
        """The group of ``cells.WHOLE`` if the text matches it, or else the text."""

    @abstractmethod
    def read_date(self, text: str) -> str:
        """The days from 1970 to a date that is written as 2024-01-31, or null if there is no such day."""

    @abstractmethod
    def calendar_part(self, field: str, days: str) -> str: ...

    @abstractmethod
    def failure(self, message: str) -> str:
        """An expression that stops the query with a message."""
