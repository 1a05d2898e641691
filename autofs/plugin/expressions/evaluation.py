"""An expression as a polars expression, or as a function of one row."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

import polars as pl

from autofs.plugin.expressions.lookups import STATISTICS, Lookup, keys_of
from autofs.plugin.expressions.operators import OPERATORS
from autofs.plugin.expressions.tree import Call, Column, Constant, Expression

Row = Mapping[str, Any]
Leaves = Callable[[Column | Call], pl.Series]


def evaluate(nodes: list[Expression], leaves: Leaves) -> list[pl.Series]:
    """The values of expressions, given those of their columns and lookups. Numbers come out finite or null."""
    inputs: dict[Column | Call, str] = {}

    def build(node: Expression) -> pl.Expr:
        if isinstance(node, Constant):
            return pl.lit(node.value, pl.String if isinstance(node.value, str) else pl.Float64)
        if isinstance(node, Column) or node.op in STATISTICS:
            # Inputs go by number, since polars reads names such as "*" and "^a$" as patterns.
            return pl.col(inputs.setdefault(node, str(len(inputs))))
        operator = OPERATORS[node.op]
        if operator.parameters[-1] in ("word", "count"):
            return operator.column(build(node.args[0]), node.args[1].value)  # type: ignore[union-attr]
        return operator.column(*map(build, node.args))

    expressions = [build(node).alias(str(i)) for i, node in enumerate(nodes)]
    frame = pl.DataFrame({name: _as_input(leaves(leaf)) for leaf, name in inputs.items()})
    return [_finite(series) for series in frame.select(expressions).get_columns()]


def _as_input(series: pl.Series) -> pl.Series:
    return series.cast(pl.Float64) if series.dtype == pl.Boolean else series


def _finite(series: pl.Series) -> pl.Series:
    if series.dtype != pl.Float64 or (finite := series.is_finite()).all():
        return series
    return series.set(~finite.fill_null(True), None)


def compile_row(node: Expression, lookups: Mapping[Call, Lookup]) -> Callable[[Row], Any]:
    """A function from a parsed row to the value that ``evaluate`` gives it."""
    compute = _compile(node, lookups)

    def finite(row: Row) -> Any:
        value = compute(row)
        if isinstance(value, bool):
            return float(value)
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return finite


def _compile(node: Expression, lookups: Mapping[Call, Lookup]) -> Callable[[Row], Any]:
    if isinstance(node, Column):
        return itemgetter(node.name)
    if isinstance(node, Constant):
        constant = node.value
        return lambda _: constant
    if node.op in STATISTICS:
        keys, find = [compile_row(key, lookups) for key in keys_of(node)], lookups[node].find_one
        return lambda row: find(tuple([key(row) for key in keys]))
    operator, args = OPERATORS[node.op], [_compile(arg, lookups) for arg in node.args]
    function, strict = operator.value, operator.strict

    def apply(row: Row) -> Any:
        values = [arg(row) for arg in args]
        if strict and None in values:
            return None
        try:
            value = function(*values)
        except (ValueError, OverflowError):
            return None
        return float(value) if isinstance(value, int) else value

    return apply
