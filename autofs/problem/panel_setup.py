"""Setting up a forecast: the steps of its time, its horizon, its seasons, and each training row's origin."""

from __future__ import annotations

import shlex
from dataclasses import replace

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.problem.absent_rows import absent_is_zero, with_absent_rows
from autofs.problem.dataset import Dataset
from autofs.problem.forecast_setting import ForecastSetting
from autofs.problem.typed_columns import require_columns, type_columns
from autofs.recipe.durations import horizon_length
from autofs.recipe.schema import Data
from autofs.scoring.rolling import RollingSplitter
from autofs.sources.series.panel import ORIGIN, Panel
from autofs.sources.series.values import SeriesIndex
from autofs.table.calendar.clocks import Clock
from autofs.table.calendar.finding import find_steps, horizon_steps
from autofs.table.calendar.spelling import Spelling
from autofs.table.calendar.steps import Steps
from autofs.table.cells import labels, quoted
from autofs.table.frames import pick
from autofs.table.kinds.schema import Schema, Table
from autofs.table.known_labels import with_known_labels
from autofs.table.series import panel_keys
from autofs.terms import Kind, Notice


def check_forecast_roles(data: Data, raw: pl.DataFrame) -> None:
    if data.horizon is None:
        if given := [name for name in ("series", "observed", "absent", "country") if getattr(data, name)]:
            raise UserError(
                f"data.{given[0]} belongs to a forecast. Say how far ahead with --horizon, such as 4w."
            )
        return
    for role in ("target", "time"):
        if getattr(data, role) is None:
            raise UserError(f"A forecast needs a {role} column. Name it with --{role}, or data.{role}.")
    for role, instead in (("gap", "The horizon takes its place"), ("group", "Name the series with --series")):
        if getattr(data, role):
            raise UserError(f"A forecast takes no data.{role}. {instead}.")
    if data.task not in (None, "regression"):
        raise UserError(
            f"A forecast predicts numbers, so its task cannot be {data.task}. Leave the task out."
        )
    require_columns(raw.columns, data.series, "the series")
    require_columns(raw.columns, data.observed, "data.observed")
    roles = [data.target, data.time, data.weight, *data.series, *data.observed]
    if twice := [name for name in roles if name is not None and roles.count(name) > 1]:
        raise UserError(
            f"{twice[0]!r} is named twice among the target, time, weight, series and observed columns."
        )


def with_observed(data: Data, raw: pl.DataFrame) -> tuple[Data, list[Notice]]:
    """A column that is filled for the past, and empty in the rows after the last target, is not known ahead."""
    if data.horizon is None or data.time is None or data.target is None:
        return data, []
    has_target = labels(raw.get_column(data.target), data.missing).is_not_null()
    if has_target.all() or not has_target.any():
        return data, []
    times = type_columns(data, raw, [data.time]).frame.to_series().alias("time")
    if times.dtype == pl.String:
        times = times.cast(pl.Float64, strict=False)
    ahead, past = (
        raw.filter((times > times.filter(has_target).max()).fill_null(False)),
        raw.filter(has_target).tail(10_000),
    )
    placed = {data.target, data.time, data.weight, *data.series, *data.observed, *data.drop}
    found = [
        name
        for name in raw.columns
        if ahead.height and name not in placed and not labels(ahead.get_column(name), data.missing).count()
        if labels(past.get_column(name), data.missing).count() > past.height / 2
    ]
    if not found:
        return data, []
    message = (
        f"The rows after the last target have no {quoted(found)}, so only past values of that are read, "
        "as under data.observed."
    )
    return data.model_copy(update={"observed": [*data.observed, *found]}), [
        Notice("observed", found[0], message)
    ]


def series_kinds(data: Data, raw: pl.DataFrame) -> dict[str, Kind]:
    """A column that names series keeps its values, whatever else they look like."""
    kinds = type_columns(data, raw, data.series).schema.kinds if data.series else {}
    return {name: "category" for name, kind in kinds.items() if kind in ("identifier", "text", "constant")}


def panel_notices(dataset: Dataset, data: Data) -> list[Notice]:
    """For a run with a time and no horizon, whose table looks like a forecast's."""
    times = dataset.splitter.times
    if times is None or dataset.task != "regression" or data.gap or data.tables:
        return []
    if not (keys := panel_keys(dataset.table.frame, times)):
        return []
    flags = " ".join(f"--series {shlex.quote(key)}" for key in keys)
    message = (
        f"The table has one row for each {' and '.join(map(repr, keys))} and time. This run scores one step ahead, "
        f"with every earlier target known. To forecast further, add {flags} --horizon LENGTH."
    )
    return [Notice("panel", keys[0], message)]


def as_forecast(dataset: Dataset, data: Data, raw: pl.DataFrame, clock: Clock) -> Dataset:
    """The dataset with its panel and a column of origins. Rows with no past to forecast from do not train."""
    assert dataset.y is not None and data.time is not None and data.target is not None
    table, series, y = dataset.table, tuple(data.series), dataset.y
    observed = [name for name in data.observed if name not in data.drop]
    late = type_columns(data, raw, observed) if observed else Table(pl.DataFrame(), Schema(()))
    late = with_known_labels(late, ())
    frame = table.frame.hstack([*late.frame.get_columns(), pl.Series(data.target, y, nan_to_null=True)])
    codes = SeriesIndex(frame, series, np.zeros(frame.height)).codes(frame)
    times = frame.get_column(data.time)
    is_placed = (codes >= 0) & times.is_not_null().to_numpy()
    steps = find_steps(times.filter(is_placed), codes[is_placed], ~np.isnan(y[is_placed]), clock.local_zone)
    known = frame if is_placed.all() else frame.filter(is_placed)
    (rule,) = table.schema.select([data.time]).columns
    panel = Panel(
        known,
        Schema((*table.schema.columns, *late.schema.columns)),
        steps,
        _horizon(data, steps),
        data.time,
        data.target,
        series,
        tuple(observed),
        _static(known, codes[is_placed], [name for name in table.schema.kinds if name != data.time]),
        None,
        Spelling.of(raw.get_column(data.time), rule.pattern, clock),
    )
    panel.refuse_repeats(known)
    panel.refuse_strays(known)
    panel = replace(panel, holidays=_holidays(data, panel)) if data.country else panel
    if absent_is_zero(panel, data):
        dataset, panel = with_absent_rows(dataset, panel, is_found=data.absent is None)
        table = dataset.table
        codes = SeriesIndex(table.frame, series, np.zeros(table.frame.height)).codes(table.frame)
    assert dataset.y is not None
    at = np.where(codes >= 0, steps.of(table.frame.get_column(data.time)), np.nan)
    first = np.nanmin(at[~np.isnan(dataset.y)])
    if (span := 1 - first) <= 2 * panel.horizon:
        raise UserError(
            f"The targets span {steps.in_words(int(span))}, and the horizon is {steps.in_words(panel.horizon)}. "
            "To test a forecast takes more than two horizons. Give more history, or a shorter --horizon."
        )
    origins = steps.times(_training_origins(codes, at, panel.horizon, first, dataset.splitter.seed))
    message = f"{(codes < 0).sum():,} of {len(codes):,} rows name no series, and are left out of training."
    splitter = RollingSplitter(
        dataset.splitter.seed, None, None, at, panel.horizon - 1.0, np.maximum(codes, 0), panel.horizon
    )
    return replace(
        dataset,
        table=Table(
            table.frame.hstack([origins.alias(ORIGIN)]),
            Schema((*table.schema.columns, replace(rule, name=ORIGIN))),
            table.notices,
        ),
        dropped=(*dataset.dropped, ORIGIN),
        rows=dataset.rows[at[dataset.rows] > first],
        unlabelled=dataset.unlabelled[:0],
        splitter=splitter,
        setting=ForecastSetting(panel, splitter),
        notices=(
            *dataset.notices,
            *late.notices,
            *([Notice("missing_series", None, message)] if (codes < 0).any() else []),
        ),
        sources=replace(dataset.sources, panel=panel),
    )


def _horizon(data: Data, steps: Steps) -> int:
    assert data.horizon is not None
    length, unit = horizon_length(data.horizon)
    if unit != "steps" and not steps.dated:
        raise UserError(
            f"{data.time!r} holds plain numbers, so the horizon is a number of steps, such as {length:g}."
        )
    if (count := horizon_steps(steps, length, unit)) < 1:
        raise UserError(
            f"The horizon {data.horizon} is shorter than one step of {data.time!r}, which is {steps.in_words()}."
        )
    return count


def _static(frame: pl.DataFrame, codes: np.ndarray, names: list[str]) -> tuple[str, ...]:
    columns = pl.DataFrame(
        {str(i): column for i, column in enumerate(pick(frame, names).get_columns())} | {"code": codes}
    )
    counts = columns.group_by("code").agg(pl.all().n_unique()).max()
    return tuple(name for i, name in enumerate(names) if counts[str(i)][0] == 1)


def _holidays(data: Data, panel: Panel) -> np.ndarray:
    if not panel.steps.dated:
        raise UserError(f"data.country needs dates, and {data.time!r} holds plain numbers.")
    from autofs.table.calendar.holidays import holidays_of

    ends = panel.steps.times(np.array([panel.row_steps.min(), panel.last + panel.horizon]))
    first, last = panel.steps.days(ends).astype("M8[D]").tolist()
    return holidays_of(str(data.country), first.year, last.year)


def _training_origins(
    codes: np.ndarray, steps: np.ndarray, horizon: int, first: float, seed: int
) -> np.ndarray:
    """Each row stands for one distance from 1 to the horizon, drawn at random. Future rows share the last origin."""
    order, ahead = np.lexsort((codes, steps)), np.empty(len(steps))
    ahead[order] = np.random.default_rng([seed, 5000]).integers(1, horizon + 1, len(steps))
    past = np.minimum(np.maximum(steps - ahead, first), steps - 1)
    return np.where(steps > 0, np.maximum(0, steps - horizon), past)
