import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlglot import tokens

from autofs.features.formulas import Formulas
from autofs.features.training import TrainingRows
from autofs.language.functions import BUNDLED
from autofs.language.parsing import parse_untyped
from autofs.language.printing import name_of
from autofs.language.tree import MAX_DEPTH, columns_of
from autofs.pipeline.blocks import block_from_state, block_state
from autofs.plugin import Column, Constant, UserError, call, formula, parse

OPERATORS = {name: one for name, one in BUNDLED.items() if one.role == "row"}
KINDS = {"a": "number", "b": "number", "s": "category", "t": "datetime"}
NUMERIC = {op: one for op, one in OPERATORS.items() if set(one.parameters) <= {"number", "any"}}
SQL_WORDS = sorted(word.lower() for word in tokens.Tokenizer.KEYWORDS)
names = st.text(min_size=1) | st.text("\"'`\\ .-*/{}#$@\n\0e1x", min_size=1) | st.sampled_from(SQL_WORDS)
numbers = st.floats(allow_nan=False, allow_infinity=False).map(Constant)


def applied(children):
    def to_arguments(op):
        count = len(NUMERIC[op].parameters)
        arguments = st.lists(children, min_size=count, max_size=count + 2 * NUMERIC[op].repeats)
        return arguments.map(lambda args: call(op, *args))

    return st.sampled_from(sorted(NUMERIC)).flatmap(to_arguments)


def values(text, **columns):
    frame = pl.DataFrame(columns, strict=False)
    return Formulas({"x": parse(text, KINDS)}, {}).transform(frame)["x"].to_list()


@settings(max_examples=200)
@given(st.recursive(names.map(Column) | numbers, applied, max_leaves=8).filter(columns_of))
def test_a_formula_parses_back_to_its_tree(node):
    assert parse(formula(node), dict.fromkeys(columns_of(node), "number")) == node
    assert name_of(node)


@given(names, names | st.just(""))
def test_any_text_parses_back(name, text):
    node = call("equal", Column(name), Constant(text))
    assert parse(formula(node), {name: "text"}) == node


def test_any_word_of_sql_can_name_a_column():
    for word in [*SQL_WORDS, "interval", "current_date", "nan", "inf", "e1", "if", "prior", "n", "x", "_"]:
        column = Column(word)
        for node in (
            column,
            call("subtract", column, call("least", column, 1)),
            call("multiply", column, -1),
        ):
            assert parse(formula(node), {word: "number"}) == node


PIECES = [
    *"a b s t 1 0.5 1e999 'x' '' \"a\" ( ) ( ) , , + - * / % = < >= <> . ; [ ] { } :: ? @ $ ` || -- /* ' \" =>".split(),  # noqa: SIM905
    *"and or not in is null between case when then else end true select from over as distinct".split(),  # noqa: SIM905
    *(f"{name}(" for name in [*BUNDLED, "cast", "eval"]),
]
VALID = [
    "case when a > 1 and not b in ( 1 , 2 ) then - a % 3 else mean_by( a , s ) end",
    "has_word( prefix( s , 3 ) , 'x' ) or hour( t ) between 1 and 2 or s is not null",
    "target_rate_by( 'x' , s , date( t ) ) / if( a , 1 , sum_of( a , b ) )",
]


@st.composite
def near_formulas(draw):
    words = draw(st.sampled_from(VALID)).split()
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(words)))
        words[at : at + draw(st.integers(0, 2))] = draw(st.lists(st.sampled_from(PIECES), max_size=2))
    return " ".join(words)


@settings(max_examples=500)
@given(near_formulas() | st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join) | st.text())
def test_any_text_is_a_formula_that_computes_or_a_clear_refusal(text):
    try:
        node = parse(text, KINDS)
    except UserError:
        return
    assert parse(formula(node), KINDS) == node
    frame = pl.DataFrame({"a": [1.0, None], "b": [0.0, 2.0], "s": ["x", None], "t": [0, 1]})
    frame = frame.cast({"t": pl.Datetime("us")})
    try:
        fitted = TrainingRows(frame, frame["b"].to_numpy() // 2, [], ("x", "y")).fit({"x": node})
    except UserError:
        return
    assert fitted.transform(frame).height == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("aa + 1", "Did you mean 'a'"),
        ("lg(a)", "Did you mean 'log'"),
        ("log(a, b)", "takes 1 argument"),
        ("log(s)", "takes a number, not a text"),
        ("a = s", "cannot be compared"),
        ("t", "Take a part of the time"),
        ("1 + 2", "must read a column"),
        ("a; b", "exactly one"),
        ("", "exactly one"),
        ("a + 1e999", "not a finite number"),
        ("has_word(s, '.*')", "lower-case letters"),
        ("prefix(s, a)", "whole number"),
        ("count_by(count_by(s))", "another statistic"),
        ("__import__('os').system('true')", "no 'dot' form"),
        ("(select a from b)", "not a formula"),
        ("a /* b */", "not a formula"),
        ("a[1]", "has no .\\[."),
        ("(" * 5000 + "a" + ")" * 5000, "nest"),
        ("+".join("a" * 5000), "nest"),
        ("not " * 13 + "(" + "abs(" * 13 + "a" + ")" * 14, "nest"),
        ("a" * 20_001, "20,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_the_cause(text, message):
    with pytest.raises(UserError, match=message):
        parse(text, KINDS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a--b", [56, 0, None]),
        ("a / b", [7, None, None]),
        ("a / 49", [1, 0, None]),
        ("a % 49", [0, 0, None]),
        ("mod(-a, 5)", [1, 0, None]),
        ("power(-a, 0.5)", [None, 0, None]),
        ("log(a) is null", [0, 1, 1]),
        ("a * 1e308 > 0", [None, 0, None]),
        ("a > 1 or b > 1", [1, 0, None]),
        ("b not in (0, 7)", [0, 0, 1]),
        ("a between 1 and 49", [1, 0, None]),
        ("case when a then 1 when b then 2 else 3 end", [1, 3, 2]),
        ("mean_of(a, b)", [28, 0, 2]),
    ],
)
def test_what_formulas_mean(text, expected):
    assert values(text, a=[49.0, 0.0, None], b=[7.0, 0.0, 2.0]) == expected


def test_whatever_can_be_saved_can_be_loaded():
    deep = Column("a")
    for _ in range(MAX_DEPTH):
        deep = call("subtract", -1, deep)
    kinds = {f"a long name {i}": "number" for i in range(1500)}
    saved = Formulas({"deep": deep, "long": call("sum_of", *map(Column, kinds))}, {})
    assert block_from_state(block_state(saved), kinds | KINDS).features == saved.features
    with pytest.raises(UserError, match="nest"):
        Formulas({"deeper": call("abs", deep)}, {})


@pytest.mark.parametrize("two", [np.float64(2), np.float32(2), np.int64(2), 2])
def test_any_sort_of_number_is_saved_as_a_plain_one(two):
    for argument in (two, Constant(two)):
        node = call("mod", Column("a"), argument)
        assert formula(node) == "mod(a, 2)" and parse("mod(a, 2)", KINDS) == node


def test_a_missing_key_is_a_key_and_an_unseen_one_gets_the_default():
    seen = pl.DataFrame({"s": ["x", "x", None, ""], "a": [1.0, 3.0, 8.0, 4.0]})
    features = {text: parse(text, KINDS) for text in ("mean_by(a, s)", "count_by(s)")}
    fitted = TrainingRows(seen, None, []).fit(features)
    new = pl.DataFrame({"s": [None, "new", "x"], "a": [0.0] * 3})
    assert fitted.transform(new).rows() == [(8, 1), (4, 0), (2, 2)]
    assert [fitted.transform_row(row) for row in new.to_dicts()] == fitted.transform(new).to_dicts()


@pytest.mark.parametrize(
    "text",
    [
        "count(past, by shop)",
        "mean(past.sales where past.open = 1, by shop, last 5, skip 1)",
        'sum(orders.by where orders.last > 2, by "last", last 30d)',
    ],
)
def test_an_aggregate_s_parts_need_no_commas(text):
    assert parse_untyped(text.replace(",", "")) == parse_untyped(text)


def test_an_aggregate_s_keys_may_come_before_its_constants():
    early, late = "faded_mean(past.x by user, 180d)", "faded_mean(past.x, 180d, by user)"
    assert parse_untyped(early) == parse_untyped(late)
