"""An expression as a formula that parses back to it, and as a name that says what it is."""

from __future__ import annotations

import re

from autofs.language.functions import FUNCTIONS, role_of
from autofs.language.lookups import keys_of
from autofs.language.tree import Call, Column, Constant, Expression, columns_of

KEYWORDS = "AND BETWEEN CASE ELSE END FALSE IN IS NOT NULL OR THEN TRUE WHEN".split()  # noqa: SIM905
# Each infix operator's sign, and how tightly it binds.
_INFIX = {
    "either": ("or", 1),
    "both": ("and", 2),
    "equal": ("=", 3),
    "unequal": ("<>", 3),
    "greater": (">", 3),
    "greater_equal": (">=", 3),
    "less": ("<", 3),
    "less_equal": ("<=", 3),
    "add": ("+", 4),
    "subtract": ("-", 4),
    "multiply": ("*", 5),
    "divide": ("/", 5),
}
_COMPARISON = 3
_LENGTHS = {
    "last": "last {}",
    "next": "next {}",
    "within": "within {}",
    "skip": "skip {}",
    "ago": "{} ago",
    "span": "{}",
}


def formula(node: Expression) -> str:
    """The text of an expression.

    Examples
    --------
    >>> from autofs.plugin import Column, call
    >>> formula(call("divide", Column("price ($)"), call("add", Column("rooms"), 1)))
    '"price ($)" / (rooms + 1)'
    """
    if isinstance(node, Column):
        return ".".join(_quoted(name) for name in (node.table, node.name) if name) or '""'
    if isinstance(node, Constant):
        if isinstance(node.value, str):
            return "'" + node.value.replace("'", "''") + "'"
        return repr(node.value).removesuffix(".0")
    if node.op == "where":
        return " where ".join(map(formula, node.args))
    if node.op == "by" and len(node.args) == 1:
        return f"by {formula(node.args[0])}"
    if node.op in _LENGTHS and node.args:
        unit = "".join(map(name_of, node.args[1:]))
        return _LENGTHS[node.op].format(
            formula(node.args[0]) + (f" {unit}" if len(unit) > len("min") else unit)
        )
    if node.op not in _INFIX:
        return f"{node.op}({', '.join(map(formula, node.args))})"
    sign, strength = _INFIX[node.op]
    left, right = node.args
    return f"{_operand(left, strength + (strength == _COMPARISON))} {sign} {_operand(right, strength + 1)}"


def _quoted(name: str) -> str:
    plain = re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name) and name.upper() not in KEYWORDS
    return name if plain else '"' + name.replace('"', '""') + '"'


def _operand(node: Expression, strength: int) -> str:
    loose = isinstance(node, Call) and node.op in _INFIX and _INFIX[node.op][1] < strength
    return f"({formula(node)})" if loose else formula(node)


def name_of(node: Expression) -> str:
    """A column name in words, such as ``rooms_per_households``."""
    if isinstance(node, Column):
        return "_".join(filter(None, (node.table, node.name)))
    if isinstance(node, Constant):
        return node.value if isinstance(node.value, str) else f"{node.value:g}"
    parts = [name_of(arg) for arg in node.args]
    if node.op in _LENGTHS:
        return _LENGTHS[node.op].format("".join(parts)).replace(" ", "_")
    if node.op == "where":
        return "_where_".join(parts)
    if node.op in ("by", "alike"):
        # A match is named by the row's side of it.
        keys = (
            [name_of(key.args[1] if isinstance(key, Call) else key) for key in node.args]
            if node.op == "by"
            else parts[1:]
        )
        scope = f"by_{'_and_'.join(keys)}" if keys else "overall"
        return scope if node.op == "by" else f"{parts[0]}_{scope}"
    pattern = FUNCTIONS[node.op].named
    if role_of(node) in ("aggregate", "event"):
        return "_".join(
            [pattern.format(*parts), *parts[len(FUNCTIONS[node.op].parameters) :]]
            if pattern
            else [parts[0], node.op, *parts[1:]]
        )
    if role_of(node) == "lookup" and pattern:
        return pattern.format(*parts, keys="_and_".join(map(name_of, keys_of(node))))
    if node.op in ("subtract", "divide") and (group := _own_mean(*node.args)):
        return f"{parts[0]}_{'minus' if node.op == 'subtract' else 'over'}_mean_by_{group}"
    if node.op in ("subtract", "divide") and (window := _other_window(*node.args)):
        return f"{parts[0]}_{'minus' if node.op == 'subtract' else 'per'}_{window}"
    if node.op in _INFIX:
        # Brackets keep (a + b) * c and a + b * c apart.
        parts = [
            f"({part})" if isinstance(arg, Call) and arg.op in _INFIX else part
            for arg, part in zip(node.args, parts, strict=True)
        ]
    names = columns_of(node) or parts
    listed = "_".join(parts) if len(parts) <= 3 else f"{len(parts)}_from_{names[0]}_to_{names[-1]}"
    return pattern.format(*parts, all=listed) if pattern else "_".join([node.op, *parts])


def _other_window(first: Expression, second: Expression) -> str | None:
    """The second's window, if both are the same aggregate but for that."""
    if not (isinstance(first, Call) and isinstance(second, Call) and role_of(first) == "aggregate"):
        return None
    is_same = (first.op, first.args[0]) == (second.op, second.args[0])
    return "_".join(map(name_of, second.args[1:])) or "ever" if is_same else None


def _own_mean(value: Expression, mean: Expression) -> str | None:
    if isinstance(mean, Call) and mean.op == "mean_by" and mean.args[0] == value:
        return "_and_".join(map(name_of, keys_of(mean)))
    return None
