"""A related table's typed rows: in memory, or in temporary Parquet files if they are many."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from autofs.errors import UserError
from autofs.sources.related.graph import Graph
from autofs.sources.related.link import Link, stored_schema
from autofs.table.calendar.clocks import UTC, Clock, clock_of
from autofs.table.calendar.day_end import KnownAt, match_clocks
from autofs.table.frames import to_frame
from autofs.table.io.databases import DatabaseTable
from autofs.table.io.options import ReadOptions
from autofs.table.io.reading import read_batches
from autofs.temporary import TemporaryFolder
from autofs.terms import Notice

# A table's kinds are found from its first batch, and a table of one batch stays in memory.
BATCH_ROWS = 1_000_000


@dataclass(frozen=True, eq=False)
class TypedRows:
    """``scan`` has the columns ``names``, named by position since polars reads some names as patterns.

    ``computed`` keeps the ratings of its rows.
    """

    scan: pl.LazyFrame
    names: Sequence[str]
    height: int
    folder: TemporaryFolder | None = None
    computed: dict[Any, pl.Series] = field(default_factory=dict, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        # A frame is pickled five times as fast as a plan that holds it. Files stay the driver's to delete.
        rows = self.scan.collect() if self.height <= BATCH_ROWS else self.scan
        return _unpickled, (rows, self.names, self.height)

    @classmethod
    def of(
        cls, batches: Iterable[pl.DataFrame], links: Sequence[Link], warn: Callable[[Notice], None]
    ) -> TypedRows:
        """The columns that these links read of their one table."""
        typed = (_parsed(batch, links, warn) for batch in batches)
        first, folder, names = next(typed), None, [*stored_schema(links).kinds]
        height = first.height
        for number, batch in enumerate(typed, 1):
            if folder is None:
                folder = TemporaryFolder()
                first.write_parquet(Path(folder.name, f"{0:08}.parquet"), compression="lz4")
            batch.write_parquet(Path(folder.name, f"{number:08}.parquet"), compression="lz4")
            height += batch.height
        if folder is None:
            return cls(first.lazy(), names, height)
        return cls(
            pl.scan_parquet(sorted(Path(folder.name).glob("*.parquet")), glob=False), names, height, folder
        )

    def in_memory(self) -> TypedRows:
        return TypedRows(self.scan.collect().lazy(), self.names, self.height)

    def followed_by(self, newer: TypedRows, key: Sequence[str]) -> TypedRows:
        """Without its own rows that have the ``key`` of a newer one, if there is a key."""
        new = newer.only(self.names).in_memory()
        if not key:
            return TypedRows(
                pl.concat([self.scan, new.scan]), self.names, self.height + new.height, self.folder
            )
        old = self.scan.join(
            new.scan, [str(self.names.index(name)) for name in key], "anti", maintain_order="left"
        )
        both = pl.concat([old, new.scan]).collect()
        return TypedRows(both.lazy(), self.names, both.height)

    def only(self, names: Iterable[str]) -> TypedRows:
        kept = list(names)
        return replace(self, scan=self.scan.select(_by_position(map(self._column, kept))), names=kept)

    def seen_by(self, link: Link) -> TypedRows:
        """With the columns of a link's schema, in its order."""
        if link.target:
            return replace(self, scan=self.scan.filter(self._column(link.target).is_not_null())).only(
                link.schema.kinds
            )
        if link.sides is None:
            return self.only(link.schema.kinds)

        def seen(name: str, side: int, role: str) -> pl.Expr:
            stored = link.stored_names(name)
            return self._column(stored[side % len(stored)]) if stored else pl.lit(role)

        halves = (
            self.scan.select(_by_position(seen(name, side, role) for name in link.schema.kinds))
            for side, role in enumerate(link.sides.roles)
        )
        return TypedRows(pl.concat(halves), [*link.schema.kinds], 2 * self.height, self.folder, self.computed)

    def _column(self, name: str) -> pl.Expr:
        return pl.col(str(self.names.index(name)))

    def to_parquet(self) -> bytes:
        buffer = io.BytesIO()
        self.scan.sink_parquet(buffer, compression_level=1, row_group_size=BATCH_ROWS // 4)
        return buffer.getvalue()

    @classmethod
    def from_parquet(cls, content: bytes, links: Sequence[Link]) -> TypedRows:
        scan, schema = pl.scan_parquet(io.BytesIO(content)), stored_schema(links)
        nothing = pl.DataFrame({name: pl.Series([None], dtype=pl.String) for name in schema.kinds})
        if scan.collect_schema() != {str(at): dtype for at, dtype in enumerate(schema.parse(nothing).dtypes)}:
            raise ValueError(f"the rows of {links[0].table!r} do not fit its columns")
        return cls(scan, [*schema.kinds], scan.select(pl.len()).collect().item())


def _unpickled(rows: pl.DataFrame | pl.LazyFrame, names: Sequence[str], height: int) -> TypedRows:
    return TypedRows(rows.lazy(), names, height)


def _by_position(columns: Iterable[pl.Expr]) -> list[pl.Expr]:
    return [one.alias(str(at)) for at, one in enumerate(columns)]


def raw_batches(name: str, source: Any, options: ReadOptions) -> Iterator[pl.DataFrame]:
    """The untyped rows of a file, a database's table or a frame. Errors name the table."""
    try:
        if isinstance(source, str | PathLike):
            yield from read_batches(Path(source), options, rows=BATCH_ROWS)
        elif isinstance(source, DatabaseTable):
            yield from source.batches(BATCH_ROWS)
        else:
            frame = to_frame(source)
            yield from frame.iter_slices(BATCH_ROWS) if frame.height else [frame]
    except UserError as error:
        raise UserError(f"The related table {name!r}: {error}") from None


def column(link: Link, name: str) -> pl.Expr:
    return pl.col(str(list(link.schema.kinds).index(name)))


def known_at(link: Link) -> pl.Expr:
    """When each row became known, on the main table's clock."""
    assert link.time is not None
    return link.known.column(column(link, link.time))


def matched_clock(batch: pl.DataFrame, link: Link, graph: Graph, source: Any) -> KnownAt:
    """How a table's times, of which ``batch`` has some raw ones, are put on the main table's clock."""
    if link.time is None or not graph.dated or link.time not in batch.columns:
        return link.known
    raw = batch.get_column(link.time).gather_every(1 + batch.height // 10_000)
    typed = link.schema.select([link.time]).parse(pl.DataFrame([raw])).to_series()
    own = clock_of(raw, typed, zone_is_lost=isinstance(source, DatabaseTable), zone=graph.zone)
    if graph.clock is None:
        return KnownAt(own.whole_days)
    # Unix times are in UTC beside times with a zone, and beside others they may have been counted on any clock.
    own = replace(own, zone=UTC) if raw.dtype.is_numeric() and graph.clock.zone and own == Clock() else own
    try:
        return match_clocks(own, graph.clock, graph.zone)
    except UserError as error:
        raise UserError(f"The related table {link.name!r} is timed by {link.time!r}. {error}") from None


def _parsed(batch: pl.DataFrame, links: Sequence[Link], warn: Callable[[Notice], None]) -> pl.DataFrame:
    schema, table = stored_schema(links), links[0].table
    keys = (name for link in links for key in link.keys.values() for name in link.stored_names(key))
    for rule in schema.select(dict.fromkeys(keys)).columns:
        if rule.kind == "number" and not rule.unit and batch.schema.get(rule.name) == pl.String:
            # As amounts, 100A and $100 would be read as 100. As keys they are other keys.
            key = batch.get_column(rule.name).alias("key")
            plain = key.set(key.str.contains(r"[^-+.,\deE\s]").fill_null(False), None).alias(rule.name)
            batch = batch.clone().replace_column(batch.get_column_index(rule.name), plain)
    title = f"The related table {table!r}: "
    try:
        frame = schema.parse(batch, lambda one: warn(Notice(one.kind, table, title + one.message)))
    except UserError as error:
        raise UserError(title + str(error)) from None
    return pl.DataFrame({str(at): series for at, series in enumerate(frame.get_columns())})
