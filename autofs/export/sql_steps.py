"""A forecast's steps in SQL, as ``autofs.table.calendar.steps`` counts them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from autofs.export.dialects.base import Cells
from autofs.export.query import Query
from autofs.table.calendar.steps import EvenSteps, MonthSteps, Steps
from autofs.table.calendar.units import DAY, time_numbers
from autofs.table.calendar.zones import local_offsets, utc_offsets

# The times of calendar months are listed, up to so many years after the last known target.
_YEARS_AHEAD = 60


def local_time(query: Query, time: str, zone: str | None) -> str:
    return time if zone is None else query.let(f"{time} + {query.offset(time, local_offsets(zone))}")


def step_of(query: Query, steps: Steps, time: str) -> str:
    """From a time as a number."""
    sql, time = query.dialect, local_time(query, time, steps.even_zone)
    if isinstance(steps, MonthSteps) and (count := len(steps.days_of_month)) > 1:
        moment = query.let(sql.from_microseconds(time))
        year, month, day = (
            query.let(f"CAST({sql.part(one, moment)} AS BIGINT)") for one in ("year", "month", "day")
        )
        passed = " + ".join(f"CAST({day} > {sql.number(border)} AS INTEGER)" for border in steps.borders)
        months = f"(({year} - 1970) * 12 + {month} - 1 - ({steps.first_month}))"
        return query.let(f"{months} * {count} + {passed} - {1 + steps.first}")
    start, length = (sql.number(float(one)) for one in (steps.start, steps.length))
    even = query.let(f"CAST(floor(({query.as_double(time)} - {start}) / {length} + 0.5) AS BIGINT)")
    if isinstance(steps, EvenSteps) and steps.has_breaks:
        return _in_cycles(
            query, even, (steps.cycle, steps.slots), (len(steps.slots), range(len(steps.slots)))
        )
    return even


def time_of(query: Query, steps: Steps, step: str, first: int) -> str:
    """As a number. Steps before ``first`` are not asked for."""
    sql = query.dialect
    if isinstance(steps, MonthSteps):
        listed = np.arange(first, _YEARS_AHEAD * 366 * DAY // steps.length).astype(int)
        times = time_numbers(steps.times(listed)).astype(np.int64)
        columns = {
            name: Cells("BIGINT", [*map(str, one)]) for name, one in (("step", listed), ("moment", times))
        }
        return query.join(columns, [(step, "0")], {"moment": "NULL"})[0]
    if isinstance(steps, EvenSteps) and steps.has_breaks:
        step = _in_cycles(
            query, step, (len(steps.slots), range(len(steps.slots))), (steps.cycle, steps.slots)
        )
    time = f"{sql.number(float(steps.start))} + {step} * {query.as_double(sql.number(float(steps.length)))}"
    time = query.let(f"CAST({time} AS BIGINT)" if steps.dated else time)
    return (
        query.let(f"{time} + {query.offset(time, utc_offsets(steps.even_zone))}") if steps.even_zone else time
    )


def _in_cycles(
    query: Query, count: str, old: tuple[int, Sequence[int]], new: tuple[int, Sequence[int]]
) -> str:
    """From cycles of one length to those of another, with each listed place of the one moved to that of the other."""
    cycles = query.let(f"CAST(floor({query.as_double(count)} / {old[0]}) AS BIGINT)")
    place, cases = query.let(f"{count} - {cycles} * {old[0]}"), []
    for move, run in groupby(zip(old[1], new[1], strict=True), lambda pair: pair[1] - pair[0]):
        places = [before for before, _ in run]
        cases.append(f"WHEN {place} BETWEEN {places[0]} AND {places[-1]} THEN {place} + ({move})")
    return query.let(f"{cycles} * {new[0]} + CASE {' '.join(cases)} END")
