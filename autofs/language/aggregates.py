"""The functions of the language that read the rows of a related table from before a row's time.

``sum(lines.amount where lines.quantity > 1, last 90d)`` is the tree ``sum(where(value, condition), last(90, 'd'))``.
A table's bare name is its column ``""``. A related column outside an aggregate stands for its ``latest`` value.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from autofs.language.tree import Call, Column, Expression, walk

# Each function, with the types that it takes. A table stands for its rows.
AGGREGATES = {
    "count": ("table", "number", "text", "time"),
    "distinct": ("number", "text", "time"),
    "sum": ("number",),
    "mean": ("number",),
    "std": ("number",),
    "min": ("number", "time"),
    "max": ("number", "time"),
    "latest": ("number", "text", "time"),
    "time_since_first": ("table",),
    "time_since_last": ("table",),
}
# The length of each unit of a span: in microseconds, or in the units of a time that is a plain number.
SPAN_UNITS = {"s": 1e6, "min": 6e7, "h": 3.6e9, "d": 8.64e10, "w": 6.048e11, "units": 1.0}


class Window(NamedTuple):
    """The last ``length`` units of time or, with no unit, the last ``length`` different times."""

    length: float
    unit: str | None = None


class Aggregate(NamedTuple):
    """The parts of an aggregate's tree. With no window it reads all the past."""

    function: str
    value: Expression
    condition: Expression | None
    window: Window | None

    @classmethod
    def of(cls, node: Any) -> "Aggregate":
        if isinstance(node, Column) or node.op == "latest":
            return cls("latest", node if isinstance(node, Column) else node.args[0], None, Window(1))
        value, *last = node.args
        is_filtered = isinstance(value, Call) and value.op == "where"
        window = Window(*(part.value for part in last[0].args)) if last else None
        return cls(node.op, *(value.args if is_filtered else (value, None)), window)  # type: ignore[call-arg]


def related_in(nodes: Iterable[Expression]) -> Iterator[Column | Call]:
    """The aggregates in these expressions, and the related columns that stand outside any."""
    for node in nodes:
        if isinstance(node, Call):
            yield from [node] if node.op in AGGREGATES else related_in(node.args)
        elif isinstance(node, Column) and node.table:
            yield node


def tables_of(node: Expression) -> list[str]:
    """The related tables that an expression names, each once."""
    return list(dict.fromkeys(part.table for part in walk(node) if isinstance(part, Column) and part.table))
