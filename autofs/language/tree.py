"""An expression, as a small immutable tree."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

MAX_DEPTH = 24
TOO_DEEP = f"A formula may nest {MAX_DEPTH} levels deep. For a long sum, use sum_of(a, b, ...)."


@dataclass(frozen=True)
class Column:
    """A column of the typed table or, with ``table``, of that related table."""

    name: str
    table: str = ""

    def __repr__(self) -> str:
        return f"Column(name={self.name!r}{f', table={self.table!r}' * bool(self.table)})"


@dataclass(frozen=True)
class Constant:
    """A number or a text that is written in a formula."""

    value: float | str

    def __post_init__(self) -> None:
        # A NumPy number would be saved as np.float64(2.0), which is no formula.
        object.__setattr__(self, "value", (str if isinstance(self.value, str) else float)(self.value))


class Call(NamedTuple):
    """A function's name and its arguments, as ``call`` and ``parse`` give them."""

    op: str
    args: tuple["Expression", ...]


Expression = Column | Constant | Call


def call(op: str, *args: Expression | float) -> Call:
    """Apply a function of the language. Plain numbers stand for constants.

    Examples
    --------
    >>> call("add", Column("rooms"), 1)
    Call(op='add', args=(Column(name='rooms'), Constant(value=1.0)))
    """
    return Call(op, tuple(Constant(a) if isinstance(a, int | float | Real) else a for a in args))


def walk(node: Expression) -> Iterator[Expression]:
    """Every node of a tree, children before their parent."""
    if isinstance(node, Call):
        for arg in node.args:
            yield from walk(arg)
    yield node


def depth_of(node: Expression) -> int:
    """How many functions lie inside one another."""
    return 1 + max(map(depth_of, node.args), default=0) if isinstance(node, Call) else 0


def columns_of(node: Expression) -> list[str]:
    """The names of the main table's columns that an expression reads, each once."""
    return list(
        dict.fromkeys(part.name for part in walk(node) if isinstance(part, Column) and not part.table)
    )


def reads_a_column(node: Expression) -> bool:
    return any(isinstance(part, Column) for part in walk(node))


def substituted(node: Expression, columns: Mapping[str, Expression]) -> Expression:
    """The expression with these of its columns written out."""
    if isinstance(node, Call):
        return Call(node.op, tuple(substituted(arg, columns) for arg in node.args))
    return columns.get(node.name, node) if isinstance(node, Column) and not node.table else node
