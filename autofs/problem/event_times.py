"""Which of a related table's dates says when each row became known, where the recipe names none."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

import polars as pl

from autofs.errors import UserError
from autofs.problem.typed_columns import date_rule
from autofs.table.cells import quoted
from autofs.table.kinds.clues import name_words, named_like_birth, named_like_id, named_like_time
from autofs.table.kinds.dates import scan_dates
from autofs.table.kinds.schema import Schema

# The rows of a table that its time is found from.
SAMPLE = 5000
# Numbers are Unix times if they lie this near to the labels' times.
_NEAR = timedelta(days=3 * 365)
# An event is whole by a date that follows its first this soon, and is empty in at most this share of the rows.
_SOON, _FEW = timedelta(days=90), 0.1
_UPDATED = {"last", "latest", "recent", "updated", "modified", "changed"}
_STARTS = {"from", "start", "since", "begin"}
_VALIDITY = {"valid", "effective", "eff", "active"}

Dates = Mapping[str, pl.Series]


def dates_in(rows: pl.DataFrame, labels: pl.Series | None = None, without: Collection[str] = ()) -> Dates:
    """A table's columns of dates, typed. Numbers count if they lie near the ``labels``' times, or are named so."""
    found = {}
    for column in (one for one in rows.head(SAMPLE).get_columns() if one.name not in without):
        if rule := date_rule(column):
            found[column.name] = (
                Schema((replace(rule, name=column.name),)).parse(column.to_frame()).to_series()
            )
        elif (times := numeric_times(column)) is None:
            continue
        elif labels is None or not labels.count():
            found |= {column.name: times} if named_like_time(column.name) else {}
        elif labels.min() - _NEAR < times.median() < labels.max() + _NEAR:  # type: ignore[operator]
            found[column.name] = times
    return {name: times.alias("time") for name, times in found.items()}


def numeric_times(column: pl.Series) -> pl.Series | None:
    """Unix times, or dates such as 20240131. A few cells may be no time, as 0 is not."""
    if named_like_id(column.name) or not (column.dtype.is_numeric() or column.dtype == pl.String):
        return None
    numbers = column.alias("time").cast(pl.Float64, strict=False)
    if not column.count() or (numbers >= 1e7).sum() < 0.9 * column.count():
        return None
    times = scan_dates(numbers).day_first
    return times if times.count() >= 0.9 * column.count() else None


def without_births(dates: Dates) -> Dates:
    return {name: times for name, times in dates.items() if not named_like_birth(name)}


def creation(dates: Dates) -> str | None:
    """Of an entity's dates the earliest, from which its row is there. One that is often empty or updated is not it."""
    fixed = {
        name: times
        for name, times in dates.items()
        if times.null_count() <= _FEW * len(times) and not {*name_words(name)} & _UPDATED
    }
    return _mostly(without_births(fixed) or fixed, pl.min_horizontal(pl.all()))


def completion(dates: Dates, keys: pl.DataFrame) -> str | None:
    """Of an event's dates the latest, since its row is only whole by then.

    One that is often empty or far ahead is not it.
    """
    if len(dates) < 2 or (start := creation(dates)) is None:
        return _mostly(dates, pl.max_horizontal(pl.all()))
    near = {
        name: times
        for name, times in dates.items()
        if times.null_count() <= _FEW * len(times)
        and (times - dates[start]).lt(_SOON).sum() >= len(times) / 2
    }
    return validity(dates, keys) or _mostly(near, pl.max_horizontal(pl.all()))


def only_time(dates: Dates, keys: pl.DataFrame, table: str) -> str | None:
    """An event's only date. Of several, the user has to choose."""
    if len(dates) > 1 and not validity(dates, keys):
        raise UserError(
            f"The related table {table!r} has the dates {quoted(dates, 6)}. Name the one that says "
            "when each row became "
            f"known in data.related.{table}.time. Without it, rows would see their own future."
        )
    return validity(dates, keys) or next(iter(dates), None)


def validity(dates: Dates, keys: pl.DataFrame) -> str | None:
    """The start, where a key's rows follow each other: it is named so, or each row ends where another starts."""
    if len(dates) < 2:
        return None
    for name in dates:
        if {*name_words(name)} & _STARTS and {*name_words(name)} & _VALIDITY:
            return name
    start = str(_mostly(dates, pl.min_horizontal(pl.all())))
    own = keys.head(SAMPLE).select(key=pl.struct(pl.all()).hash())
    starts = own.with_columns(day=dates[start].dt.date(), row=pl.int_range(pl.len()))
    for end in (times for name, times in dates.items() if name != start):
        ends = pl.concat(starts.with_columns(day=end.dt.date() + timedelta(days=later)) for later in (0, 1))
        followed = (
            ends.join(starts, ["key", "day"]).filter(pl.col("row") != pl.col("row_right"))["row"].n_unique()
        )
        if (
            followed > 0.9 * (own.height - own.n_unique()) > 0
            and (end > dates[start]).sum() > end.count() / 2
        ):
            return start
    return None


def _mostly(dates: Dates, end: pl.Expr) -> str | None:
    names: Sequence[str] = [*dates]
    frame = pl.DataFrame({str(at): times for at, times in enumerate(dates.values())})
    wins = [frame.select((pl.col(name) == end).sum()).item() for name in frame.columns]
    return names[wins.index(max(wins))] if names else None
