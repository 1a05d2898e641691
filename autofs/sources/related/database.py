"""A run's related tables, and the values of aggregates for any rows of the main table."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError, nearest
from autofs.language.spans import Frame
from autofs.language.tree import Expression
from autofs.language.windows import Aggregate, Leaf, leaves_of
from autofs.sources.events import Events, in_order_of, key_frame, positions
from autofs.sources.related import joining
from autofs.sources.related.graph import Graph, Link, is_timed
from autofs.sources.related.joining import events_of, in_order, in_parts, join_events
from autofs.sources.related.tables import TypedRows, column, known_at, matched_clock, raw_batches
from autofs.sources.staleness import STALE_PAUSES, Stale
from autofs.table.calendar.units import DAY, time_numbers
from autofs.table.cells import quoted
from autofs.table.io.databases import DatabaseTable
from autofs.table.io.options import ReadOptions
from autofs.terms import Notice

Warn = Callable[[Notice], None]
# Fewer rows than this do not tell whether a table's times are dates.
_TELLING_ROWS = 20


@dataclass(frozen=True, eq=False)
class Database:
    """``tables`` lacks those that a pipeline was saved without. ``names`` are all that the recipe had.

    If ``indexed``, a call for one key sorts all events once, and later ones take no longer however many there are.
    """

    graph: Graph
    tables: Mapping[str, TypedRows]
    names: Sequence[str]
    store: bool = True
    indexed: bool = False
    _indexes: dict[tuple[str, tuple[Leaf, ...]], _Index] = field(default_factory=dict, init=False)
    _tables_read: dict[Leaf, str] = field(default_factory=dict, init=False)

    def values(self, rows: pl.DataFrame, nodes: Sequence[Leaf]) -> dict[Leaf, pl.Series]:
        """Aggregates for typed rows. A row with no key, or with no time where one is needed, has missing ones."""
        groups: dict[str, list[Leaf]] = {}
        for node in nodes:
            if (table := self._tables_read.get(node)) is None:
                table = self._tables_read[node] = self.graph.chain_of(node)[-1].name
            groups.setdefault(table, []).append(node)
        found: dict[Leaf, pl.Series] = {}
        for table, group in groups.items():
            found |= self._of_chain(self.graph.chain(table), rows, group)
        return found

    def _of_chain(self, chain: list[Link], rows: pl.DataFrame, nodes: list[Leaf]) -> dict[Leaf, pl.Series]:
        anchors = self.graph.anchors(chain)
        if chain[0].to is None:
            keys = [rows.get_column(anchor.name) for anchor in anchors]
        else:
            keys = [*map(self.values(rows, anchors).__getitem__, anchors)]
        dtypes = self._rows(chain[0]).scan.collect_schema()
        own = [dtypes[column(chain[0], name).meta.output_name()] for name in chain[0].keys.values()]
        asked = pl.DataFrame({f"key{i}": key.alias("key").cast(own[i]) for i, key in enumerate(keys)})
        now = self._times(rows) if is_timed(chain) else np.ones(rows.height)
        different, leaves = asked.drop_nulls().unique(maintain_order=True), leaves_of(nodes)
        tables = {link.name: self._rows(link) for link in chain}
        codes = positions(asked, different)
        placed = np.flatnonzero((codes >= 0) & ~np.isnan(now))
        if self.indexed and different.height == 1:
            if (name := (chain[-1].name, leaves)) not in self._indexes:
                self._indexes[name] = _Index(chain, tables, leaves, self.graph.dated)
            codes[:], known = self._indexes[name].events(different.row(0))
            parts, count = iter([known]), 1
        else:
            count = -(-max(1, *(table.height for table in tables.values())) // joining.PART_ROWS)
            frames = in_parts(join_events(chain, tables, leaves, different), count)
            parts = (events_of(frame, leaves, self.graph.dated) for frame in frames)
        # Rows in the order of the events are found sooner.
        placed = placed[np.lexsort((now[placed], codes[placed], codes[placed] % count))]
        pieces = []
        for number, part in enumerate(parts):
            some = placed[codes[placed] % count == number]
            pieces.append(part.aggregates(nodes, codes[some], now[some], partial(self._frame, now[some])))
        if count == 1 and len(placed) == rows.height == 1:
            return pieces[0]
        back = in_order_of(placed, rows.height)
        return {node: pl.concat([piece.pop(node) for piece in pieces]).gather(back) for node in nodes}

    def _frame(self, now: np.ndarray, node: Leaf) -> Frame:
        return self.graph.timing.frame(Aggregate.of(node).window, now)

    def _rows(self, link: Link) -> TypedRows:
        if lacking := [name for name in self.graph.links if name not in self.tables]:
            raise UserError(
                f"This pipeline was saved without the rows of {', '.join(map(repr, lacking))}. "
                f"{'They are in its file of rows. Put that beside it, or give' if self.store else 'Give'} them with "
                f"--related {lacking[0]}=FILE or --database, or in Python with related= or database=."
            )
        return self.tables[link.name]

    def _times(self, rows: pl.DataFrame) -> np.ndarray:
        assert self.graph.time is not None
        return time_numbers(rows.get_column(self.graph.time))

    def stale_rows(self, rows: pl.DataFrame) -> Iterable[Stale]:
        """Those that lie far past a table's last event."""
        for name, last in self._last_events.items():
            late = self._times(rows) - last
            if (is_stale := late > STALE_PAUSES * self.graph.links[name].pause).any():
                most = f"{np.nanmax(late) / DAY:.3g} days" if self.graph.dated else f"{np.nanmax(late):g}"
                cause = f"are up to {most} past the last event of {name!r}"
                yield Stale(is_stale, name, cause, f"Give newer events with --related {name}=FILE.")

    @cached_property
    def _last_events(self) -> dict[str, float]:
        timed = [link for link in self.graph.links.values() if link.pause and not link.unique]
        lasts = {
            link.name: self._rows(link).scan.select(known_at(link).max()).collect().item() for link in timed
        }
        return {name: last for name, last in lasts.items() if last is not None}

    def replaced(self, related: Mapping[str, Any], database: Any, warn: Warn) -> Database:
        """With these files or frames, and all other tables from ``database``, in place of the stored ones."""
        for name in related.keys() - {*self.names}:
            raise UserError(f"The recipe had no related table {name!r}. {nearest(name, self.names)}")
        tables, links = dict(self.tables), dict(self.graph.links)
        for name, link in self.graph.links.items():
            if name not in related and database is None:
                continue
            source = related[name] if name in related else DatabaseTable(str(database), ".".join(link.source))
            batches = raw_batches(name, source, ReadOptions(**link.reading))
            first = next(batches)
            tables[name] = rows = TypedRows.of(itertools.chain([first], batches), link, warn)
            if first.height >= _TELLING_ROWS:
                links[name] = replace(link, known=matched_clock(first, link, self.graph, source))
            keys = rows.scan.select(column(link, key) for key in link.keys.values())
            if keys.drop_nulls().head(1).collect().is_empty():
                lack = f"no row with a usable {quoted([*link.keys.values()])}"
                warn(Notice("key", name, f"The related table {name!r} has {lack}, so no row finds any."))
        return replace(self, graph=replace(self.graph, links=links), tables=tables, indexed=False)

    def only(self, nodes: Iterable[Expression]) -> Database:
        """The tables and columns that these expressions need."""
        graph = self.graph.only(nodes)
        tables = {
            name: self.tables[name].only(self.graph.links[name], link) for name, link in graph.links.items()
        }
        return replace(self, graph=graph, tables=tables)

    def get_state(self) -> dict[str, Any]:
        rows = {name: table.to_parquet() for name, table in self.tables.items() if self.store}
        return {"graph": self.graph.to_json(), "names": self.names, "rows": rows, "store": self.store}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Database:
        graph = Graph.from_json(state["graph"])
        tables = {
            name: TypedRows.from_parquet(rows, graph.links[name]) for name, rows in state["rows"].items()
        }
        return cls(graph, tables, state["names"], state["store"], indexed=True)


class AggregateCache:
    """Computes each aggregate once, for all of ``rows``, and then serves any of them. Folds share one."""

    def __init__(self, database: Database, frame: pl.DataFrame, rows: Sequence[np.ndarray]) -> None:
        self._database, self._names = database, database.graph.inputs()
        self._rows = self._placing(frame)[np.unique(np.concatenate(rows))].unique(maintain_order=True)
        self._values: dict[Expression, pl.Series] = {}
        self._seconds = 0.0

    def values(self, frame: pl.DataFrame, nodes: Sequence[Leaf]) -> dict[Leaf, pl.Series]:
        found = positions(self._placing(frame), self._rows, nulls_equal=True)
        if (found < 0).any():
            return self._database.values(frame, nodes)
        if new := [node for node in nodes if node not in self._values]:
            rows = pl.DataFrame(dict(zip(self._names, self._rows.get_columns(), strict=True)))
            started = time.monotonic()
            self._values.update(self._database.values(rows, new).items())
            self._seconds += time.monotonic() - started
        at = pl.Series(found).cast(pl.UInt32)
        return {node: self._values[node].gather(at) for node in nodes}

    def seconds_for(self, nodes: Sequence[Leaf]) -> float:
        """These aggregates' share of the time that all aggregates so far have taken."""
        return self._seconds * len(nodes) / max(len(self._values), 1)

    def _placing(self, frame: pl.DataFrame) -> pl.DataFrame:
        return key_frame(frame, self._names)


class _Index:
    """All the events of a chain in order, from which one key's are cut. Those of recent keys stay built."""

    def __init__(
        self, chain: list[Link], tables: Mapping[str, TypedRows], leaves: Sequence[Leaf], dated: bool
    ) -> None:
        own = [column(chain[0], name).alias(f"key{i}") for i, name in enumerate(chain[0].keys.values())]
        keys = tables[chain[0].name].scan.select(own).drop_nulls().unique().collect()
        codes = {key: code for code, key in enumerate(keys.iter_rows())}
        frame = in_order(join_events(chain, tables, leaves, keys).collect())
        starts = np.searchsorted(frame["key"].to_numpy(), np.arange(len(codes) + 2))

        @lru_cache(64)
        def cut(key: tuple[Any, ...]) -> tuple[int, Events]:
            code = codes.get(key, len(codes))
            return code, events_of(frame[starts[code] : starts[code + 1]], leaves, dated, keep=True)

        self.events = cut
