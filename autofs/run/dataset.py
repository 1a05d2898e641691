"""A recipe's table, read and typed, with its target, weights and the rules for splitting it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from autofs.errors import UserError, nearest
from autofs.fitting.problem import Dataset
from autofs.pipeline.inputs import pick
from autofs.plugin import Related
from autofs.recipe.durations import duration
from autofs.recipe.schema import Data, RelatedTable, Source
from autofs.scoring.splits import Splitter
from autofs.table.cells import labels
from autofs.table.io.reading import read_file, stored_labels
from autofs.table.kinds.schema import Table
from autofs.table.kinds.target import Target, read_target
from autofs.table.kinds.type_table import type_table
from autofs.table.leaks import find_leaks
from autofs.terms import FEATURE_KINDS, Kind, Notice, Task


def read_source(source: Source) -> pl.DataFrame:
    assert source.path is not None
    return read_file(source.path, source.read_options())


def make_dataset(data: Data, raw: pl.DataFrame, seed: int = 0) -> Dataset:
    _check_roles(data, raw)
    drop = list(data.drop)
    if data.target is None and data.path:
        drop += stored_labels(data.path, raw)
    keys = {key for source in data.related.values() for key in source.keys} - {data.target}
    left_out = {*drop, data.target, data.weight} - {data.time, data.group, *keys}
    if not (names := [name for name in raw.columns if name not in left_out]):
        raise UserError(
            "The table has no column to learn from, once the target and dropped ones are set aside."
        )
    table = _typed(data, raw, names, _counter_kind(data, raw))
    features = {n: kind for n, kind in table.schema.kinds.items() if kind in FEATURE_KINDS and n not in drop}
    if not features:
        raise UserError("Every column is constant or an identifier. To use one, give its kind in data.kinds.")
    notices = list(table.notices)

    target, y, placed = None, None, np.ones(raw.height, dtype=bool)
    labelled = placed.copy()
    if data.target is not None:
        column = raw.get_column(data.target)
        target, found = _target(data, column)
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
    related = {}
    for name, source in data.related.items():
        related[name], found = _related(name, source, table, data.time)
        notices += found
    return Dataset(
        table=table,
        features=features,
        dropped=tuple(drop),
        columns=tuple(raw.columns),
        task=task,
        target=target,
        y=y,
        weights=weights,
        rows=np.flatnonzero(placed & labelled),
        unlabelled=np.flatnonzero(placed & ~labelled),
        splitter=Splitter(seed, strata, groups, times, gap),
        related=related,
        notices=tuple(notices),
        weight=data.weight,
    )


def leak_notices(
    data: Dataset, time: str | None, group: str | None, holdout: np.ndarray | None
) -> list[Notice]:
    if data.y is None or data.task == "clustering":
        return []
    names = [name for name in data.table.schema.kinds if name not in data.dropped]
    frame = pick(data.table.frame, names)
    table = Table(
        frame if len(data.rows) == frame.height else frame[data.rows], data.table.schema.select(names), ()
    )
    y = data.y[data.rows] if data.task == "regression" else data.y[data.rows].astype(int)
    mask = None if holdout is None else np.isin(data.rows, holdout)
    return find_leaks(table, y, data.task, holdout=mask, time=time, group=group)


def _check_roles(data: Data, raw: pl.DataFrame) -> None:
    if not raw.height:
        raise UserError("The table is empty: it has no rows. Check the file, or its sheet.")
    roles = {"target": data.target, "time": data.time, "group": data.group, "weight": data.weight}
    for role, name in roles.items():
        _require(raw, [] if name is None else [name], f"the {role}")
    _require(raw, data.drop, "dropping")
    for role in ("time", "group", "weight"):
        if data.target is not None and roles[role] == data.target:
            raise UserError(
                f"{data.target!r} is both the target and the {role}. Name another column for one."
            )
    if data.target is None and data.task not in (None, "clustering"):
        raise UserError(f"The task {data.task} needs a target. Name it with --target, or data.target.")


def _target(data: Data, column: pl.Series) -> tuple[Target, list[Notice]]:
    kind = data.kinds.get(column.name)
    asked: Task | None = "multiclass" if data.task == "clustering" else data.task
    if asked is None and kind in ("number", "category"):
        asked = "regression" if kind == "number" else "multiclass"
    return read_target(
        column,
        asked,
        positive=data.positive,
        as_labels=asked != "regression" and kind == "category",
        format=data.formats.get(column.name),
        missing=data.missing,
    )


def _require(raw: pl.DataFrame, names: Iterable[str], purpose: str, table: str = "The table") -> None:
    present = set(raw.columns)
    for name in names:
        if name not in present:
            raise UserError(f"{table} has no column {name!r} for {purpose}. {nearest(name, raw.columns)}")


def _typed(source: Source, raw: pl.DataFrame, names: list[str], kinds: Mapping[str, Kind] = {}) -> Table:
    """These columns, typed by the source's settings. ``kinds`` overrules those."""
    _require(raw, source.kinds, "data.kinds")
    _require(raw, source.formats, "data.formats")
    kept = set(names)
    return type_table(
        pick(raw, names),
        kinds={name: kind for name, kind in {**source.kinds, **kinds}.items() if name in kept},
        formats={name: spelling for name, spelling in source.formats.items() if name in kept},
        missing=source.missing,
    )


def _counter_kind(data: Data, raw: pl.DataFrame) -> dict[str, Kind]:
    """A row counter that serves as the time is a number, where it would otherwise be an identifier."""
    time = data.time
    if time is None or time in data.kinds or time in data.formats:
        return {}
    alone = type_table(pick(raw, [time]), missing=data.missing, lenient=[time])
    is_counter = alone.schema.kinds[time] == "identifier" and _all_numbers(alone.frame.to_series())
    return {time: "number"} if is_counter else {}


def _all_numbers(column: pl.Series) -> bool:
    return column.cast(pl.Float64, strict=False).null_count() == column.null_count()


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
    if not _all_numbers(column):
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
    typed = _typed(data, raw, [data.weight], {data.weight: "number"})
    weights = typed.frame.to_series().to_numpy()
    if not (weights >= 0).all() or not weights.any():
        raise UserError(f"The weights in {data.weight!r} must be numbers of at least 0, with none missing.")
    return weights / weights[weights > 0].mean()


def _related(name: str, source: RelatedTable, main: Table, time: str | None) -> tuple[Related, list[Notice]]:
    raw, title = read_source(source), f"The related table {name!r}"
    own = [*source.keys.values(), *([source.time] if source.time else [])]
    _require(raw, [*own, *source.drop], "joining or dropping", title)
    _require(main.frame, source.keys, f"joining {name!r}")
    # Keys are read by the main table's rules, so that both sides spell them alike.
    keys = main.schema.select(list(source.keys)).parse(
        pl.DataFrame({ours: raw.get_column(theirs) for ours, theirs in source.keys.items()})
    )
    left_out = {*source.drop} - {source.time} | {*source.keys.values()}
    rest = [column for column in raw.columns if column not in left_out]
    if not rest:
        raise UserError(f"{title} has no column beside its keys.")
    table = _typed(source, raw, rest)
    frame = table.frame.hstack([keys.get_column(ours).alias(theirs) for ours, theirs in source.keys.items()])
    kinds = {
        **table.schema.kinds,
        **{theirs: main.schema.kinds[ours] for ours, theirs in source.keys.items()},
    }
    if source.time is not None:
        if time is None:
            raise UserError(
                f"{title} has a time, but the rows have none to compare it with. Name theirs in data.time."
            )
        dated, theirs = main.schema.kinds[time] == "datetime", frame.get_column(source.time)
        if dated != (kinds[source.time] == "datetime") or not (dated or _all_numbers(theirs)):
            raise UserError(
                f"{title} must hold {'dates' if dated else 'numbers'} in {source.time!r}, as {time!r} does. "
                f"Name another column, or give its kind in data.related.{name}.kinds."
            )
    notices = [
        Notice(one.kind, None, f"{title}, with its fields under data.related.{name}: {one.message}")
        for one in table.notices
        if one.kind not in ("identifier", "constant")
    ]
    return Related(frame, kinds, source.keys, source.time), notices
