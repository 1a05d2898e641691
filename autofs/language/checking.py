"""Whether an expression makes sense on a table, and the type of its result."""

from __future__ import annotations

import re
from collections.abc import Mapping

from autofs.errors import UserError, nearest
from autofs.language.function import Function, Type
from autofs.language.functions import FUNCTIONS, calls_in, role_of
from autofs.language.series import SeriesValue, is_of_time
from autofs.language.spans import Span
from autofs.language.tree import Call, Column, Constant, Expression, columns_of, reads_a_column, walk
from autofs.language.windows import Aggregate, constant_of, tables_of
from autofs.table.calendar.zones import is_zone
from autofs.terms import Kind

_TYPES: dict[Kind, Type] = {"number": "number", "boolean": "number", "datetime": "time"}
_MOST = {"count": 1000, "place": 9, "steps": 1_000_000, "seasons": 100}
# The kinds of each source's columns. Under the name "" are those of a forecast's series, with its target.
Tables = Mapping[str, Mapping[str, Kind]]
NO_TABLES: Tables = {}


def type_of(
    node: Expression, kinds: Mapping[str, Kind], tables: Tables = NO_TABLES, in_aggregate: bool = False
) -> Type:
    """The type of an expression's result. Raises ``UserError`` if it is not a valid one."""
    if isinstance(node, Column):
        kinds = _kinds_in(node.table, tables) if node.table else kinds
        if node.name not in kinds:
            place = f" in the table {node.table!r}" if node.table else ""
            raise UserError(f"There is no column {node.name!r}{place}. {nearest(node.name, kinds)}")
        return _TYPES.get(kinds[node.name], "text")
    if isinstance(node, Constant):
        return "text" if isinstance(node.value, str) else "number"
    if node.op not in FUNCTIONS:
        raise UserError(f"There is no function {node.op!r}. {nearest(node.op, FUNCTIONS)}")
    function = FUNCTIONS[node.op]
    if in_aggregate and function.role not in ("row", "event", "aggregate"):
        raise UserError(f"An aggregate cannot hold {node.op}.")
    if function.role == "aggregate":
        return _type_of_aggregate(node, kinds, tables)
    if function.role == "event":
        _check_event_function(node, tables, in_aggregate)
        return "number"
    if function.role == "series":
        _check_series_function(node, tables)
        return "number"
    for word in (arg.op for arg in node.args if isinstance(arg, Call) and arg.op in ("where", "by", "last")):
        raise UserError(f"{word} belongs in an aggregate, such as mean, and {node.op} is none.")
    types = []
    for arg, wanted in zip(node.args, _parameters(node), strict=True):
        if not _is_constant(node.op, arg, wanted):
            types.append(type_of(arg, kinds, tables, in_aggregate))
            _check_type(node.op, types[-1], wanted)
    if node.op in ("equal", "unequal") and types[0] != types[1]:
        raise UserError(f"A {types[0]} cannot be compared with a {types[1]}.")
    if function.role == "scale" and any(calls_in(node.args, "scale")):
        raise UserError(f"{node.op} takes one number, which is not itself relative or marked.")
    if function.role == "lookup":
        _check_lookup(node)
    return _result(function, types[0])


def _result(function: Function, first: Type) -> Type:
    return first if function.result == "same" else function.result


def _check_series_function(node: Call, tables: Tables) -> None:
    if "" not in tables:
        raise UserError(f"{node.op} belongs to a forecast. Give one with --horizon, or data.horizon.")
    lengths = FUNCTIONS[node.op].parameters[1:]
    if len(node.args) != 1 + len(lengths):
        wanted = "".join(f", then a whole number from 1 to {_MOST[one]:,}" for one in lengths)
        raise UserError(f"{node.op} takes {'the time' if is_of_time(node) else 'a value'}{wanted}.")
    for arg, wanted in zip(node.args[1:], lengths, strict=True):
        _is_constant(node.op, arg, wanted)
    first = node.args[0]
    if isinstance(first, Call) and first.op == "alike":
        if not first.args or not all(isinstance(key, Column) and not key.table for key in first.args[1:]):
            raise UserError("alike takes a value, and then the columns that rows are alike in.")
        for key in first.args[1:]:
            type_of(key, tables[""])
    value = SeriesValue.of(node).value
    found = type_of(value, tables[""])
    is_plain = all(role_of(part) == "row" for part in walk(value) if isinstance(part, Call))
    if not (is_plain and reads_a_column(value) and (found == "number" or is_of_time(node))):
        raise UserError(f"{node.op} reads a number that is computed from one row's own columns.")


def _kinds_in(table: str, tables: Tables) -> Mapping[str, Kind]:
    if table not in tables:
        hint = nearest(table, names) if (names := [*filter(None, tables)]) else "Name it under data.related."
        hint = "A table's own past needs its time, from --time or data.time." if table == "past" else hint
        raise UserError(f"There is no related table {table!r}. {hint}")
    return tables[table]


def _type_of_aggregate(node: Call, kinds: Mapping[str, Kind], tables: Tables) -> Type:
    aggregate = Aggregate.of(node)
    function, value, condition = aggregate[:3]
    for arg, wanted in zip(node.args[1:], function.parameters[1:], strict=False):
        _is_constant(node.op, arg, wanted)
    if not tables_of(node) or any(isinstance(one, Column) and not one.table for one in aggregate.parts):
        raise UserError(f"{node.op} reads only columns of related tables, written as table.column.")
    for name in aggregate.by:
        type_of(Column(name), kinds)
    for own, other in aggregate.matches:
        if type_of(own, {}, tables) != type_of(other, kinds, tables):
            raise UserError(f"{own.name!r} and {other.name!r} are of different kinds, so they never match.")
    if condition is not None and type_of(condition, {}, tables, True) != "number":
        raise UserError("After where comes a condition, such as orders.status = 'paid'.")
    if aggregate.reads_age and aggregate.window.of_values:
        raise UserError("With age, a window counts times and not values. Write it as last 5.")
    if aggregate.is_of_rows:
        _kinds_in(tables_of(value)[0], tables)
        _check_type(node.op, "table", function.parameters[0])
        return _result(function, "number")
    _check_type(node.op, found := type_of(value, {}, tables, True), function.parameters[0])
    return _result(function, found)


def _check_event_function(node: Call, tables: Tables, in_aggregate: bool) -> None:
    """Its arguments are columns of one table. Only a number may also be computed from such columns."""
    function = FUNCTIONS[node.op]
    is_table = function.parameters[0] == "table"
    values = node.args[: len(function.parameters) - function.constants]
    is_computed = function.compute is not None
    if not (
        in_aggregate
        and len(node.args) == len(function.parameters)
        and len(tables_of(node)) == 1
        and not columns_of(node)
        and all(isinstance(one, Column) and is_table != bool(one.name) for one in values[is_computed:])
        and not any(calls_in(values, "aggregate", "event"))
    ):
        what = (
            "a table's name"
            if is_table
            else f"{'columns' if values[1:] else 'one column'} of a related table"
        )
        raise UserError(f"{node.op} takes {what}, inside an aggregate, as in {function.example}.")
    _kinds_in(tables_of(node)[0], tables)
    for arg, wanted in zip(node.args, function.parameters, strict=True):
        if not _is_constant(node.op, arg, wanted):
            _check_type(node.op, "table" if is_table else type_of(arg, {}, tables, True), wanted)


def _parameters(node: Call) -> tuple[str, ...]:
    declared, repeats = FUNCTIONS[node.op].parameters, FUNCTIONS[node.op].repeats
    extra = len(node.args) - len(declared)
    if extra < 0 or (extra and not repeats):
        raise UserError(
            f"{node.op} takes {'at least ' if repeats else ''}{len(declared)} argument(s), not {len(node.args)}."
        )
    return (*declared, *[declared[-1]] * extra)


def _check_type(op: str, found: str, wanted: str) -> None:
    if found not in wanted.replace("any", "number|text|time").split("|"):
        raise UserError(f"{op} takes a {wanted.replace('|', ' or a ')}, not a {found}.")


def _is_constant(op: str, arg: Expression, wanted: str) -> bool:
    """Whether a parameter is one that is written into the formula. Raises if ``arg`` is not such a constant."""
    value = constant_of(arg)
    text, number = (value if isinstance(value, str) else ""), (value if isinstance(value, float) else -1.0)
    if wanted in _MOST:
        fits, words = (
            number.is_integer() and 1 <= number <= _MOST[wanted],
            f"a whole number from 1 to {_MOST[wanted]}",
        )
    elif wanted == "share":
        fits, words = 0 <= number <= 1, "a share from 0 to 1, such as 0.9"
    elif wanted == "span":
        fits, words = isinstance(value, Span), "a length of time, such as 30d"
    elif wanted == "word":
        fits, words = bool(re.fullmatch("[a-z0-9]+", text)), "a quoted word of lower-case letters and digits"
    elif wanted == "phrase":
        fits, words = (
            text.isprintable() and 1 <= len(text) <= 100,
            "a quoted text of 1 to 100 printable characters",
        )
    elif wanted == "zone":
        fits, words = is_zone(text), "a quoted time zone, such as 'America/New_York'"
    else:
        return False
    if not fits:
        raise UserError(f"{op} takes {words}.")
    return True


def _check_lookup(node: Call) -> None:
    if any(calls_in(node.args, "lookup")):
        raise UserError(f"{node.op} cannot hold another statistic.")
    args = node.args
    if node.op == "target_rate_by":
        if not isinstance(args[0], Constant):
            raise UserError("target_rate_by takes a quoted class label first.")
        args = args[1:]
    if not all(map(reads_a_column, args)):
        raise UserError(f"Each argument of {node.op} must read a column.")
