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
from autofs.problem.typed_columns import date_rule, type_columns
from autofs.recipe.schema import Data, RelatedTable
from autofs.table.io.databases import DatabaseTable, Key, read_keys
from autofs.table.kinds.schema import Schema

_MOST_HOPS = 3
# The rows of a table that its time is found from.
_SAMPLE = 5000


class _Edge(NamedTuple):
    table: str
    keys: dict[str, str]
    is_parent: bool


class _Reached(NamedTuple):
    """A table under its ``name`` in the recipe, or None for the main one. ``is_below``: its path has gone down."""

    name: str | None
    table: str
    is_below: bool = False
    is_timed: bool = False
    may_descend: bool = True


def with_foreign_keys(data: Data, labels: pl.DataFrame) -> Data:
    """The same section, with ``auto`` written out."""
    if not isinstance(data.related, str):
        return data
    walk = _Walk(data, labels)
    level = [_Reached(None, walk.root)]
    for _ in range(_MOST_HOPS):
        reached = [below for above in level for below in walk.join_neighbours(above)]
        # A parent that several tables share is joined to the longest of them.
        level = sorted(reached, key=lambda one: -walk.height(one.table))
    if not walk.related:
        raise UserError(
            f"related: auto found no foreign key that joins {walk.root or data.path} to a table of {data.database}. "
            "List the tables under data.related, each with its table and keys."
        )
    return data.model_copy(update={"related": walk.related})


class _Walk:
    """Joins each table by the fewest hops, and a parent again to a longer table than before."""

    def __init__(self, data: Data, labels: pl.DataFrame) -> None:
        self._data, self._columns, self._address = data, {*labels.columns}, str(data.database)
        self.root = ".".join(DatabaseTable(self._address, data.table).parts()) if data.table else ""
        self._keys = _with_keys_by_name(read_keys(self._address), self.root, self._columns)
        times = type_columns(data, labels, [data.time]).frame if data.time in labels.columns else None
        self._dated = times is not None and times.dtypes == [pl.Datetime]
        self.height = cache(lambda table: DatabaseTable(self._address, table).height())
        self.related: dict[str, RelatedTable] = {}
        # For each table that has been joined, the length that another child must pass to join it again.
        self._joined: dict[str, float] = {self.root: math.inf}

    def join_neighbours(self, above: _Reached) -> Iterator[_Reached]:
        edges = [
            edge for edge in _edges(above.table, self._keys, above.name is None) if self._is_new(edge, above)
        ]
        for edge in edges:
            is_shared = edge.is_parent and above.name is not None
            self._joined[edge.table] = self.height(above.table) if is_shared else math.inf
            sample = _sample(DatabaseTable(self._address, edge.table))
            # Labels are often a view or an export of the very table that they join.
            if {*sample.columns} == self._columns:
                continue
            target = str(self._data.target).casefold()
            drop = [
                c for c in sample.columns if above.name is None and edge.is_parent and c.casefold() == target
            ]
            name = edge.table.rpartition(".")[2]
            if sum(other.table == edge.table for other in edges) > 1:
                name += "_by_" + "_".join(edge.keys if edge.is_parent else edge.keys.values())
            name += f"_of_{above.name}" * (name in self.related)
            time = _time_of(sample, self._data.time, self._dated)
            self.related[name] = RelatedTable(
                table=edge.table, to=above.name, keys=edge.keys, time=time, drop=drop
            )
            # From an event's parent a path goes down by the latest key. That suits a team, and not a race.
            is_entity = not time and len(edge.keys) == 1 and above.is_timed
            may_descend = is_entity or not (above.is_below and edge.is_parent)
            is_below = above.is_below or not edge.is_parent
            yield _Reached(
                name, edge.table, is_below, is_below and (above.is_timed or bool(time)), may_descend
            )

    def _is_new(self, edge: _Edge, above: _Reached) -> bool:
        if edge.table in self._joined:
            return edge.is_parent and self.height(above.table) > self._joined[edge.table]
        return (edge.is_parent or above.may_descend) and self.height(edge.table) > 0


def _with_keys_by_name(keys: list[Key], root: str, columns: set[str]) -> list[Key]:
    """Labels in a file or a view have no foreign keys, so their columns are matched with primary keys by name."""
    if any(key.parent and key.table == root for key in keys):
        return keys
    primary = [key for key in keys if not key.parent and key.table != root and key.columns != ("id",)]
    names = [key.columns for key in primary]
    found = (key for key in primary if names.count(key.columns) == 1 and {*key.columns} <= columns)
    return [*keys, *(Key(root, key.columns, key.table, key.columns) for key in found)]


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
