"""The events of a chain of tables: its rows joined in polars, with the key and the time at which each was known."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from autofs.language.functions import FUNCTIONS
from autofs.language.tree import Column
from autofs.language.windows import Leaf, column_of
from autofs.sources.events import Events
from autofs.sources.related.graph import Link
from autofs.sources.related.tables import TypedRows, column, known_at
from autofs.sources.window import Timeline
from autofs.temporary import TemporaryFolder

# About the most events that are in memory at once. One key's events are never parted.
PART_ROWS = 2_000_000


def join_events(
    chain: Sequence[Link], tables: Mapping[str, TypedRows], leaves: Sequence[Leaf], keys: pl.DataFrame
) -> pl.LazyFrame:
    """The events of ``keys``, whose row numbers are their ``key``. Each leaf is a column named by its position.

    An event is ``known`` once all its rows are. ``row`` orders those of one time, so that sums round alike.
    """
    joined = keys.with_row_index("key").lazy()
    on, times = keys.columns, []
    for at, link in enumerate(chain):
        below = chain[at + 1].keys if at + 1 < len(chain) else ()
        own = {f"own{i}": column(link, name) for i, name in enumerate(link.keys.values())}
        onward = {f"to{at}_{i}": column(link, name) for i, name in enumerate(below)}
        values = {
            str(i): _leaf(link, leaf) for i, leaf in enumerate(leaves) if column_of(leaf).table == link.name
        }
        if link.time:
            times.append(f"known{at}")
            values[times[-1]] = known_at(link)
        is_finest = not link.unique or at == 0
        rows = (
            tables[link.name]
            .scan.with_row_index("row")
            .select(["row"] if is_finest else [], **own, **onward, **values)
        )
        if is_finest and at:
            joined = joined.drop("row")
        joined, on = joined.join(rows, left_on=on, right_on=list(own)), list(onward)
    known = pl.max_horizontal(times) if times else pl.lit(0.0)
    return joined.drop_nulls(times or "key").select("key", "row", *map(str, range(len(leaves))), known=known)


def in_parts(events: pl.LazyFrame, parts: int) -> Iterator[pl.DataFrame]:
    """The sorted events whose keys leave each remainder by ``parts``. The join runs once, into temporary files."""
    if parts == 1:
        yield in_order(events.collect(engine="streaming"))
        return
    with TemporaryFolder() as folder:
        for number, batch in enumerate(
            events.collect_batches(chunk_size=PART_ROWS // 2, maintain_order=False)
        ):
            pieces = batch.with_columns(part=pl.col("key") % parts).partition_by("part", as_dict=True)
            for (part,), piece in pieces.items():
                piece.drop("part").write_ipc(Path(folder, f"{part}-{number}"), compression="lz4")
        for part in range(parts):
            found = [pl.read_ipc(file) for file in Path(folder).glob(f"{part}-*")]
            yield in_order(pl.concat(found or [pl.DataFrame(schema=events.collect_schema())]))


def in_order(events: pl.DataFrame) -> pl.DataFrame:
    return events.sort("key", "known", "row")


def events_of(frame: pl.DataFrame, leaves: Sequence[Leaf], dated: bool, keep: bool = False) -> Events:
    """From joined rows in order."""
    timeline = Timeline(frame["key"].to_numpy(), frame["known"].to_numpy(), dated)
    return Events(timeline, {leaf: frame.get_column(str(i)) for i, leaf in enumerate(leaves)}, keep)


def _leaf(link: Link, leaf: Leaf) -> pl.Expr:
    values = column(link, column_of(leaf).name)
    if isinstance(leaf, Column):
        return values
    return FUNCTIONS[leaf.op].polars(values.cast(pl.Float64), known_at(link))
