"""Setting up a forecast: the steps of its time, its horizon, its seasons, and each training row's origin."""

from __future__ import annotations

import math
import shlex
from dataclasses import replace

import numpy as np
import polars as pl

from autofs.errors import UserError, nearest
from autofs.plugin.context import Forecast
from autofs.problem.problem import Dataset
from autofs.problem.typed_columns import require_columns, type_columns
from autofs.recipe.durations import horizon_length
from autofs.recipe.schema import Data
from autofs.scoring.rolling import RollingSplitter
from autofs.sources.series.panel import ORIGIN, Panel
from autofs.sources.series.tracks import SeriesIndex
from autofs.table.calendar.steps import DAY, MONTH, Steps, as_numbers
from autofs.table.frames import pick
from autofs.table.kinds.schema import Schema, Table
from autofs.table.series import panel_keys
from autofs.terms import Kind, Notice

# A time that is a plain number has a season if the changes of the target correlate this much, a period apart.
_LEAST_CORRELATION, _LONGEST_PERIOD = 0.25, 1000
_FUTURE_YEARS = 30


def check_forecast_roles(data: Data, raw: pl.DataFrame) -> None:
    if data.horizon is None:
        if given := [name for name in ("series", "observed", "country") if getattr(data, name)]:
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


def as_forecast(dataset: Dataset, data: Data, raw: pl.DataFrame) -> Dataset:
    """The dataset with its panel and a column of origins. Rows with no past to forecast from do not train."""
    assert dataset.y is not None and data.time is not None and data.target is not None
    table, series, y = dataset.table, tuple(data.series), dataset.y
    observed = [name for name in data.observed if name not in data.drop]
    late = type_columns(data, raw, observed) if observed else Table(pl.DataFrame(), Schema(()))
    frame = table.frame.hstack([*late.frame.get_columns(), pl.Series(data.target, y, nan_to_null=True)])
    codes = SeriesIndex(frame, series, np.zeros(frame.height)).codes(frame)
    times = frame.get_column(data.time)
    is_placed = (codes >= 0) & times.is_not_null().to_numpy()
    steps = _find_steps(times.filter(is_placed), codes[is_placed], ~np.isnan(y[is_placed]))
    known = frame if is_placed.all() else frame.filter(is_placed)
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
        _holidays(data, times, steps),
    )
    panel.refuse_repeats(known)
    at = np.where(is_placed, panel.steps_of(frame), np.nan)
    first = at[is_placed & ~np.isnan(y)].min()
    if (span := 1 - first) <= 2 * panel.horizon:
        raise UserError(
            f"The targets span {steps.in_words(int(span))}, and the horizon is {steps.in_words(panel.horizon)}. "
            "To test a forecast takes more than two horizons. Give more history, or a shorter --horizon."
        )
    origins = steps.times(_training_origins(codes, at, panel.horizon, first, dataset.splitter.seed))
    rule = replace(table.schema.select([data.time]).columns[0], name=ORIGIN)
    message = f"{(codes < 0).sum():,} of {len(codes):,} rows name no series, and are left out of training."
    return replace(
        dataset,
        table=Table(
            table.frame.hstack([origins.alias(ORIGIN)]), Schema((*table.schema.columns, rule)), table.notices
        ),
        dropped=(*dataset.dropped, ORIGIN),
        rows=dataset.rows[at[dataset.rows] > first],
        unlabelled=dataset.unlabelled[:0],
        splitter=RollingSplitter(
            dataset.splitter.seed, None, None, at, panel.horizon - 1.0, np.maximum(codes, 0), panel.horizon
        ),
        notices=(
            *dataset.notices,
            *late.notices,
            *[Notice("missing_series", None, message)] * bool((codes < 0).any()),
        ),
        panel=panel,
    )


def describe_forecast(data: Dataset, training: np.ndarray) -> Forecast | None:
    """What plugins are told. A season that the calendar does not give is found in the ``training`` rows."""
    if (panel := data.panel) is None:
        return None
    assert data.splitter.times is not None and data.y is not None
    steps, at = panel.steps, data.splitter.times[training]
    if not steps.dated:
        periods = _correlated_period((at - at.min()).astype(int), data.y[training])
    elif steps.months:
        periods = [12 // steps.months] if 12 % steps.months == 0 else []
    else:
        # 52 weeks keep the weekday.
        spans = (DAY / 24, DAY, 7 * DAY, (364 if steps.length <= 14 * DAY else 365) * DAY)
        periods = [round(span / steps.length) for span in spans]
        # An hour of two or three steps is no season.
        periods = periods[periods[0] < 4 :]
    return Forecast(
        panel.series,
        panel.horizon,
        tuple(period for period in periods if 2 <= period < np.ptp(at)),
        steps.length / 1e6 if steps.dated else None,
        {name: panel.kinds[name] for name in panel.observed},
        panel.static,
        panel.holidays is not None,
    )


def _find_steps(times: pl.Series, codes: np.ndarray, is_known: np.ndarray) -> Steps:
    """A step is the short distance between a series' times. The usual one is taken if they differ only by jitter."""
    numbers, dated = as_numbers(times), times.dtype == pl.Datetime
    rows = pl.DataFrame({"code": codes, "time": numbers}).sort("code", "time")
    apart = np.diff(rows["time"].to_numpy())[np.diff(rows["code"].to_numpy()) == 0]
    if not len(apart := apart[apart > 0]) or not is_known.any():
        raise UserError(
            f"No series has targets at two different times in {times.name!r}, so there is nothing to forecast from."
        )
    short, usual = np.quantile(apart, [0.05, 0.5], method="lower")
    length, start = float(usual if usual < 1.2 * short else short), float(numbers[is_known].max())
    months = round(length / MONTH) if dated else 0
    # Four weeks are no month: their day of the month drifts.
    if months and abs(length - months * MONTH) < 3 * DAY and not (apart % (7 * DAY) == 0).all():
        different = times.alias("time").unique()
        at_end = bool((different.dt.date() == different.dt.month_end().dt.date()).all())
        return Steps(start, months * MONTH, dated, months, at_end)
    return Steps(start, float(f"{length:.10g}") if not dated else length, dated)


def _horizon(data: Data, steps: Steps) -> int:
    assert data.horizon is not None
    length, unit = horizon_length(data.horizon)
    if unit != "steps" and not steps.dated:
        raise UserError(
            f"{data.time!r} holds plain numbers, so the horizon is a number of steps, such as {length:g}."
        )
    count = length * {"steps": steps.length, "seconds": 1e6, "months": MONTH}[unit] / steps.length
    # Months and days do not divide each other, and 3 months of days are at most 92.
    is_mixed = unit != "steps" and (unit == "months") != bool(steps.months)
    count = math.ceil(count - 0.1) if is_mixed else math.floor(count + 1e-9)
    if count < 1:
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


def _holidays(data: Data, times: pl.Series, steps: Steps) -> np.ndarray | None:
    if data.country is None:
        return None
    if not steps.dated:
        raise UserError(f"data.country needs dates, and {data.time!r} holds plain numbers.")
    import holidays

    known = holidays.list_supported_countries()
    country, _, region = data.country.strip().upper().partition("-")
    regions = {name.upper(): name for name in known.get(country, ())}
    if country not in known or (region and region not in regions):
        hint = (
            nearest(region, regions) if country in known else "Give its ISO code, such as US, DE or GB-SCT."
        )
        raise UserError(f"There are no holidays for the country {data.country!r}. {hint}")
    years = times.alias("time").dt.year().drop_nulls().to_numpy()
    span = range(int(years.min()) - 1, int(years.max()) + _FUTURE_YEARS)
    days = holidays.country_holidays(country, regions.get(region), years=span)
    return np.array(sorted(days), "M8[D]").astype(float)


def _training_origins(
    codes: np.ndarray, steps: np.ndarray, horizon: int, first: float, seed: int
) -> np.ndarray:
    """Each row stands for one distance from 1 to the horizon, drawn at random. Future rows share the last origin."""
    order, ahead = np.lexsort((codes, steps)), np.empty(len(steps))
    ahead[order] = np.random.default_rng([seed, 5000]).integers(1, horizon + 1, len(steps))
    past = np.minimum(np.maximum(steps - ahead, first), steps - 1)
    return np.where(steps > 0, np.maximum(0, steps - horizon), past)


def _correlated_period(steps: np.ndarray, y: np.ndarray) -> list[int]:
    counts = np.bincount(steps[kept := steps >= steps.max() - 20 * _LONGEST_PERIOD] - steps[kept].min())
    means = np.bincount(steps[kept] - steps[kept].min(), y[kept]) / np.where(counts > 0, counts, np.nan)
    changes = np.nan_to_num(np.diff(means))
    changes -= changes.mean() if len(changes) else 0
    lags = np.arange(2, min(len(changes) // 3, _LONGEST_PERIOD) + 1)
    if not len(lags) or not changes.any():
        return []
    correlations = np.array([changes[lag:] @ changes[:-lag] for lag in lags]) / (changes @ changes)
    # The multiples of a period correlate about as much as it does.
    lag = int(np.argmax(correlations >= 0.9 * correlations.max()))
    is_clear = correlations[lag] > max(_LEAST_CORRELATION, 3.5 / math.sqrt(len(changes)))
    return [int(lags[lag])] * bool(is_clear)
