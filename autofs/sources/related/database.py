"""A run's related tables: their rows, what a pipeline stores of them, and newer ones in their place."""

from __future__ import annotations

import itertools
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError, nearest
from autofs.language.tree import Expression, columns_of
from autofs.language.windows import Leaf
from autofs.scoring.splits import Split
from autofs.sources.events import key_frame, positions
from autofs.sources.related.graph import Graph
from autofs.sources.related.link import Link, by_table, stored_schema
from autofs.sources.related.reader import Additions, Reader
from autofs.sources.related.tables import TypedRows, column, known_at, matched_clock, raw_batches
from autofs.sources.staleness import STALE_PAUSES, Stale
from autofs.table.calendar.units import DAY, time_numbers
from autofs.table.cells import quoted
from autofs.table.io.databases import DatabaseTable
from autofs.table.io.options import ReadOptions
from autofs.terms import Notice

Warn = Callable[[Notice], None]
# Fewer rows than this do not tell whether a table's times are dates.
_TELLING_ROWS, _COMPARED_TIMES = 20, 10_000


@dataclass(frozen=True, eq=False)
class Database:
    """``tables`` lacks those that a pipeline was saved without. ``names`` gives the table of each in the recipe.

    ``indexed`` is as for ``Reader``. In a run, the table of labels has the main table's ``label_rows``.
    Once rows have been added, ``newer`` has all of them, and ``loaded`` is the database without them.
    """

    graph: Graph
    tables: Mapping[str, TypedRows]
    names: Mapping[str, str]
    store: bool = True
    indexed: bool = False
    label_rows: np.ndarray | None = None
    loaded: Database | None = None
    newer: Mapping[str, TypedRows] = field(default_factory=dict)
    _seen: dict[Link, TypedRows] = field(default_factory=dict, init=False)

    def values(self, rows: pl.DataFrame, nodes: Sequence[Leaf]) -> dict[Leaf, pl.Series]:
        """Aggregates for typed rows."""
        return self._reader.values(rows, nodes)

    def out_of_fold(
        self, rows: pl.DataFrame, nodes: Sequence[Leaf], cv: Sequence[Split]
    ) -> dict[Leaf, pl.Series]:
        """Aggregates of labels that have no time. No row reads the label of any row with keys that its fold tests."""
        labels = self.tables[str(self.graph.labels)]
        names = [name for name in self.graph.inputs() if name in labels.names]
        known, keys = labels.only(names).scan.collect(), key_frame(rows, names)
        tests = [test for _, test in cv]
        pieces = [
            self._with_labels(positions(known, keys[test].unique(), nulls_equal=True) < 0).values(
                rows[test], nodes
            )
            for test in tests
        ]
        back = pl.Series(dtype=pl.UInt32).extend_constant(None, rows.height)
        for start, test in zip(np.cumsum([0, *map(len, tests)]), tests, strict=False):
            back = back.scatter(np.sort(test), start + np.argsort(test))
        return {node: pl.concat([piece[node] for piece in pieces]).gather(back) for node in nodes}

    def knowing(self, rows: np.ndarray) -> Database:
        """With the labels of only these rows of the main table."""
        if self.label_rows is None or (kept := np.isin(self.label_rows, rows)).all():
            return self
        return replace(self._with_labels(kept), label_rows=self.label_rows[kept])

    def _with_labels(self, kept: np.ndarray) -> Database:
        labels = self.tables[name := str(self.graph.labels)]
        rows = TypedRows(labels.scan.collect().filter(kept).lazy(), labels.names, int(kept.sum()))
        return replace(self, tables={**self.tables, name: rows})

    @staticmethod
    def is_placed_by(nodes: Iterable[Leaf], names: Collection[str]) -> bool:
        """Whether these are the only columns of the main table that the aggregates are matched with."""
        return all(name in names for node in nodes for name in columns_of(node))

    @cached_property
    def _reader(self) -> Reader:
        additions = (
            Additions(self.loaded._reader, self._with_only_newer._reader, self.newer) if self.loaded else None
        )
        return Reader(self.graph, self.rows_of, self.indexed, additions)

    @cached_property
    def _with_only_newer(self) -> Database:
        """The tables that got no rows are whole."""
        return replace(self, tables={**self.tables, **self.newer}, loaded=None, newer={})

    def rows_of(self, link: Link) -> TypedRows:
        if link not in self._seen:
            self._require_tables()
            self._seen[link] = self.tables[link.table].seen_by(link)
        return self._seen[link]

    def _require_tables(self) -> None:
        if lacking := [name for name in by_table(self.graph.links.values()) if name not in self.tables]:
            raise UserError(
                f"This pipeline was saved without the rows of {', '.join(map(repr, lacking))}. "
                f"{'They are in its file of rows. Put that beside it, or give' if self.store else 'Give'} them with "
                f"--related {shlex.quote(lacking[0])}=FILE or --database, or in Python with related= or database=."
            )

    def stale_rows(self, rows: pl.DataFrame) -> Iterable[Stale]:
        """Those that lie far past a table's last event."""
        for link, last in self._last_events.items():
            late, name = time_numbers(rows.get_column(str(self.graph.time))) - last, link.table
            if (is_stale := late > STALE_PAUSES * link.pause).any():
                most = f"{np.nanmax(late) / DAY:.3g} days" if self.graph.dated else f"{np.nanmax(late):g}"
                cause = f"are up to {most} past the last event of {name!r}"
                yield Stale(
                    is_stale, name, cause, f"Give newer events with --related {shlex.quote(name)}=FILE.", last
                )

    @cached_property
    def _last_events(self) -> dict[Link, float]:
        lasts = dict(self.loaded._last_events) if self.loaded else {}
        for link in self.graph.watched():
            if self.loaded is None or link.table in self.newer:
                rows = self._with_only_newer.rows_of(link)
                if (last := rows.scan.select(known_at(link).max()).collect().item()) is not None:
                    lasts[link] = max(last, lasts.get(link, last))
        return lasts

    def added(self, related: Mapping[str, Any], warn: Warn) -> Database:
        """With the rows of these files or frames after the stored ones.

        In a table that is looked up, a row takes the place of the stored one with its key and its time.
        """
        self._require_tables()
        loaded, given = self.loaded or self, self._by_table(related)
        tables, newer = dict(self.tables), dict(self.newer)
        for table, readers in by_table(self.graph.links.values()).items():
            if table in given:
                first, rows = _typed(table, given[table], readers, warn)
                for link in readers if rows.height and table != self.graph.labels else ():
                    self._require_same_clock(link, first, given[table])
                one = readers[0]
                is_looked_up = all(link.unique and not link.sides for link in readers)
                key = [*one.keys.values(), *filter(None, [one.time])] if is_looked_up else []
                newer[table] = (newer[table].followed_by(rows, key) if table in newer else rows).in_memory()
                tables[table] = loaded.tables[table].followed_by(newer[table], key)
        return replace(self, tables=tables, loaded=loaded, newer=newer)

    def _require_same_clock(self, link: Link, first: pl.DataFrame, source: Any) -> None:
        """A few times may all be midnights by chance."""
        known = matched_clock(first, link, self.graph, source)
        if known != link.known and not (known.whole_days and first.height < _TELLING_ROWS):
            raise UserError(
                f"The times of the new rows of {link.table!r} are of another kind than the stored ones: dates against "
                "times of day, or in another zone. Write them alike, or give the whole table with related=."
            )

    def _by_table(self, related: Mapping[str, Any]) -> dict[str, Any]:
        names = {**{table: table for table in self.names.values()}, **self.names}
        for name in related.keys() - names.keys():
            raise UserError(f"The recipe had no related table {name!r}. {nearest(name, names)}")
        return {names[name]: source for name, source in related.items()}

    def replaced(self, related: Mapping[str, Any], database: Any, warn: Warn) -> Database:
        """With these files or frames, and all other tables from ``database``, in place of the stored ones."""
        given = self._by_table(related)
        tables, links = dict(self.tables), dict(self.graph.links)
        for table, readers in by_table(self.graph.links.values()).items():
            # The database's labels may be of rows whose outcome is not known yet.
            if table not in given and (database is None or table == self.graph.labels):
                continue
            source = (
                given[table] if table in given else DatabaseTable(str(database), ".".join(readers[0].source))
            )
            first, rows = _typed(table, source, readers, warn)
            tables[table] = rows
            for link in readers:
                if (
                    first.height >= _TELLING_ROWS
                    and table != self.graph.labels
                    and not self._has_times(link, rows)
                ):
                    links[link.name] = replace(link, known=matched_clock(first, link, self.graph, source))
                keys = rows.seen_by(link).scan.select(column(link, key) for key in link.keys.values())
                if keys.drop_nulls().head(1).collect().is_empty():
                    lack = f"no row with a usable {quoted([*link.keys.values()])}"
                    warn(
                        Notice("key", table, f"The related table {table!r} has {lack}, so no row finds any.")
                    )
        return Database(replace(self.graph, links=links), tables, self.names, self.store)

    def _has_times(self, link: Link, rows: TypedRows) -> bool:
        """Whether most of these rows' times are stored ones, so that they are on the same clock."""
        if link.time is None or link.table not in self.tables:
            return False
        given, stored = (one.only([link.time]).scan for one in (rows, self.tables[link.table]))
        times = given.head(_COMPARED_TIMES).unique().collect()
        found = stored.join(times.lazy(), times.columns, "semi").unique().collect(engine="streaming")
        return found.height > times.height / 2

    def only(self, nodes: Iterable[Expression]) -> Database:
        """The tables and columns that these expressions need."""
        graph = self.graph.only(nodes)
        tables = {
            name: self.tables[name].only(stored_schema(links).kinds)
            for name, links in by_table(graph.links.values()).items()
        }
        return Database(graph, tables, self.names, self.store, self.indexed)

    @property
    def stored(self) -> dict[str, TypedRows]:
        """The labels are stored even where the other tables are not, since no database need have them."""
        return {name: rows for name, rows in self.tables.items() if self.store or name == self.graph.labels}

    def get_state(self) -> dict[str, Any]:
        rows = {name: table.to_parquet() for name, table in self.stored.items()}
        return {"graph": self.graph.to_json(), "names": self.names, "rows": rows, "store": self.store}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Database:
        graph = Graph.from_json(state["graph"])
        links = by_table(graph.links.values())
        tables = {name: TypedRows.from_parquet(rows, links[name]) for name, rows in state["rows"].items()}
        return cls(graph, tables, state["names"], state["store"], indexed=True)


def _typed(table: str, source: Any, readers: Sequence[Link], warn: Warn) -> tuple[pl.DataFrame, TypedRows]:
    """The first batch as it came, and all the rows."""
    batches = raw_batches(table, source, ReadOptions(**readers[0].reading))
    return (first := next(batches)), TypedRows.of(itertools.chain([first], batches), readers, warn)
