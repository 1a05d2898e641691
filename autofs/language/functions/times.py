"""Parts of a time, and the distance between two."""

from calendar import monthrange
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Any

import polars as pl

from autofs.language.function import Function
from autofs.language.functions.numbers import as_float, divided
from autofs.table.calendar.units import DAY, SECOND
from autofs.table.calendar.zones import local_column, local_offsets, local_value

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)


def _part(
    name: str,
    words: str,
    field: str,
    polars: Callable[[pl.Expr], pl.Expr],
    value: Callable[[datetime], float],
) -> Function:
    return Function(
        name,
        ("time",),
        words,
        f"{name}(t)",
        named="{0}_" + name,
        polars=lambda t: as_float(polars(t)),
        value=lambda t: float(value(t)),
        sql=lambda query, t: query.as_double(query.dialect.part(field, t)),
    )


def _days_to_end(unit: str, months: int) -> Function:
    def last_month(month: int) -> int:
        return -(-month // months) * months

    def value(t: datetime) -> float:
        month = last_month(t.month)
        return float((date(t.year, month, monthrange(t.year, month)[1]) - t.date()).days)

    def polars(t: pl.Expr) -> pl.Expr:
        day = t.dt.date()
        return as_float(
            (day.dt.truncate(f"{months}mo").dt.offset_by(f"{months}mo") - day).dt.total_days() - 1
        )

    def sql(query: Any, t: str) -> str:
        year, month, day = (
            query.let(f"CAST({query.dialect.part(field, t)} AS INTEGER)")
            for field in ("year", "month", "doy")
        )
        ends = {one: sum(monthrange(1970, n + 1)[1] for n in range(last_month(one))) for one in range(1, 13)}
        cases = " ".join(f"WHEN {one} THEN {end}" for one, end in ends.items())
        is_leap = f"{year} % 4 = 0 AND ({year} % 100 <> 0 OR {year} % 400 = 0)"
        leap_day = f"CASE WHEN {is_leap} AND {month} >= {1 + (months == 1)} THEN 1 ELSE 0 END"
        return query.as_double(f"CASE {month} {cases} END + {leap_day} - {day}")

    name, words = f"days_to_{unit}_end", f"the days from {{0}} to the last of its {unit}"
    return Function(
        name, ("time",), words, f"{name}(t)", named="{0}_" + name, polars=polars, value=value, sql=sql
    )


TIMES = [
    _part("year", "the year of {0}", "year", lambda t: t.dt.year(), lambda t: t.year),
    _part("month", "the month of {0}", "month", lambda t: t.dt.month(), lambda t: t.month),
    _part("day", "the day of the month of {0}", "day", lambda t: t.dt.day(), lambda t: t.day),
    _part("hour", "the hour of {0}", "hour", lambda t: t.dt.hour(), lambda t: t.hour),
    _part("minute", "the minute of {0}", "minute", lambda t: t.dt.minute(), lambda t: t.minute),
    _part(
        "weekday",
        "the weekday of {0}, from 1 for Monday",
        "isodow",
        lambda t: t.dt.weekday(),
        lambda t: t.isoweekday(),
    ),
    _part("week", "the ISO week of {0}", "week", lambda t: t.dt.week(), lambda t: t.isocalendar().week),
    _part(
        "day_of_year",
        "the day of the year of {0}",
        "doy",
        lambda t: t.dt.ordinal_day(),
        lambda t: t.timetuple().tm_yday,
    ),
    _days_to_end("month", 1),
    _days_to_end("quarter", 3),
    Function(
        "date",
        ("time",),
        "the whole days from the start of 1970 to {0}",
        "date(t)",
        named="{0}_date",
        polars=lambda t: as_float(t.dt.epoch("us") // DAY),
        value=lambda t: float((t - _EPOCH).days),
        sql=lambda query, t: query.as_double(query.dialect.days(t)),
    ),
    Function(
        "unix_time",
        ("time",),
        "the seconds from the start of 1970 to {0}",
        "unix_time(t)",
        named="{0}_seconds",
        polars=lambda t: divided(as_float(t.dt.epoch("us")), pl.lit(SECOND)),
        value=lambda t: float((t - _EPOCH) // _MICROSECOND) / SECOND,
        sql=lambda query, t: f"{query.as_double(query.dialect.microseconds(None, t))} / {SECOND}",
    ),
    Function(
        "days_between",
        ("time", "time"),
        "the days from {0} to {1}, with their fraction",
        "days_between(t, u)",
        named="days_from_{0}_to_{1}",
        polars=lambda a, b: divided(as_float(b.dt.epoch("us") - a.dt.epoch("us")), pl.lit(DAY)),
        value=lambda a, b: float((b - a) // _MICROSECOND) / DAY,
        sql=lambda query, a, b: f"{query.as_double(query.dialect.microseconds(a, b))} / {DAY}",
    ),
    Function(
        "in_zone",
        ("time", "zone"),
        "{0} on the clocks of {1}; before 1970 and after 2099 the nearest offset holds",
        "hour(in_zone(t, 'Europe/Paris'))",
        named="{0}_local",
        result="time",
        polars=local_column,
        value=local_value,
        sql=lambda query, t, zone: query.dialect.later(
            t, query.offset(query.dialect.microseconds(None, t), local_offsets(zone))
        ),
    ),
]
