"""New rows, read by saved rules.

A cell that can be read gives the same value alone as in any batch. Where a rule leaves a cell open (1,234 or
01/02/2024), its neighbours may settle it. Where they do not, or speak against the rule, that is an error.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.table.cells import as_text, is_gap, labels, truths
from autofs.table.kinds.dates import ORDERS, scan_dates
from autofs.table.kinds.numbers import (
    COMMA,
    OPEN_COMMA,
    OPEN_POINT,
    POINT,
    UNIT,
    UNREADABLE,
    Numbers,
    decimal_mark,
    hours,
    native,
    scan_numbers,
    seconds,
    units,
    without_gaps,
    without_own_unit,
)
from autofs.table.kinds.rules import ColumnRule
from autofs.terms import Notice

Warn = Callable[[Notice], None]


def parse_columns(columns: Sequence[ColumnRule], found: Sequence[pl.Series], warn: Warn) -> list[pl.Series]:
    """Each series by its column's rule, under that column's name."""
    parsed: dict[str, pl.Series] = {}
    written: dict[tuple[str, ...], list[tuple[ColumnRule, pl.Series]]] = {}
    for column, series in zip(columns, found, strict=True):
        if column.kind == "datetime":
            parsed[column.name] = _dates(column, series, warn)
        elif column.kind == "boolean":
            parsed[column.name] = booleans(column, series, warn)
        elif column.kind != "number":
            parsed[column.name] = column.labels(series)
        elif (values := native(series)) is not None:
            ready = (
                series.dtype == pl.Float64
                and not (column.missing or column.unit)
                and np.isfinite(values).all()
            )
            parsed[column.name] = series if ready else _finished(column, values, None, warn)
        elif column.format in ("clock", "duration", "minutes"):
            parsed[column.name] = clock(column, series, warn)
        else:
            written.setdefault(column.missing, []).append(
                (column, without_own_unit(as_text(series), column.unit))
            )
    for missing, pairs in written.items():
        scans = scan_numbers([text for _, text in pairs], missing)
        around = reduce(or_, (scan.seen for scan in scans if not scan.seen & UNREADABLE), 0)
        for (column, text), scan in zip(pairs, scans, strict=True):
            parsed[column.name] = _numbers(column, text, scan, around, warn)
    return [parsed[column.name].alias(column.name) for column in columns]


def booleans(column: ColumnRule, series: pl.Series, warn: Warn) -> pl.Series:
    if series.dtype == pl.Boolean:
        return series
    text = labels(series, column.missing)
    return _reported(column, text, truths(text), warn)


def clock(column: ColumnRule, series: pl.Series, warn: Warn) -> pl.Series:
    """Times of day in hours, or durations in seconds."""
    text = labels(series, column.missing)
    if column.format == "clock":
        return _reported(column, text, hours(text), warn)
    plain = without_gaps(text.cast(pl.Float64, strict=False).to_numpy(), column.missing)
    return _reported(
        column,
        text,
        seconds(text, column.format == "minutes").fill_null(pl.Series(plain, nan_to_null=True)),
        warn,
    )


def _reported(column: ColumnRule, text: pl.Series, values: pl.Series, warn: Warn) -> pl.Series:
    if values.null_count() > text.null_count():
        failed = text.filter(values.is_null())
        if len(failed := failed.filter(~is_gap(failed))):
            warn(column.unreadable(failed))
    return values


def _numbers(column: ColumnRule, text: pl.Series, scan: Numbers, around: int, warn: Warn) -> pl.Series:
    own = decimal_mark(scan.seen)
    shown = own or decimal_mark(around)
    meanings = []
    for open_, mark, saved in (
        (OPEN_POINT, POINT, column.point_is_decimal),
        (OPEN_COMMA, COMMA, column.comma_is_decimal),
    ):
        if scan.seen & open_ and (not shown if saved is None else own and saved != (own == mark)):
            row = int(scan.rows(open_)[0])
            raise UserError(
                f"{text[row]!r} in column {column.name!r} may be {scan.values[row]:g} or "
                f"{scan.values[row] * 1000:g}, and {_why_open(saved is None)}. "
                "Write the column with decimal points and no thousands separators."
            )
        meanings.append(shown == mark if saved is None else saved)
    values = scan.settled(*meanings)
    failed = scan.rows(UNREADABLE) if scan.seen & UNREADABLE else np.empty(0, int)
    if len(failed):
        # A column of 0 and 1 that a spreadsheet wrote as FALSE and TRUE.
        words = labels(text.gather(failed)).str.to_lowercase()
        values[failed] = words.replace_strict({"false": 0.0, "true": 1.0}, default=None).to_numpy()
        failed = failed[np.isnan(values[failed])]
    unit = None
    if scan.seen & UNIT:
        rows = scan.rows(UNIT)
        found = units(text.gather(rows))
        unit = found[0]
        if column.unit:
            foreign = rows[(found != column.unit).to_numpy()]
            values[foreign], failed = np.nan, np.union1d(failed, foreign)
    if len(failed):
        warn(column.unreadable(text.gather(failed)))
    return _finished(column, values, unit, warn)


def _finished(column: ColumnRule, values: np.ndarray, unit: str | None, warn: Warn) -> pl.Series:
    if (unit == "%") != (column.unit == "%") and not np.isnan(values).all():
        where = "here but not in the training rows" if unit == "%" else "in the training rows but not here"
        message = f"Column {column.name!r} has percent signs {where}. 12% is read as 12: check the scale."
        warn(Notice("unit", column.name, message))
    return pl.Series(column.name, without_gaps(values, column.missing), nan_to_null=True)


def _dates(column: ColumnRule, series: pl.Series, warn: Warn) -> pl.Series:
    scan = scan_dates(series, column.missing, column.pattern, column.month_dots, column.century_turn)
    if len(scan.unreadable):
        warn(column.unreadable(series.gather(scan.unreadable)))
    if scan.day_first is scan.month_first:
        return scan.day_first
    order = column.format if column.format in ORDERS else None
    if len(rows := scan.open_rows()):
        shown = scan.orders()
        if (shown and order not in shown) if order else len(shown) != 1:
            raise UserError(
                f"{series[rows[0]]!r} in column {column.name!r} may have the day or the month first, and "
                f"{_why_open(order is None)}. Write the dates as year-month-day, such as 2024-01-31."
            )
        order = order or shown.pop()
    return scan.settled(order)


def _why_open(no_rule: bool) -> str:
    if no_rule:
        return "neither the training rows nor the other new rows tell which"
    return "the other new rows are not written as the training rows were"
