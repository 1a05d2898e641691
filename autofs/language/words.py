"""An expression in plain words, from its functions' definitions."""

from __future__ import annotations

import re

from autofs.language.functions import FUNCTIONS, role_of
from autofs.language.lookups import keys_of
from autofs.language.marks import is_mark
from autofs.language.printing import formula
from autofs.language.tree import Call, Column, Constant, Expression, call
from autofs.language.windows import aggregates_in, constant_of

_UNITS = {"s": "second", "min": "minute", "h": "hour", "d": "day", "w": "week", "units": "unit"}
_WINDOWS = {
    "last": "in the last {}",
    "next": "in the next {}",
    "within": "within {}",
    "ago": "as of {} earlier",
    "skip": "before the last {}",
    "span": "{}",
}


def in_words(node: Expression) -> str:
    """A phrase that says what its value is.

    Examples
    --------
    >>> from autofs.language.parsing import parse_untyped
    >>> in_words(parse_untyped("count(invoices where invoices.total > 5, last 90d)"))
    'the number of invoices where total is above 5 in the last 90 days'
    >>> in_words(parse_untyped("time_since_last(invoices)"))
    'the days since the last invoice'
    >>> in_words(parse_untyped("count(invoices, next 60d) = 0"))
    'whether there are no invoices in the next 60 days'
    """
    return _words(node, ())


def as_sentence(phrase: str) -> str:
    """A column's name at the start keeps its letter case."""
    return re.sub("^(the|whether|how) ", lambda word: word[0].capitalize(), phrase).rstrip(".") + "."


def _words(node: Expression, named: tuple[str, ...]) -> str:
    """The tables that are ``named`` already go unsaid."""
    if isinstance(node, Constant):
        return formula(node)
    if isinstance(node, Column):
        return (
            node.name
            if node.name and node.table in ("", *named)
            else " in ".join(filter(None, (node.name, node.table)))
        )
    if node.op == "last" and len(node.args) == 1:
        return "at the latest time" if constant_of(node.args[0]) == 1 else f"at the latest {_length(node)}"
    if node.op in _WINDOWS:
        return _WINDOWS[node.op].format(_length(node))
    if role_of(node) in ("aggregate", "event"):
        return _aggregate(node, named)
    if idiom := _idiom(node):
        return idiom
    if is_mark(node):
        return (
            "the target's level"
            if node.op == "scale_by"
            else "the simple estimate that the model starts from"
        )
    parts = [_operand(arg, named) for arg in node.args]
    if node.op == "relative":
        return f"{_words(node.args[0], named)}, against the simple estimate"
    if node.op in ("by", "alike"):
        same = parts if node.op == "by" else parts[1:]
        scope = f"with the same {' and '.join(same)}" if same else "of all series"
        return scope if node.op == "by" else f"{parts[0]} {scope}"
    keys = " and ".join(_words(key, named) for key in keys_of(node)) if role_of(node) == "lookup" else ""
    # What follows a colon or a semicolon is for the reference.
    sentence = re.split("[:;] ", FUNCTIONS[node.op].sentence)[0]
    return sentence.format(*parts, all=", ".join(parts), keys=keys)


def _idiom(node: Call) -> str | None:
    """Forms that people have a shorter way to say."""
    match node:
        case Call("equal" | "greater", (Call("count", _) as count, Constant(0.0))):
            return f"whether there are {'no ' * (node.op == 'equal')}{in_words(count).removeprefix('the number of ')}"
        case Call("divide", (Call("subtract", (Call("time_since_first", rows), last)), others)):
            if (last, others) == (Call("time_since_last", rows), call("subtract", Call("count", rows), 1)):
                return f"the mean days between {in_words(Call('count', rows)).removeprefix('the number of ')}"
    return None


def _operand(node: Expression, named: tuple[str, ...]) -> str:
    text = _words(node, named).removeprefix("whether ")
    is_loose = (
        isinstance(node, Call) and node.op in ("add", "subtract", "multiply", "divide") and not _idiom(node)
    )
    return f"({text})" if is_loose else text


def _aggregate(node: Call, named: tuple[str, ...]) -> str:
    function, value, condition = FUNCTIONS[node.op], node.args[0], ""
    if isinstance(value, Call) and value.op == "where":
        value, test = value.args
        own = tuple(leaf.table for leaf in aggregates_in([value]) if isinstance(leaf, Column))
        condition = f" where {_operand(test, own)}"
    count = len(function.parameters)
    parts = [_operand(value, named), *(_words(arg, named) for arg in node.args[1:count])]
    text = re.split("[:;] ", function.sentence)[0].format(*parts)
    if isinstance(value, Column) and not value.name and re.fullmatch("[a-z_]+[^sui]s", value.table):
        one = re.sub("(?<=ch|sh|ss)es$|(?<=x)es$|s$", "", re.sub("ies$", "y", value.table))
        text = text.replace(f"row of {value.table}", one)
    return " ".join([text + condition, *(_words(part, named) for part in node.args[count:])])


def _length(node: Call) -> str:
    count, unit = constant_of(node.args[0]), constant_of(node.args[1]) if node.args[1:] else "time"
    return f"{count:g} {_UNITS.get(unit, unit).removesuffix('s')}{'s' * (count != 1)}"
