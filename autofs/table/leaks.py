"""Columns that give the target away, alone or in a sum or a product."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from autofs.table.cells import level_codes, quoted
from autofs.table.kinds.schema import Table
from autofs.table.variation import Variation, ordered_levels, sample_rows
from autofs.terms import Notice, Task

_MIN_ROWS = 20
_MAX_ROWS = 20_000
_MAX_CELLS = 3_000_000
_MAX_LISTED = 5
_WIDE = 200
# Shares of the target's variation that one column explains on rows it was not fitted on.
_BY_VALUE = {"classes": 0.9, "regression": 0.95}
_BY_MISSING = 0.8
# From these shares on, and with this many rows, it is no prediction but the target itself.
_GIVEN_BY_VALUE = {"classes": 0.97, "regression": 0.998}
_GIVEN_BY_MISSING, _FEWEST_TO_STOP = 0.85, 100
# An honest number may part the classes of fewer rows, as a petal's length does two kinds of iris.
FEWEST_TO_PART = 400
# A sum or a product has at most this many terms, and misses by no more than rounding does.
_MOST_TERMS, _ROUNDING = 5, 1e-6


@dataclass(frozen=True)
class Giveaway(Notice):
    """A leak so plain that a run must not go on with it."""


def find_leaks(table: Table, y: np.ndarray, task: Task, group: str | None = None) -> list[Notice]:
    """`table` holds the feature columns of the rows that have a target, and `y` class codes or floats."""
    frame, kinds = table.frame, table.schema.kinds
    if task == "clustering" or frame.height < _MIN_ROWS or np.ptp(y) == 0:
        return []
    rows = sample_rows(y, task, min(_MAX_ROWS, max(1000, _MAX_CELLS // frame.width)))
    target = Variation.of(y[rows], task)
    sample = frame if len(rows) == frame.height else frame[rows]
    found = (
        _leak(series, levels, target, is_group=series.name == group)
        for series, levels in _levels(sample, target)
        if kinds[series.name] != "identifier"
    )
    notices = _listed([*filter(None, found)])
    if task == "regression" and not any(isinstance(one, Giveaway) for one in notices):
        numbers = [series for series in sample.get_columns() if kinds[series.name] in ("number", "datetime")]
        notices += _made_of(numbers[:_WIDE], y[rows])
    return notices


def giveaway(names: Sequence[str], what: str) -> Giveaway:
    flags = " ".join(f"--drop {shlex.quote(name)}" for name in names)
    message = (
        f"{what} What is not known when a prediction is made must be left out, with {flags}. "
        f"If it is known, set data.allow=[{', '.join(names)}]."
    )
    return Giveaway("leak", names[0], message)


def _made_of(numbers: Sequence[pl.Series], y: np.ndarray) -> list[Notice]:
    """The few columns of which the target is a weighted sum, or a product of powers."""
    filled = [series for series in numbers if series.null_count() <= len(y) / 10]
    if not filled or len(y) < max(_FEWEST_TO_STOP, 3 * len(filled)):
        return []
    both = np.column_stack([*(series.to_physical().to_numpy() for series in filled), y])[
        :: 1 + len(y) // 3000
    ]
    with np.errstate(all="ignore"):
        for how, values in (("sum", both), ("product", np.log(np.abs(both)))):
            usable = np.flatnonzero(np.isfinite(values).mean(axis=0) > 0.85)
            values = values[:, usable][np.isfinite(values[:, usable]).all(axis=1)]
            is_enough = len(filled) in usable and len(values) >= max(_FEWEST_TO_STOP / 2, 2 * len(usable))
            if is_enough and (names := [filled[usable[term]].name for term in _exact_terms(values)]):
                sort = how if len(names) > 1 else "function"
                return [giveaway(names, f"The target is exactly a {sort} of {quoted(names, _MOST_TERMS)}.")]
    return []


def _exact_terms(values: np.ndarray) -> list[int]:
    """The columns of which the last is a linear function, if they are few. The rows that fit worst may be slips."""
    for _ in range(3):
        values = np.nan_to_num((values - values.mean(axis=0)) / values.std(axis=0), posinf=0, neginf=0)
        weights = np.linalg.lstsq(values[:, :-1], values[:, -1])[0]
        misses = (values[:, :-1] @ weights - values[:, -1]) ** 2
        if misses.mean() < _ROUNDING:
            terms = np.flatnonzero(np.abs(weights) > 1e-3).tolist()
            return terms if len(terms) <= _MOST_TERMS else []
        values = values[misses <= np.quantile(misses, 0.99)]
    return []


@dataclass(frozen=True)
class _Levels:
    """The rows of one column in groups: by equal value, and by range where the values have an order."""

    exact: np.ndarray
    ranges: np.ndarray | None
    tests: int


def _levels(sample: pl.DataFrame, target: Variation) -> Iterator[tuple[pl.Series, _Levels]]:
    columns = sample.get_columns()
    for series in _worth_a_look(columns, target) if len(columns) > _WIDE else columns:
        if series.dtype == pl.String:
            exact = level_codes(series)
            yield series, _Levels(exact, None, sample.width)
        else:
            values = series.to_numpy() if series.dtype == pl.Float64 else series.cast(pl.Float64).to_numpy()
            yield series, _Levels(*ordered_levels(values, target), sample.width)


def _worth_a_look(columns: list[pl.Series], target: Variation) -> Iterator[pl.Series]:
    """Pass over numbers in bulk where rows that are neighbours by value have unlike targets."""
    y = target.values
    for start in range(0, len(columns), _WIDE):
        block = columns[start : start + _WIDE]
        floats = [series for series in block if series.dtype == pl.Float64]
        dull = set()
        if floats:
            along = y[np.argsort(np.stack([series.to_numpy() for series in floats]), axis=1)]
            before, after = along[:, :-1], along[:, 1:]
            unlike = (
                (before != after).sum(axis=1) if target.classes else ((before - after) ** 2).sum(axis=1) / 2
            )
            dull = {floats[at].name for at in np.flatnonzero(unlike > 0.8 * target.spread)}
        yield from (series for series in block if series.name not in dull)


def _leak(
    series: pl.Series, levels: _Levels, target: Variation, is_group: bool
) -> tuple[float, Notice] | None:
    name = series.name
    sort = "classes" if target.classes else "regression"
    bar = _BY_VALUE[sort], _GIVEN_BY_VALUE[sort]
    trials = (
        [("by being missing or not", (_BY_MISSING, _GIVEN_BY_MISSING), np.minimum(levels.exact, 1))]
        if series.null_count()
        else []
    )
    if levels.ranges is not None:
        trials.append(("by its value", bar, levels.ranges))
    # Many small levels that each hold one label are entities, which call for a split by group.
    if not is_group and levels.exact.max() <= max(2 * target.classes, min(50, len(series) // 10)):
        trials.append(("by its value", bar, levels.exact))
    found = []
    for how, (needed, given), groups in trials:
        if (share := target.explained(groups)) >= needed and target.beyond_chance(
            share, groups, levels.tests
        ):
            fewest = FEWEST_TO_PART if target.classes and groups is levels.ranges else _FEWEST_TO_STOP
            found.append((share >= given and len(series) >= fewest, share, how))
    if not found:
        return None
    is_given, share, how = max(found)
    facts = f"the target {how}: alone it explains {share:.0%} of the variation."
    if is_given:
        return 1 + share, giveaway([name], f"Column {name!r} gives away {facts}")
    advice = f"If it is not known when a prediction is made, leave it out with --drop {shlex.quote(name)}."
    return share, Notice("leak", name, f"Column {name!r} nearly determines {facts} {advice}")


def _listed(leaks: list[tuple[float, Notice]]) -> list[Notice]:
    notices = [notice for _, notice in sorted(leaks, key=lambda leak: -leak[0])]
    if len(notices) <= 2 * _MAX_LISTED:
        return notices
    rest = [notice.column for notice in notices[_MAX_LISTED:]]
    message = f"{len(rest):,} more columns nearly determine the target: {quoted(rest, 8)}. Consider --drop."
    return [*notices[:_MAX_LISTED], Notice("leak", None, message)]
