"""Whether an expression makes sense on a table, and the type of its result."""

from __future__ import annotations

import re
from collections.abc import Mapping

from autofs.errors import UserError, nearest
from autofs.plugin.expressions.lookups import STATISTICS, lookups_in
from autofs.plugin.expressions.operators import OPERATORS, Parameter, Type
from autofs.plugin.expressions.tree import Call, Column, Constant, Expression, columns_of
from autofs.terms import Kind

_TYPES: dict[Kind, Type] = {"number": "number", "boolean": "number", "datetime": "time"}


def type_of(node: Expression, kinds: Mapping[str, Kind]) -> Type:
    """The type of an expression's result. Raises ``UserError`` if it is not a valid one."""
    if isinstance(node, Column):
        if node.name not in kinds:
            raise UserError(f"There is no column {node.name!r}. {nearest(node.name, kinds)}")
        return _TYPES.get(kinds[node.name], "text")
    if isinstance(node, Constant):
        return "text" if isinstance(node.value, str) else "number"
    types = [type_of(arg, kinds) for arg in node.args]
    for arg, found, wanted in zip(node.args, types, _parameters(node), strict=True):
        _check_argument(node.op, arg, found, wanted)
    if node.op in ("equal", "unequal") and types[0] != types[1]:
        raise UserError(f"A {types[0]} cannot be compared with a {types[1]}.")
    if node.op in STATISTICS:
        _check_lookup(node)
        return "number"
    return OPERATORS[node.op].result


def _parameters(node: Call) -> tuple[Parameter, ...]:
    if node.op in STATISTICS:
        declared, repeats = (*STATISTICS[node.op].leading, "any"), True
    elif node.op in OPERATORS:
        declared, repeats = OPERATORS[node.op].parameters, OPERATORS[node.op].repeats
    else:
        raise UserError(f"There is no function {node.op!r}. {nearest(node.op, [*OPERATORS, *STATISTICS])}")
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
    if not all(columns_of(arg) for arg in args):
        raise UserError(f"Each argument of {node.op} must read a column.")
