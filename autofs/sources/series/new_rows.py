"""Placing new rows in a forecast: the newer targets that they bring, their origins, and the columns that they lack."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.sources.series.panel import ORIGIN, Panel
from autofs.sources.series.values import packed, unpacked
from autofs.sources.series.zeros import with_zeros
from autofs.table.calendar.spelling import plainly
from autofs.table.cells import quoted
from autofs.table.kinds.schema import Schema
from autofs.table.kinds.target import Target
from autofs.terms import Notice

Warn = Callable[[Notice], None]
Parse = Callable[[Schema, pl.DataFrame], pl.DataFrame]


def with_history(panel: Panel, typed: pl.DataFrame) -> Panel:
    """The panel with newer rows. Where they have a value, it replaces the stored one."""
    whole = _merged(panel, typed)
    whole.refuse_strays(typed)
    return with_zeros(whole) if panel.absent_is_zero else whole


def placed(panel: Panel, typed: pl.DataFrame) -> tuple[pl.DataFrame, Panel]:
    """Typed rows with their origins and every column that is known ahead, and the panel with these rows in it."""
    known_before, whole = panel.last, _merged(panel, typed)
    if whole.last > known_before:
        whole = with_history(panel, typed)
    steps, last, horizon = panel.steps_of(typed), whole.last, panel.horizon
    if (late := steps > last + horizon).any():
        raise UserError(
            f"The row with {panel.named(typed, int(late.argmax()))} is past the horizon: {late.sum():,} in all are "
            f"more than {panel.steps.in_words(horizon)} after the last known target, of {panel.steps.shown(last)}. "
            "Give newer targets with --history or history=, or fit again with a longer --horizon."
        )
    # A row that brings its own target is forecast as it could have been, a whole horizon before.
    origins = np.where(steps > known_before, np.maximum(steps - horizon, known_before), steps - horizon)
    # A series that ends before the others has its own horizon.
    ends = whole.ends_of(typed)
    origins = np.where(
        (steps > ends) & (steps <= ends + horizon), ends, np.where(steps > last, last, origins)
    )
    lacking = [name for name in panel.schema.kinds if name not in (*typed.columns, *panel.observed)]
    typed = typed.hstack(
        [*(_stored(panel, typed, lacking) if lacking else ()), panel.steps.times(origins).alias(ORIGIN)]
    )
    return typed, _merged(whole, typed.drop(ORIGIN)) if lacking else whole


def refuse_empty(panel: Panel, rows: pl.DataFrame, missing: Mapping[str, float]) -> None:
    """``missing`` has the share of the training rows in which each column that the pipeline reads was empty."""
    for name in (
        name for name in missing if name not in (*panel.static, *panel.observed) and name in rows.columns
    ):
        if not rows.get_column(name).count() and missing[name] < 0.5 and missing[name] ** rows.height < 1e-3:
            raise UserError(
                f"{name!r} is empty in every row to forecast, and the pipeline takes it to be known ahead. Fill it in, "
                "or fit again with it under data.observed."
            )


def future_rows(panel: Panel, warn: Warn) -> pl.DataFrame:
    """Each series and time of its horizon. If the future has stored rows with columns known ahead, only those."""
    order, horizon, names = panel.sorted_by(panel.series), panel.horizon, [*panel.series, panel.time]
    steps, ends = panel.row_steps[order.rows], panel.ends_of(panel.frame)[order.rows]
    is_ahead = ((steps > ends) & (steps <= ends + horizon)) | (
        (steps > panel.last) & (steps <= panel.last + horizon)
    )
    if is_ahead.any() and {*panel.schema.kinds} - {*names, *panel.static, *panel.observed}:
        return _written(panel, order.rows[is_ahead], panel.frame.get_column(panel.time)[order.rows[is_ahead]])
    ends = ends[order.starts[:-1]]
    if early := int((ends < panel.last).sum()):
        message = (
            f"{early:,} of {len(ends):,} series end before {panel.steps.shown(panel.last)}. Each is forecast from its "
            "own last target. For other times, give predict their rows."
        )
        warn(Notice("ended", None, message))
    rows, ahead = (
        np.repeat(order.rows[order.starts[1:] - 1], horizon),
        (ends[:, None] + 1 + np.arange(horizon)).ravel(),
    )
    if (usual := panel.steps.usual(ahead)).any():
        rows, ahead = rows[usual], ahead[usual]
    # Each series keeps its own weekday or minute.
    return _written(
        panel, rows, panel.steps.times(ahead, panel.steps.offsets(panel.frame.get_column(panel.time)[rows]))
    )


def _written(panel: Panel, rows: np.ndarray, times: pl.Series) -> pl.DataFrame:
    """The series of these stored rows, at these times."""
    keys = (plainly(panel.frame.get_column(name)[rows]) for name in panel.series)
    return pl.DataFrame([*keys, panel.spelling.written(times.alias("time")).alias(panel.time)])


def target_in(rows: pl.DataFrame, target: Target) -> pl.Series | None:
    """The rows' own column of the target, in any letter case."""
    names = (name for name in rows.columns if name.casefold() == target.name.casefold())
    name = target.name if target.name in rows.columns else next(names, None)
    return None if name is None else rows.get_column(name)


def typed_rows(panel: Panel, rows: pl.DataFrame, target: Target, parse: Parse, warn: Warn) -> pl.DataFrame:
    """The series, the time, and whichever of the other columns the rows have, in any letter case."""
    present = {name.casefold(): name for name in rows.columns}
    names = [n for n in panel.schema.kinds if n in (*panel.series, panel.time) or n.casefold() in present]
    typed = _as_known_series(panel, parse(panel.schema.select(names), rows), warn)
    if untimed := typed.get_column(panel.time).null_count():
        raise UserError(f"{untimed:,} of the rows have no time in {panel.time!r}. Give each row its time.")
    panel.refuse_repeats(typed)
    if (own := target_in(rows, target)) is None or own.name in names:
        return typed
    return typed.hstack([target.as_feature(target.encode(own))])


def _as_known_series(panel: Panel, typed: pl.DataFrame, warn: Warn) -> pl.DataFrame:
    """A new name that differs from one known series' only in letter case is that series."""
    for name in (name for name in panel.series if typed.schema[name] == pl.String and panel.frame.height):
        order, given = panel.sorted_by(panel.series), typed.get_column(name).alias("name")
        is_new = order.codes(typed) < 0
        if not is_new.any() or not len(new := given.filter(is_new).drop_nulls().unique()):
            continue
        known = (
            panel.frame.get_column(name).alias("name")[order.rows[order.starts[:-1]]].drop_nulls().unique()
        )
        new = new.filter(~new.is_in(known.implode()))
        spellings: dict[str, list[str]] = {}
        for one in known:
            spellings.setdefault(one.casefold(), []).append(one)
        if same := {
            one: alike[0] for one in new.sort() if len(alike := spellings.get(one.casefold(), [])) == 1
        }:
            warn(
                Notice(
                    "spelling",
                    name,
                    f"In {name!r}, {quoted(same)} is read as the known {quoted(same.values())}.",
                )
            )
            typed = typed.clone().replace_column(
                typed.get_column_index(name), given.replace(same).alias(name)
            )
    return typed


def _stored_rows(panel: Panel, typed: pl.DataFrame) -> np.ndarray:
    """For each row, the panel's row of that series and step, or -1."""
    if not panel.frame.height:
        return np.full(typed.height, -1)
    order = panel.sorted_by(panel.series)
    wanted = packed(order.codes(typed), panel.steps_of(typed))
    at = np.searchsorted(order.places, wanted).clip(max=len(order.places) - 1)
    return np.where(order.places[at] == wanted, order.rows[at].astype(np.int64), -1)


def _merged(panel: Panel, typed: pl.DataFrame) -> Panel:
    if typed.width == len(panel.series) + 1:
        return panel
    stored, columns = _stored_rows(panel, typed), []
    for column in panel.frame.get_columns():
        given = typed.get_column(column.name) if column.name in typed.columns else column.clear(typed.height)
        if len(changed := np.flatnonzero((stored >= 0) & given.is_not_null().to_numpy())):
            sources = np.arange(len(column))
            sources[stored[changed]] = len(column) + changed
            column = pl.concat([column, given]).gather(sources)
        columns.append(pl.concat([column, given.filter(stored < 0)], rechunk=True))
    return replace(panel, frame=pl.DataFrame(columns))


def _stored(panel: Panel, typed: pl.DataFrame, names: Sequence[str]) -> list[pl.Series]:
    """A static column comes from the series' latest value, and any other from the stored row of that step."""
    order, stored = panel.sorted_by(panel.series), _stored_rows(panel, typed)
    is_future = (stored >= 0) & (panel.steps_of(typed) > panel.ends_of(typed))
    if unknown := [name for name in names if name not in panel.static and not is_future.all()]:
        raise UserError(
            f"The rows to forecast lack {quoted(unknown)}, which the pipeline takes to be known ahead. Give "
            "predict rows that have them, or fit again with them under data.observed or --drop."
        )
    found, codes = [], order.codes(typed)
    for name in names:
        column, rows = panel.frame.get_column(name), stored
        if name in panel.static:
            known = column.is_not_null().to_numpy()[order.rows]
            latest = np.full(len(order.starts), -1)
            latest[unpacked(order.places[known])[0]] = order.rows[known]
            rows = latest[codes]
        found.append(column.gather(pl.Series(rows).replace(-1, None)))
    return found
