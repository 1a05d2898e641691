"""Whether an expression makes sense on a table, and the type of its result."""

from __future__ import annotations

import re
from collections.abc import Mapping

from autofs.errors import UserError, nearest
from autofs.plugin.expressions.aggregates import AGGREGATES, SPAN_UNITS, Aggregate, tables_of
from autofs.plugin.expressions.lookups import STATISTICS, lookups_in
from autofs.plugin.expressions.operators import OPERATORS, Parameter, Type
from autofs.plugin.expressions.tree import Call, Column, Constant, Expression, columns_of, reads_a_column
from autofs.terms import Kind

_TYPES: dict[Kind, Type] = {"number": "number", "boolean": "number", "datetime": "time"}


# The kinds of the related tables' columns.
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
    types = [type_of(arg, kinds, tables) for arg in node.args]
    for arg, found, wanted in zip(node.args, types, _parameters(node), strict=True):
        _check_argument(node.op, arg, found, wanted)
    if node.op in ("equal", "unequal") and types[0] != types[1]:
        raise UserError(f"A {types[0]} cannot be compared with a {types[1]}.")
    if node.op in STATISTICS:
        _check_lookup(node)
        return "number"
    return OPERATORS[node.op].result


def _kinds_in(table: str, tables: Tables) -> Mapping[str, Kind]:
    if table not in tables:
        hint = nearest(table, tables) if tables else "Name it under data.related."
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
        if part.op in AGGREGATES or part.op in STATISTICS:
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
            f"There is no function {node.op!r}. {nearest(node.op, [*OPERATORS, *STATISTICS, *AGGREGATES])}"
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
    elif wanted == "count":
        if not (isinstance(value, float) and value.is_integer() and 1 <= value <= 1000):
            raise UserError(f"{op} takes a whole number from 1 to 1000.")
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
