"""The events of a chain of tables: its rows joined in polars, with the key and the time at which each was known."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from autofs.language.aggregates import Aggregate, Window
from autofs.language.evaluation import evaluate
from autofs.language.tree import Call, Column, Expression, walk
from autofs.sources.related.graph import Link
from autofs.sources.related.tables import DAY, TypedRows, column, known_at
from autofs.sources.window import EventValues, Slices, Timeline

# About the most events that are in memory at once. One key's events are never parted.
PART_ROWS = 2_000_000
Leaf = Column | Call


def leaves_of(nodes: Sequence[Expression]) -> tuple[Leaf, ...]:
    """What aggregates read of each event: columns, and their ranks."""
    parts = (part for node in nodes for part in walk(node))
    return tuple(
        dict.fromkeys(
            part
            for part in parts
            if (isinstance(part, Column) and part.name) or (isinstance(part, Call) and part.op == "rank")
        )
    )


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
            .select(*["row"] * is_finest, **own, **onward, **values)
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
    with tempfile.TemporaryDirectory(prefix="autofs-") as folder:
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


class Events:
    """Sorted events, and their aggregates for any rows. With ``keep``, what one call builds serves the next."""

    def __init__(self, frame: pl.DataFrame, leaves: Sequence[Leaf], keep: bool) -> None:
        self._columns = {leaf: frame.get_column(str(i)) for i, leaf in enumerate(leaves)}
        self._timeline = Timeline(frame["key"].to_numpy(), frame["known"].to_numpy())
        self._height, self._keep = frame.height, keep
        self._coded: dict[Leaf, tuple[pl.Series, pl.Series]] = {}
        self._values: dict[tuple[Expression, Expression | None], tuple[EventValues, pl.Series]] = {}

    def aggregates(
        self, nodes: Sequence[Leaf], keys: np.ndarray, now: np.ndarray, dated: bool
    ) -> dict[Leaf, pl.Series]:
        @cache
        def slices(window: Window | None) -> Slices:
            return self._timeline.slices(keys, now, window)

        groups: dict[tuple[Expression, Expression | None], list[tuple[Leaf, Aggregate]]] = {}
        for node in nodes:
            aggregate = Aggregate.of(node)
            groups.setdefault((aggregate.value, aggregate.condition), []).append((node, aggregate))
        found = {}
        for source, group in groups.items():
            values, levels = self._values.get(source) or self._event_values(*source)
            if self._keep:
                self._values[source] = values, levels
            for node, (function, _, _, window) in group:
                result = values.statistic(function, slices(window))
                if function.startswith("time_") and dated:
                    # In whole seconds, which hides the microsecond that a date lacks of its day's end.
                    result = result // 1e6 / (DAY / 1e6)
                series = pl.Series(np.where(np.isfinite(result), result, np.nan), nan_to_null=True)
                found[node] = _decoded(series, levels) if function in ("latest", "min", "max") else series
        return found

    def _event_values(self, value: Expression, condition: Expression | None) -> tuple[EventValues, pl.Series]:
        """As numbers, with what turns them back: the sorted texts, or an empty series of the right type."""
        is_table = isinstance(value, Column) and not value.name
        series = pl.Series(np.ones(self._height)) if is_table else self._evaluate(value)
        levels = series.clear()
        if series.dtype == pl.String:
            levels = series.drop_nulls().unique().sort()
            series = series.cast(pl.Enum(levels))
        numbers = series.to_physical().cast(pl.Float64).to_numpy()
        if condition is not None:
            numbers = np.where((self._evaluate(condition) != 0).fill_null(False).to_numpy(), numbers, np.nan)
        return EventValues(self._timeline, numbers), levels

    def _evaluate(self, node: Expression) -> pl.Series:
        leaves = leaves_of([node])
        if isinstance(node, Call) and len(leaves) == 1 and self._columns[leaves[0]].dtype == pl.String:
            # A function of one text is computed once for each different text.
            texts, codes = self._texts(leaves[0])
            return evaluate([node], lambda _: texts)[0].gather(codes)
        values = evaluate([node], self._columns.__getitem__)[0]
        # A constant has no column to take its length from.
        return values if len(values) == self._height else values.new_from_index(0, self._height)

    def _texts(self, leaf: Leaf) -> tuple[pl.Series, pl.Series]:
        """A column's different texts and then a null, and each event's place among them."""
        if leaf not in self._coded:
            texts = self._columns[leaf].drop_nulls().unique()
            codes = self._columns[leaf].cast(pl.Enum(texts)).to_physical().cast(pl.UInt32)
            self._coded[leaf] = texts.extend_constant(None, 1), codes.fill_null(len(texts))
        return self._coded[leaf]


def _decoded(numbers: pl.Series, levels: pl.Series) -> pl.Series:
    if levels.dtype == pl.Float64:
        return numbers
    whole = numbers.cast(pl.Int64)
    return levels.gather(whole) if len(levels) else whole.cast(levels.dtype)


def column_of(leaf: Leaf) -> Column:
    return leaf if isinstance(leaf, Column) else leaf.args[0]  # type: ignore[return-value]


def _leaf(link: Link, leaf: Leaf) -> pl.Expr:
    values = column(link, column_of(leaf).name)
    if isinstance(leaf, Column):
        return values
    # The share of the table's values of the same time that are smaller.
    values = values.cast(pl.Float64)
    return ((values.rank("min") - 1) / values.count()).over(known_at(link))
