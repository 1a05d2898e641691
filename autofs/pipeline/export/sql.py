"""A pipeline's features as one query over a table named ``input``."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from autofs.pipeline.export.dialects import DOUBLE, Dialect
from autofs.pipeline.export.query import Query
from autofs.pipeline.export.scope import Export, comment, scope_of, wrapped
from autofs.pipeline.export.sql_dates import pattern_regex
from autofs.pipeline.export.sql_expressions import as_operand, compiled, read_column
from autofs.pipeline.export.sql_related import join_aggregates
from autofs.pipeline.export.sql_series import SeriesQuery
from autofs.pipeline.forecast.panel import ORIGIN
from autofs.pipeline.parts import Parts
from autofs.plugin.expressions.formulas import Formulas
from autofs.plugin.expressions.lookups import Lookup, keys_of
from autofs.plugin.expressions.printing import formula
from autofs.plugin.expressions.series import series_in
from autofs.plugin.expressions.tree import Column, Expression
from autofs.table.kinds.rules import ColumnRule
from autofs.terms import Kind

# For a lookup's column: its type in SQL, and some literal of that type.
_TYPES = {
    pl.Float64: (DOUBLE, "0"),
    pl.String: ("TEXT", "''"),
    pl.Datetime: ("TIMESTAMP", "TIMESTAMP '1970-01-01'"),
}


def to_sql(parts: Parts, dialect: Dialect) -> Export:
    scope, query = scope_of(parts, _unreadable(parts, dialect)), Query(dialect)
    values = {column.name: read_column(query, column) for column in scope.schema.columns}
    calls = [*dict.fromkeys(series_in(node for block in scope.blocks for node in block.features.values()))]
    is_related, of_series = bool(scope.graph and scope.graph.links), {}
    if parts.panel and (calls or is_related):
        series = SeriesQuery(query, parts.panel, _target_rule(parts), calls)
        of_series = series.values()
        values |= {ORIGIN: series.origin_time()} if is_related else {}
    for block in scope.blocks:
        found = join_aggregates(query, scope.graph, block.features.values(), values) if scope.graph else {}
        values |= _features(query, block, values, scope.schema.kinds, found | of_series)
    names = _output_names(scope.outputs, dialect)
    notes = scope.notes + tuple(
        f"The feature {name!r} is named {new!r}, as {dialect.title} cannot keep its name."
        for name, new in names.items()
        if name != new
    )
    title: tuple[str, ...] = (
        f"The features of an autofs pipeline, for {dialect.title}, from a table or view named input.",
        "Fitted lookups come first. The steps then read each column, whatever its type, and compute the formulas.",
    )
    if parts.panel and (calls or is_related):
        title += (
            "The input holds the series' past with its targets, and then the rows to forecast with none.",
        )
    if scope.graph and scope.graph.links:
        sources = ", ".join(dict.fromkeys(".".join(link.source) for link in scope.graph.links.values()))
        moment = "origin" if parts.panel else "time"
        title += (f"It also reads {sources}: for each row, only what was known before that row's {moment}.",)
    code = query.select({names[name]: values[name] for name in scope.outputs})
    return Export(comment("--", [*notes, *title]) + code, notes)


def _target_rule(parts: Parts) -> ColumnRule:
    assert parts.target is not None and parts.target.schema is not None
    return replace(parts.target.schema.columns[0], name=parts.target.name)


def _unreadable(parts: Parts, dialect: Dialect) -> dict[str, str]:
    first: dict[str, str] = {}
    for name in parts.columns:
        first.setdefault(dialect.identity(name), name)
    reasons = {}
    for column in (parts.panel or parts).schema.columns:
        name = column.name
        if (twin := first.get(dialect.identity(name), name)) != name:
            reasons[name] = f"{dialect.title} cannot tell the column {name!r} from {twin!r}. Rename one"
        elif "\0" in name:
            reasons[name] = f"SQL cannot name the column {name!r}. Rename it"
        elif column.pattern and not pattern_regex(column.pattern):
            reasons[name] = f"the date pattern {column.pattern!r} of {name!r} has no form in SQL"
    return reasons


def _output_names(names: Sequence[str], dialect: Dialect) -> dict[str, str]:
    """Names are cut as the engine would cut them, so that it still finds them by the full ones."""
    taken, given = set(), {}
    for name in names:
        whole = name.replace("\0", "")
        fresh, number = _cut(whole, dialect, ""), 1
        while dialect.identity(fresh) in taken:
            number += 1
            fresh = _cut(whole, dialect, f"_{number}")
        taken.add(dialect.identity(fresh))
        given[name] = fresh
    return given


def _cut(name: str, dialect: Dialect, suffix: str) -> str:
    room = dialect.name_bytes and dialect.name_bytes - len(suffix)
    return name.encode()[:room].decode(errors="ignore") + suffix


def _features(
    query: Query,
    block: Formulas,
    columns: Mapping[str, str],
    kinds: Mapping[str, Kind],
    found: dict[Expression, str],
) -> dict[str, str]:
    """``found`` has the values of the aggregates and of the functions of series."""
    for name in filter(columns.__contains__, block.inputs):
        found[Column(name)] = as_operand(query, columns[name], kinds.get(name))
    value = compiled(query, found)
    for group in block.tables:
        names = _join(query, list(group.values()), [value(key) for key in keys_of(next(iter(group)))])
        found |= {node: query.describe(name, formula(node)) for node, name in zip(group, names, strict=True)}
    return {name: value(node) for name, node in block.spelt_out.items()}


def _join(query: Query, lookups: Sequence[Lookup], keys: Sequence[str]) -> list[str]:
    """The values of lookups that share their keys."""
    sql, table = query.dialect, lookups[0].keys
    values = {f"value{i}": lookup.values for i, lookup in enumerate(lookups)}
    holdable = [all(sql.holds(key) for key in row if isinstance(key, str)) for row in table.iter_rows()]
    table = table.with_columns(**values).filter(pl.Series(holdable, dtype=pl.Boolean))

    def literal(value: object) -> str:
        return sql.literal(None if isinstance(value, float) and not math.isfinite(value) else value)  # type: ignore[arg-type]

    types = [_TYPES[column.dtype.base_type()] for column in table.get_columns()]
    arrays = {
        column.name: f"CAST(ARRAY[{wrapped([literal(cell) for cell in column], ' ' * 6)}] AS {kind}[])"
        for column, (kind, _) in zip(table.get_columns(), types, strict=True)
    }
    defaults = {name: literal(lookup.default) for name, lookup in zip(values, lookups, strict=True)}
    return query.join(
        arrays, [(key, filler) for key, (_, filler) in zip(keys, types, strict=False)], defaults
    )
