"""The values of aggregates over related tables, for any rows of the main one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from autofs.language.spans import Frame
from autofs.language.windows import Aggregate, Leaf, leaves_of
from autofs.sources.events import Events, in_order_of, positions
from autofs.sources.related import joining
from autofs.sources.related.graph import Graph, Reading, is_timed
from autofs.sources.related.joining import events_of, in_order, in_parts, join_events
from autofs.sources.related.link import Link
from autofs.sources.related.tables import TypedRows, column
from autofs.sources.window import Timeline
from autofs.table.calendar.units import time_numbers

Values = dict[Leaf, pl.Series]
# Gives a key's number, and its events.
Index = Callable[[tuple[Any, ...]], tuple[int, Events]]
_KEYS_KEPT = 64


class Reader:
    """If ``indexed``, a call for one key sorts all events once, so that later ones do not slow with their number."""

    def __init__(self, graph: Graph, rows_of: Callable[[Link], TypedRows], indexed: bool) -> None:
        self._graph, self._rows_of, self._indexed = graph, rows_of, indexed
        self._indexes: dict[tuple[Reading, tuple[Leaf, ...]], Index] = {}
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
            if None not in key and not np.isnan(times := np.ones(1) if now is None else now)[0]:
                code, events = self._ready(reading, nodes)(key)
                return events.aggregates(nodes, np.array([code]), times, partial(self._frame, times))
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
            codes[:], events = self._ready(reading, nodes)(different.row(0))
            parts, count = iter([events]), 1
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

    def _ready(self, reading: Reading, nodes: Sequence[Leaf]) -> Index:
        if (name := (reading, tuple(nodes))) not in self._indexes:
            self._indexes[name] = self._index(reading, nodes)
        return self._indexes[name]

    def _index(self, reading: Reading, nodes: Sequence[Leaf]) -> Index:
        """All the events in order with their values, from which one key's are cut. Those of recent keys stay built."""
        leaves, dated = leaves_of(nodes), self._graph.dated
        read, names = self._with_anchors(reading, leaves), [f"key{i}" for i in range(len(reading.own))]
        events = self._joined(reading, read, None).collect()
        keys = events.select(names).unique()
        codes = {key: code for code, key in enumerate(keys.iter_rows())}
        events = in_order(events.join(keys.with_row_index("key"), names).drop(names))
        events = self._with_inner(reading, read, events)
        owners, known = events["key"].to_numpy(), events["known"].to_numpy()
        starts, ready = (
            np.searchsorted(owners, np.arange(len(codes) + 2)),
            events_of(events, leaves, dated).computed(nodes),
        )
        aged = leaves_of(node for node in nodes if Aggregate.of(node).reads_age)
        columns = {leaf: events.get_column(str(leaves.index(leaf))) for leaf in aged}

        @lru_cache(_KEYS_KEPT)
        def cut(key: tuple[Any, ...]) -> tuple[int, Events]:
            code = codes.get(key, len(codes))
            start, end = starts[code : code + 2].tolist()
            return code, Events(
                Timeline(owners[start:end], known[start:end], dated),
                {leaf: one.slice(start, end - start) for leaf, one in columns.items()},
                True,
                {source: one.slice(start, end - start) for source, one in ready.items()},
            )

        return cut

    def _frame(self, now: np.ndarray, node: Leaf) -> Frame:
        return self._graph.timing.frame(Aggregate.of(node).window, now)
