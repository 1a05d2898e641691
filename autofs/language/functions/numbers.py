"""Arithmetic, conditions and summaries of one row's numbers.

A missing argument gives a missing result, except where ``strict`` is off. So does a value outside a function's domain,
and one that overflows. Conditions are the numbers 1 and 0. In SQL every number is a double. PostgreSQL stops at an
overflow or an underflow, and some engines at the logarithm of 0, so each is ruled out first.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, Any

import polars as pl

from autofs.language.function import Function

if TYPE_CHECKING:
    from autofs.export.query import Query

# The logarithms of the smallest and largest doubles.
_TOO_SMALL, _TOO_LARGE = -744.4, 709.78
_LARGEST = 1.78e308
_ONE, _TWO = ("number",), ("number", "number")


def as_float(values: pl.Expr) -> pl.Expr:
    return values.cast(pl.Float64)


def _spread(b: pl.Expr, a: pl.Expr) -> pl.Expr:
    """``b`` as a full column. Given a constant, polars multiplies by its inverse, and 49 / 49 falls short of 1."""
    return b + a * 0


def divided(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return pl.when(b != 0).then(a / _spread(b, a))


def _flag(condition: str) -> str:
    return f"CAST(CAST({condition} AS INTEGER) AS {{double}})"


def _in_range(logarithm: str, result: str) -> str:
    return f"WHEN {logarithm} < {_TOO_SMALL} THEN 0e0 WHEN {logarithm} < {_TOO_LARGE} THEN {result} END"


def _if_small(query: "Query", result: str, *terms: str) -> str:
    size = query.dialect.across("greatest", [f"abs({term})" for term in terms])
    return f"CASE WHEN {size} < {_LARGEST / len(terms):.2e} THEN {result} END"


def _counted_sql(query: "Query", parts: tuple[str, ...], test: str) -> str:
    return query.as_double(query.added([f"CAST({part} {test} AS INTEGER)" for part in parts]))


def _mod_sql(query: "Query", a: str, b: str) -> str:
    times = query.apply("floor", query.apply("divide", a, b))
    return query.apply("subtract", a, query.apply("multiply", b, times))


def _power_sql(query: "Query", a: str, b: str) -> str:
    size = query.apply("multiply", b, query.apply("log", query.apply("abs", a)))
    return (
        f"CASE WHEN {a} = 0 AND {b} >= 0 THEN power({a}, {b}) "
        f"WHEN {a} < 0 AND {b} <> {query.dialect.floor(b)} THEN NULL " + _in_range(size, f"power({a}, {b})")
    )


def _hypot_sql(query: "Query", a: str, b: str) -> str:
    return f"sqrt({query.apply('add', query.apply('multiply', a, a), query.apply('multiply', b, b))})"


def _comparison(
    name: str, sign: str, words: str, test: Callable[[Any, Any], Any], kind: str = "number"
) -> Function:
    return Function(
        name,
        (kind, kind),
        f"whether {{0}} is {words} {{1}}".replace("is is", "is"),
        f"a {sign} b",
        named=f"{{0}}_{words.replace(' ', '_')}_{{1}}",
        polars=lambda a, b: as_float(test(a, b)),
        value=lambda a, b: float(test(a, b)),
        sql=_flag(f"{{0}} {sign} {{1}}"),
    )


def _across(
    name: str,
    word: str,
    polars: Callable[..., pl.Expr],
    value: Callable[[list[float]], float],
    sql: Any = None,
) -> Function:
    """A summary of several numbers that skips the missing ones, and is missing when all are."""

    def of_values(*values: float | None) -> float | None:
        present = [v for v in values if v is not None]
        return value(present) if present else None

    return Function(
        name,
        _ONE,
        f"the {word} of those of {{all}} that are not missing",
        f"{name}(a, b)",
        named=word + "_of_{all}",
        polars=polars,
        value=of_values,
        sql=sql or (lambda query, *parts: query.dialect.across(name, parts)),
        repeats=True,
        strict=False,
    )


def _present(*parts: pl.Expr) -> pl.Expr:
    return pl.sum_horizontal(as_float(part.is_not_null()) for part in parts)


def _sum(*parts: pl.Expr) -> pl.Expr:
    # Added from left to right, so that the rounding is the same for any number of rows.
    total = parts[0].fill_null(0.0)
    for part in parts[1:]:
        total = total + part.fill_null(0.0)
    return pl.when(_present(*parts) > 0).then(total)


def _total(values: list[float]) -> float:
    # The built-in sum compensates for rounding, from Python 3.12 on.
    return reduce(operator.add, values)


NUMBERS = [
    Function(
        "add",
        _TWO,
        "{0} plus {1}",
        "a + b",
        named="{0}_plus_{1}",
        polars=operator.add,
        value=operator.add,
        sql=lambda query, a, b: _if_small(query, f"{a} + {b}", a, b),
    ),
    Function(
        "subtract",
        _TWO,
        "{0} less {1}",
        "a - b",
        named="{0}_minus_{1}",
        polars=operator.sub,
        value=operator.sub,
        sql=lambda query, a, b: _if_small(query, f"{a} - {b}", a, b),
    ),
    Function(
        "multiply",
        _TWO,
        "{0} times {1}",
        "a * b",
        named="{0}_times_{1}",
        polars=operator.mul,
        value=operator.mul,
        sql="CASE WHEN {0} = 0 OR {1} = 0 THEN {0} * {1} "
        + _in_range("ln(abs({0})) + ln(abs({1}))", "{0} * {1}"),
    ),
    Function(
        "divide",
        _TWO,
        "{0} divided by {1}",
        "a / b",
        named="{0}_per_{1}",
        polars=divided,
        value=lambda a, b: a / b if b else None,
        sql="CASE WHEN {1} = 0 THEN NULL WHEN {0} = 0 THEN {0} / {1} "
        + _in_range("ln(abs({0})) - ln(abs({1}))", "{0} / {1}"),
    ),
    Function(
        "mod",
        _TWO,
        "the remainder of {0} by {1}, with the sign of {1}",
        "mod(a, 7)",
        named="{0}_mod_{1}",
        polars=lambda a, b: a - b * divided(a, b).floor(),
        value=lambda a, b: a - b * math.floor(a / b) if b else None,
        sql=_mod_sql,
    ),
    Function(
        "power",
        _TWO,
        "{0} to the power of {1}",
        "power(a, 2)",
        named="{0}_to_the_{1}",
        polars=lambda a, b: pl.when((a > 0) | ((a == 0) & (b >= 0)) | ((a < 0) & (b == b.floor()))).then(
            a.pow(_spread(b, a))
        ),
        value=math.pow,
        sql=_power_sql,
    ),
    Function(
        "negate",
        _ONE,
        "minus {0}",
        "negate(a)",
        named="minus_{0}",
        polars=operator.neg,
        value=operator.neg,
        sql="-{0}",
    ),
    Function("abs", _ONE, "the size of {0}", "abs(a)", polars=lambda x: x.abs(), value=abs, sql="abs({0})"),
    Function(
        "sqrt",
        _ONE,
        "the square root of {0}",
        "sqrt(a)",
        polars=lambda x: pl.when(x >= 0).then(x.sqrt()),
        value=math.sqrt,
        sql="CASE WHEN {0} >= 0 THEN sqrt({0}) END",
    ),
    Function(
        "log",
        _ONE,
        "the natural logarithm of {0}",
        "log(a)",
        polars=lambda x: pl.when(x > 0).then(x.log()),
        value=math.log,
        sql="CASE WHEN {0} > 0 THEN ln({0}) END",
    ),
    Function(
        "exp",
        _ONE,
        "e to the power of {0}, if that is within ±700",
        "exp(a)",
        polars=lambda x: pl.when(x.abs() < 700).then(x.exp()),
        value=lambda x: math.exp(x) if abs(x) < 700 else None,
        sql="CASE WHEN abs({0}) < 700 THEN exp({0}) END",
    ),
    Function(
        "floor",
        _ONE,
        "{0} rounded down",
        "floor(a)",
        polars=lambda x: x.floor(),
        value=lambda x: float(math.floor(x)),
        sql=lambda query, value: query.dialect.floor(value),
    ),
    Function(
        "sin",
        _ONE,
        "the sine of {0} radians",
        "sin(a)",
        polars=lambda x: x.sin(),
        value=math.sin,
        sql="sin({0})",
    ),
    Function(
        "cos",
        _ONE,
        "the cosine of {0} radians",
        "cos(a)",
        polars=lambda x: x.cos(),
        value=math.cos,
        sql="cos({0})",
    ),
    Function(
        "hypot",
        _TWO,
        "the distance of the point ({0}, {1}) from 0",
        "hypot(a, b)",
        polars=lambda a, b: (a * a + b * b).sqrt(),
        value=lambda a, b: math.sqrt(a * a + b * b),
        sql=_hypot_sql,
    ),
    _comparison("greater", ">", "above", operator.gt),
    _comparison("greater_equal", ">=", "at least", operator.ge),
    _comparison("less", "<", "below", operator.lt),
    _comparison("less_equal", "<=", "at most", operator.le),
    _comparison("equal", "=", "is", operator.eq, "any"),
    _comparison("unequal", "<>", "is not", operator.ne, "any"),
    # SQL's own AND and OR can give an answer though one side is null.
    Function(
        "both",
        _TWO,
        "whether {0} and {1} both hold",
        "a and b",
        named="{0}_and_{1}",
        polars=lambda a, b: as_float(a != 0) * as_float(b != 0),
        value=lambda a, b: float(a != 0 and b != 0),
        sql=_flag("{0} <> 0") + " * " + _flag("{1} <> 0"),
    ),
    Function(
        "either",
        _TWO,
        "whether {0} or {1} holds",
        "a or b",
        named="{0}_or_{1}",
        polars=lambda a, b: 1 - as_float(a == 0) * as_float(b == 0),
        value=lambda a, b: float(a != 0 or b != 0),
        sql="1 - " + _flag("{0} = 0") + " * " + _flag("{1} = 0"),
    ),
    Function(
        "if",
        ("number", "number", "number"),
        "{1} where {0} holds, and {2} where it is 0 or missing",
        "if(a > 0, a, b)",
        named="{1}_if_{0}",
        polars=lambda test, a, b: pl.when(test != 0).then(a).otherwise(b),
        value=lambda test, a, b: a if test else b,
        sql="CASE WHEN {0} <> 0 THEN {1} ELSE {2} END",
        strict=False,
    ),
    Function(
        "is_missing",
        ("any",),
        "whether {0} is missing",
        "is_missing(a)",
        named="{0}_is_missing",
        polars=lambda x: as_float(x.is_null()),
        value=lambda x: float(x is None),
        sql=_flag("{0} IS NULL"),
        strict=False,
    ),
    Function(
        "count_missing",
        ("any",),
        "how many of {all} are missing",
        "count_missing(a, s)",
        named="missing_among_{all}",
        polars=lambda *x: float(len(x)) - _present(*x),
        value=lambda *x: float(sum(v is None for v in x)),
        sql=lambda query, *parts: _counted_sql(query, parts, "IS NULL"),
        repeats=True,
        strict=False,
    ),
    _across("coalesce", "first", pl.coalesce, lambda values: values[0]),
    _across("least", "least", pl.min_horizontal, min),
    _across("greatest", "greatest", pl.max_horizontal, max),
    _across(
        "sum_of",
        "sum",
        _sum,
        _total,
        lambda query, *parts: _if_small(
            query, query.added([f"coalesce({part}, 0)" for part in parts]), *parts
        ),
    ),
    _across(
        "mean_of",
        "mean",
        lambda *x: divided(_sum(*x), _present(*x)),
        lambda values: _total(values) / len(values),
        lambda query, *parts: query.apply(
            "divide", query.apply("sum_of", *parts), query.let(_counted_sql(query, parts, "IS NOT NULL"))
        ),
    ),
]
