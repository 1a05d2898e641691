"""Typing some of a table's columns by a recipe's fields."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

import polars as pl

from autofs.errors import UserError, nearest
from autofs.recipe.schema import Data, Source
from autofs.table.frames import pick
from autofs.table.kinds.rules import ColumnRule
from autofs.table.kinds.schema import Table
from autofs.table.kinds.type_table import type_table
from autofs.terms import Kind

_MOST_DROPPED = 100


def require_columns(
    columns: Collection[str], names: Iterable[str], purpose: str, table: str = "The table"
) -> None:
    present = set(columns)
    for name in names:
        if name not in present:
            raise UserError(f"{table} has no column {name!r} for {purpose}. {nearest(name, columns)}")


def type_columns(
    source: Source, raw: pl.DataFrame, names: list[str], kinds: Mapping[str, Kind] = {}
) -> Table:
    """These columns, typed by the source's settings. ``kinds`` overrules those."""
    require_columns(raw.columns, source.kinds, "data.kinds")
    require_columns(raw.columns, source.formats, "data.formats")
    kept = set(names)
    return type_table(
        pick(raw, names),
        kinds={name: kind for name, kind in {**source.kinds, **kinds}.items() if name in kept},
        formats={name: spelling for name, spelling in source.formats.items() if name in kept},
        missing=source.missing,
    )


def all_numbers(column: pl.Series) -> bool:
    return column.cast(pl.Float64, strict=False).null_count() == column.null_count()


def date_rule(column: pl.Series) -> ColumnRule | None:
    """The rule that reads a column as dates, also if it has a single value. None if it holds something else."""
    if column.dtype.is_numeric() or not column.count():
        return None
    frame = column.alias("time").to_frame()
    table = type_table(frame, lenient=["time"])
    if table.schema.kinds["time"] == "constant":
        table = type_table(frame, kinds={"time": "datetime"}, lenient=["time"])
    is_dated = table.schema.kinds["time"] == "datetime" and table.frame["time"].count()
    return table.schema.columns[0] if is_dated else None


def dropped_columns(data: Data, raw: pl.DataFrame, typed: Collection[str]) -> pl.DataFrame:
    """The dropped numbers, labels and times that are not ``typed`` already, for a row's time or key."""
    roles = {data.target, data.weight, *typed}
    if not (names := [name for name in dict.fromkeys(data.drop) if name not in roles][:_MOST_DROPPED]):
        return pl.DataFrame()
    given = any(name in {*data.kinds, *data.formats} for name in names)
    table = (
        type_columns(data, raw, names)
        if given
        else type_table(pick(raw, names), missing=data.missing, lenient=names)
    )
    kinds = table.schema.kinds
    return pick(
        table.frame, [name for name in kinds if kinds[name] in ("number", "boolean", "category", "datetime")]
    )
