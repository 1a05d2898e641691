"""Reading and typing each related table once, for all the entries of a recipe that name it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain

import polars as pl

from autofs.errors import UserError
from autofs.problem.event_times import SAMPLE, numeric_times
from autofs.problem.related_keys import entities_of_columns, origin_of, tables_behind
from autofs.problem.related_times import pause_of
from autofs.problem.typed_columns import all_numbers, date_rule, require_columns, type_columns
from autofs.recipe.schema import Data
from autofs.sources.events import key_frame
from autofs.sources.related.graph import Graph
from autofs.sources.related.link import Link
from autofs.sources.related.tables import TypedRows, matched_clock, raw_batches
from autofs.table.kinds.rules import ColumnRule
from autofs.table.kinds.schema import Schema, Table
from autofs.table.known_labels import with_known_labels
from autofs.terms import Notice


@dataclass(frozen=True, eq=False)
class KeyCounts:
    """``frame`` has each different key of a table of ``height`` rows, and the ``rows`` that have it."""

    frame: pl.DataFrame
    height: int

    @classmethod
    def of(cls, keys: pl.LazyFrame, height: int) -> KeyCounts:
        counts = keys.drop_nulls().group_by(pl.all()).agg(rows=pl.len().cast(pl.Float64))
        return cls(counts.collect(engine="streaming"), height)

    @property
    def repeats(self) -> bool:
        return bool((self.frame["rows"] > 1).any())

    @property
    def fan_out(self) -> float:
        """How many rows share the key of a typical row."""
        return float((self.frame["rows"] ** 2).sum()) / (float(self.frame["rows"].sum()) or 1)


class TableReader:
    """``names`` gives each entry's table, and ``rows`` those that have been read.

    All the keys of one entity are read by one rule, so that they are spelt alike.
    """

    def __init__(self, data: Data, main: Table, graph: Graph, times: pl.Series | None) -> None:
        self._data, self._main, self._graph, self.times = data, main, graph, times
        self.names, self._entities = tables_behind(data.tables), entities_of_columns(data.tables)
        self._key_rules = {
            self._entities[None, rule.name]: rule
            for rule in reversed(main.schema.columns)
            if (None, rule.name) in self._entities
        }
        self.rows: dict[str, TypedRows] = {}
        self.notices: list[Notice] = []
        self._raw: dict[str, pl.DataFrame] = {}
        self._schemas: dict[str, Schema] = {}
        self._counts: dict[tuple[str | None, tuple[str, ...]], KeyCounts] = {}
        self._timed: dict[tuple[str, str], Link] = {}

    def link(self, name: str, time: str | None) -> Link:
        """An entry's, with this time."""
        table, source = self.names[name], self._data.tables[name]
        if table not in self.rows or (time and self._schemas[table].kinds.get(time) != self._time_kind):
            self._read(table, time)
        schema, kept = self._schemas[table], {*source.keys.values(), time, *self._onward(name)}
        link = replace(self._whole(table, schema), name=name, to=source.to, keys=source.keys)
        return self.timed(link.without({*source.drop} - kept), time)

    def timed(self, link: Link, time: str | None) -> Link:
        """With a column that is typed as a time already."""
        if time is None:
            return link
        if (link.table, time) not in self._timed:
            one = replace(link, time=time)
            origin = origin_of(self._data.tables[self._entries(link.table)[0]], self._data)
            one = replace(one, known=matched_clock(self._raw[link.table], one, self._graph, origin))
            pause = pause_of(one, self.rows[link.table].seen_by(one), self.times)
            self._timed[link.table, time] = replace(one, pause=pause)
        found = self._timed[link.table, time]
        return replace(link, time=time, known=found.known, pause=found.pause)

    def raw(self, link: Link) -> pl.DataFrame:
        """The first of its rows, as they came."""
        return self._raw[link.table].head(SAMPLE)

    def counts(self, table: str | None, columns: Sequence[str]) -> KeyCounts:
        """Of a table that has been read, or of the main one."""
        if (key := (table, tuple(columns))) not in self._counts:
            if table is None:
                self._counts[key] = KeyCounts.of(
                    key_frame(self._main.frame, columns).lazy(), self._main.frame.height
                )
            else:
                self._counts[key] = KeyCounts.of(self.rows[table].only(columns).scan, self.rows[table].height)
        return self._counts[key]

    def counts_of(self, link: Link) -> KeyCounts:
        return self.counts(link.table, [*link.keys.values()])

    @property
    def _time_kind(self) -> str:
        return "datetime" if self._graph.dated else "number"

    def _entries(self, table: str) -> list[str]:
        return [name for name, one in self.names.items() if one == table]

    def _onward(self, name: str) -> list[str]:
        return [key for other in self._data.tables.values() if other.to == name for key in other.keys]

    def _whole(self, table: str, schema: Schema) -> Link:
        """A link that reads all of a table's typed columns."""
        source = self._data.tables[self._entries(table)[0]]
        parts = origin_of(source, self._data).parts() if source.table else [table]
        keys = {name: name for name in schema.kinds if (table, name) in self._entities}
        return Link(table, None, keys, None, schema, parts, asdict(source.read_options()), table)

    def _read(self, table: str, found_time: str | None) -> None:
        data, names = self._data, self._entries(table)
        sources = [data.tables[name] for name in names]
        batches = raw_batches(names[0], origin_of(sources[0], data), sources[0].read_options())
        raw = next(batches)
        for name, source in zip(names, sources, strict=True):
            named = [*source.keys.values(), *self._onward(name), *filter(None, [source.time]), *source.drop]
            require_columns(raw.columns, named, "joining or dropping", f"The related table {name!r}")
        if not raw.height:
            raise UserError(f"The related table {names[0]!r} has no rows. Check its file, or leave it out.")
        times = [
            *(one.time for one in sources),
            found_time,
            *(time for one, time in self._timed if one == table),
        ]
        schema = self._schema(table, raw, [time for time in dict.fromkeys(times) if time])
        # The first batch's unreadable cells are named as it is typed. Of later ones, one warning is enough.
        later: list[Notice] = []
        self.rows[table] = rows = TypedRows.of(
            chain([raw], batches), [self._whole(table, schema)], later.append
        )
        self.notices += later[-1:] if rows.height > raw.height else []
        self._raw[table], self._schemas[table] = raw.gather_every(1 + raw.height // (4 * SAMPLE)), schema

    def _schema(self, table: str, raw: pl.DataFrame, times: Sequence[str]) -> Schema:
        names = self._entries(table)
        sources = [self._data.tables[name] for name in names]
        keys = {name: self._entities[table, name] for name in raw.columns if (table, name) in self._entities}
        used = [
            name
            for name in raw.columns
            if name in (*keys, *times) or any(name not in one.drop for one in sources)
        ]
        rules: dict[str, ColumnRule] = {}
        if rest := [name for name in used if keys.get(name) not in self._key_rules]:
            kinds = {name: kind for source in sources for name, kind in source.kinds.items()}
            typed = type_columns(sources[0].model_copy(update={"kinds": kinds}), raw, rest)
            rules = {rule.name: rule for rule in with_known_labels(typed, keys).schema.columns}
            title = f"The related table {names[0]!r}, with its fields under data.related.{names[0]}: "
            self.notices += [
                Notice(one.kind, None, title + one.message)
                for one in typed.notices
                if one.kind not in ("identifier", "constant")
            ]
        for name, entity in keys.items():
            if entity not in self._key_rules:
                self._key_rules[entity] = rules[name]
            rules[name] = replace(self._key_rules[entity], name=name)
        for time in times:
            rules[time] = _time_rule(names[0], rules[time], raw, self._data.time, self._graph.dated)
        return Schema(tuple(rules[name] for name in used))


def _time_rule(name: str, rule: ColumnRule, raw: pl.DataFrame, time: str | None, dated: bool) -> ColumnRule:
    if time is None:
        raise UserError(
            f"The related table {name!r} has a time, but the rows have none to compare it with. "
            "Name theirs in data.time."
        )
    if rule.kind == ("datetime" if dated else "number"):
        return rule
    # A counter passes for an identifier, and a single time for a constant.
    values = raw.get_column(rule.name).alias("time")
    if dated and (found := date_rule(values)):
        return replace(found, name=rule.name)
    if dated and numeric_times(values) is not None:
        return ColumnRule(rule.name, "datetime", rule.missing)
    if not dated and rule.kind != "datetime" and all_numbers(values):
        return ColumnRule(rule.name, "number", rule.missing)
    raise UserError(
        f"The related table {name!r} must hold {'dates' if dated else 'numbers'} in {rule.name!r}, as {time!r} does. "
        f"Name another column, or give its kind in data.related.{name}.kinds."
    )
