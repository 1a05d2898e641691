"""The parts of a call that reads other steps of a row's series, as they were known at its origin.

A row's origin is the last step whose target its forecast may know. The target and the observed columns are read up to
there, and the columns that are known ahead up to a horizon later.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from autofs.language.functions import FUNCTIONS, calls_in
from autofs.language.tree import Call, Column, Expression


class SeriesValue(NamedTuple):
    """A value of the row's own series or, with ``keys``, its mean over the rows that are alike in them."""

    value: Expression
    keys: tuple[str, ...] | None

    @classmethod
    def of(cls, node: Call) -> "SeriesValue":
        first = node.args[0]
        if isinstance(first, Call) and first.op == "alike":
            return cls(first.args[0], tuple(key.name for key in first.args[1:] if isinstance(key, Column)))
        return cls(first, None)


def is_of_time(node: Call) -> bool:
    """Whether it takes the time column in place of a value."""
    return FUNCTIONS[node.op].parameters[0] == "time"


def lengths_of(node: Call) -> list[int]:
    return [int(arg.value) for arg in node.args[1:]]  # type: ignore[union-attr]


def series_in(nodes: Iterable[Expression]) -> Iterator[Call]:
    return calls_in(nodes, "series")
