"""What a table's rows may depend on each other by: a time, a recurring entity, or their order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from autofs.problem.dataset import Dataset
from autofs.problem.event_times import SAMPLE, numeric_times
from autofs.table.cells import level_codes
from autofs.table.entities import entity_codes
from autofs.table.kinds.clues import name_words, named_like_birth, named_like_time
from autofs.table.variation import Variation

_MOMENT_WORDS = {"date", "datetime", "timestamp"}
_YEAR_WORDS = {"year", "yr"}
_CALENDAR_WORDS = {
    *_MOMENT_WORDS,
    *_YEAR_WORDS,
    "time",
    "quarter",
    "month",
    "week",
    "day",
    "hour",
    "period",
    "step",
}
# A time under such a name is a trait of the row's subject.
_TRAIT_WORDS = {
    "built",
    "model",
    "founded",
    "expiry",
    "expires",
    "renovated",
    "remod",
    "hired",
    "hire",
    "first",
}
_MOST_TIMES, _MOST_ENTITIES, _MOST_COLUMNS = 2, 3, 300
_FEWEST_TIMES, _LONG_SERIES = 3, 50


@dataclass(frozen=True, eq=False)
class Candidate:
    """``keys`` has each row's time, entity or place. With no ``column``, that is its place in the table.

    An ``order`` may be no more than how the table was sorted.
    """

    kind: Literal["time", "group", "order"]
    column: str | None
    keys: np.ndarray


def candidates(data: Dataset, target: Variation) -> Iterator[Candidate]:
    """Times come first, since later rows hold new entities as often as they will in use."""
    columns = [*data.table.frame.get_columns(), *data.set_aside.get_columns()][:_MOST_COLUMNS]
    times = [one for one in columns if _is_time(one)]
    times.sort(key=lambda one: (one.dtype != pl.Datetime, not one.alias("time").is_sorted()))
    places = np.arange(data.table.frame.height, dtype=float)
    for column in times[:_MOST_TIMES]:
        keys = _numbers(column)
        if column.dtype != pl.Datetime and data.has_order and (np.diff(keys) >= 0).all():
            # The order tells the times within a year too.
            yield Candidate("time", None, places)
        else:
            yield Candidate("time", column.name, keys)
    if not times and (parts := _date_parts(columns)):
        times = parts[:1]
        yield Candidate("time", parts[0].name, np.dot([372, 31, 1][: len(parts)], [*map(_numbers, parts)]))
    found = []
    for column in (one for one in columns if not any(one is time for time in times)):
        codes = entity_codes(column, [one for one in columns if one is not column])
        if codes is not None and not (times and _is_closed_panel(codes, _numbers(times[0]))):
            found.append((_likeness(codes[data.rows], target), Candidate("group", column.name, codes)))
    yield from [one for likeness, one in sorted(found, key=lambda pair: -pair[0]) if likeness > 0][
        :_MOST_ENTITIES
    ]
    if not data.has_order or times or _is_sorted_by(data.y[data.rows]):  # type: ignore[index]
        return
    follows_calendar = any(
        {*name_words(one.name)} & _CALENDAR_WORDS and (_runs_on(one) or _tells_place(one)) for one in columns
    )
    if follows_calendar or _likeness(places[data.rows], target) > 0:
        yield Candidate("time" if follows_calendar else "order", None, places)


def _is_closed_panel(codes: np.ndarray, times: np.ndarray) -> bool:
    """Whether the same entities go on over many times, and hardly any join. New rows are then later ones."""
    late = times > np.quantile(times, 0.8)
    is_long = len(codes) / len(np.unique(codes)) >= _LONG_SERIES and len(np.unique(times)) >= _LONG_SERIES
    return bool(is_long and late.any() and np.isin(codes[late], codes[~late]).mean() > 0.95)


def _is_time(column: pl.Series) -> bool:
    words = {*name_words(column.name)}
    if named_like_birth(column.name) or words & _TRAIT_WORDS or column.null_count() > len(column) / 10:
        return False
    is_number = column.dtype == pl.Float64 and bool(
        words & _MOMENT_WORDS
        or (words & _YEAR_WORDS and _runs_on(column))
        or (named_like_time(column.name) and numeric_times(column.head(SAMPLE)) is not None)
    )
    return (column.dtype == pl.Datetime or is_number) and column.n_unique() >= _FEWEST_TIMES


def _date_parts(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """The year and the month, and the day if there is one, where a date is written in columns of those names."""
    numbers = {one.name.lower(): one for one in columns if one.dtype == pl.Float64 and one.count()}
    return [numbers[name] for name in ("year", "month", "day") if name in numbers] * (
        {"year", "month"} <= numbers.keys()
    )


def _numbers(column: pl.Series) -> np.ndarray:
    """Dates are in seconds. A row with no time counts among the first, so that it is always trained on."""
    values = column.alias("time").to_physical().cast(pl.Float64).to_numpy() / (
        1e6 if column.dtype == pl.Datetime else 1
    )
    return np.nan_to_num(values, nan=np.nanmin(values))


def _runs_on(column: pl.Series) -> bool:
    """Whether it steps back far less often than it would in shuffled rows."""
    ranks = level_codes(column)
    by_chance = (1 - np.sum((np.bincount(ranks) / len(ranks)) ** 2)) / 2
    return bool(ranks.max() >= _FEWEST_TIMES and np.mean(np.diff(ranks) < 0) < by_chance / 4)


def _tells_place(column: pl.Series) -> bool:
    """Whether it tells where in the table a row stands, as the name of its month may."""
    codes = level_codes(column)
    return Variation.of(np.arange(len(codes)), "regression").explained(codes) > 0.5


def _is_sorted_by(y: np.ndarray) -> bool:
    """It only rises, or only falls, or has one run of each of its few values."""
    steps = np.diff(y)
    has_runs = np.count_nonzero(steps) < len(np.unique(y)) < len(y) / 5
    return bool(has_runs or (steps >= 0).all() or (steps <= 0).all())


def _likeness(keys: np.ndarray, target: Variation) -> float:
    """By how much more than chance the targets of rows that are neighbours by ``keys`` are alike."""
    along = target.values[np.lexsort((np.random.default_rng(0).random(len(keys)), keys))]
    unlike = np.count_nonzero(np.diff(along)) if target.classes else np.sum(np.diff(along) ** 2) / 2
    return float(1 - unlike / (target.spread or 1) - 0.03 - 2 / len(keys) ** 0.5)
