"""A pipeline's features or predictions as one query over a table named ``input``."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import partial

import polars as pl

from autofs.errors import UserError
from autofs.export.dialects.base import Cells, Dialect
from autofs.export.dialects.plain import PlainDialect
from autofs.export.query import Query
from autofs.export.scope import Export, scope_of
from autofs.export.sql_dates import pattern_regex
from autofs.export.sql_expressions import as_operand, compiled, read_column
from autofs.export.sql_model import SqlModel
from autofs.export.sql_sources import SqlSources
from autofs.features.formulas import Formulas
from autofs.language.functions import lacking_sql
from autofs.language.lookups import Lookup, keys_of
from autofs.language.printing import formula
from autofs.language.tree import Column, Expression
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.terms import Kind

INPUT = "input"


def to_sql(
    parts: FittedPipeline,
    dialect: Dialect,
    predict: bool = False,
    keep: Sequence[str] = (),
    source: str = INPUT,
) -> Export:
    """With ``predict``, the columns of ``predictions`` stand in place of the features. Those in ``keep`` come first."""
    query = Query(dialect)
    model = SqlModel(query, parts) if predict else None
    scope = scope_of(
        parts, _unreadable(parts, dialect), partial(_obstacle, dialect), needed=model.reads if model else ()
    )
    values = {column.name: read_column(query, column) for column in scope.schema.columns}
    sources = SqlSources(query, parts, scope.nodes)
    of_other_rows = sources.values(values)
    for block in scope.blocks:
        values |= _features(query, block, values, scope.schema.kinds, dict(of_other_rows))
    if model:
        outputs = model.predictions(values)
        notes = ["The quantiles are left out. Only predict gives them."] if parts.quantiles else []
        outputs = {name: sources.times.within_horizon(value) for name, value in outputs.items()}
        outputs = sources.unless_stale(outputs, values)
    else:
        outputs, notes = {name: values[name] for name in scope.outputs}, [*scope.notes]
        for name in outputs:
            if scope.schema.kinds.get(name) == "datetime":
                outputs[name] = query.let(dialect.shown_time(outputs[name]))
    if (panel := parts.sources.panel) and panel.absent_is_zero:
        notes.append(
            "The query adds no rows. Give it one with a target of 0 for each step with no sale: a series that lacks "
            "any gets null."
        )
        raw = () if model else scope.schema.kinds
        outputs = {
            name: one if name in raw else sources.times.unless_sparse(one) for name, one in outputs.items()
        }
    outputs = _kept(query, keep, outputs, () if model else scope.schema.kinds) | outputs
    names = _output_names(list(outputs), dialect)
    notes += [
        f"The {'column' if model else 'feature'} {name!r} is named {new!r}, as {dialect.title} cannot keep its name."
        for name, new in names.items()
        if name != new
    ]
    code = query.select({names[name]: value for name, value in outputs.items()})
    comment = dialect.comment([*notes, *_title(dialect, predict, source), *sources.lines])
    return Export(_reading(source, comment, code, dialect), tuple(notes))


def _reading(source: str, comment: str, code: str, dialect: Dialect) -> str:
    """With ``source`` as its input: a table's name, or a dbt reference, which makes the query a model."""
    if source.casefold() == INPUT:
        return comment + code
    if re.fullmatch(r"\{\{.*\}\}", source):
        # dbt reads the whole file as a template, the user's labels included, and puts the query in brackets.
        comment, code = (
            re.sub(r"\{(?=[{%#])", "{{ '{' }}", text) for text in (comment, code.rstrip().rstrip(";") + "\n")
        )
    elif all(parts := source.split(".")):
        source = ".".join(map(dialect.name, parts))
    else:
        raise UserError("--input takes a table's name, such as analytics.rows, or a dbt reference.")
    return comment + code.replace("WITH\n", f"WITH\n{INPUT} AS (SELECT * FROM {source}),\n", 1)


def _obstacle(dialect: Dialect, node: Expression) -> str | None:
    return next((f"{op} has no form in {dialect.title}" for op in lacking_sql(node, dialect.key)), None)


def _title(dialect: Dialect, predict: bool, source: str) -> list[str]:
    what = "predictions" if predict else "features"
    how = "which holds plain values" if isinstance(dialect, PlainDialect) else "whatever its type"
    lines = [
        f"The {what} of an autofs pipeline, for {dialect.title}, from a table or view named {source}.",
        f"Fitted lookups come first. The steps then read each column, {how}, and compute the formulas.",
    ]
    if predict:
        lines.append("The last steps add up the model's trees, one on each line.")
    return lines


def _kept(
    query: Query, keep: Sequence[str], outputs: Collection[str], raw: Collection[str]
) -> dict[str, str]:
    """Input columns as they are. One of the ``raw`` columns among the outputs is there already, and only moves."""
    sql = query.dialect
    for name in keep:
        if not name or sql.nameable(name) != name:
            raise UserError(
                f"{sql.title} cannot name the column {name!r} for --keep. Rename it in the table."
            )
        twins = [other for other in outputs if sql.identity(other) == sql.identity(name)]
        if twins and not (name in twins and name in raw):
            raise UserError(
                f"--keep names {name!r}, and so does a column of the output. Rename it in the table."
            )
    return {name: query.read(f"input.{sql.name(name)}") for name in keep}


def _unreadable(parts: FittedPipeline, dialect: Dialect) -> dict[str, str]:
    first: dict[str, str] = {}
    for name in parts.columns:
        first.setdefault(dialect.identity(name), name)
    reasons = {}
    for column in (parts.sources.panel or parts).schema.columns:
        name = column.name
        if (twin := first.get(dialect.identity(name), name)) != name:
            reasons[name] = f"{dialect.title} cannot tell the column {name!r} from {twin!r}. Rename one"
        elif dialect.nameable(name) != name:
            reasons[name] = f"{dialect.title} cannot name the column {name!r}. Rename it"
        elif column.nested:
            reasons[name] = (
                f"{name!r} holds arrays or JSON, which {dialect.title} spells otherwise. Drop it, or store it as text"
            )
        elif column.pattern and not _reads_pattern(dialect, column.pattern):
            reasons[name] = f"the date pattern {column.pattern!r} of {name!r} has no form in SQL"
    return reasons


def _reads_pattern(dialect: Dialect, pattern: str) -> bool:
    if isinstance(dialect, PlainDialect):
        # Only ISO times are read, so the pattern must not give one of them another meaning.
        return not pattern.startswith(("%Y-", "%G-")) or pattern.startswith(("%Y-%m", "%Y-%b", "%Y-%B"))
    return bool(pattern_regex(pattern))


def _output_names(names: Sequence[str], dialect: Dialect) -> dict[str, str]:
    """Names are cut as the engine would cut them, so that it still finds them by the full ones."""
    taken, given = set(), {}
    for name in names:
        whole = dialect.nameable(name)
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

    # For each type of column: its name in SQL, and any value of it.
    known = {
        pl.Float64: (sql.double, "0"),
        pl.String: (sql.string, "''"),
        pl.Datetime: (sql.time, sql.literal(datetime(1970, 1, 1))),
    }
    types = [known[column.dtype.base_type()] for column in table.get_columns()]
    columns = {
        column.name: Cells(kind, [literal(cell) for cell in column])
        for column, (kind, _) in zip(table.get_columns(), types, strict=True)
    }
    defaults = {name: literal(lookup.default) for name, lookup in zip(values, lookups, strict=True)}
    return query.join(
        columns, [(key, filler) for key, (_, filler) in zip(keys, types, strict=False)], defaults
    )
