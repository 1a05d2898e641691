"""The one window: each aggregate against a plain loop over its own definition, and every engine against memory."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from autofs.export.dialects import DIALECTS
from autofs.export.sql import to_sql
from autofs.language.functions import BUNDLED
from autofs.language.spans import Span
from autofs.plugin import UserError
from benchmarks.assembling import assemble_sourced, saved_and_loaded
from benchmarks.engines import largest_difference

AGGREGATES = {name: one for name, one in BUNDLED.items() if one.role == "aggregate" and one.result != "text"}
CONSTANTS = {"share": ("0.3", 0.3), "span": ("2 units", Span(2, "units"))}
# As near and far, or as the counts of times; and whether only times with a value count.
WINDOWS = {
    "": ((0, np.inf), None, False),
    ", last 4 units": ((0, 4), None, False),
    ", within 1 units, 5 units ago": ((4, 6), None, False),
    ", last 3": ((0, np.inf), slice(0, 3), False),
    ", last 2 values, skip 1": ((0, np.inf), slice(1, 3), True),
    ", last 2, 3 units ago": ((3, np.inf), slice(0, 2), False),
}


def table(seed, size=90):
    """Shuffled rows, with several at one time even within a key, and missing cells."""
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "t": random.integers(0, 30, size).astype(float),
            "k": random.choice(np.array(["a", "b", "c", None]), size).tolist(),
            "s": random.choice(np.array(["p", "Q", "é", None]), size).tolist(),
            "x": random.normal(size=size).round(2),
            "y": np.where(random.random(size) < 0.2, np.nan, 1e4 + random.integers(0, 40, size) / 8),
        }
    ).fill_nan(None)


def formulas(functions=AGGREGATES):
    for name, function in functions.items():
        value = "past" if function.parameters[0] == "table" else "past.y"
        written = "".join(f", {CONSTANTS[one][0]}" for one in function.parameters[1:])
        for window in [""] if function.window else WINDOWS:
            yield function, window, f"{name}({value}{written}, by k{window})"


def plainly(rows, row, function, window, gap):
    (near, far), times, of_values = WINDOWS[window]
    is_of_rows = function.parameters[0] == "table"
    gap, times = gap * (not is_of_rows), slice(0, 1) if function.name == "latest" else times
    far, age = far + gap * ("last 4 units" in window), row["t"] - pl.col("t")
    seen = rows.filter(pl.col("k") == row["k"], age > max(near, gap), age <= far)
    seen = seen.select("t", age=age, value=pl.lit(1.0) if is_of_rows else pl.col("y"))
    if times:
        counted = seen.drop_nulls("value") if of_values else seen
        seen = seen.filter(pl.col("t").is_in(sorted({*counted["t"]}, reverse=True)[times]))
    if (seen := seen.drop_nulls("value")).is_empty():
        return function.empty
    constants = (CONSTANTS[one][1] for one in function.parameters[1:])
    return seen.select(function.polars(pl.col("value"), *[pl.col("age")] * function.timed, *constants)).item()


@pytest.mark.parametrize(("seed", "gap"), [(0, 0), (1, 2)])
def test_each_aggregate_equals_a_plain_loop_and_needs_only_the_rows_that_are_stored(seed, gap):
    rows = table(seed)
    early, late = rows.filter(pl.col("t") < 20), rows.filter(pl.col("t") >= 20).drop_nulls("k")
    for function, window, text in formulas():
        parts = assemble_sourced(early, [text], target="y", task="regression", time="t", gap=gap)
        parts = saved_and_loaded(parts)._parts
        expected = [plainly(rows, row, function, window, gap) for row in late[::2].iter_rows(named=True)]
        found = parts.features(late)[text][::2].to_numpy()
        np.testing.assert_allclose(found, np.array(expected, float), rtol=1e-9, err_msg=text)


def test_a_huge_value_does_not_blur_the_windows_after_it(engine):
    rows = pl.DataFrame({"t": np.arange(30.0), "y": [1e30, *range(1, 30)]}, strict=False)
    parts = assemble_sourced(rows, ["sum(past.y, last 2)"], target="y", time="t")
    assert parts.features(rows).item(3, 0) == engine.run(parts, rows).item(3, 0) == 3


MORE = [
    "max(past.s, by k, last 2 values)",
    "distinct(past.s, last 5)",
    "mean(past.x where past.s = 'p', by(k, s))",
    "count(past where age(past) < 3, by k)",
    "sum(past.x * exp(-age(past)), last 4)",
    "mean(rank(past.x), by k, last 3)",
    "x - mean(past.x, last 2)",
]


def test_every_engine_agrees_on_every_aggregate(engine):
    rows = table(2).with_columns(pl.col("t") - 10)
    texts = [text for _, _, text in formulas({n: f for n, f in AGGREGATES.items() if f.sql_in(engine.name)})]
    # Spark plans each pass for seconds.
    texts = texts[::5] + MORE[::3] if engine.name == "spark" else texts + MORE
    named = {f"f{i}": text for i, text in enumerate(texts)}
    parts = assemble_sourced(rows, named, target="y", task="regression", time="t", gap=1)
    assert largest_difference(engine.run(parts, rows), parts.features(rows)) < 1e-9


def test_every_engine_agrees_on_classes_and_on_local_days(engine):
    hours = pl.datetime_range(
        datetime(2024, 3, 27), datetime(2024, 4, 4), "1h", time_zone="Europe/Berlin", eager=True
    )
    autumn = pl.concat([hours, hours + timedelta(days=210)])
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"t": autumn, "y": random.choice(["low", "high", "top"], len(autumn))})
    rows = rows.with_columns(x=pl.col("t").dt.hour() / 1)
    texts = [
        "mean(past.x, within 30min, 2d ago)",
        "count(past, last 1d)",
        "mean(past.y = 'top', last 3, 1d ago)",
    ]
    texts += ["max(past.y, last 1 value)", "faded_mean(past.x, 1h)", "time_since_first(past, last 2)"]
    parts = assemble_sourced(rows, {f"f{i}": text for i, text in enumerate(texts)}, target="y", time="t")
    expected = parts.features(rows)
    assert {23, 24, 25} <= {*expected["f1"]} and (expected["f0"] != rows["x"]).sum() <= 2
    assert largest_difference(engine.run(parts, rows), expected) < 1e-9


def test_a_function_that_a_dialect_lacks_is_left_out_and_named():
    parts = assemble_sourced(table(0), {"m": "median(past.x)", "n": "count(past)"}, target="y", time="t")
    assert (
        to_sql(parts, DIALECTS["sqlite"]).notes[0]
        == "The feature 'm' is left out: median has no form in SQLite."
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mean(past.x, last 7d)", "30 units"),
        ("mean(past.x, skip 1)", "a window such as"),
        ("quantile(past.x, 2)", "a share from 0 to 1"),
        ("age(past)", "inside an aggregate"),
        ("mean(past.x, by y)", "no column 'y'"),
    ],
)
def test_a_window_that_makes_no_sense_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        assemble_sourced(table(0), [text], target="y", time="t").features(table(0))
