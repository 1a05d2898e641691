"""The times at which a question is asked of the past."""

from __future__ import annotations

import time
from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.language.spans import Span
from autofs.recipe.durations import horizon_length
from autofs.table.calendar.spacing import written_span
from autofs.table.calendar.units import DAY, MONTH, SECOND, WEEK, as_times, shown

# Entities times cut-offs: the most that autofs chooses by itself, and the most that it takes.
_USUAL_ROWS, MOST_ROWS = 3_000_000, 50_000_000
_SPACINGS = ("1min", "10min", "1h", "6h", "1d", "1w", "1mo", "1q", "1y")
_FEW_CUTOFFS, _MANY_CUTOFFS = 6, 120
# At most this share of the events, at either end and far from the rest, have mistyped or made-up times.
_STRAYS, _FAR = 0.01, 5


def recorded(tables: Iterable[tuple[str, pl.LazyFrame]], as_of: datetime | None) -> tuple[float, float]:
    """The first and the last time that all of these tables have events for."""
    firsts, lasts = [], []
    latest = (
        time.time() * SECOND if as_of is None else (as_of - datetime(1970, 1, 1)) / timedelta(microseconds=1)
    )
    for name, times in tables:
        days = times.filter(pl.col("time") <= latest).group_by(pl.col("time") // DAY)
        found = days.agg(first=pl.min("time"), last=pl.max("time"), events=pl.len()).sort("first").collect()
        if not found.height:
            raise UserError(f"The table {name!r} has no event before {_shown(latest)}.")
        share = found["events"].cum_sum().to_numpy()[:-1] / found["events"].sum()
        pauses, is_inner = np.diff(found["first"].to_numpy()), (share > _STRAYS) & (share < 1 - _STRAYS)
        is_far = pauses > max(MONTH, _FAR * pauses[is_inner].max(initial=0))
        firsts.append(found["first"][int(np.flatnonzero(is_far & (share < 0.5)).max(initial=-1)) + 1])
        lasts.append(found["last"][int(np.flatnonzero(is_far & (share > 0.5)).min(initial=found.height - 1))])
    return max(firsts), min(lasts)


def choose_cutoffs(
    first: float, last: float, span: Span, memory: float, every: str | None, entities: int
) -> tuple[str, list[datetime]]:
    """Their spacing and their times. Every label's window ends by ``last``.

    The earliest leave some of the ``memory`` that the formulas read, as far as the events' time allows.
    """
    end, lasting = last - span.size, f"from {_shown(first)} to {_shown(last)}"
    title = f"The target's window of {written_span(span.size, True)}"
    if end <= first:
        raise UserError(f"{title} is longer than the data, which runs {lasting}. Ask about a shorter one.")
    start = first + max(1.0, min(memory, (end - first) / 4, (end - first - span.size) / 3))
    every = every or _usual_spacing(end - start, span, entities)
    if (rows := entities * (end - start) / _length(every)) > MOST_ROWS:
        raise UserError(
            f"A cut-off every {every} gives up to {rows:,.0f} rows, and the limit is {MOST_ROWS:,}. "
            "Space them further with data.every."
        )
    cutoffs = _between(start, end, every)
    if not cutoffs or cutoffs[-1] - cutoffs[0] <= timedelta(microseconds=span.size):
        raise UserError(
            f"{title} is too long for data that runs {lasting}, with a cut-off every {every}: the labels to train on "
            "must be finished before those to test on begin. Ask about a shorter one."
        )
    return every, cutoffs


def _usual_spacing(room: float, span: Span, entities: int) -> str:
    """About half the window, since closer labels mostly repeat each other. Closer if that gives few."""
    most = min(_MANY_CUTOFFS, max(_FEW_CUTOFFS, _USUAL_ROWS / entities))
    affordable = [one for one in _SPACINGS if room / _length(one) <= most] or [_SPACINGS[-1]]
    longest = min(max(0.55 * span.size, min(span.size, DAY)), room / (_FEW_CUTOFFS - 1.5))
    return [affordable[0], *(one for one in affordable if _length(one) <= longest)][-1]


def _length(every: str) -> float:
    count, unit = horizon_length(every)
    return count * (MONTH if unit == "months" else SECOND)


def _between(start: float, end: float, every: str) -> list[datetime]:
    """Weeks start on Monday, and months on the first. Later data gives the same times, and more."""
    count, unit = horizon_length(every)
    weeks = count * SECOND / WEEK
    step = (
        f"{count:.0f}mo" if unit == "months" else f"{weeks:.0f}w" if weeks.is_integer() else f"{count:.0f}s"
    )
    low, high = (ends := as_times(np.array([start, end]))).dt.truncate(step)
    return [one for one in pl.datetime_range(low, high, step, eager=True) if one >= ends[0]]


def _shown(moment: float) -> str:
    return shown(as_times(np.array([moment // DAY * DAY]))[0])
