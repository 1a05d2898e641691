"""A recipe's table, read and typed, with its target, weights and the rules for splitting it."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.problem.dataset import Dataset
from autofs.problem.foreign_keys import with_foreign_keys
from autofs.problem.given_splits import splits_of_column, with_validation
from autofs.problem.panel_setup import (
    as_forecast,
    check_forecast_roles,
    panel_notices,
    series_kinds,
    with_observed,
)
from autofs.problem.related_keys import entities_of_columns
from autofs.problem.related_labels import with_labels
from autofs.problem.related_tables import read_related
from autofs.problem.settings import AskedSetting, Setting, TimedSetting
from autofs.problem.typed_columns import all_numbers, dropped_columns, require_columns, type_columns
from autofs.recipe.durations import duration
from autofs.recipe.loading import NO_OWN_SPLITS
from autofs.recipe.options import implied_task
from autofs.recipe.schema import Data, Recipe
from autofs.scoring.splits import Split, Splitter
from autofs.sources.events import Timing
from autofs.sources.past import Past, past_name
from autofs.sources.series.panel import ORIGIN
from autofs.sources.sources import Sources
from autofs.table.calendar.clocks import UTC, Clock, clock_of
from autofs.table.calendar.periods import code_pattern
from autofs.table.calendar.spacing import Spacing
from autofs.table.calendar.units import SECOND, time_numbers
from autofs.table.cells import labels
from autofs.table.frames import pick
from autofs.table.io.databases import DatabaseTable
from autofs.table.io.reading import check_fetched, read_file, stored_labels
from autofs.table.kinds.schema import Table
from autofs.table.kinds.target import Target, read_target
from autofs.table.kinds.type_table import type_table
from autofs.table.known_labels import with_known_labels
from autofs.terms import FEATURE_KINDS, Kind, Notice, Task


def read_source(data: Data) -> pl.DataFrame:
    if data.table is not None:
        return DatabaseTable(str(data.database), data.table).read()
    assert data.path is not None
    check_fetched(data.path, data.how_to_get)
    return read_file(data.path, data.read_options())


def dataset_of(
    recipe: Recipe, raw: pl.DataFrame, y: np.ndarray | None = None, cv: Sequence[Split] = ()
) -> Dataset:
    """``y`` is the target as a caller holds it, so that predicted labels compare equal to it."""
    section = recipe.data.model_copy(update={"task": implied_task(recipe)})
    spelt = () if y is None else {label for label in y if isinstance(label, str)}
    data = make_dataset(section, raw, recipe.search.seed, bool(recipe.search.cluster), cv, spelt)
    if data.target and y is not None:
        data = replace(data, target=data.target.labelled_as(raw.get_column(data.target.name), y))
    return data


def make_dataset(
    data: Data,
    raw: pl.DataFrame,
    seed: int = 0,
    in_memory: bool = False,
    cv: Sequence[Split] = (),
    spelt: Collection[str] = (),
) -> Dataset:
    """With ``in_memory``, no related table stays in temporary files, which another machine could not read."""
    _check_roles(data, raw)
    check_forecast_roles(data, raw)
    if cv and (data.fold or data.horizon is not None):
        raise UserError("Give cv or data.fold, not both." if data.fold else NO_OWN_SPLITS)
    cv = splits_of_column(raw.get_column(data.fold)) if data.fold else cv
    own_rows, raw = raw.height, with_validation(data, raw)
    is_own = np.arange(raw.height) < own_rows
    drop = [*data.drop, *([data.fold] if data.fold else [])]
    if data.target is None and data.path:
        drop += stored_labels(data.path, raw)
    data, unknown_ahead = with_observed(with_foreign_keys(_with_period_format(data, raw), raw), raw)
    keys = {*data.joining_keys} - {data.target}
    left_out = {*drop, data.target, data.weight, *data.observed} - {
        data.time,
        data.group,
        *keys,
        *data.series,
    }
    if not (names := [name for name in raw.columns if name not in left_out]):
        raise UserError(
            "The table has no column to learn from, once the target and dropped ones are set aside."
        )
    table, features = _typed(data, raw, names, drop)
    table = with_known_labels(table, {*keys, *data.series, data.group})
    notices = [one for one in table.notices if one.kind != "identifier" or one.column not in keys]
    notices += unknown_ahead

    target, y, placed = None, None, np.ones(raw.height, dtype=bool)
    labelled = placed.copy()
    if data.target is not None:
        column = raw.get_column(data.target)
        target, found = _target(data, column, spelt)
        y = target.encode(column)
        labelled = ~np.isnan(y)
        notices += [*found, *_left_out(labelled, "target", data.target, "no target")]
    times, gap = _times(data, table)
    if times is not None:
        placed = ~np.isnan(times)
        notices += _left_out(placed, "time", data.time, "no time")
    weights = None if data.weight is None else _weights(data, raw)
    if weights is not None:
        placed &= weights > 0
        notices += _left_out(weights > 0, "weight", data.weight, "a weight of 0")
    task: Task = "clustering" if target is None or data.task == "clustering" else target.task
    strata = y if task in ("binary", "multiclass") else None
    groups = None if data.group is None else _groups(raw.get_column(data.group))
    clocks = {
        name: _clock(data, raw, table, name)
        for name, kind in table.schema.kinds.items()
        if kind == "datetime"
    }
    clock = clocks.get(str(data.time))
    dataset = Dataset(
        table=table,
        features=features,
        dropped=tuple(drop),
        columns=tuple(raw.columns),
        task=task,
        target=target,
        y=y,
        weights=weights,
        rows=np.flatnonzero(placed & labelled & is_own),
        unlabelled=np.flatnonzero(placed & ~labelled & is_own),
        validation=np.flatnonzero(placed & labelled & ~is_own),
        first_validation=None if data.validation is None else own_rows,
        splitter=Splitter(seed, strata, groups, times, gap, given=cv),
        setting=Setting() if times is None else AskedSetting() if data.entity else TimedSetting(),
        sources=Sources(time=data.time, clock=clock),
        notices=tuple(notices),
        weight=data.weight,
        time=data.time,
        group=data.group,
        set_aside=dropped_columns(data, raw, names),
        has_order=data.table is None,
        zones={name: zone for name, one in clocks.items() if one.is_sure and (zone := one.local_zone)},
    )
    # When a question is asked, its latest labels are not finished, so no feature reads any.
    if data.horizon is None and data.entity is None:
        past = None if data.time is None else _past(dataset, data, placed)
        dataset = replace(
            dataset,
            sources=replace(dataset.sources, past=past),
            notices=(*notices, *panel_notices(dataset, data)),
        )
    elif data.horizon is not None:
        # Related tables are read as of each row's origin.
        dataset, data = (
            as_forecast(dataset, data, raw, clock or Clock()),
            data.model_copy(update={"time": ORIGIN}),
        )
    given = None if data.target is None else raw.get_column(data.target)
    database, joins, found = read_related(data, dataset.table, given, clock, in_memory)
    sources = replace(dataset.sources, database=database)
    dataset = replace(dataset, sources=sources, joins=joins, notices=(*dataset.notices, *found))
    if database is None or given is None or data.horizon is not None or data.entity is not None:
        return dataset
    parts = DatabaseTable(str(data.database), data.table).parts() if data.table else None
    return with_labels(dataset, given, parts)


def _typed(
    data: Data, raw: pl.DataFrame, names: list[str], drop: Collection[str]
) -> tuple[Table, dict[str, Kind]]:
    """The table, and the columns that the raw model reads."""
    given = _counter_kind(data, raw) | series_kinds(data, raw)
    table = type_columns(data, raw, names, given)
    kinds, entities = dict(table.schema.kinds), entities_of_columns(data.tables)
    keys = {name: entities[None, name] for name in names if (None, name) in entities}
    # Keys of one entity must be read alike.
    for name, entity in keys.items():
        alike = [other for other in keys if keys[other] == entity]
        if len(found := {kinds[other] for other in alike}) > 1:
            is_number = "number" in found and all(all_numbers(raw.get_column(other)) for other in alike)
            given[name] = "number" if is_number else "category"
    kinds |= given
    features = {name: kind for name, kind in kinds.items() if kind in FEATURE_KINDS and name not in drop}
    if keys and not features:
        # The raw model needs a column. It is then a constant, which related tables have to beat.
        first = next(iter(keys))
        given |= {name: "category" for name in keys if keys[name] == keys[first]}
        features = {first: "category"}
    if not features:
        raise UserError("Every column is constant or an identifier. To use one, give its kind in data.kinds.")
    is_typed = all(table.schema.kinds[name] == kind for name, kind in given.items())
    return table if is_typed else type_columns(data, raw, names, given), features


def _with_period_format(data: Data, raw: pl.DataFrame) -> Data:
    """A forecast's time in codes such as 202312 is in months or weeks, and no plain number."""
    if data.horizon is None or data.time is None or data.time in {*data.formats, *data.kinds}:
        return data
    pattern = code_pattern(raw.get_column(data.time))
    return data.model_copy(update={"formats": {**data.formats, data.time: pattern}}) if pattern else data


def _clock(data: Data, raw: pl.DataFrame, table: Table, name: str) -> Clock:
    is_lost = data.table is not None
    clock = clock_of(raw.get_column(name), table.frame.get_column(name), zone_is_lost=is_lost, zone=data.zone)
    # A file's UTC is meant, though its times be another zone's midnights by chance.
    return (
        clock
        if clock.is_sure or is_lost
        else replace(clock, zone=UTC, whole_days=False, is_sure=not clock.whole_days)
    )


def _past(dataset: Dataset, data: Data, is_placed: np.ndarray) -> Past:
    """Rows without a target happened all the same, as they will among new rows."""
    frame, clock, time = dataset.table.frame, dataset.sources.clock, str(data.time)
    known = np.where(
        is_placed,
        time_numbers(frame.get_column(time).cast(frame.schema[time] if clock else pl.Float64)),
        np.nan,
    )
    is_known = dataset.target and dataset.y is not None and dataset.task != "clustering"
    return Past(
        past_name(data.tables),
        frame,
        dataset.target.as_feature(dataset.y) if is_known else None,  # type: ignore[union-attr, arg-type]
        known,
        time,
        Timing(clock is not None, clock.local_zone if clock else None),
        dataset.splitter.gap * (SECOND if clock else 1),
        Spacing.of_numbers(known, clock is not None).pause,
    )


def _check_roles(data: Data, raw: pl.DataFrame) -> None:
    if not raw.height:
        raise UserError("The table is empty: it has no rows. Check the file, or its sheet.")
    roles = {
        "target": data.target,
        "time": data.time,
        "group": data.group,
        "weight": data.weight,
        "fold": data.fold,
    }
    if data.target not in raw.columns and re.search(r"\(.*\bnext +\d", str(data.target)):
        raise UserError("A target that looks at the next span needs a database as TABLE, and --entity.")
    for role, name in roles.items():
        require_columns(raw.columns, [] if name is None else [name], f"the {role}")
    require_columns(raw.columns, data.drop, "dropping")
    for role in ("time", "group", "weight", "fold"):
        if data.target is not None and roles[role] == data.target:
            raise UserError(
                f"{data.target!r} is both the target and the {role}. Name another column for one."
            )
    if data.target is None and data.task not in (None, "clustering"):
        raise UserError(f"The task {data.task} needs a target. Name it with --target, or data.target.")


def _target(data: Data, column: pl.Series, spelt: Collection[str]) -> tuple[Target, list[Notice]]:
    kind = data.kinds.get(column.name)
    asked: Task | None = "multiclass" if data.task == "clustering" else data.task
    asked = asked if data.horizon is None else "regression"
    if asked is None and kind in ("number", "category"):
        asked = "regression" if kind == "number" else "multiclass"
    return read_target(
        column,
        asked,
        positive=data.positive,
        as_labels=asked != "regression" and kind == "category",
        format=data.formats.get(column.name),
        missing=data.missing,
        spelt=spelt,
        is_allowed=column.name in data.allow,
    )


def _counter_kind(data: Data, raw: pl.DataFrame) -> dict[str, Kind]:
    """A row counter that serves as the time is a number, where it would otherwise be an identifier."""
    time = data.time
    if time is None or time in data.kinds or time in data.formats:
        return {}
    alone = type_table(pick(raw, [time]), missing=data.missing, lenient=[time])
    is_counter = alone.schema.kinds[time] == "identifier" and all_numbers(alone.frame.to_series())
    return {time: "number"} if is_counter else {}


def _left_out(kept: np.ndarray, kind: str, column: str | None, lack: str) -> list[Notice]:
    if not (count := int((~kept).sum())):
        return []
    message = f"{count:,} of {len(kept):,} rows have {lack} in {column!r}, and are left out of training."
    return [Notice(f"missing_{kind}", column, message)]


def _times(data: Data, table: Table) -> tuple[np.ndarray | None, float]:
    if data.time is None:
        if data.gap:
            raise UserError("data.gap needs a time column. Name it with --time, or data.time.")
        return None, 0.0
    column = table.frame.get_column(data.time)
    if table.schema.kinds[data.time] == "datetime":
        if data.gap and not isinstance(data.gap, str):
            raise UserError(f"{data.time!r} holds dates, so data.gap needs a unit, such as {data.gap:g}d.")
        seconds = column.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
        return seconds, duration(data.gap) if isinstance(data.gap, str) else 0.0
    if not all_numbers(column):
        raise UserError(
            f"The time column {data.time!r} holds neither dates nor numbers. "
            f"If it holds dates, give their pattern in data.formats.{data.time}."
        )
    if isinstance(data.gap, str):
        raise UserError(f"{data.time!r} holds plain numbers, so data.gap is a number in the same units.")
    return column.cast(pl.Float64).to_numpy(), data.gap


def _groups(column: pl.Series) -> np.ndarray:
    """A number for each group. Rows without one form a group of their own."""
    return labels(column).rank("dense").fill_null(0).to_numpy()


def _weights(data: Data, raw: pl.DataFrame) -> np.ndarray:
    assert data.weight is not None
    typed = type_columns(data, raw, [data.weight], {data.weight: "number"})
    weights = typed.frame.to_series().to_numpy()
    if not weights.any():
        raise UserError(f"The weights in {data.weight!r} are all zero. Give some rows a weight above 0.")
    if not (weights >= 0).all():
        raise UserError(f"The weights in {data.weight!r} must be numbers of at least 0, with none missing.")
    return weights / weights[weights > 0].mean()
