"""The values of aggregates over related tables, for any rows of the main one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from autofs.language.spans import Frame
from autofs.language.tree import Column
from autofs.language.windows import Aggregate, Leaf, leaves_of, tables_of
from autofs.sources.events import Events, in_order_of, positions
from autofs.sources.related import joining
from autofs.sources.related.graph import Graph, Reading, is_timed
from autofs.sources.related.index import Index, Key, events_of_key
from autofs.sources.related.joining import events_of, in_order, in_parts, join_events
from autofs.sources.related.link import Link
from autofs.sources.related.tables import TypedRows, column
from autofs.table.calendar.units import time_numbers

Values = dict[Leaf, pl.Series]
_KEYS_KEPT = 64


class Additions(NamedTuple):
    """Readers of the rows as they were ``loaded``, and of those that were ``added`` to some ``tables`` since."""

    loaded: Reader
    added: Reader
    tables: Collection[str]


class Reader:
    """If ``indexed``, a call for one key sorts all events once, so that later ones do not slow with their number."""

    def __init__(
        self,
        graph: Graph,
        rows_of: Callable[[Link], TypedRows],
        indexed: bool,
        additions: Additions | None = None,
    ) -> None:
        self._graph, self._rows_of, self._indexed, self._additions = graph, rows_of, indexed, additions
        self._indexes: dict[tuple[Reading, tuple[Leaf, ...]], Index] = {}
        self._finders: dict[tuple[Reading, tuple[Leaf, ...]], Callable[[Key], Events]] = {}
        self._dtypes: dict[Reading, list[pl.DataType]] = {}

    def values(self, rows: pl.DataFrame, nodes: Sequence[Leaf]) -> Values:
        """A row with no key, or with no time where one is needed, has missing ones."""
        groups = self._graph.readings(nodes)
        looked_up = [*dict.fromkeys(one for reading in groups for one in reading.anchors if one.table)]
        above, found = self.values(rows, looked_up) if looked_up else {}, Values()
        for reading, group in groups.items():
            keys = [above[one] if one.table else rows.get_column(one.name) for one in reading.anchors]
            now = time_numbers(rows.get_column(str(self._graph.time))) if is_timed(reading.chain) else None
            found |= self._read(reading, group, keys, now, self._indexed)
        return found

    def _read(
        self,
        reading: Reading,
        nodes: list[Leaf],
        keys: list[pl.Series],
        now: np.ndarray | None,
        indexed: bool,
    ) -> Values:
        dtypes = self._key_dtypes(reading)
        if indexed and len(keys[0]) == 1:
            key = tuple(
                (one if one.dtype == dtype else one.alias("key").cast(dtype))[0]
                for one, dtype in zip(keys, dtypes, strict=True)
            )
            times = np.ones(1) if now is None else now
            is_placed = None not in key and not np.isnan(times[0])
            key, times = (key, times) if is_placed else ((), np.ones(1))
            events = self._finder(reading, nodes)(key)
            found = events.aggregates(nodes, np.zeros(1), times, partial(self._frame, times))
            return (
                found
                if is_placed
                else {node: pl.Series([None], dtype=one.dtype) for node, one in found.items()}
            )
        asked = pl.DataFrame({f"key{i}": key.alias("key").cast(dtypes[i]) for i, key in enumerate(keys)})
        different, leaves = asked.drop_nulls().unique(maintain_order=True), leaves_of(nodes)
        codes = positions(asked, different)
        if now is None and different.height < asked.height:
            found = self._read(reading, nodes, different.get_columns(), None, indexed)
            back = pl.Series(codes).set(pl.Series(codes < 0), None)
            return {node: values.gather(back) for node, values in found.items()}
        times = np.ones(asked.height) if now is None else now
        placed = np.flatnonzero((codes >= 0) & ~np.isnan(times))
        parts: Iterator[Events]
        if indexed and different.height == 1:
            parts, count = iter([self._finder(reading, nodes)(different.row(0))]), 1
        else:
            count = -(-max(1, *(self._rows_of(link).height for link in reading.chain)) // joining.PART_ROWS)
            read = self._with_anchors(reading, leaves)
            frames = in_parts(self._joined(reading, read, different), count)
            parts = (
                events_of(self._with_inner(reading, read, one), leaves, self._graph.dated) for one in frames
            )
        # Rows in the order of the events are found sooner.
        placed = placed[np.lexsort((times[placed], codes[placed], codes[placed] % count))]
        pieces = []
        for number, part in enumerate(parts):
            some = placed[codes[placed] % count == number]
            pieces.append(part.aggregates(nodes, codes[some], times[some], partial(self._frame, times[some])))
        back = in_order_of(placed, asked.height)
        return {node: pl.concat([piece.pop(node) for piece in pieces]).gather(back) for node in nodes}

    def _key_dtypes(self, reading: Reading) -> list[pl.DataType]:
        if reading not in self._dtypes:
            links = [self._graph.link(one.table) for one in reading.own]
            self._dtypes[reading] = [
                self._rows_of(link).scan.select(column(link, one.name)).collect_schema().dtypes()[0]
                for link, one in zip(links, reading.own, strict=True)
            ]
        return self._dtypes[reading]

    def _joined(self, reading: Reading, leaves: Sequence[Leaf], keys: pl.DataFrame | None) -> pl.LazyFrame:
        return join_events(reading, {link.name: self._rows_of(link) for link in reading.chain}, leaves, keys)

    def _with_anchors(self, reading: Reading, leaves: Sequence[Leaf]) -> list[Leaf]:
        """The leaves, and then the columns by which each event finds the rows of its inner aggregates."""
        return [
            *dict.fromkeys(
                [
                    *leaves,
                    *(one for inner in self._graph.inner_readings(reading, leaves) for one in inner.anchors),
                ]
            )
        ]

    def _with_inner(self, reading: Reading, leaves: list[Leaf], events: pl.DataFrame) -> pl.DataFrame:
        """With the inner aggregates, each as of its event's time."""
        for inner, nodes in self._graph.inner_readings(reading, leaves).items():
            keys = [events.get_column(str(leaves.index(one))) for one in inner.anchors]
            now = events["known"].to_numpy() if is_timed(inner.chain) else None
            found = self._read(inner, nodes, keys, now, indexed=False)
            events = events.hstack([values.alias(str(leaves.index(node))) for node, values in found.items()])
        return events

    def _finder(self, reading: Reading, nodes: Sequence[Leaf]) -> Callable[[Key], Events]:
        """Gives a key's events. Those of recent keys stay built."""
        if (name := (reading, tuple(nodes))) not in self._finders:
            indexes = [reader._index(*name) for reader in self._parted(*name)]
            self._finders[name] = lru_cache(_KEYS_KEPT)(partial(events_of_key, indexes, self._graph.dated))
        return self._finders[name]

    def _parted(self, reading: Reading, nodes: Sequence[Leaf]) -> Sequence[Reader]:
        """Readers that have these events between them. Loaded events that are as they were stay sorted."""
        if self._additions is None:
            return [self]
        (loaded, added, tables), (first, *rest) = self._additions, reading.chain
        links = {link for node in nodes for name in tables_of(node) for link in self._graph.path(name)}
        if not (changed := {link for link in links if link.table in tables}):
            return [loaded]
        is_one_each = not (first.unique or first.sides) and all(link.unique for link in rest)
        reads_no_others = all(isinstance(leaf, Column) for leaf in leaves_of(nodes))
        return [loaded, added] if changed == {first} and is_one_each and reads_no_others else [self]

    def _index(self, reading: Reading, nodes: tuple[Leaf, ...]) -> Index:
        if (reading, nodes) not in self._indexes:
            read, names = (
                self._with_anchors(reading, leaves_of(nodes)),
                [f"key{i}" for i in range(len(reading.own))],
            )
            events = self._joined(reading, read, None).collect()
            keys = events.select(names).unique()
            events = in_order(events.join(keys.with_row_index("key"), names).drop(names))
            events = self._with_inner(reading, read, events)
            self._indexes[reading, nodes] = Index.of(events, keys, nodes, self._graph.dated)
        return self._indexes[reading, nodes]

    def _frame(self, now: np.ndarray, node: Leaf) -> Frame:
        return self._graph.timing.frame(Aggregate.of(node).window, now)
