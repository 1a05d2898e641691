"""A related table's typed rows: in memory, or in temporary Parquet files if they are many."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from autofs.errors import UserError
from autofs.sources.related.graph import Graph, Link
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
    """``scan`` has the columns of a link's schema, named by position since polars reads some names as patterns."""

    scan: pl.LazyFrame
    height: int
    folder: TemporaryFolder | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # The files stay the driver's to delete.
        return TypedRows, (self.scan, self.height)

    @classmethod
    def of(cls, batches: Iterable[pl.DataFrame], link: Link, warn: Callable[[Notice], None]) -> TypedRows:
        typed = (_parsed(batch, link, warn) for batch in batches)
        first, folder = next(typed), None
        height = first.height
        for number, batch in enumerate(typed, 1):
            if folder is None:
                folder = TemporaryFolder()
                first.write_parquet(Path(folder.name, f"{0:08}.parquet"), compression="lz4")
            batch.write_parquet(Path(folder.name, f"{number:08}.parquet"), compression="lz4")
            height += batch.height
        if folder is None:
            return cls(first.lazy(), height)
        return cls(pl.scan_parquet(sorted(Path(folder.name).glob("*.parquet")), glob=False), height, folder)

    def in_memory(self) -> TypedRows:
        return TypedRows(self.scan.collect().lazy(), self.height)

    def only(self, link: Link, kept: Link) -> TypedRows:
        """The columns of ``link`` that ``kept`` still has."""
        columns = [column(link, name).alias(str(at)) for at, name in enumerate(kept.schema.kinds)]
        return TypedRows(self.scan.select(columns), self.height, self.folder)

    def to_parquet(self) -> bytes:
        buffer = io.BytesIO()
        self.scan.sink_parquet(buffer, compression_level=1, row_group_size=BATCH_ROWS // 4)
        return buffer.getvalue()

    @classmethod
    def from_parquet(cls, content: bytes, link: Link) -> TypedRows:
        scan, dtypes = pl.scan_parquet(io.BytesIO(content)), link.schema.parse(_nothing(link)).dtypes
        if scan.collect_schema() != {str(at): dtype for at, dtype in enumerate(dtypes)}:
            raise ValueError(f"the rows of {link.name!r} do not fit its columns")
        return cls(scan, scan.select(pl.len()).collect().item())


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


def _parsed(batch: pl.DataFrame, link: Link, warn: Callable[[Notice], None]) -> pl.DataFrame:
    for rule in link.schema.select(link.keys.values()).columns:
        if rule.kind == "number" and not rule.unit and batch.schema.get(rule.name) == pl.String:
            # As amounts, 100A and $100 would be read as 100. As keys they are other keys.
            key = batch.get_column(rule.name).alias("key")
            plain = key.set(key.str.contains(r"[^-+.,\deE\s]").fill_null(False), None).alias(rule.name)
            batch = batch.clone().replace_column(batch.get_column_index(rule.name), plain)
    title = f"The related table {link.name!r}: "
    try:
        frame = link.schema.parse(batch, lambda one: warn(Notice(one.kind, link.name, title + one.message)))
    except UserError as error:
        raise UserError(title + str(error)) from None
    return pl.DataFrame({str(at): series for at, series in enumerate(frame.get_columns())})


def _nothing(link: Link) -> pl.DataFrame:
    return pl.DataFrame({name: pl.Series([None], dtype=pl.String) for name in link.schema.kinds})
