"""Names for aggregates, which say each path once."""

from __future__ import annotations

from collections.abc import Mapping

from autofs.plugin import Call, Column, Expression, call, name_of, walk
from autofs_plugins.related.variants import moved

_WORDS = {"subtract": "minus", "divide": "per"}


def short_name(node: Expression, names: Mapping[Expression, str]) -> str:
    """``names`` are those that some candidates came with."""
    if node in names:
        return names[node]
    if isinstance(node, Call) and node.op in _WORDS and _paths(node.args[0]) != _paths(node.args[1]):
        first, second = node.args
        own, theirs = _paths(first), _paths(second)
        is_mirrored = len(own) == len(theirs) and _bare(first) == _bare(second)
        other = theirs[0] if is_mirrored and theirs else short_name(second, names)
        return f"{short_name(first, names)}_{_WORDS[node.op]}_{other}"
    return name_of(_said_once(node, set()))


def _paths(node: Expression) -> list[str]:
    return [*dict.fromkeys(part.table for part in walk(node) if isinstance(part, Column) and part.table)]


def _bare(node: Expression) -> Expression:
    keys = {part.name: "" for part in walk(node) if isinstance(part, Column) and not part.table}
    return moved(node, {name: str(at) for at, name in enumerate(_paths(node))}, keys)


def _said_once(node: Expression, said: set[str]) -> Expression:
    """With a path's later columns by their own names, and a longer path by its further steps."""
    if isinstance(node, Call):
        return call(node.op, *(_said_once(arg, said) for arg in node.args))
    if not isinstance(node, Column) or not node.table:
        return node
    before = max((one for one in said if f"{node.table}__".startswith(f"{one}__")), key=len, default="")
    said.add(node.table)
    return Column(
        node.name or ("rows" if before == node.table else ""), node.table.removeprefix(before).lstrip("_")
    )
