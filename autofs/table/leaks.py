"""Warnings about what would make a score too good to be true."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from autofs.table.cells import quoted
from autofs.table.copies import duplicate_notices
from autofs.table.kinds.clues import name_words, named_like_id
from autofs.table.kinds.schema import Table
from autofs.table.variation import Variation, ordered_levels, sample_rows
from autofs.terms import FEATURE_KINDS, Notice, Task

_MIN_ROWS = 20
_MAX_ROWS = 20_000
_MAX_CELLS = 3_000_000
_MAX_LISTED = 5
_WIDE = 200
# Shares of the target's variation that one column explains on rows it was not fitted on.
_BY_VALUE = {"classes": 0.9, "regression": 0.95}
_BY_MISSING = 0.8
_BY_ORDER = 0.1
_BY_ENTITY = 0.5
_ENTITY_WORDS = {"customer", "client", "user", "patient", "subject", "account", "device", "session", "member"}
_ENTITY_WORDS |= {"household", "participant", "speaker", "student", "player", "group", "entity"}


def find_leaks(
    table: Table,
    y: np.ndarray,
    task: Task,
    *,
    holdout: np.ndarray | None = None,
    time: str | None = None,
    group: str | None = None,
) -> list[Notice]:
    """Look for columns that give the target away, and for rows that a random split should not part.

    `table` holds the feature columns of the rows that have a target, and `y` class codes or floats.
    `holdout` marks the held-out rows. Without it, duplicates are counted over the whole table.
    """
    frame, kinds = table.frame, table.schema.kinds
    if task == "clustering" or frame.height < _MIN_ROWS or np.ptp(y) == 0:
        return []
    rows = sample_rows(y, task, min(_MAX_ROWS, max(1000, _MAX_CELLS // frame.width)))
    target = Variation.of(y[rows], task)
    sample = frame if len(rows) == frame.height else frame[rows]
    leaks, others = [], []
    for series, levels in _levels(sample, target):
        name, kind = series.name, kinds[series.name]
        if kind == "identifier":
            others += _identifier(series, target) if name not in (time, group) else []
        elif leak := _leak(series, levels, target, is_group=name == group):
            leaks.append(leak)
        elif group is None and name != time and kind in ("category", "number"):
            others += _entity(frame, series, levels, target)
    notices = _listed(leaks) + others[:_MAX_LISTED]
    if time is None:
        notices += _row_order(rows, target) + _time(table)
    features = [series for series in frame.get_columns() if kinds[series.name] in FEATURE_KINDS]
    return notices + duplicate_notices(features, holdout)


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
            exact = series.rank("dense").fill_null(0).to_numpy().astype(np.int64)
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
        yield from (series for series in block if series.name not in dull or _named_like_entity(series.name))


def _named_like_entity(name: str) -> bool:
    words = name_words(name)
    return bool(words) and (words[-1] in _ENTITY_WORDS or (named_like_id(name) and words[-1] != "index"))


def _leak(
    series: pl.Series, levels: _Levels, target: Variation, is_group: bool
) -> tuple[float, Notice] | None:
    name = series.name
    bar = _BY_VALUE["classes" if target.classes else "regression"]
    trials = (
        [("by being missing or not", _BY_MISSING, np.minimum(levels.exact, 1))] if series.null_count() else []
    )
    if levels.ranges is not None:
        trials.append(("by its value", bar, levels.ranges))
    # Many small levels that each hold one label are entities, which call for a split by group.
    if not is_group and levels.exact.max() <= max(2 * target.classes, min(50, len(series) // 10)):
        trials.append(("by its value", bar, levels.exact))
    for how, needed, groups in trials:
        if (share := target.explained(groups)) >= needed and target.beyond_chance(
            share, groups, levels.tests
        ):
            message = (
                f"Column {name!r} nearly determines the target {how}: alone it explains {share:.0%} of the "
                f"variation. If it is not known when a prediction is made, leave it out with "
                f"--drop {shlex.quote(name)}."
            )
            return share, Notice("leak", name, message)
    return None


def _listed(leaks: list[tuple[float, Notice]]) -> list[Notice]:
    notices = [notice for _, notice in sorted(leaks, key=lambda leak: -leak[0])]
    if len(notices) <= 2 * _MAX_LISTED:
        return notices
    rest = [notice.column for notice in notices[_MAX_LISTED:]]
    message = f"{len(rest):,} more columns nearly determine the target: {quoted(rest, 8)}. Consider --drop."
    return [*notices[:_MAX_LISTED], Notice("leak", None, message)]


def _trend(position: np.ndarray, target: Variation) -> float:
    """The share of the target that ranges of `position` explain, or 0 where that is little or may be luck."""
    bins = np.argsort(np.argsort(position, kind="stable")) * min(30, len(position) // 10) // len(position)
    share = target.explained(bins)
    return share if share >= _BY_ORDER and target.beyond_chance(share, bins, 1) else 0.0


def _identifier(series: pl.Series, target: Variation) -> list[Notice]:
    as_numbers = series.cast(pl.Float64, strict=False)
    ranks = (as_numbers if as_numbers.null_count() == series.null_count() else series).rank("dense")
    if ranks.null_count() > len(ranks) / 2 or not (share := _trend(ranks.fill_null(0).to_numpy(), target)):
        return []
    message = (
        f"The order of the identifier {series.name!r} explains {share:.0%} of the target's variation. "
        f"The model does not see it, but if it follows time, use --time {shlex.quote(series.name)}."
    )
    return [Notice("identifier", series.name, message)]


def _row_order(rows: np.ndarray, target: Variation) -> list[Notice]:
    if not (share := _trend(rows, target)):
        return []
    message = (
        f"The order of the rows explains {share:.0%} of the target's variation. That is harmless if the "
        "file is merely sorted. If rows follow time or come in batches, a random split flatters the score: "
        "use --time or --group."
    )
    return [Notice("row_order", None, message)]


def _entity(frame: pl.DataFrame, series: pl.Series, levels: _Levels, target: Variation) -> list[Notice]:
    """A column with many values that repeat, and that is named like an entity or fixes the target."""
    name, count = series.name, int(levels.exact.max())
    if count < 10:
        return []
    named = _named_like_entity(name)
    if not named and (count < 20 or count > len(series) / 2):
        return []
    if series.dtype == pl.Float64 and not (series == series.floor()).all():
        return []
    if named:
        whole = frame[name].drop_nulls()
        if (count < 20 and name.lower().endswith("group")) or whole.n_unique() > 0.9 * len(whole):
            return []
        why = f"looks like an entity, with {len(whole) / whole.n_unique():,.1f} rows for each"
    else:
        share = target.explained(levels.exact)
        # Where neighbouring values predict as well as equal ones, the number is a quantity.
        pairs = (levels.exact + 7) // 8 if series.dtype == pl.Float64 else None
        if share < _BY_ENTITY or (pairs is not None and target.explained(pairs) > share / 2):
            return []
        if not target.beyond_chance(share, levels.exact, levels.tests):
            return []
        why = f"has many values, and rows that share one share {share:.0%} of the target's variation"
    message = (
        f"Column {name!r} {why}. If predictions are for values that training has not seen, keep each on one "
        f"side of the split with --group {shlex.quote(name)}."
    )
    return [Notice("group", name, message)]


def _time(table: Table) -> list[Notice]:
    frame = table.frame
    names = [
        name
        for name, kind in table.schema.kinds.items()
        if kind == "datetime"
        and frame[name].null_count() < frame.height / 10
        and not {"birth", "dob", "born", "birthday", "birthdate"}.intersection(name_words(name))
    ]
    if not names:
        return []
    name = next((name for name in names if frame[name].drop_nulls().is_sorted()), names[0])
    message = (
        f"Column {name!r} holds times, and a random split lets the model train on the future. If predictions "
        f"are for later rows, use --time {shlex.quote(name)}."
    )
    return [Notice("time", name, message)]
