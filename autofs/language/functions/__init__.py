"""Every function of the language by name: the bundled ones, each defined once in a file here, and those of plugins."""

from collections.abc import Iterable, Iterator

from autofs.language.function import Function, Role
from autofs.language.functions.aggregates import AGGREGATES
from autofs.language.functions.lookups import LOOKUPS
from autofs.language.functions.numbers import NUMBERS
from autofs.language.functions.series import SERIES
from autofs.language.functions.strings import STRINGS
from autofs.language.functions.times import TIMES
from autofs.language.tree import Call, Expression, walk

BUNDLED: dict[str, Function] = {
    one.name: one for one in (*NUMBERS, *TIMES, *STRINGS, *LOOKUPS, *AGGREGATES, *SERIES)
}
# The parts of a call that look like functions in a tree, and other spellings.
RESERVED = ("where", "by", "last", "next", "within", "ago", "skip", "span", "alike", "ln", "pow")
FUNCTIONS = dict(BUNDLED)


def add_functions(functions: Iterable[Function]) -> None:
    """Make plugins' functions known in this process. Each replaces an earlier one of its name."""
    FUNCTIONS.update({one.name: one for one in functions})


def role_of(node: Expression) -> Role | None:
    """None for a column, a constant, or a call of no function."""
    return FUNCTIONS[node.op].role if isinstance(node, Call) and node.op in FUNCTIONS else None


def calls_in(nodes: Iterable[Expression], *roles: Role) -> Iterator[Call]:
    """The calls of functions with these roles, wherever they stand."""
    parts = (part for node in nodes for part in walk(node))
    return (part for part in parts if isinstance(part, Call) and role_of(part) in roles)


def added_in(nodes: Iterable[Expression]) -> list[str]:
    """The names of the plugins' functions that these expressions call."""
    return list(dict.fromkeys(one.op for one in calls_in(nodes, "row", "aggregate") if one.op not in BUNDLED))


def lacking_sql(node: Expression, dialect: str) -> list[str]:
    """The functions in an expression that have no form in this dialect. The window itself gives an event's age."""
    called = (one.op for one in calls_in([node], "row", "aggregate", "event"))
    return [op for op in called if op != "age" and not FUNCTIONS[op].sql_in(dialect)]
