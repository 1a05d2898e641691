"""Placing new rows in a forecast: the newer targets that they bring, their origins, and the columns that they lack."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from autofs.errors import UserError, nearest
from autofs.sources.series.panel import ORIGIN, Panel
from autofs.sources.series.tracks import packed, unpacked
from autofs.table.calendar.steps import DAY, as_numbers
from autofs.table.cells import quoted
from autofs.table.frames import pick
from autofs.table.kinds.target import Target
from autofs.terms import Notice

Warn = Callable[[Notice], None]
# A time of the week, such as Sunday, is forecast unless the series have lacked it for this many weeks.
_TELLING_WEEKS = 8


def with_history(panel: Panel, rows: pl.DataFrame, target: Target, warn: Warn) -> Panel:
    """The panel with newer rows. Where they have a value, it replaces the stored one."""
    typed = _typed(panel, rows, target, warn)
    if panel.target not in typed.columns:
        raise UserError(f"The history lacks the target {target.name!r}. {nearest(target.name, rows.columns)}")
    return _merged(panel, typed)


def placed(panel: Panel, rows: pl.DataFrame, target: Target, warn: Warn) -> tuple[pl.DataFrame, Panel]:
    """Typed rows with their origins and every column that is known ahead, and the panel with these rows in it."""
    typed = _typed(panel, rows, target, warn)
    known_before, whole = panel.last, _merged(panel, typed)
    steps, last, horizon = panel.steps_of(typed), whole.last, panel.horizon
    if (late := steps > last + horizon).any():
        raise UserError(
            f"The row with {panel.named(typed, int(late.argmax()))} is past the horizon: {late.sum():,} in all are "
            f"more than {panel.steps.in_words(horizon)} after the last known target, of {panel.steps.shown(last)}. "
            "Give newer targets with --history or history=, or fit again with a longer --horizon."
        )
    # A row that brings its own target is forecast as it could have been, a whole horizon before.
    origins = np.where(steps > known_before, np.maximum(steps - horizon, known_before), steps - horizon)
    origins = np.where(steps > last, last, origins)
    lacking = [name for name in panel.schema.kinds if name not in (*typed.columns, *panel.observed)]
    typed = typed.hstack([*_stored(panel, typed, lacking), panel.steps.times(origins).alias(ORIGIN)])
    return typed, _merged(panel, typed.drop(ORIGIN)) if lacking else whole


def future_rows(panel: Panel, warn: Warn) -> pl.DataFrame:
    """Each series and time of the horizon. If the future has stored rows with columns known ahead, only those."""
    order, last, names = panel.sorted_by(panel.series), panel.last, [*panel.series, panel.time]
    steps = panel.row_steps[order.rows]
    stored = order.rows[(steps > last) & (steps <= last + panel.horizon)]
    if len(stored) and {*panel.schema.kinds} - {*names, *panel.static, *panel.observed}:
        return pick(panel.frame, names)[stored]
    latest = np.maximum.reduceat(np.where(panel.is_known[order.rows], steps, -np.inf), order.starts[:-1])
    if ended := int((np.isfinite(latest) & (latest <= last - panel.horizon)).sum()):
        message = (
            f"{ended:,} of {len(latest):,} series have no target in the last {panel.steps.in_words(panel.horizon)}. "
            "They are forecast as if they went on from their last values."
        )
        warn(Notice("ended", None, message))
    ahead = _usual(panel, np.arange(last + 1, last + panel.horizon + 1))
    ends = np.repeat(order.rows[order.starts[1:] - 1], len(ahead))
    rows, wanted = pick(panel.frame, names)[ends], np.tile(ahead, len(latest))
    # Each series keeps its own weekday or minute.
    offsets = as_numbers(rows.get_column(panel.time)) - as_numbers(panel.steps.times(panel.row_steps[ends]))
    times = panel.steps.times(wanted + (0 if panel.steps.months else offsets / panel.steps.length))
    return (
        pick(rows, panel.series).hstack([times.alias(panel.time)])
        if panel.series
        else times.to_frame(panel.time)
    )


def as_written(column: pl.Series) -> pl.Series:
    """A typed key or time as users write it: days with no midnight, and whole numbers with no point."""
    if column.dtype == pl.Datetime and (column.dt.truncate("1d") == column).all():
        return column.dt.date()
    is_whole = column.dtype == pl.Float64 and ((column % 1 == 0) & (column.abs() < 2**53)).all()
    return column.cast(pl.Int64) if is_whole else column


def _usual(panel: Panel, steps: np.ndarray) -> np.ndarray:
    """Without the times of the week that no series has, such as weekends or nights."""
    week, known = 7 * DAY / panel.steps.length, np.unique(panel.row_steps)
    if not (panel.steps.dated and week.is_integer() and np.ptp(known) >= _TELLING_WEEKS * week):
        return steps
    usual = steps[np.isin(steps % week, known % week)]
    return usual if len(usual) else steps


def _typed(panel: Panel, rows: pl.DataFrame, target: Target, warn: Warn) -> pl.DataFrame:
    """The series, the time, and whichever of the other columns the rows have, in any letter case."""
    present = {name.casefold(): name for name in rows.columns}
    names = [n for n in panel.schema.kinds if n in (*panel.series, panel.time) or n.casefold() in present]
    typed = panel.schema.select(names).parse(rows, warn)
    if not typed.height:
        raise UserError("There are no rows. Give a table with at least one.")
    if untimed := typed.get_column(panel.time).null_count():
        raise UserError(f"{untimed:,} of the rows have no time in {panel.time!r}. Give each row its time.")
    panel.refuse_repeats(typed)
    own = target.name if target.name in rows.columns else present.get(target.name.casefold())
    if own is None or own in names:
        return typed
    return typed.hstack([pl.Series(target.name, target.encode(rows.get_column(own)), nan_to_null=True)])


def _stored_rows(panel: Panel, typed: pl.DataFrame) -> np.ndarray:
    """For each row, the panel's row of that series and step, or -1."""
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
    is_future = (stored >= 0) & (panel.steps_of(typed) > panel.last)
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
