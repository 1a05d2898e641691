"""The events of a chain of tables: its rows joined in polars, with the key and the time at which each was known."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from autofs.language.evaluation import arguments, evaluate
from autofs.language.functions import FUNCTIONS, role_of
from autofs.language.tree import Call, Column, Expression, walk
from autofs.language.windows import Leaf, column_of
from autofs.sources.events import Events
from autofs.sources.related.graph import Reading
from autofs.sources.related.link import Link
from autofs.sources.related.tables import TypedRows, column, known_at
from autofs.sources.window import Timeline
from autofs.temporary import TemporaryFolder

# About the most events that are in memory at once. One key's events are never parted.
PART_ROWS = 2_000_000


def join_events(
    reading: Reading, tables: Mapping[str, TypedRows], leaves: Sequence[Leaf], keys: pl.DataFrame | None
) -> pl.LazyFrame:
    """The events of ``keys``, whose row numbers are their ``key``. Each leaf is a column named by its position.

    An event is ``known`` once all its rows are. The columns ``row0`` and so on order those of one time, so that sums
    round alike. With no ``keys``, these are all the events, with their keys as ``key0`` and so on.
    """
    chain, names = reading.chain, [f"key{i}" for i in range(len(reading.own))]
    joined, times, orders = pl.LazyFrame(), list[str](), list[str]()
    for at, link in enumerate(chain):
        scan = tables[link.name].scan
        below = chain[at + 1].keys if at + 1 < len(chain) else ()
        own = {f"own{i}": column(link, name) for i, name in enumerate(link.keys.values())} if at else {}
        values = {f"to{at}_{i}": column(link, name) for i, name in enumerate(below)}
        values |= {
            name: column(link, one.name)
            for name, one in zip(names, reading.own, strict=True)
            if one.table == link.name
        }
        values |= {
            str(i): _leaf(link, tables[link.name], leaf)
            for i, leaf in enumerate(leaves)
            if role_of(leaf) != "aggregate" and column_of(leaf).table == link.name
        }
        if link.time:
            times.append(f"known{at}")
            values[times[-1]] = known_at(link)
        if not link.unique or at == 0:
            # A child's row tells its parent's too.
            orders = [*(orders if link.shared or chain[at - 1].unique else ()), f"row{at}"]
            values[orders[-1]] = pl.col("row")
        rows = scan.with_row_index("row").select(**own, **values)
        if at:
            joined = joined.join(
                rows, left_on=[f"to{at - 1}_{i}" for i in range(len(own))], right_on=list(own)
            )
        elif keys is None:
            joined = rows
        elif len(names) == len(link.keys):
            joined = keys.with_row_index("key").lazy().join(rows, names)
        else:
            first = names[: len(link.keys)]
            joined = rows.join(keys.lazy().select(first), first, "semi")
    if keys is not None and len(names) > len(chain[0].keys):
        joined = keys.with_row_index("key").lazy().join(joined, names)
    plain = [str(i) for i, leaf in enumerate(leaves) if role_of(leaf) != "aggregate"]
    placing = names if keys is None else ["key"]
    known = pl.max_horizontal(times) if times else pl.lit(0.0)
    return joined.drop_nulls([*times, *placing]).select(*placing, *orders, *plain, known=known)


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
    return events.sort("key", "known", *(name for name in events.columns if name.startswith("row")))


def events_of(frame: pl.DataFrame, leaves: Sequence[Leaf], dated: bool) -> Events:
    """From joined rows in order."""
    timeline = Timeline(frame["key"].to_numpy(), frame["known"].to_numpy(), dated)
    return Events(timeline, {leaf: frame.get_column(str(i)) for i, leaf in enumerate(leaves)})


def _leaf(link: Link, rows: TypedRows, leaf: Leaf) -> pl.Expr:
    if isinstance(leaf, Column):
        return column(link, leaf.name)
    if FUNCTIONS[leaf.op].compute is None:
        return FUNCTIONS[leaf.op].polars(column(link, column_of(leaf).name).cast(pl.Float64), known_at(link))
    # Every path to the table gets the same.
    key = (_unplaced(leaf), link.time, link.sides is None)
    if key not in rows.computed:
        rows.computed[key] = _in_turn(link, rows.scan, leaf)
    return pl.lit(rows.computed[key]).gather(pl.col("row"))


def _in_turn(link: Link, rows: pl.LazyFrame, leaf: Call) -> pl.Series:
    """A function of a value and its parties that goes through the whole table in order, which no expression can."""
    args, constants = arguments(leaf)
    read: list[Leaf] = list(
        dict.fromkeys(part for arg in args for part in walk(arg) if isinstance(part, Column))
    )
    frame = rows.select(*(column(link, column_of(one).name) for one in read), known=known_at(link)).collect()
    value, *parties = evaluate([*args], dict(zip(read, frame.get_columns(), strict=False)).__getitem__)
    codes = (one.rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1 for one in parties)
    found = FUNCTIONS[leaf.op].compute(frame["known"].to_numpy(), value.to_numpy(), *codes, *constants)
    return pl.Series(found, nan_to_null=True)


def _unplaced(node: Expression) -> Expression:
    if isinstance(node, Call):
        return Call(node.op, tuple(map(_unplaced, node.args)))
    return Column(node.name) if isinstance(node, Column) else node
