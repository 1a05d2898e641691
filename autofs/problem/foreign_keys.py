"""``related: auto``: the related tables that a database's foreign keys lead to."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import polars as pl

from autofs.errors import UserError
from autofs.problem.database_keys import keys_of, readable_sample
from autofs.problem.event_times import SAMPLE, completion, creation, dates_in, numeric_times, without_births
from autofs.problem.related_keys import entities_of_keys, origin_of, tables_behind
from autofs.problem.typed_columns import type_columns
from autofs.recipe.schema import Data, RelatedTable
from autofs.sources.related.tables import raw_batches
from autofs.table.cells import quoted
from autofs.table.frames import pick
from autofs.table.io.databases import DatabaseTable, Key

# The paths of so many steps are written out by name. Each further table or key is then listed once.
_NAMED_HOPS = 3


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
    """The same section, with ``auto`` written out. Labels with a date are timed by it if related tables have dates."""
    is_open = data.related and data.horizon is None
    if is_open and data.time is None:
        dates = [*without_births(dates_in(labels, without=[str(data.target), *data.allow]))]
        timed = written_out(_timed_by(data, labels, dates[0]), labels) if dates else None
        if timed and any(_has_dates(name, timed, labels) for name in timed.tables):
            if len(dates) > 1:
                raise UserError(
                    f"The related tables have dates, and the main table has {quoted(dates, 6)}. Name the one at which "
                    "a row is predicted with --time, or data.time. Without it, rows would see their own future."
                )
            return timed
    elif (
        is_open
        and data.time in labels.columns
        and not (data.gap or any(one.time for one in data.tables.values()))
    ):
        data = _timed_by(data, labels, str(data.time))
    return written_out(data, labels)


def _timed_by(data: Data, labels: pl.DataFrame, time: str) -> Data:
    """Unix times are read as dates, so that those of related tables can be told by lying near them."""
    is_numeric = time not in data.formats and numeric_times(labels.get_column(time).head(SAMPLE)) is not None
    return data.model_copy(
        update={"time": time, "kinds": ({time: "datetime"} if is_numeric else {}) | data.kinds}
    )


def _has_dates(name: str, data: Data, labels: pl.DataFrame) -> bool:
    source = data.tables[name]
    origin = origin_of(source, data)
    rows, times = next(raw_batches(name, origin, source.read_options())), dates_in(labels)[str(data.time)]
    return bool(without_births(dates_in(rows, times, [*source.keys.values(), *source.drop])))


def written_out(data: Data, labels: pl.DataFrame, keys: Sequence[Key] = ()) -> Data:
    """``keys`` are the database's and the labels' own, if they are known."""
    if not isinstance(data.related, str):
        return data
    walk = _Walk(data, labels, keys)
    level = [_Reached(None, walk.root)]
    for _ in range(_NAMED_HOPS):
        reached = [below for above in level for below in walk.join_neighbours(above)]
        # A parent that several tables share is joined to the longest of them.
        level = sorted(reached, key=lambda one: -walk.height(one.table))
    walk.join_the_rest()
    if not walk.related:
        raise UserError(
            f"related: auto found no foreign key that joins {walk.root or data.path} to a table of {data.database}. "
            "List the tables under data.related, each with its table and keys."
        )
    return data.model_copy(update={"related": walk.related})


class _Walk:
    """Joins each table by the fewest hops, and a parent again to a longer table than before."""

    def __init__(self, data: Data, labels: pl.DataFrame, keys: Sequence[Key]) -> None:
        self._data, self._columns, self._address = data, {*labels.columns}, str(data.database)
        self.root = ".".join(DatabaseTable(self._address, data.table).parts()) if data.table else ""
        self._sample = cache(partial(readable_sample, self._address))
        self._keys = keys or keys_of(
            self._address, self.root, pick(labels, [c for c in labels.columns if c != data.target])
        )
        times = type_columns(data, labels, [data.time]).frame if data.time in labels.columns else None
        self._times = (
            times.to_series().alias("time") if times is not None and times.dtypes == [pl.Datetime] else None
        )
        self.height = cache(lambda table: DatabaseTable(self._address, table).height())
        self.related: dict[str, RelatedTable] = {}
        self._reached: list[_Reached] = []
        # For each table that has been joined, the length that another child must pass to join it again.
        self._joined: dict[str, float] = {}

    def join_neighbours(self, above: _Reached) -> Iterator[_Reached]:
        edges = [
            edge for edge in _edges(above.table, self._keys, above.name is None) if self._is_new(edge, above)
        ]
        for edge in edges:
            is_shared = edge.is_parent and above.name is not None
            self._joined[edge.table] = self.height(above.table) if is_shared else math.inf
            if reached := self._join(above, edge, [other for other in edges if other.table == edge.table]):
                yield reached

    def join_the_rest(self) -> None:
        """Give each foreign key one entry, since the paths that a run searches are made of the listed joins."""
        for above in self._reached:
            for edge in _edges(above.table, self._keys, False):
                has_entry = any(one.table == edge.table for one in self._reached)
                is_wanted = (
                    self._links_root(above.table)
                    if edge.table == self.root
                    else edge.is_parent or not has_entry
                )
                if is_wanted and not self._is_listed(above.table, edge) and self._has_rows(edge.table):
                    self._join(above, edge, [edge, edge] if has_entry else [edge])

    def _is_listed(self, table: str, edge: _Edge) -> bool:
        entities, tables = entities_of_keys(self.related), tables_behind(self.related)
        own = {one.table: tables[name] for name, one in self.related.items()}
        ends = (own.get(table), tuple(edge.keys)), (own.get(edge.table, ""), tuple(edge.keys.values()))
        return ends[0] in entities and entities[ends[0]] == entities.get(ends[1])

    def _join(self, above: _Reached, edge: _Edge, alike: list[_Edge]) -> _Reached | None:
        """``alike`` are the edges to the same table, which its name has to tell it from."""
        data, sample = self._data, self._sample(edge.table)
        assert sample is not None
        # Labels are often a view or an export of the very table that they join.
        is_labels = {*sample.columns} == self._columns
        is_other_row = any(theirs != own for theirs, own in edge.keys.items())
        if is_labels and not (is_other_row and (edge.is_parent or edge.table == self.root)):
            return None
        hidden = (
            {str(data.target).casefold()} if is_labels or (above.name is None and edge.is_parent) else set()
        )
        hidden |= {
            str(name).casefold() for name in (*data.drop, data.weight, data.fold) if name and is_labels
        }
        name = edge.table.rpartition(".")[2]
        if len(alike) > 1:
            name += "_by_" + "_".join(edge.keys if edge.is_parent else edge.keys.values())
        if not edge.is_parent and sum([*other.keys.values()] == [*edge.keys.values()] for other in alike) > 1:
            name += "_of_" + "_".join(edge.keys)
        while name in self.related:
            name += f"_of_{above.name or 'labels'}"
        time = data.time if is_labels else self._time_of(sample, edge, edge.is_parent and not above.is_below)
        drop = [column for column in sample.columns if column.casefold() in hidden]
        self.related[name] = RelatedTable(
            table=edge.table, to=above.name, keys=edge.keys, time=time, drop=drop
        )
        # From an event's parent a path goes down by the latest key. That suits a team, and not a race.
        is_entity = not time and len(edge.keys) == 1 and above.is_timed
        may_descend = is_entity or not (above.is_below and edge.is_parent)
        is_below = above.is_below or not edge.is_parent
        self._reached.append(
            _Reached(name, edge.table, is_below, is_below and (above.is_timed or bool(time)), may_descend)
        )
        return self._reached[-1]

    def _time_of(self, rows: pl.DataFrame, edge: _Edge, is_entity: bool) -> str | None:
        """A numeric time goes by its name."""
        if self._times is None:
            return self._data.time if self._data.time in rows.columns else None
        dates = dates_in(rows, self._times)
        keys = [name for name in edge.keys.values() if name in rows.columns]
        return creation(dates) if is_entity or not keys else completion(dates, pick(rows, keys))

    def _is_new(self, edge: _Edge, above: _Reached) -> bool:
        if edge.table == self.root:
            # The labels' own table is read only where one of its own keys refers to it.
            refers = (key for key in self._keys if key.table == key.parent == self.root)
            joined = {tuple(edge.keys), tuple(edge.keys.values())}
            return above.name is None and any(joined == {key.columns, key.theirs} for key in refers)
        if edge.table in self._joined:
            return edge.is_parent and self.height(above.table) > self._joined[edge.table]
        return (edge.is_parent or above.may_descend) and self._has_rows(edge.table)

    def _links_root(self, table: str) -> bool:
        """Whether it joins rows of the labels' table to each other."""
        return sum(key.table == table and key.parent == self.root for key in self._keys) > 1

    def _has_rows(self, table: str) -> bool:
        return (sample := self._sample(table)) is not None and sample.height > 0


def _edges(table: str, keys: Sequence[Key], with_siblings: bool) -> Iterator[_Edge]:
    """The joins from a table. Its siblings are the other children of its parents, which share its key."""
    for key in keys:
        if key.parent == table:
            yield _Edge(key.table, dict(zip(key.theirs, key.columns, strict=True)), False)
        if key.table == table and key.parent:
            yield _Edge(key.parent, dict(zip(key.columns, key.theirs, strict=True)), True)
            for other in keys if with_siblings else ():
                if (other.parent, other.theirs) == (key.parent, key.theirs) and other.table != key.parent:
                    yield _Edge(other.table, dict(zip(key.columns, other.columns, strict=True)), False)
