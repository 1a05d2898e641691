"""``related: auto``: the related tables that a database's foreign keys lead to."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import polars as pl

from autofs.errors import UserError
from autofs.recipe.schema import Data, RelatedTable
from autofs.run.typed_columns import date_rule, type_columns
from autofs.table.io.databases import DatabaseTable, Key, read_keys
from autofs.table.kinds.schema import Schema

_MOST_HOPS = 3
# The rows of a table that its time is found from.
_SAMPLE = 5000


class _Edge(NamedTuple):
    table: str
    keys: dict[str, str]
    is_parent: bool


def with_foreign_keys(data: Data, labels: pl.DataFrame) -> Data:
    """The same section, with ``auto`` written out. Each table is joined by the fewest hops.

    A parent is joined again to a longer table than before, as products are to order lines after refunds.
    """
    if not isinstance(data.related, str):
        return data
    address = str(data.database)
    keys = read_keys(address)
    root = next(
        (key.table for key in keys if key.table.casefold() == str(data.table).casefold()), data.table or ""
    )
    if not any(key.parent and key.table == root for key in keys):
        # Labels in a file or a view have no foreign keys, so their columns are matched with primary keys by name.
        primary = [key for key in keys if not key.parent and key.table != root]
        names = [key.columns for key in primary]
        found = (key for key in primary if names.count(key.columns) == 1 and key.columns != ("id",))
        keys += [Key(root, k.columns, k.table, k.columns) for k in found if {*k.columns} <= {*labels.columns}]
    times = type_columns(data, labels, [data.time]) if data.time in labels.columns else None
    dated = times is not None and times.frame.dtypes == [pl.Datetime]
    height = cache(lambda table: DatabaseTable(address, table).height())
    related: dict[str, RelatedTable] = {}
    # Each entry: its name in the recipe, its table, whether the path has gone down, and may go down from it.
    level: list[tuple[str | None, str, bool, bool]] = [(None, root, False, True)]
    seen, joined_to = {root}, dict[str, int]()
    for _ in range(_MOST_HOPS):
        before, level = level, []
        # A parent that several tables share is joined to the longest of them.
        for name, table, is_below, may_descend in sorted(
            before, key=lambda one: -height(one[1]) if one[0] else 0
        ):
            edges = [
                edge
                for edge in _edges(table, keys, with_siblings=name is None)
                if (edge.table not in seen and (edge.is_parent or may_descend) and height(edge.table))
                or (name and edge.is_parent and height(table) > joined_to.get(edge.table, math.inf))
            ]
            for edge in edges:
                is_twice = sum(other.table == edge.table for other in edges) > 1
                by = "_".join(edge.keys if edge.is_parent else edge.keys.values())
                own = edge.table.rpartition(".")[2] + f"_by_{by}" * is_twice
                own += f"_of_{name}" * (own in related)
                sample = _sample(DatabaseTable(address, edge.table))
                time = _time_of(sample, data.time, dated)
                # Labels are often a view or an export of the very table that they join.
                is_source = name is None and edge.is_parent
                drop = [
                    c for c in sample.columns if is_source and c.casefold() == str(data.target).casefold()
                ]
                related[own] = RelatedTable(table=edge.table, to=name, keys=edge.keys, time=time, drop=drop)
                # From an event's parent the path goes on by its latest key: that suits a team, not a race.
                goes_on = not (is_below and edge.is_parent) or (
                    not time and len(edge.keys) == 1 and _has_time(related, name)
                )
                level.append((own, edge.table, is_below or not edge.is_parent, goes_on))
                seen.add(edge.table)
                if name and edge.is_parent:
                    joined_to[edge.table] = height(table)
    if not related:
        raise UserError(
            f"related: auto found no foreign key that joins {root or data.path} to a table of {address}. "
            "List the tables under data.related, each with its table and keys."
        )
    return data.model_copy(update={"related": related})


def _edges(table: str, keys: Sequence[Key], with_siblings: bool) -> Iterator[_Edge]:
    """The joins from a table. Its siblings are the other children of its parents, which share its key."""
    for key in keys:
        if key.parent == table:
            yield _Edge(key.table, dict(zip(key.theirs, key.columns, strict=True)), False)
        elif key.table == table and key.parent:
            yield _Edge(key.parent, dict(zip(key.columns, key.theirs, strict=True)), True)
            for other in keys if with_siblings else ():
                if (other.parent, other.theirs) == (key.parent, key.theirs) and other.table != key.parent:
                    yield _Edge(other.table, dict(zip(key.columns, other.columns, strict=True)), False)


def _has_time(related: dict[str, RelatedTable], name: str | None) -> bool:
    return name is not None and bool(related[name].time or _has_time(related, related[name].to))


def _sample(table: DatabaseTable) -> pl.DataFrame:
    with closing(table.batches(_SAMPLE)) as batches:
        return next(batches)


def _time_of(rows: pl.DataFrame, time: str | None, dated: bool) -> str | None:
    """Of several dates the latest, since a row is only whole by then. A numeric time goes by its name."""
    if not dated:
        return time if time in rows.columns else None
    rules = [replace(rule, name=series.name) for series in rows if (rule := date_rule(series))]
    dates = Schema(tuple(rules)).parse(rows).get_columns()
    last = pl.DataFrame({str(i): series for i, series in enumerate(dates)})
    wins = [last.select((pl.col(name) == pl.max_horizontal(pl.all())).sum()).item() for name in last.columns]
    return dates[wins.index(max(wins))].name if dates else None
