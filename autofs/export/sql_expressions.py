"""Columns and expressions as the values of a query."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache

from autofs.export.dialects.plain import PlainDialect
from autofs.export.query import Query
from autofs.export.sql_cells import read_boolean, read_label, read_number
from autofs.export.sql_dates import read_time
from autofs.export.sql_plain_cells import PlainReader
from autofs.language.evaluation import arguments
from autofs.language.printing import formula
from autofs.language.tree import Call, Column, Constant, Expression
from autofs.table.kinds.rules import ColumnRule
from autofs.terms import Kind

_READERS = {"number": read_number, "boolean": read_boolean, "datetime": read_time}


def read_column(query: Query, column: ColumnRule) -> str:
    if isinstance(query.dialect, PlainDialect):
        value = PlainReader(query, query.dialect, column).value()
    else:
        value = _READERS.get(column.kind, read_label)(query, column)
    return query.describe(value, f"{formula(Column(column.name))}: {column.kind}")


def read_operand(query: Query, column: ColumnRule) -> str:
    return as_operand(query, read_column(query, column), column.kind)


def as_number(query: Query, time: str, dated: bool) -> str:
    """A time as whole microseconds from 1970, or as the number that it is."""
    return query.let(f"CAST({query.dialect.microseconds(None, time)} AS BIGINT)") if dated else time


def as_operand(query: Query, value: str, kind: Kind | None) -> str:
    """In a formula, yes and no are 1 and 0."""
    return (
        query.let(f"CAST(CAST({value} AS INTEGER) AS {query.dialect.double})") if kind == "boolean" else value
    )


def compiled(query: Query, leaves: Mapping[Expression, str]) -> Callable[[Expression], str]:
    """A function from an expression to its value's name. ``leaves`` has those of columns, lookups and aggregates."""

    @cache
    def value(node: Expression) -> str:
        if isinstance(node, Constant):
            # A value of its own, or PostgreSQL would work out ln(0) while planning, whatever guards it.
            kind = query.dialect.string if isinstance(node.value, str) else query.dialect.double
            return query.read(f"CAST({query.dialect.literal(node.value)} AS {kind})")
        if node in leaves or not isinstance(node, Call):
            return leaves[node]
        args, written = arguments(node)
        return query.describe(query.apply(node.op, *map(value, args), *written), formula(node)[:200])

    return value
