"""The functions of the expression language in SQL. Every number is a double, so no division is an integer's.

PostgreSQL stops at an overflow or an underflow, and some engines at the logarithm of 0, so each is ruled out first.
"""

from __future__ import annotations

from collections.abc import Callable

from autofs.export import sql_strings
from autofs.export.dialects.base import Dialect
from autofs.export.query import Query
from autofs.language.strings import spaced_items
from autofs.table.calendar.zones import zone_changes

# The logarithms of the smallest and largest doubles.
_TOO_SMALL, _TOO_LARGE = -744.4, 709.78
_LARGEST = 1.78e308
# DuckDB limits the depth of an expression, and a + b + c is a deep one.
_TERMS_AT_ONCE = 200


def apply(query: Query, op: str, *args: str) -> str:
    """Name a function's result. ``args`` are names of values, or the constant that the formula holds."""
    form = FUNCTIONS[op]
    double = query.dialect.double
    return query.let(form.format(*args, double=double) if isinstance(form, str) else form(query, *args))


def _double(sql: str, double: str = "{double}") -> str:
    return f"CAST({sql} AS {double})"


def _number(form: Callable[..., str]) -> Callable[..., str]:
    """``form`` takes the dialect and the arguments, and gives a value of any numeric type."""
    return lambda query, *args: _double(form(query.dialect, *args), query.dialect.double)


def _flag(condition: str) -> str:
    return _double(f"CAST({condition} AS INTEGER)")


def _in_range(logarithm: str, result: str) -> str:
    return f"WHEN {logarithm} < {_TOO_SMALL} THEN 0e0 WHEN {logarithm} < {_TOO_LARGE} THEN {result} END"


def _if_small(query: Query, result: str, *terms: str) -> str:
    size = query.dialect.across("greatest", [f"abs({term})" for term in terms])
    return f"CASE WHEN {size} < {_LARGEST / len(terms):.2e} THEN {result} END"


def added(query: Query, terms: list[str]) -> str:
    while len(terms) > _TERMS_AT_ONCE:
        terms = [query.let(" + ".join(terms[:_TERMS_AT_ONCE])), *terms[_TERMS_AT_ONCE:]]
    return " + ".join(terms)


def _sum_of(query: Query, *parts: str) -> str:
    return _if_small(query, added(query, [f"coalesce({part}, 0)" for part in parts]), *parts)


def _count(query: Query, parts: tuple[str, ...], test: str) -> str:
    return _double(added(query, [f"CAST({part} {test} AS INTEGER)" for part in parts]), query.dialect.double)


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
        f"CASE WHEN {a} = 0 AND {b} >= 0 THEN power({a}, {b}) "
        f"WHEN {a} < 0 AND {b} <> {query.dialect.floor(b)} THEN NULL " + _in_range(size, f"power({a}, {b})")
    )


def _hypot(query: Query, a: str, b: str) -> str:
    return f"sqrt({apply(query, 'add', apply(query, 'multiply', a, a), apply(query, 'multiply', b, b))})"


def _has_word(sql: Dialect, text: str, word: str) -> str:
    return f"CAST({sql.has_word(sql.lower(text), word)} AS INTEGER)"


def _has_text(query: Query, text: str, phrase: str) -> str:
    return _double(f"CAST({query.dialect.has_text(text, phrase)} AS INTEGER)", query.dialect.double)


def _in_zone(query: Query, time: str, zone: str) -> str:
    """The offsets are written out, since SQLite knows no zones."""
    changes, offsets = zone_changes(zone)
    moment = query.let(query.dialect.microseconds(None, time))
    cases = "".join(
        f" WHEN {moment} < {end} THEN {offset}" for end, offset in zip(changes, offsets, strict=False)
    )
    offset = f"CASE{cases} ELSE {offsets[-1]} END" if cases else offsets[-1]
    return query.dialect.later(time, f"CAST({offset} AS BIGINT)")


def _days_between(query: Query, a: str, b: str) -> str:
    return _double(query.dialect.microseconds(a, b), query.dialect.double) + " / 86400000000"


def _part(field: str) -> Callable[..., str]:
    return _number(lambda sql, time: sql.part(field, time))


FUNCTIONS: dict[str, str | Callable[..., str]] = {
    "add": lambda query, a, b: _if_small(query, f"{a} + {b}", a, b),
    "subtract": lambda query, a, b: _if_small(query, f"{a} - {b}", a, b),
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
    "floor": lambda query, value: query.dialect.floor(value),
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
    "coalesce": lambda query, *parts: query.dialect.across("coalesce", parts),
    "least": lambda query, *parts: query.dialect.across("least", parts),
    "greatest": lambda query, *parts: query.dialect.across("greatest", parts),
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
    "date": _number(lambda sql, time: sql.days(time)),
    "days_between": _days_between,
    "in_zone": _in_zone,
    "length": _double("length({0})"),
    "word_count": _number(lambda sql, text: sql.word_count(text)),
    "has_word": _number(_has_word),
    "first_number": _number(lambda sql, text: f"substr({sql.first_run(text, '0-9')}, 1, 15)"),
    "first_word": lambda query, text: query.dialect.first_run(query.dialect.lower(text), "a-z0-9"),
    "prefix": "substr({0}, 1, {1})",
    "simplify": lambda query, text: query.dialect.only(query.dialect.lower(text), "a-z0-9"),
    "suffix": "CASE WHEN length({0}) > {1} THEN substr({0}, length({0}) - {1} + 1) ELSE {0} END",
    "part": sql_strings.part,
    "number_in": sql_strings.number_in,
    "has_text": _has_text,
    "has_item": lambda query, text, item: _has_text(
        query, sql_strings.spaced_items(query, text), spaced_items(item)
    ),
    "item_count": lambda query, text: apply(query, "word_count", sql_strings.spaced_items(query, text)),
}
