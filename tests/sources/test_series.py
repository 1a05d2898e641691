"""The functions of series: against a plain loop, against the future, and against their SQL."""

import statistics
from datetime import datetime, timedelta
from itertools import cycle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from autofs.errors import UserError
from autofs.export.dialects import DIALECTS
from autofs.export.python import to_python
from autofs.export.sql import to_sql
from autofs.plugin import formula, parse
from autofs.problem.target_transform import TargetTransform
from autofs.sources.series import panel
from benchmarks.assembling import assemble_sourced, saved_and_loaded
from benchmarks.engines import in_python, largest_difference

HORIZON, STEPS, KNOWN = 4, 40, 30
TIMES = {
    "number": lambda step: 10 + step / 4,
    "hour": lambda step: datetime(2024, 12, 24) + timedelta(hours=step),
    "day": lambda step: datetime(2024, 12, 1) + timedelta(days=step),
    "month": lambda step: datetime(2020 + (step + 1) // 12, (step + 1) % 12 + 1, 1) - timedelta(days=1),
}
CALLS = [
    *("lag({}, 2)", "lag({}, 5)", "lead({}, 2)", "seasonal_mean({}, 3, 2)", "seasonal_mean({}, 7, 1)"),
    *(f"recent_{name}({{}}, 5)" for name in ("mean", "std", "min", "max")),
    *("earlier_mean({}, 3, 4)", "last_mean({}, 3)", "steps_since({})", "steps_until({})"),
    "seasonal_level({}, 3, 2, 4)",
]
VALUES = ("y", "visits", "price", "y > 2", "alike(y, shop)", "alike(price)", "alike(y, shop, item, sale)")
FORMULAS = [*(call.format(value) for value in VALUES for call in CALLS), "steps_ahead(t)"]
SCALED = ["shift_by(coalesce(last_mean(y, 2), 1))", "scale_by(last_mean(y, 6) + 1)", "relative(lag(y, 4))"]


def rows_of(seed, style, end_together=False):
    """Six series with gaps, zeros and missing values, in any order. ``step`` is only for the tests."""
    random = np.random.default_rng(seed)
    step, series = np.divmod(random.permutation(6 * STEPS), 6)
    size = len(step)
    rows = pl.DataFrame(
        {"step": step, "shop": [f"shop {s % 2}" for s in series], "item": series // 2}
        | {"t": [TIMES[style](int(one)) for one in step], "sale": random.random(size) < 0.3}
        | {name: random.poisson(2, size) * 1.1 for name in ("price", "visits", "y")}
    )
    holes = {
        name: pl.when(pl.Series(random.random(size) > 0.1)).then(name) for name in ("price", "visits", "y")
    }
    is_end = end_together & (step == KNOWN - 1)
    holes["y"] = holes["y"].when(pl.Series(is_end)).then("y")
    return rows.with_columns(**holes).filter((random.random(size) > 0.15) | is_end)


def fitted(rows, formulas=FORMULAS, **data):
    roles = {
        "series": ["shop", "item"],
        "observed": ["visits"],
        "horizon": HORIZON,
        "time": "t",
        "target": "y",
    }
    return assemble_sourced(rows.filter(pl.col("step") < KNOWN).drop("step"), formulas, **roles, **data)


def future(rows):
    ahead = rows.filter(pl.col("step").is_between(KNOWN, KNOWN + HORIZON - 1))
    return ahead.with_columns(y=pl.lit(None, pl.Float64), visits=pl.lit(None, pl.Float64))


def test_every_function_agrees_with_a_plain_loop():
    rows = rows_of(0, "day", end_together=True)
    parts, new = fitted(rows), future(rows)
    known = [*rows.filter(pl.col("step") < KNOWN).iter_rows(named=True), *new.iter_rows(named=True)]
    found = parts.features(new)
    sources = {
        "y": ("y", ("shop", "item"), 0),
        "price": ("price", ("shop", "item"), HORIZON),
        "alike(y, shop)": ("y", ("shop",), 0),
        "alike(y, shop, item, sale)": ("y", ("shop", "item", "sale"), 0),
    }

    def of(values, function=statistics.fmean, least=1):
        values = [value for value in values if value is not None]
        return function(values) if len(values) >= least else None

    for text, (name, keys, reach) in sources.items():
        for at, row in enumerate(new.iter_rows(named=True)):
            alike = [other for other in known if all(other[key] == row[key] for key in keys)]
            origin, t = KNOWN - 1, row["step"]
            x = {s: of(one[name] for one in alike if one["step"] == s) for s in range(origin + reach + 1)}
            recent = [x[s] for s in range(origin - 4, origin + 1)]
            seasons = [s for s in range(t - 3, -1, -3) if s in x]
            expected = [
                *(x.get(t - 2), x.get(t - 5), x.get(t + 2), of(x[s] for s in seasons[:2]), x.get(t - 7)),
                *(of(recent), of(recent, statistics.stdev, 2), of(recent, min), of(recent, max)),
                of(x[s] for s in range(origin - 6, origin - 3)),
                of([x[s] for s in range(origin + 1) if x[s] is not None][-3:]),
                min((t - s for s in x if s <= t and x[s]), default=None),
                min((s - t for s in x if s >= t and x[s]), default=None),
                of(of(x[origin - (t - s) - k] for k in range(4)) for s in seasons[:2]),
            ]
            assert [found[call.format(text)][at] for call in CALLS] == pytest.approx(expected), text
            assert found["steps_ahead(t)"][at] == t - origin


@pytest.mark.parametrize(("seed", "style"), [*enumerate([*TIMES, *TIMES])])
def test_nothing_after_a_rows_origin_changes_its_features(seed, style):
    rows = rows_of(seed, style)
    pipeline = saved_and_loaded(fitted(rows, [*FORMULAS, *SCALED]))
    before, random = pipeline.transform(rows), np.random.default_rng(seed)
    origins = rows["step"] - before["steps_ahead(t)"]
    for cut in (9, KNOWN - 1, KNOWN + 2):
        noise = {
            name: pl.Series(random.normal(size=rows.height) * 1e9) + rows[name] for name in ("y", "visits")
        }
        changed = rows.with_columns(
            **{n: pl.when(pl.col("step") > cut).then(x).otherwise(n) for n, x in noise.items()}
        )
        after = pipeline.transform(changed)
        assert_frame_equal(after.filter(origins <= cut), before.filter(origins <= cut), check_exact=True)
        assert not after.filter(origins == cut + 1).equals(before.filter(origins == cut + 1))


@pytest.mark.parametrize(("seed", "style"), [*enumerate(TIMES)])
def test_the_sql_gives_what_transform_gives(seed, style, database):
    rows, (dialect, run) = rows_of(seed, style), database
    holidays = {} if style == "number" else {"country": "us"}
    # Each style takes its own share of the formulas, and all take the scaled ones.
    formulas = [
        *FORMULAS[seed::3],
        *SCALED,
        *["days_to_holiday(t)", "days_since_holiday(t)"] * bool(holidays),
    ]
    parts = fitted(rows, formulas, **holidays)
    # Targets newer than the fit, and then rows to forecast.
    given = rows.with_columns(
        pl.when(pl.col("step") < STEPS - HORIZON).then(name).alias(name) for name in ("y", "visits")
    )
    found = run(to_sql(parts, DIALECTS[dialect]).code, given)
    assert largest_difference(found, parts.features(given)) < 1e-9


@pytest.mark.parametrize(
    ("style", "name"), [*zip(TIMES, cycle(["orders", "holidays", "series"]), strict=False)]
)
def test_related_tables_are_read_as_of_the_origin(style, name, database):
    rows, (dialect, run) = rows_of(1, style, end_together=True), database
    orders = rows.select("shop", at="t", size="price")
    related = {name: {"path": orders, "keys": "shop", "time": "at"}}
    parts = fitted(rows, [f"count({name})", "lag(y, 3)"], related=related)
    new = future(rows)
    given = pl.concat([rows.filter(pl.col("step") < KNOWN), new])
    earlier = rows.filter(pl.col("step") < KNOWN - 1)
    assert parts.features(new).to_series().to_list() == [
        (earlier["shop"] == shop).sum() for shop in new["shop"]
    ]
    found = run(to_sql(parts, DIALECTS[dialect]).code, given, {name: orders})
    assert largest_difference(found, parts.features(given)) < 1e-9


def test_holidays_are_counted_in_days():
    rows = rows_of(0, "day").drop("sale", "price")
    parts = fitted(rows, ["days_to_holiday(t)", "days_since_holiday(t)"], country="DE-BY")
    days = pl.DataFrame({"shop": "shop 0", "item": 0, "t": [datetime(2024, 12, 31), datetime(2025, 1, 2)]})
    # Boxing Day, New Year's Day, and Epiphany, which only some states keep.
    assert parts.features(days).rows() == [(1, 5), (4, 1)]


def test_a_few_series_of_a_large_panel_get_the_whole_panels_values(monkeypatch):
    rows = rows_of(2, "day")
    new = future(rows).filter(item=1, shop="shop 0")
    whole = fitted(rows).features(new)
    monkeypatch.setattr(panel, "_KEPT_ROWS", 10)
    assert_frame_equal(fitted(rows).features(new), whole, check_exact=True)


def test_the_python_export_names_what_it_leaves_out():
    rows = rows_of(0, "day")
    export = to_python(fitted(rows, [*SCALED, "relative(price)", "weekday(t)"]))
    assert len(export.notes) == 4 and "only the SQL export" in export.notes[0]
    assert in_python(export.code, rows).columns == ["weekday(t)"]


@pytest.mark.parametrize(
    "scale", [TargetTransform("b"), TargetTransform("b", "l"), TargetTransform("b", log=True)]
)
def test_a_scaled_target_comes_back_in_its_own_units(scale):
    features, y = (
        pl.DataFrame({"b": [3.0, None, 0.0, 8.0], "l": [2.0, 5.0, 0.0, None]}),
        np.array([7.0, 1, 0, 2]),
    )
    assert scale.restored(scale.scaled(y, features), features) == pytest.approx(y)
    assert scale.scaled(y, features)[0] == pytest.approx(np.log(2) if scale.log else 2 if scale.level else 4)


KINDS = {"t": "datetime", "price": "number", "shop": "category"}
TABLES = {"": {**KINDS, "y": "number", "visits": "number", "item": "number", "sale": "boolean"}}


@pytest.mark.parametrize("text", [*FORMULAS[::7], *SCALED])
def test_a_formula_is_printed_as_it_is_written(text):
    assert formula(parse(text, KINDS, TABLES)) == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y + lag(y, 1)", "no column 'y'"),
        ("lag(y, 0)", "whole number"),
        ("lag(y)", "whole number"),
        ("lag(lag(y, 1), 1)", "belongs to a forecast"),
        ("lag(shop, 1)", "reads a number"),
        ("lag(alike(y, 3), 1)", "columns that rows are alike in"),
        ("relative(relative(price))", "not itself relative"),
    ],
)
def test_a_wrong_formula_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        parse(text, KINDS, TABLES)


def test_rows_cannot_be_alike_in_what_is_not_known_ahead():
    rows = rows_of(0, "day")
    with pytest.raises(UserError, match="'visits', which is not known ahead"):
        fitted(rows, ["lag(alike(y, visits), 1)"]).features(future(rows))


def test_where_absent_steps_are_zeros_the_sql_gives_null_for_a_series_that_lacks_some(database):
    dialect, run = database
    rows = pl.DataFrame({"t": [*range(20)] * 2, "shop": [*"a" * 20, *"b" * 20], "y": [1.0, 2.0] * 20})
    rows = rows.with_columns(y=pl.when(pl.col("t") < 19).then("y")).filter(
        (pl.col("t") != 17) | (pl.col("shop") == "a")
    )
    roles = {"target": "y", "time": "t", "series": ["shop"], "horizon": 1, "absent": "zero"}
    parts = assemble_sourced(rows, {"level": "recent_mean(y, 3)"}, **roles)
    found = rows.hstack(run(to_sql(parts, DIALECTS[dialect]).code, rows)).filter(t=19)
    assert found["level"].to_list() == [pytest.approx(4 / 3), None]
