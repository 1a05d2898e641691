"""Finding the steps that a table's times follow."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.table.calendar.steps import WORKING_DAYS, EvenSteps, MonthDay, MonthSteps, Steps
from autofs.table.calendar.units import DAY, MINUTE, MONTH, WEEK, time_numbers
from autofs.table.calendar.zones import summer_step, to_local

# A rule for the days of a month must give this share of the dates. Holidays move some.
_MATCHED = 0.8
_MOST_IN_A_MONTH, _SPARSEST = 4, 10
# Times repeat after a day, a week, a fortnight, or the 13 weeks of a retail quarter.
_CYCLES = (DAY, WEEK, 2 * WEEK, 13 * WEEK)
# A time of the cycle is left out only if chance would leave one empty in fewer than this share of tables.
_CHANCE = 0.01
# One that has rows is rare if it has under this share of the usual ones'.
_RARE = 0.2
# Times at an end are astray if they are few, and lie this many steps from all others.
_FEW_STRAYS, _STRAY_STEPS = 3, 100


def find_steps(times: pl.Series, series: np.ndarray, is_known: np.ndarray, zone: str | None) -> Steps:
    """The steps of the rows' own calendar. ``series`` numbers each row's, and ``is_known`` marks the targets."""
    utc, dated = time_numbers(times), times.dtype == pl.Datetime
    order = (
        pl.DataFrame({"series": series, "time": utc})
        .select(pl.arg_sort_by("series", "time"))
        .to_numpy()[:, 0]
    )
    follows = (np.diff(series[order]) == 0) & (np.diff(utc[order]) > 0)
    if not follows.any() or not is_known.any():
        raise UserError(
            f"No series has targets at two different times in {times.name!r}, so there is nothing to forecast from."
        )

    def on(numbers: np.ndarray, **clock: Any) -> Steps:
        apart, start = np.diff(numbers[order])[follows], float(numbers[is_known].max())
        return _steps(np.unique(numbers), apart[apart > 0], {"start": start, "dated": dated, **clock})

    if zone is None:
        return on(utc)
    in_utc, local = np.diff(utc[order])[follows], to_local(utc, zone)
    on_clock, length = np.diff(local[order])[follows], np.median(in_utc)
    if length <= summer_step(zone):
        # Steps this short run on through a change of the clocks, unless the rows rest at night.
        found = on(local, zone=zone, is_local=True)
        is_local = isinstance(found, EvenSteps) and found.has_breaks and bool((on_clock > 0).all())
        return found if is_local else on(utc, zone=zone)
    is_local = len(np.unique(local % length)) <= len(np.unique(utc % length)) or length > WEEK
    return on(local if is_local else utc, zone=zone, is_local=is_local)


def stray_time(steps: np.ndarray) -> int | None:
    """The position of a row that lies so far from the others that its date must be a slip, if there is one."""
    different = np.unique(steps[~np.isnan(steps)])
    for count in range(1, min(_FEW_STRAYS, len(different) // 4) + 1):
        # A gap of a quarter of the time before the last rows would leave the holdout nothing else.
        if different[-count] - different[-count - 1] > max(_STRAY_STEPS, np.ptp(different[:-count]) / 4):
            return int(np.argmax(steps == different[-count]))
        if different[count] - different[count - 1] > max(_STRAY_STEPS, np.ptp(different[count:])):
            return int(np.argmax(steps == different[count - 1]))
    return None


def _steps(different: np.ndarray, apart: np.ndarray, fields: dict[str, Any]) -> Steps:
    """A step is the short distance between a series' times. The usual one is taken if they differ only by jitter."""
    short, usual = np.quantile(apart, [0.05, 0.5], method="lower")
    length = float(usual if usual < 1.2 * short else short)
    if usual >= 2 * short and not (apart % 1).any():
        # Where most steps have no row, even the short distance may be several steps.
        unit = float(np.gcd.reduce(np.unique(apart).astype(np.int64)))
        length = unit if length <= _SPARSEST * unit else length
    if not fields["dated"]:
        return EvenSteps(length=float(f"{length:.10g}"), **fields)
    even, is_even = EvenSteps(length=length, **fields), bool((apart % length == 0).all())
    # Four weeks are no month: their day of the month drifts.
    if is_even and (length < 4 * WEEK or length % WEEK == 0):
        return _in_cycles(even, different) or even
    monthly, matched = _in_months(different, float(usual), fields)
    if monthly and matched >= _MATCHED:
        return monthly
    finest = float(np.gcd.reduce(np.unique(apart).astype(np.int64)))
    uneven = _in_cycles(replace(even, length=finest), different) if finest >= MINUTE else None
    if uneven and uneven.has_breaks:
        return uneven
    return monthly or _in_cycles(even, different) or even


def _in_cycles(steps: EvenSteps, different: np.ndarray) -> EvenSteps | None:
    """The steps without the times of a day or a week that have no rows, if there clearly are such."""
    even = np.unique(np.floor((different - steps.start) / steps.length + 0.5)).astype(np.int64)
    span, best, best_share = int(np.ptp(even)) + 1, None, 1.0
    for cycle in (int(one / steps.length) for one in _CYCLES if one % steps.length == 0):
        if cycle < 2 or span < 2 * cycle:
            continue
        rows = np.bincount(even % cycle, minlength=cycle)
        chances = (even[-1] - np.arange(cycle)) // cycle - (even[0] - 1 - np.arange(cycle)) // cycle
        shares = rows / chances
        usual = shares >= _RARE * np.median(shares[rows > 0])
        lacking = 1 - rows[usual].sum() / (chances[usual].sum() + 2)
        by_chance = cycle * lacking ** chances.min() * (1 + chances.min()) ** rows[~usual].max(initial=0)
        if usual.mean() < best_share - 1e-9 and by_chance < _CHANCE:
            slots = np.flatnonzero(rows)
            rare = tuple(np.flatnonzero(~usual[slots]).tolist())
            best, best_share = (
                replace(steps, cycle=cycle, slots=tuple(slots.tolist()), rare=rare),
                usual.mean(),
            )
    return best


def _in_months(
    different: np.ndarray, usual: float, fields: dict[str, Any]
) -> tuple[MonthSteps | None, float]:
    """Steps of calendar months, or of their parts, and the share of the dates that they give exactly."""
    dates = np.unique(different // DAY).astype(int)
    months = dates.astype("M8[D]").astype("M8[M]").astype(int)
    every, parts = round(usual / MONTH), round(MONTH / usual)
    if every >= 1 and abs(usual - every * MONTH) <= 5 * DAY:
        groups = [dates]
    elif 2 <= parts <= _MOST_IN_A_MONTH:
        names, counts = np.unique(months, return_counts=True)
        whole = dates[np.isin(months, names[counts == parts])]
        every, groups = 1, list(whole.reshape(-1, parts).T)
    else:
        return None, 0.0
    if len(groups[0]) < 2:
        return None, 0.0
    rules = tuple(map(_best_rule, groups))
    matched = float(np.any([_matches(rule, dates) for rule in rules], axis=0).mean())
    last = np.datetime64(int(fields["start"] // DAY), "D")
    if matched < _MATCHED:
        if len(rules) > 1 or abs(usual - every * MONTH) >= 3 * DAY:
            return None, 0.0
        rules = (MonthDay(last.item().day),)
    # A rule may roll a day into the month before or after its own.
    near = last.astype("M8[M]").astype(int) + np.arange(-1, 2)
    distances = np.abs(np.array([rule.dates(near) for rule in rules]) - last.astype(int))
    first, month = np.unravel_index(distances.argmin(), distances.shape)
    found = MonthSteps(
        length=every * MONTH / len(rules),
        months=every,
        days_of_month=rules,
        first_month=int(near[month]),
        first=int(first),
        **fields,
    )
    return found, matched


def _month_days(dates: np.ndarray) -> Iterator[MonthDay]:
    """The rules that might give these dates, the plainest first."""
    as_days = dates.astype("M8[D]")
    days = [31, *np.unique((as_days - as_days.astype("M8[M]")).astype(int) + 1).tolist()]
    yield from map(MonthDay, days)
    yield from (MonthDay(day, WORKING_DAYS, forward) for day in days for forward in (day < 28, day >= 28))
    # 1970 began on a Thursday.
    weekday = "".join(str(int(one == np.bincount((dates + 3) % 7).argmax())) for one in range(7))
    for weekdays, most in ((weekday, 4), (WORKING_DAYS, 10)):
        yield from (MonthDay(1, weekdays, True, further) for further in range(most))
        yield from (MonthDay(31, weekdays, False, -further) for further in range(most))


def _matches(rule: MonthDay, dates: np.ndarray) -> np.ndarray:
    months = dates.astype("M8[D]").astype("M8[M]").astype(int)
    return np.isin(dates, rule.dates(np.arange(months.min() - 1, months.max() + 2)))


def horizon_steps(steps: Steps, length: float, unit: str) -> int:
    """The steps in a horizon of so many ``steps``, ``seconds`` or ``months``."""
    if unit == "steps":
        # Rare steps do not count, so it reaches as many usual ones from wherever it starts.
        cycle = len(steps.slots) if isinstance(steps, EvenSteps) and steps.rare else 0
        usual = np.flatnonzero(steps.usual(np.arange(cycle * (int(length) + 2))))
        return int((usual[int(length) :] - usual[: -int(length)]).max()) if cycle else int(length)
    count = steps.within(length * (MONTH if unit == "months" else 1e6))
    # Months and days do not divide each other, and 3 months of days are at most 92.
    is_mixed = (unit == "months") != isinstance(steps, MonthSteps)
    return math.ceil(count - 0.1) if is_mixed else math.floor(count + 1e-9)


def _best_rule(dates: np.ndarray) -> MonthDay:
    return max(_month_days(dates), key=lambda rule: _matches(rule, dates).sum())
