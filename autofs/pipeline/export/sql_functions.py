"""The functions of the expression language in SQL. Every number is a double, so no division is an integer's.

PostgreSQL stops at an overflow or an underflow, and both engines at the logarithm of 0, so each is ruled out first.
"""

from __future__ import annotations

import string
from collections.abc import Callable

from autofs.pipeline.export.dialects import DOUBLE
from autofs.pipeline.export.query import Query

# The logarithms of the smallest and largest doubles.
_TOO_SMALL, _TOO_LARGE = -744.4, 709.78
_LARGEST = 1.78e308
# DuckDB limits the depth of an expression, and a + b + c is a deep one.
_TERMS_AT_ONCE = 200


def apply(query: Query, op: str, *args: str) -> str:
    """Name a function's result. ``args`` are names of values, or the word or count that the formula holds."""
    form = FUNCTIONS[op]
    return query.let(form.format(*args, all=", ".join(args)) if isinstance(form, str) else form(query, *args))


def lower(text: str) -> str:
    """Only ASCII letters change, whatever the database's locale."""
    return f"translate({text}, '{string.ascii_uppercase}', '{string.ascii_lowercase}')"


def _double(sql: str) -> str:
    return f"CAST({sql} AS {DOUBLE})"


def _flag(condition: str) -> str:
    return _double(f"CAST({condition} AS INTEGER)")


def _in_range(logarithm: str, result: str) -> str:
    return f"WHEN {logarithm} < {_TOO_SMALL} THEN 0 WHEN {logarithm} < {_TOO_LARGE} THEN {result} END"


def _if_small(result: str, *terms: str) -> str:
    sizes = ", ".join(f"abs({term})" for term in terms)
    return f"CASE WHEN greatest({sizes}) < {_LARGEST / len(terms):.2e} THEN {result} END"


def _added(query: Query, terms: list[str]) -> str:
    while len(terms) > _TERMS_AT_ONCE:
        terms = [query.let(" + ".join(terms[:_TERMS_AT_ONCE])), *terms[_TERMS_AT_ONCE:]]
    return " + ".join(terms)


def _sum_of(query: Query, *parts: str) -> str:
    return _if_small(_added(query, [f"coalesce({part}, 0)" for part in parts]), *parts)


def _count(query: Query, parts: tuple[str, ...], test: str) -> str:
    return _double(_added(query, [f"CAST({part} {test} AS INTEGER)" for part in parts]))


def _mean_of(query: Query, *parts: str) -> str:
    return apply(
        query, "divide", apply(query, "sum_of", *parts), query.let(_count(query, parts, "IS NOT NULL"))
    )


def _mod(query: Query, a: str, b: str) -> str:
    times = apply(query, "floor", apply(query, "divide", a, b))
    return apply(query, "subtract", a, apply(query, "multiply", b, times))


def _power(query: Query, a: str, b: str) -> str:
    size = apply(query, "multiply", b, apply(query, "log", apply(query, "abs", a)))
    return (
        f"CASE WHEN {a} = 0 AND {b} >= 0 THEN power({a}, {b}) WHEN {a} < 0 AND {b} <> floor({b}) THEN NULL "
        + _in_range(size, f"power({a}, {b})")
    )


def _hypot(query: Query, a: str, b: str) -> str:
    return f"sqrt({apply(query, 'add', apply(query, 'multiply', a, a), apply(query, 'multiply', b, b))})"


def _word_count(query: Query, text: str) -> str:
    return _double(f"length(replace({query.dialect.replace(text, '[^ ]+', 'x', every=True)}, ' ', ''))")


def _part(field: str) -> str:
    return _double(f"extract({field} FROM {{0}})")


FUNCTIONS: dict[str, str | Callable[..., str]] = {
    "add": _if_small("{0} + {1}", "{0}", "{1}"),
    "subtract": _if_small("{0} - {1}", "{0}", "{1}"),
    "multiply": "CASE WHEN {0} = 0 OR {1} = 0 THEN {0} * {1} "
    + _in_range("ln(abs({0})) + ln(abs({1}))", "{0} * {1}"),
    "divide": "CASE WHEN {1} = 0 THEN NULL WHEN {0} = 0 THEN {0} / {1} "
    + _in_range("ln(abs({0})) - ln(abs({1}))", "{0} / {1}"),
    "mod": _mod,
    "power": _power,
    "negate": "-{0}",
    "abs": "abs({0})",
    "sqrt": "CASE WHEN {0} >= 0 THEN sqrt({0}) END",
    "log": "CASE WHEN {0} > 0 THEN ln({0}) END",
    "exp": "CASE WHEN abs({0}) < 700 THEN exp({0}) END",
    "floor": "floor({0})",
    "sin": "sin({0})",
    "cos": "cos({0})",
    "hypot": _hypot,
    "greater": _flag("{0} > {1}"),
    "greater_equal": _flag("{0} >= {1}"),
    "less": _flag("{0} < {1}"),
    "less_equal": _flag("{0} <= {1}"),
    "equal": _flag("{0} = {1}"),
    "unequal": _flag("{0} <> {1}"),
    # SQL's own AND and OR can give an answer though one side is null.
    "both": _flag("{0} <> 0") + " * " + _flag("{1} <> 0"),
    "either": "1 - " + _flag("{0} = 0") + " * " + _flag("{1} = 0"),
    "if": "CASE WHEN {0} <> 0 THEN {1} ELSE {2} END",
    "is_missing": _flag("{0} IS NULL"),
    "coalesce": "coalesce({all})",
    "least": "least({all})",
    "greatest": "greatest({all})",
    "sum_of": _sum_of,
    "mean_of": _mean_of,
    "count_missing": lambda query, *parts: _count(query, parts, "IS NULL"),
    "year": _part("year"),
    "month": _part("month"),
    "day": _part("day"),
    "hour": _part("hour"),
    "minute": _part("minute"),
    "weekday": _part("isodow"),
    "week": _part("week"),
    "day_of_year": _part("doy"),
    "date": _double("CAST({0} AS DATE) - DATE '1970-01-01'"),
    "days_between": lambda query, a, b: _double(query.dialect.microseconds(a, b)) + " / 86400000000",
    "length": _double("length({0})"),
    "word_count": _word_count,
    "has_word": lambda query, text, word: _flag(
        query.dialect.matches(lower(text), f"(^|[^a-z0-9]){word}([^a-z0-9]|$)")
    ),
    "first_number": lambda query, text: _double(query.dialect.first_match(text, "[0-9]{1,15}")),
    "first_word": lambda query, text: query.dialect.first_match(lower(text), "[a-z0-9]+"),
    "prefix": "substr({0}, 1, {1})",
    "simplify": lambda query, text: query.dialect.replace(lower(text), "[^a-z0-9]+", "", every=True),
}
