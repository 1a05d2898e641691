"""Every way of computing a formula gives the same: polars, one row, each dialect of SQL and exported Python."""

import random
from datetime import datetime
from itertools import product

import polars as pl
import pytest

from autofs.language.function import DIALECT_NAMES
from autofs.language.functions import BUNDLED
from autofs.plugin import Column, Constant, call, formula
from benchmarks.assembling import assemble, saved_and_loaded
from benchmarks.engines import largest_difference

# joined only makes the items of bags, which are not exported.
OPERATORS = {name: one for name, one in BUNDLED.items() if one.role == "row" and name != "joined"}
NUMBERS = [None, 0.0, -0.0, 1.0, -1.0, 2.0, 7.0, 49.0, -49.0, 0.1, -2.5, 699.0, 710.0, 1e200, -1e200, 1e-200]
TEXTS = [
    None,
    "a",
    "A b",
    "it's 12, no 3",
    "x  y\tz",
    "Straße İ 😀é",
    "\\d% _",
    "0" * 20,
    "--",
    "line\nb",
    "v1",
    "0,125 kg, 1 2 1.234,5",
    "Action| b ;['Sci-Fi', \"B\"]，戏剧",
    "Rs. 1,248 CC; 23,4 km/l, 1.2.3 or 7.50.",
    "ОТЛИЧНО 很好吃 a*[b]?^",
]
TIMES = [
    None,
    datetime(2021, 1, 3, 23, 59, 59, 999999),
    datetime(2024, 12, 30),
    datetime(2024, 2, 29, 12, 30),
    datetime(1969, 12, 31, 18),
    datetime(2024, 3, 10, 7),
    datetime(2024, 3, 10, 6, 59, 59),
    datetime(1700, 5, 5, 5, 5, 5),
]
KINDS = {
    "a": "number",
    "b": "number",
    "f": "boolean",
    "s": "category",
    "r": "text",
    "t": "datetime",
    "u": "datetime",
}
COLUMNS = {"number": "ab", "text": "sr", "time": "tu"}
WRITTEN = {
    "word": Constant("b"),
    "count": Constant(2.0),
    "place": Constant(2.0),
    "phrase": Constant("b"),
    "zone": Constant("America/New_York"),
}


def table(seed):
    """Every pair of numbers, beside random values of the other kinds."""
    choose = random.Random(seed).choices
    a, b = zip(*product(NUMBERS, NUMBERS), strict=True)
    values = {"f": [None, True, False], "s": TEXTS, "r": TEXTS, "t": TIMES, "u": TIMES, "y": ["p", "q"]}
    return pl.DataFrame(
        {"a": a, "b": b, **{name: choose(options, k=len(a)) for name, options in values.items()}}
    )


ROWS = table(0)
# Few enough that many of the new rows' keys are unseen.
TRAINING = (
    table(1).filter(pl.col("a", "b").abs().fill_null(0).pipe(pl.max_horizontal) < 1e100).sample(40, seed=0)
)


def calls_of(op):
    """A function on columns of every type that it takes, and on booleans and constants."""
    operator = OPERATORS[op]
    parameters = operator.parameters + operator.parameters[-1:] * operator.repeats
    for chosen in COLUMNS if "any" in parameters else [None]:
        types = [chosen if wanted == "any" else wanted for wanted in parameters]
        args = [WRITTEN.get(kind) or Column(COLUMNS[kind][i % 2]) for i, kind in enumerate(types)]
        yield call("days_between", args[0], call(op, *args)) if operator.result == "time" else call(op, *args)
        if types[0] == "number":
            yield call(op, Column("f"), *args[1:])
        if types[1:] == ["number"]:
            yield from (call(op, args[0], 49), call(op, args[0], 0), call(op, 0, args[1]))
    if operator.repeats:
        yield call(op, Column("a"))


LOOKUPS = [
    *(f"has_text(r, '{phrase}')" for phrase in ("отлично", "好吃", "*[b]?^", "\\d%", "''s 1", "ß", "😀É")),
    *(f"{op}(s, {place})" for op in ("number_in", "part") for place in (1, 4)),
    "has_item(s, 'sci-fi') + has_item(s, '戏剧')",
    "hour(in_zone(t, 'Asia/Kolkata')) + minute(in_zone(t, 'Etc/GMT+5'))",
    "count_by(s)",
    "count_by(a)",
    "count_by(f, t)",
    "count_by(mod(a, 7), first_word(r))",
    "mean_by(a, s)",
    "a / std_by(b, s, f)",
    "distinct_by(r, date(t))",
    "target_mean_by(s, floor(a / 49))",
    "target_rate_by('q', s)",
    "s = 'it''s 12, no 3'",
    "r IN ('\\d% _', 'v1', 'line\nb')",
    "CASE WHEN a > 1 THEN log(0) WHEN NOT f THEN 1 / 2 ELSE 1e-200 END + b",
]


@pytest.fixture(scope="module")
def everything():
    formulas = [formula(node) for op in OPERATORS for node in calls_of(op)] + LOOKUPS
    parts = assemble(TRAINING, {f"x{i}": text for i, text in enumerate(formulas)}, "y", kinds=KINDS)
    return saved_and_loaded(parts)._parts, formulas


def row_by_row(parts, rows):
    features = [parts.one_row.features(row) for row in rows.to_dicts()]
    return pl.DataFrame(features, infer_schema_length=None)


def test_every_function_has_its_sql_and_every_lookup_is_tried():
    assert all(one.value and one.sql_in(dialect) for one in OPERATORS.values() for dialect in DIALECT_NAMES)
    assert all(
        any(f"{name}(" in text for text in LOOKUPS) for name, one in BUNDLED.items() if one.role == "lookup"
    )


def test_each_function_gives_some_values(everything):
    features = everything[0].features(ROWS)
    empty = [text for i, text in enumerate(everything[1]) if not features[f"x{i}"].count()]
    assert empty == ["a / 0", "mod(a, 0)"]


def test_one_row_agrees_with_a_batch(everything):
    parts = everything[0]
    assert largest_difference(row_by_row(parts, ROWS), parts.features(ROWS)) < 1e-14


def test_a_large_batch_agrees_with_a_small_one(everything):
    parts = everything[0]
    assert parts.features(pl.concat([ROWS] * 10)).tail(len(ROWS)).equals(parts.features(ROWS))


def test_exports_agree_on_every_function_and_lookup(everything, exported):
    parts = everything[0]
    found = exported(parts, ROWS)
    assert found.columns == list(parts.outputs)
    assert largest_difference(found, parts.features(ROWS)) < 1e-12


def tree(choose, kind, depth):
    """A random expression of a type."""
    ops = [op for op, one in OPERATORS.items() if one.result == kind]
    if not (depth and ops):
        return Column(choose.choice(COLUMNS[kind]))
    op, anything = choose.choice(ops), choose.choice(list(COLUMNS))
    types = [anything if wanted == "any" else wanted for wanted in OPERATORS[op].parameters]
    types += types[-1:] * OPERATORS[op].repeats * choose.randrange(3)
    return call(op, *(WRITTEN.get(one) or tree(choose, one, choose.randrange(depth)) for one in types))


@pytest.mark.parametrize("seed", range(2))
def test_all_agree_on_nested_formulas(exported, seed):
    choose = random.Random(seed)
    formulas = [formula(tree(choose, "number", 5)) for _ in range(40)]
    formulas += [f"count_by({formula(tree(choose, kind, 2))})" for kind in COLUMNS]
    parts = assemble(TRAINING, {f"x{i}": text for i, text in enumerate(formulas)}, "y", kinds=KINDS)
    expected = parts.features(ROWS)
    assert largest_difference(exported(parts, ROWS), expected) < 1e-9
    assert largest_difference(row_by_row(parts, ROWS[::5]), expected[::5]) < 1e-12


def test_the_deepest_formula_costs_no_more_than_its_size(exported):
    text = "a"
    for _ in range(24):
        text = f"mod(b, {text})"
    parts = assemble(TRAINING, {"x": text}, kinds=KINDS)
    assert largest_difference(exported(parts, ROWS), parts.features(ROWS)) == 0
