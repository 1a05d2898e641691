"""An expression as a polars expression, or as a function of one row."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import polars as pl

from autofs.errors import UserError
from autofs.language.functions import FUNCTIONS, role_of
from autofs.language.lookups import Lookup, keys_of
from autofs.language.series import series_in
from autofs.language.tree import Call, Column, Constant, Expression
from autofs.language.windows import aggregates_in, constant_of
from autofs.scoring.splits import Split

# By name, a row's own values. By node, those of its aggregates and its functions of series.
Row = Mapping[Any, Any]
Leaves = Callable[[Column | Call], pl.Series]


class RelatedValues(Protocol):
    """Gives the values of aggregates, and of the functions of series. Training rows come with their folds."""

    def __call__(
        self, rows: pl.DataFrame, nodes: Sequence[Column | Call], cv: Sequence[Split] = (), /
    ) -> Mapping[Column | Call, pl.Series]: ...


def from_other_rows(nodes: Sequence[Expression]) -> list[Column | Call]:
    """The aggregates and the functions of series in these expressions, each once."""
    return list(dict.fromkeys([*aggregates_in(nodes), *series_in(nodes)]))


def related_values(
    nodes: Sequence[Expression], frame: pl.DataFrame, related: RelatedValues | None, cv: Sequence[Split] = ()
) -> dict[Column | Call, pl.Series]:
    """All the aggregates in these expressions at once, so that each table is read only once."""
    if not (wanted := from_other_rows(nodes)):
        return {}
    if related is None:
        raise UserError("A formula reads a related table, and there is none. Name it under data.related.")
    return dict(related(frame, wanted, cv))


def evaluate(nodes: list[Expression], leaves: Leaves) -> list[pl.Series]:
    """The values of expressions, given those of their columns, lookups and aggregates. Numbers are finite or null.

    Each level of the trees is one call to polars, so a part that is used twice is computed once.
    """
    # Columns go by number, since polars reads names such as "*" and "^a$" as patterns.
    slots: dict[Expression, tuple[str, int]] = {}
    inputs: list[pl.Series] = []
    levels: dict[int, list[pl.Expr]] = {}

    def place(node: Expression) -> tuple[str, int]:
        """The name of a node's column, and the level that computes it."""
        if node in slots:
            return slots[node]
        if isinstance(node, Constant):
            level, expression = 1, _literal(node)
        elif isinstance(node, Column) or role_of(node) != "row":
            name = str(len(slots))
            inputs.append(_finite(_as_input(leaves(node).alias(name))))
            return slots.setdefault(node, (name, 0))
        else:
            args, written = arguments(node)
            placed = [place(arg) for arg in args]
            level = 1 + max(below for _, below in placed)
            expression = FUNCTIONS[node.op].polars(*(pl.col(name) for name, _ in placed), *written)
        name = str(len(slots))
        levels.setdefault(level, []).append(expression.alias(name))
        return slots.setdefault(node, (name, level))

    names = [place(node)[0] for node in nodes]
    frame = pl.DataFrame(inputs)
    for level in sorted(levels):
        made = frame.with_columns(levels[level]).get_columns()[frame.width :]
        frame = frame.hstack([_finite(_as_input(series)) for series in made])
    return [frame.get_column(name) for name in names]


def arguments(node: Call) -> tuple[tuple[Expression, ...], tuple[Any, ...]]:
    """A call's arguments that are computed, and the constants that are written after them."""
    count = len(node.args) - FUNCTIONS[node.op].constants
    return node.args[:count], tuple(map(constant_of, node.args[count:]))


def _literal(node: Constant) -> pl.Expr:
    return pl.lit(node.value, pl.String if isinstance(node.value, str) else pl.Float64)


def _as_input(series: pl.Series) -> pl.Series:
    if series.dtype == pl.Float64:
        return series
    return series.cast(pl.Float64) if series.dtype == pl.Boolean or series.dtype.is_numeric() else series


def _finite(series: pl.Series) -> pl.Series:
    # A sum is the quickest way to see that all is well.
    if series.dtype != pl.Float64 or math.isfinite(series.sum()):
        return series
    return series.set(~series.is_finite().fill_null(True), None)


def compile_row(node: Expression, lookups: Mapping[Call, Lookup]) -> Callable[[Row], Any]:
    """A function from a parsed row to the value that ``evaluate`` gives it."""
    if isinstance(node, Column) or role_of(node) in ("aggregate", "series"):
        name = node.name if isinstance(node, Column) and not node.table else node
        return lambda row: float(value) if isinstance(value := row[name], int) else value
    if isinstance(node, Constant):
        constant = node.value
        return lambda _: constant
    if role_of(node) == "lookup":
        keys, find = [compile_row(key, lookups) for key in keys_of(node)], lookups[node].find_one
        return lambda row: find(tuple([key(row) for key in keys]))
    function, strict, (computed, written) = (
        FUNCTIONS[node.op].value,
        FUNCTIONS[node.op].strict,
        arguments(node),
    )
    assert function is not None
    args = [compile_row(arg, lookups) for arg in computed]

    def apply(row: Row) -> Any:
        values = [arg(row) for arg in args]
        if strict and None in values:
            return None
        try:
            value = function(*values, *written)
        except (ValueError, OverflowError):
            return None
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return apply
