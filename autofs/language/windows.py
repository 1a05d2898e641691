"""The parts of an aggregate's tree.

``sum(lines.amount where lines.quantity > 1, last 90d)`` is the tree ``sum(where(value, condition), last(90, 'd'))``.
A table's bare name is its column ``""``. A related column outside an aggregate stands for its ``latest`` value. An
aggregate inside another is a value of each of the outer one's events.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from autofs.errors import UserError
from autofs.language.function import Function
from autofs.language.functions import FUNCTIONS, role_of
from autofs.language.spans import Span, Window
from autofs.language.tree import Call, Column, Constant, Expression, walk
from autofs.table.calendar.units import SPAN_UNITS

# A column of a source, or a call that reads other rows.
Leaf = Column | Call
# Engines take whole numbers up to this.
_MOST_TIMES = 1e9
# Each request for one row asks about the same trees again.
_REMEMBERED = 4096


class Aggregate(NamedTuple):
    """``constants`` are the function's own, and ``by`` the columns that events must share with the row.

    Each of ``matches`` is a column of the events, and the row's column or lookup that it must equal.
    """

    function: Function
    value: Expression
    condition: Expression | None
    constants: tuple[Any, ...]
    by: tuple[str, ...]
    window: Window
    matches: tuple[tuple[Column, Column], ...] = ()

    @classmethod
    def of(cls, node: Leaf) -> "Aggregate":
        """Raises ``UserError`` if the tree does not have an aggregate's form."""
        op, args = ("latest", (node,)) if isinstance(node, Column) else node
        return cls._of(FUNCTIONS[op], args)

    @classmethod
    @lru_cache(_REMEMBERED)
    def _of(cls, function: Function, args: tuple[Expression, ...]) -> "Aggregate":
        op = function.name
        first, constants, rest = (
            args[:1],
            args[1 : len(function.parameters)],
            args[len(function.parameters) :],
        )
        parts = {part.op: part.args for part in rest if isinstance(part, Call)}
        if "next" in parts:
            raise UserError(
                "next reads the future, so only the target of a question, with data.entity, may have it."
            )
        by = parts.pop("by", None)
        window = _window(parts)
        shared = tuple(key.name for key in by or () if isinstance(key, Column) and not key.table)
        matches = tuple(filter(None, map(_match, by or ())))
        if (
            len(args) < len(function.parameters)
            or len(parts) + (by is not None) < len(rest)
            or window is None
            or (parts and function.window)
            or len(shared) + len(matches) < len(by or ())
        ):
            more = "" if function.window else ", and then a window such as last 5 or last 90d"
            raise UserError(f"{op} takes a value of a related table{more}, as in {function.example}.")
        is_filtered = isinstance(first[0], Call) and first[0].op == "where"
        value, condition = first[0].args if is_filtered else (first[0], None)  # type: ignore[union-attr]
        written = tuple(map(constant_of, constants))
        if function.window and None not in written:
            window = function.window(*written)
        return cls(function, value, condition, written, shared, window, matches)

    @property
    def read(self) -> list[Expression]:
        """What it computes of each event."""
        return [self.value] if self.condition is None else [self.value, self.condition]

    @property
    def is_of_rows(self) -> bool:
        """Its value is a table's bare name."""
        return isinstance(self.value, Column) and not self.value.name

    @property
    def reads_age(self) -> bool:
        return any(isinstance(part, Call) and part.op == "age" for part in self.parts)

    @property
    def parts(self) -> list[Leaf]:
        """What a source must give of each event: columns, functions of events, and inner aggregates."""
        return [part for node in self.read for part in given_in(node)]


def given_in(node: Expression) -> Iterator[Leaf]:
    """The parts of an event's value that are not computed from its other parts."""
    if isinstance(node, Call) and role_of(node) not in ("aggregate", "event"):
        for arg in node.args:
            yield from given_in(arg)
    elif not isinstance(node, Constant):
        yield node


def _match(node: Expression) -> tuple[Column, Column] | None:
    match node:
        case Call("equal", (Column() as own, Column() as other)) if own.table and own.name and other.name:
            return own, other
    return None


def constant_of(node: Expression) -> Any:
    """The value of a constant or a span that is written in a formula, or None."""
    if isinstance(node, Call):
        return _span(node.args) if node.op == "span" else None
    return node.value if isinstance(node, Constant) else None


def _span(args: tuple[Expression, ...]) -> Span | None:
    match args:
        case (Constant(float(length)), Constant(str(unit))) if length > 0 and unit in SPAN_UNITS:
            return Span(length, unit)
    return None


def _count(args: tuple[Expression, ...]) -> int | None:
    match args:
        case (Constant(float(count)),) if count.is_integer() and count >= 1:
            return int(min(count, _MOST_TIMES))
    return None


def _window(parts: dict[str, tuple[Expression, ...]]) -> Window | None:
    fields: dict[str, Any] = {}
    for word, args in parts.items():
        of_values = args[1:] in ((Constant("values"),), (Constant("value"),))
        if word == "last" and (of_values or not args[1:]):
            fields |= {"count": _count(args[:1]), "of_values": of_values}
        else:
            fields[word] = _count(args) if word == "skip" else _span(args) if word in Window._fields else None
    is_odd = ("skip" in fields and "count" not in fields) or ("within" in parts and "last" in parts)
    return None if is_odd or None in fields.values() else Window(**fields)


def aggregates_in(nodes: Iterable[Expression]) -> Iterator[Leaf]:
    """The aggregates in these expressions, and the related columns that stand outside any."""
    for node in nodes:
        if isinstance(node, Call):
            yield from [node] if role_of(node) == "aggregate" else aggregates_in(node.args)
        elif isinstance(node, Column) and node.table:
            yield node


@lru_cache(_REMEMBERED)
def tables_of(node: Expression) -> tuple[str, ...]:
    """The sources that an expression names, each once."""
    return tuple(dict.fromkeys(part.table for part in walk(node) if isinstance(part, Column) and part.table))


def leaves_of(nodes: Iterable[Leaf]) -> tuple[Leaf, ...]:
    """The ``parts`` of these aggregates that are the same for every row that reads them, each once."""
    parts = (part for node in nodes for part in Aggregate.of(node).parts)
    return tuple(
        dict.fromkeys(part for part in parts if (part.name if isinstance(part, Column) else part.op != "age"))
    )


def column_of(leaf: Leaf) -> Column:
    """A column, or the first that a function of events reads."""
    return next(part for part in walk(leaf) if isinstance(part, Column))
