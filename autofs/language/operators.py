"""The functions of the language that look at one row alone.

Each is defined twice, side by side: for polars columns, and for single values, which is what makes one-row
prediction fast. A missing argument gives a missing result, except where ``strict`` is off. So does a value
outside a function's domain, such as a zero divisor, and one that overflows. Conditions are the numbers 1 and 0.
A new function also needs its line in ``autofs.export.sql_functions`` and in ``docs/expressions.md``.
"""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import reduce
from typing import Any, Literal

import polars as pl

from autofs.language.strings import (
    number_column,
    number_value,
    part_column,
    part_value,
    phrase_pattern,
    spaced_items,
    spaced_items_column,
)
from autofs.language.tree import Call, Constant, Expression
from autofs.table.calendar.zones import local_column, local_value

Type = Literal["number", "text", "time"]
# A parameter's type: one of the above, any of them, or a constant that is written in the formula.
Parameter = Literal["number", "text", "time", "any", "count", "place", "word", "phrase", "zone"]
WRITTEN = ("count", "place", "word", "phrase", "zone")

_EPOCH = datetime(1970, 1, 1)
_MICROSECONDS_A_DAY = 86_400_000_000
_WORD = "[a-z0-9]+"
_ASCII_UPPER = [chr(code) for code in range(65, 91)]
_TO_LOWER = str.maketrans({letter: letter.lower() for letter in _ASCII_UPPER})


@dataclass(frozen=True)
class Operator:
    """``name`` is the pattern of a feature's name. With ``repeats``, the last parameter may come again."""

    parameters: tuple[Parameter, ...]
    name: str
    column: Callable[..., pl.Expr]
    value: Callable[..., Any]
    result: Type = "number"
    repeats: bool = False
    strict: bool = True


def _number(condition: pl.Expr) -> pl.Expr:
    return condition.cast(pl.Float64)


def _spread(b: pl.Expr, a: pl.Expr) -> pl.Expr:
    """``b`` as a full column. Given a constant, polars multiplies by its inverse, and 49 / 49 falls short of 1."""
    return b + a * 0


def _divide(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return pl.when(b != 0).then(a / _spread(b, a))


def _compare(name: str, test: Callable[[Any, Any], Any], kind: Parameter = "number") -> Operator:
    return Operator((kind, kind), name, lambda a, b: _number(test(a, b)), lambda a, b: float(test(a, b)))


def _part(name: str, column: Callable[[pl.Expr], pl.Expr], value: Callable[[datetime], float]) -> Operator:
    return Operator(("time",), "{0}_" + name, lambda t: _number(column(t)), lambda t: float(value(t)))


def _across(name: str, column: Callable[..., pl.Expr], value: Callable[[list[float]], float]) -> Operator:
    """A summary of several numbers that skips the missing ones, and is missing when all are."""

    def of_values(*values: float | None) -> float | None:
        present = [v for v in values if v is not None]
        return value(present) if present else None

    return Operator(("number",), name + "_of_{all}", column, of_values, repeats=True, strict=False)


def _present(*parts: pl.Expr) -> pl.Expr:
    return pl.sum_horizontal(_number(part.is_not_null()) for part in parts)


def _sum(*parts: pl.Expr) -> pl.Expr:
    # Added from left to right, so that the rounding is the same for any number of rows.
    total = parts[0].fill_null(0.0)
    for part in parts[1:]:
        total = total + part.fill_null(0.0)
    return pl.when(_present(*parts) > 0).then(total)


def _total(values: list[float]) -> float:
    # The built-in sum compensates for rounding, from Python 3.12 on.
    return reduce(operator.add, values)


def _lower(text: pl.Expr) -> pl.Expr:
    # Only ASCII letters change: engines disagree on the case of others.
    return text.str.replace_many(_ASCII_UPPER, [letter.lower() for letter in _ASCII_UPPER])


def _words(text: str) -> list[str]:
    return re.findall(_WORD, text.translate(_TO_LOWER))


def _first_number(text: str) -> float | None:
    found = re.search("[0-9]{1,15}", text)
    return float(found[0]) if found else None


def _has_text_column(text: pl.Expr, phrase: str) -> pl.Expr:
    return _number(text.str.contains(phrase_pattern(phrase)))


def _has_text(text: str, phrase: str) -> float:
    return float(bool(re.search(phrase_pattern(phrase), text)))


_N: tuple[Parameter, ...] = ("number",)
_NN: tuple[Parameter, ...] = ("number", "number")

OPERATORS: dict[str, Operator] = {
    "add": Operator(_NN, "{0}_plus_{1}", operator.add, operator.add),
    "subtract": Operator(_NN, "{0}_minus_{1}", operator.sub, operator.sub),
    "multiply": Operator(_NN, "{0}_times_{1}", operator.mul, operator.mul),
    "divide": Operator(_NN, "{0}_per_{1}", _divide, lambda a, b: a / b if b else None),
    "mod": Operator(
        _NN,
        "{0}_mod_{1}",
        lambda a, b: a - b * _divide(a, b).floor(),
        lambda a, b: a - b * math.floor(a / b) if b else None,
    ),
    "power": Operator(
        _NN,
        "{0}_to_the_{1}",
        lambda a, b: pl.when((a > 0) | ((a == 0) & (b >= 0)) | ((a < 0) & (b == b.floor()))).then(
            a.pow(_spread(b, a))
        ),
        math.pow,
    ),
    "negate": Operator(_N, "minus_{0}", operator.neg, operator.neg),
    "abs": Operator(_N, "abs_{0}", lambda x: x.abs(), abs),
    "sqrt": Operator(_N, "sqrt_{0}", lambda x: pl.when(x >= 0).then(x.sqrt()), math.sqrt),
    "log": Operator(_N, "log_{0}", lambda x: pl.when(x > 0).then(x.log()), math.log),
    "exp": Operator(
        _N,
        "exp_{0}",
        lambda x: pl.when(x.abs() < 700).then(x.exp()),
        lambda x: math.exp(x) if abs(x) < 700 else None,
    ),
    "floor": Operator(_N, "floor_{0}", lambda x: x.floor(), lambda x: float(math.floor(x))),
    "sin": Operator(_N, "sin_{0}", lambda x: x.sin(), math.sin),
    "cos": Operator(_N, "cos_{0}", lambda x: x.cos(), math.cos),
    "hypot": Operator(
        _NN, "hypot_{0}_{1}", lambda a, b: (a * a + b * b).sqrt(), lambda a, b: math.sqrt(a * a + b * b)
    ),
    "greater": _compare("{0}_above_{1}", operator.gt),
    "greater_equal": _compare("{0}_at_least_{1}", operator.ge),
    "less": _compare("{0}_below_{1}", operator.lt),
    "less_equal": _compare("{0}_at_most_{1}", operator.le),
    "equal": _compare("{0}_is_{1}", operator.eq, "any"),
    "unequal": _compare("{0}_is_not_{1}", operator.ne, "any"),
    "both": Operator(
        _NN,
        "{0}_and_{1}",
        lambda a, b: _number(a != 0) * _number(b != 0),
        lambda a, b: float(a != 0 and b != 0),
    ),
    "either": Operator(
        _NN,
        "{0}_or_{1}",
        lambda a, b: 1 - _number(a == 0) * _number(b == 0),
        lambda a, b: float(a != 0 or b != 0),
    ),
    "if": Operator(
        ("number", "number", "number"),
        "{1}_if_{0}",
        lambda test, a, b: pl.when(test != 0).then(a).otherwise(b),
        lambda test, a, b: a if test else b,
        strict=False,
    ),
    "is_missing": Operator(
        ("any",), "{0}_is_missing", lambda x: _number(x.is_null()), lambda x: float(x is None), strict=False
    ),
    "coalesce": _across("first", pl.coalesce, lambda values: values[0]),
    "least": _across("least", pl.min_horizontal, min),
    "greatest": _across("greatest", pl.max_horizontal, max),
    "sum_of": _across("sum", _sum, _total),
    "mean_of": _across("mean", lambda *x: _divide(_sum(*x), _present(*x)), lambda v: _total(v) / len(v)),
    "count_missing": Operator(
        ("any",),
        "missing_among_{all}",
        lambda *x: float(len(x)) - _present(*x),
        lambda *x: float(sum(v is None for v in x)),
        repeats=True,
        strict=False,
    ),
    "year": _part("year", lambda t: t.dt.year(), lambda t: t.year),
    "month": _part("month", lambda t: t.dt.month(), lambda t: t.month),
    "day": _part("day", lambda t: t.dt.day(), lambda t: t.day),
    "hour": _part("hour", lambda t: t.dt.hour(), lambda t: t.hour),
    "minute": _part("minute", lambda t: t.dt.minute(), lambda t: t.minute),
    "weekday": _part("weekday", lambda t: t.dt.weekday(), lambda t: t.isoweekday()),
    "week": _part("week", lambda t: t.dt.week(), lambda t: t.isocalendar().week),
    "day_of_year": _part("day_of_year", lambda t: t.dt.ordinal_day(), lambda t: t.timetuple().tm_yday),
    "date": _part("date", lambda t: t.dt.epoch("us") // _MICROSECONDS_A_DAY, lambda t: (t - _EPOCH).days),
    "days_between": Operator(
        ("time", "time"),
        "days_from_{0}_to_{1}",
        lambda a, b: _divide(_number(b.dt.epoch("us") - a.dt.epoch("us")), pl.lit(_MICROSECONDS_A_DAY)),
        lambda a, b: float((b - a) // timedelta(microseconds=1)) / _MICROSECONDS_A_DAY,
    ),
    "in_zone": Operator(("time", "zone"), "{0}_local", local_column, local_value, "time"),
    "length": Operator(
        ("text",), "{0}_length", lambda s: _number(s.str.len_chars()), lambda s: float(len(s))
    ),
    "word_count": Operator(
        ("text",),
        "{0}_words",
        lambda s: _number(s.str.count_matches("[^ ]+")),
        lambda s: float(len(re.findall("[^ ]+", s))),
    ),
    "has_word": Operator(
        ("text", "word"),
        "{0}_has_{1}",
        lambda s, word: _number(_lower(s).str.contains(f"(^|[^a-z0-9]){word}([^a-z0-9]|$)")),
        lambda s, word: float(word in _words(s)),
    ),
    "first_number": Operator(
        ("text",),
        "{0}_number",
        lambda s: s.str.extract("[0-9]{1,15}", 0).cast(pl.Float64),
        _first_number,
    ),
    "first_word": Operator(
        ("text",),
        "{0}_first_word",
        lambda s: _lower(s).str.extract(_WORD, 0),
        lambda s: next(iter(_words(s)), None),
        "text",
    ),
    "prefix": Operator(
        ("text", "count"),
        "{0}_first_{1}",
        lambda s, n: s.str.slice(0, int(n)),
        lambda s, n: s[: int(n)],
        "text",
    ),
    "simplify": Operator(
        ("text",),
        "{0}_simplified",
        lambda s: _lower(s).str.replace_all("[^a-z0-9]+", ""),
        lambda s: "".join(_words(s)),
        "text",
    ),
    "suffix": Operator(
        ("text", "count"), "{0}_last_{1}", lambda s, n: s.str.tail(int(n)), lambda s, n: s[-int(n) :], "text"
    ),
    "part": Operator(("text", "place"), "{0}_part_{1}", part_column, part_value, "text"),
    "number_in": Operator(("text", "place"), "{0}_number_{1}", number_column, number_value),
    "has_text": Operator(("text", "phrase"), "{0}_contains_{1}", _has_text_column, _has_text),
    "has_item": Operator(
        ("text", "phrase"),
        "{0}_lists_{1}",
        lambda s, item: _has_text_column(spaced_items_column(s), spaced_items(item)),
        lambda s, item: _has_text(spaced_items(s), spaced_items(item)),
    ),
    "item_count": Operator(
        ("text",),
        "{0}_items",
        lambda s: _number(spaced_items_column(s).str.count_matches("[^ ]+")),
        lambda s: float(len(re.findall("[^ ]+", spaced_items(s)))),
    ),
}


def arguments(node: Call) -> tuple[tuple[Expression, ...], tuple[float | str, ...]]:
    """A call's arguments that are computed, and the constant that is written after them."""
    last = node.args[-1]
    if OPERATORS[node.op].parameters[-1] in WRITTEN and isinstance(last, Constant):
        return node.args[:-1], (last.value,)
    return node.args, ()
