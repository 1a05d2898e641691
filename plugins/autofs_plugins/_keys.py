"""What rows can be grouped by."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from autofs.plugin import Column, Expression, Screen, call
from autofs_plugins._local_time import local_time

_MOST_KEYS = 60
# A fold that begins within a day lets a few rows find their date.
_LEAST_RECURRING = 0.1


@dataclass(frozen=True)
class Key:
    node: Expression
    column: str
    levels: int


def find_keys(screen: Screen) -> list[Key]:
    """Categories, numbers whose values repeat, and parts of dates, the most important first."""
    keys, frame = [], screen.frame
    for name in screen.columns("number", "boolean", "category", "text", "datetime")[: 2 * _MOST_KEYS]:
        column, kind = Column(name), screen.context.kinds[name]
        nodes: list[Expression] = [column]
        if kind == "datetime":
            nodes = [
                call(part, local_time(screen.context, name)) for part in ("date", "hour", "weekday", "month")
            ]
            counts = [values.n_unique() for values in screen.values(nodes)]
        else:
            counts = [frame.get_column(name).n_unique()]
        # A number is a key only if its values repeat like codes. For text, any repeat may be telling.
        most = frame.height * (0.3 if kind == "number" else 0.9)
        keys += [
            Key(node, name, count) for node, count in zip(nodes, counts, strict=True) if 1 < count <= most
        ]
    return [key for key in keys if _recurs(screen, key.node)][:_MOST_KEYS]


def _recurs(screen: Screen, node: Expression) -> bool:
    """Whether later rows, or those of other groups, can be looked up by it. They cannot by their date."""
    if not (screen.context.time or screen.context.group) or not screen.cv:
        return True
    (values,) = screen.values([node])
    train, test = (values.filter(np.isin(screen.rows, side)) for side in screen.cv[-1])
    return test.is_in(train.implode()).sum() > _LEAST_RECURRING * len(test)


def repeating_numbers(screen: Screen, keys: Sequence[Key]) -> list[Expression]:
    """Numbers with too many values to be keys, but whose exact values still recur, as round prices do."""
    taken = {key.column for key in keys}
    names = [name for name in screen.columns("number")[:_MOST_KEYS] if name not in taken]
    return [
        Column(name)
        for name in names
        if screen.frame.get_column(name).drop_nulls().is_duplicated().sum() > screen.frame.height / 5
        and _recurs(screen, Column(name))
    ]


def crosses(keys: Sequence[Key], order: int) -> Iterator[tuple[Key, ...]]:
    """Combinations of keys, those of the most important keys first."""
    for i, last in enumerate(keys):
        for others in combinations(keys[:i], order - 1):
            yield (*others, last)
