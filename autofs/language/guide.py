"""The expression language in few words, from its functions' definitions, for whoever is to write formulas."""

from __future__ import annotations

from collections.abc import Collection

from autofs.language.function import Function, Role
from autofs.language.functions import BUNDLED

_SYNTAX = (
    "A formula is neither Python nor full SQL. It has columns, numbers, 'texts', the signs + - * / % = <> < <= > >=, "
    "the words and, or, not, in, is null, and the functions below. A condition gives 1 or 0. Put a column's name in "
    "double quotes unless it is a plain word. A formula gives a number or a text, never a time."
)
_WINDOWS = (
    "An aggregate is a statistic of another table's rows that join this row and were known before its time. It reads "
    "only columns written as table.column, of tables that join one to the next; a bare table name stands for its "
    "rows. After the value may come a condition and a window: sum(orders.amount where orders.kind = 'food', last 90d). "
    "Windows: none for all the past; last 90d (or min, h, w; 'units' for a numeric time); last 5 for the five latest "
    "times; last 30d, 30d ago for an earlier stretch. A table with no time takes no window. table.column outside an "
    "aggregate is its latest or only value. Aggregates combine with each other and with the row's columns like any "
    "number: count(orders, last 30d) / (count(orders, last 365d) + 1)."
)
_HEADINGS: dict[Role, str] = {
    "row": "Functions of one row.",
    "lookup": "Statistics of the training rows that share one or more keys. They cannot hold an aggregate.",
    "aggregate": _WINDOWS,
    "event": "Inside an aggregate.",
    "series": "Functions of the row's series. Lengths are in steps, and the origin is the last time that is known.",
}
# The signs say these.
_SIGNS = "add subtract multiply divide negate greater greater_equal less less_equal equal unequal both either"


def guide(roles: Collection[Role], added: Collection[Function] = ()) -> str:
    """With the functions of these roles."""
    parts = [f"{_SYNTAX} In what a function gives, A, B and so on are its arguments."]
    for role in (role for role in _HEADINGS if role in roles):
        functions = (
            one for one in (*BUNDLED.values(), *added) if one.role == role and one.name not in _SIGNS.split()
        )
        parts.append("\n".join([_HEADINGS[role], *(f"{one.example}: {_gives(one)}" for one in functions)]))
    return "\n\n".join(parts)


def _gives(function: Function) -> str:
    return function.sentence.format(*"ABCDEFG", all="the arguments", keys="the keys")
