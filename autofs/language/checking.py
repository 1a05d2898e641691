"""Whether an expression makes sense on a table, and the type of its result."""

from __future__ import annotations

import re
from collections.abc import Mapping

from autofs.errors import UserError, nearest
from autofs.language.aggregates import AGGREGATES, SPAN_UNITS, Aggregate, tables_of
from autofs.language.lookups import STATISTICS, lookups_in
from autofs.language.operators import OPERATORS, Parameter, Type
from autofs.language.series import MOST_SEASONS, MOST_STEPS, OF_TIME, SERIES, SeriesValue
from autofs.language.tree import (
    Call,
    Column,
    Constant,
    Expression,
    columns_of,
    reads_a_column,
    walk,
)
from autofs.problem.target_transform import MARKS
from autofs.table.calendar.zones import is_zone
from autofs.terms import Kind

_TYPES: dict[Kind, Type] = {"number": "number", "boolean": "number", "datetime": "time"}


# The kinds of the related tables' columns. Under the name "" are those of a forecast's series, with its target.
Tables = Mapping[str, Mapping[str, Kind]]
NO_TABLES: Tables = {}


def type_of(node: Expression, kinds: Mapping[str, Kind], tables: Tables = NO_TABLES) -> Type:
    """The type of an expression's result. Raises ``UserError`` if it is not a valid one."""
    if isinstance(node, Column):
        kinds = _kinds_in(node.table, tables) if node.table else kinds
        if node.name not in kinds:
            place = f" in the table {node.table!r}" * bool(node.table)
            raise UserError(f"There is no column {node.name!r}{place}. {nearest(node.name, kinds)}")
        return _TYPES.get(kinds[node.name], "text")
    if isinstance(node, Constant):
        return "text" if isinstance(node.value, str) else "number"
    if node.op in AGGREGATES:
        return _type_of_aggregate(node, tables)
    if node.op in SERIES:
        _check_series_function(node, tables)
        return "number"
    types = [type_of(arg, kinds, tables) for arg in node.args]
    if node.op in (*MARKS, "relative"):
        inner = (part.op for part in walk(node) if isinstance(part, Call) and part is not node)
        if types != ["number"] or any(op in (*MARKS, "relative") for op in inner):
            raise UserError(f"{node.op} takes one number, which is not itself relative or marked.")
        return "number"
    for arg, found, wanted in zip(node.args, types, _parameters(node), strict=True):
        _check_argument(node.op, arg, found, wanted)
    if node.op in ("equal", "unequal") and types[0] != types[1]:
        raise UserError(f"A {types[0]} cannot be compared with a {types[1]}.")
    if node.op in STATISTICS:
        _check_lookup(node)
        return "number"
    return OPERATORS[node.op].result


def _check_series_function(node: Call, tables: Tables) -> None:
    if "" not in tables:
        raise UserError(f"{node.op} belongs to a forecast. Give one with --horizon, or data.horizon.")
    lengths = [arg.value if isinstance(arg, Constant) else None for arg in node.args[1:]]
    second = MOST_SEASONS if node.op.startswith("seasonal_") else MOST_STEPS
    limits = (MOST_STEPS, second, MOST_STEPS)[: SERIES[node.op].lengths]
    if len(node.args) != 1 + len(limits) or not all(
        isinstance(length, float) and length.is_integer() and 1 <= length <= most
        for length, most in zip(lengths, limits, strict=True)
    ):
        wanted = "".join(f", then a whole number from 1 to {most:,}" for most in limits)
        raise UserError(f"{node.op} takes {'the time' if node.op in OF_TIME else 'a value'}{wanted}.")
    first = node.args[0]
    if isinstance(first, Call) and first.op == "alike":
        if not first.args or not all(isinstance(key, Column) and not key.table for key in first.args[1:]):
            raise UserError("alike takes a value, and then the columns that rows are alike in.")
        for key in first.args[1:]:
            type_of(key, tables[""])
    value = SeriesValue.of(node).value
    found = type_of(value, tables[""])
    is_plain = all(part.op in OPERATORS for part in walk(value) if isinstance(part, Call))
    if not (is_plain and reads_a_column(value) and (found == "number" or node.op in OF_TIME)):
        raise UserError(f"{node.op} reads a number that is computed from one row's own columns.")


def _kinds_in(table: str, tables: Tables) -> Mapping[str, Kind]:
    if table not in tables:
        hint = nearest(table, names) if (names := [*filter(None, tables)]) else "Name it under data.related."
        raise UserError(f"There is no related table {table!r}. {hint}")
    return tables[table]


def _type_of_aggregate(node: Call, tables: Tables) -> Type:
    windows = node.args[1:]
    if not node.args or len(windows) > (node.op != "latest") or not all(map(_is_window, windows)):
        window = ", and then a window such as last 5 or last 90d" * (node.op != "latest")
        raise UserError(f"{node.op} takes a value of a related table{window}.")
    _, value, condition, _ = Aggregate.of(node)
    if not tables_of(node) or columns_of(node):
        raise UserError(f"{node.op} reads only columns of related tables, written as table.column.")
    if condition is not None and _type_of_event(condition, tables) != "number":
        raise UserError("After where comes a condition, such as orders.status = 'paid'.")
    is_table = isinstance(value, Column) and not value.name and _kinds_in(value.table, tables) is not None
    found = "table" if is_table else _type_of_event(value, tables)
    if found not in AGGREGATES[node.op]:
        raise UserError(f"{node.op} takes a {' or a '.join(AGGREGATES[node.op])}, not a {found}.")
    return found if found != "table" and node.op in ("min", "max", "latest") else "number"


def _type_of_event(node: Expression, tables: Tables) -> Type:
    """The type of an expression inside an aggregate, where ``rank`` of a number is a number."""

    def unranked(part: Expression) -> Expression:
        if not isinstance(part, Call):
            return part
        if part.op in (*AGGREGATES, *STATISTICS, *SERIES, *MARKS, "relative"):
            raise UserError(f"An aggregate cannot hold {part.op}.")
        if part.op == "rank" and [type(arg) for arg in part.args] != [Column]:
            raise UserError("rank takes one column of a related table.")
        return Call("abs" if part.op == "rank" else part.op, tuple(map(unranked, part.args)))

    return type_of(unranked(node), {}, tables)


def _is_window(node: Expression) -> bool:
    match node:
        case Call("last", (Constant(float(count)),)):
            return count.is_integer() and count >= 1
        case Call("last", (Constant(float(length)), Constant(str(unit)))):
            return length > 0 and unit in SPAN_UNITS
    return False


def _parameters(node: Call) -> tuple[Parameter, ...]:
    if node.op in STATISTICS:
        declared, repeats = (*STATISTICS[node.op].leading, "any"), True
    elif node.op in OPERATORS:
        declared, repeats = OPERATORS[node.op].parameters, OPERATORS[node.op].repeats
    else:
        raise UserError(
            f"There is no function {node.op!r}. {nearest(node.op, [*OPERATORS, *STATISTICS, *AGGREGATES, *SERIES])}"
        )
    extra = len(node.args) - len(declared)
    if extra < 0 or (extra and not repeats):
        raise UserError(
            f"{node.op} takes {'at least ' * repeats}{len(declared)} argument(s), not {len(node.args)}."
        )
    return (*declared, *[declared[-1]] * extra)


def _check_argument(op: str, arg: Expression, found: Type, wanted: Parameter) -> None:
    value = arg.value if isinstance(arg, Constant) else None
    if wanted == "word":
        if not (isinstance(value, str) and re.fullmatch("[a-z0-9]+", value)):
            raise UserError(f"{op} takes a quoted word of lower-case letters and digits.")
    elif wanted == "phrase":
        if not (isinstance(value, str) and value.isprintable() and 1 <= len(value) <= 100):
            raise UserError(f"{op} takes a quoted text of 1 to 100 printable characters.")
    elif wanted == "zone":
        if not (isinstance(value, str) and is_zone(value)):
            raise UserError(f"{op} takes a quoted time zone, such as 'America/New_York'.")
    elif most := {"count": 1000, "place": 9}.get(wanted):
        if not (isinstance(value, float) and value.is_integer() and 1 <= value <= most):
            raise UserError(f"{op} takes a whole number from 1 to {most}.")
    elif wanted not in ("any", found):
        raise UserError(f"{op} takes a {wanted}, not a {found}.")


def _check_lookup(node: Call) -> None:
    if any(lookups_in(arg) for arg in node.args):
        raise UserError(f"{node.op} cannot hold another statistic.")
    args = node.args
    if node.op == "target_rate_by":
        if not isinstance(args[0], Constant):
            raise UserError("target_rate_by takes a quoted class label first.")
        args = args[1:]
    if not all(map(reads_a_column, args)):
        raise UserError(f"Each argument of {node.op} must read a column.")
