"""A source's events, sorted by key and time, and the values of aggregates over them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.language.evaluation import evaluate
from autofs.language.printing import formula
from autofs.language.spans import Frame, Span, Window
from autofs.language.tree import Call, Column, Expression
from autofs.language.windows import Aggregate, Leaf, given_in
from autofs.sources.window import EventValues, Slices, Timeline
from autofs.table.calendar.units import time_numbers
from autofs.table.calendar.zones import clocks_moved, summer_step

# An aggregate with no kernel lists each row's events, about so many at a time.
_PAIRS_AT_ONCE = 2_000_000
_DTYPES = {"number": pl.Float64(), "text": pl.String(), "time": pl.Datetime("us")}

# What an aggregate computes of each event: its value, and any condition.
Source = tuple[Expression, Expression | None]


@dataclass(frozen=True)
class Timing:
    """How windows are measured: on dates or plain numbers, and with days on the clocks of ``zone``."""

    dated: bool
    zone: str | None = None

    @cached_property
    def summer_step(self) -> int:
        return summer_step(self.zone)

    def frame(self, window: Window, now: np.ndarray, gap: float = 0.0) -> Frame:
        if not (self.summer_step and (zone := self.zone)):
            return window.frame(gap)
        return window.frame(
            gap, lambda distance: distance - self.summer_step * clocks_moved(now, distance, zone)
        )

    def check(self, node: Leaf) -> None:
        """Raise ``UserError`` if an aggregate's spans do not suit these times."""
        aggregate = Aggregate.of(node)
        spans = [*aggregate.window.spans, *(one for one in aggregate.constants if isinstance(one, Span))]
        if any((span.unit == "units") == self.dated for span in spans):
            raise UserError(f"{formula(node)} needs a span such as {'90d' if self.dated else '30 units'}.")


class Events:
    """``columns`` has what aggregates read of each event. With ``keep``, what one call builds serves the next.

    ``ready`` has the values that were computed before, for all keys at once.
    """

    def __init__(
        self,
        timeline: Timeline,
        columns: Mapping[Leaf, pl.Series],
        keep: bool = False,
        ready: Mapping[Source, pl.Series] = {},
    ) -> None:
        self._timeline, self._columns, self._keep, self._ready = timeline, columns, keep, ready
        self._height = len(timeline.step_of)
        self._coded: dict[Leaf, tuple[pl.Series, pl.Series]] = {}
        self._values: dict[Source, _Values] = {}

    def aggregates(
        self, nodes: Sequence[Leaf], keys: np.ndarray, now: np.ndarray, frame_of: Callable[[Leaf], Frame]
    ) -> dict[Leaf, pl.Series]:
        shared: dict[tuple[object, ...], Slices] = {}

        def slices(timeline: Timeline, frame: Frame) -> Slices:
            if timeline is not self._timeline:
                return timeline.slices(keys, now, frame)
            name = (
                np.asarray(frame.near).tobytes(),
                np.asarray(frame.far).tobytes(),
                frame.count,
                frame.skip,
            )
            return shared.get(name) or shared.setdefault(name, timeline.slices(keys, now, frame))

        found: dict[Leaf, pl.Series] = {}
        for source, (reads_age, group) in _by_source(tuple(nodes), tuple(map(Aggregate.of, nodes))).items():
            first = next(iter(group.values()))
            if reads_age:
                found |= {
                    node: self._by_age(one, slices(self._timeline, frame_of(node)))
                    for node, one in group.items()
                }
                continue
            values = self._values.get(source) or _Values(
                self._timeline,
                self._ready[source] if source in self._ready else self._read(first, self._evaluate),
            )
            if self._keep:
                self._values[source] = values
            for node, aggregate in group.items():
                frame = frame_of(node)
                read = values.present if frame.of_values else values
                found[node] = read.statistic(aggregate, slices(read.timeline, frame))
        return found

    def computed(self, nodes: Sequence[Leaf]) -> dict[Source, pl.Series]:
        """Each event's value for these aggregates, where that is the same for every row."""
        groups = _by_source(tuple(nodes), tuple(map(Aggregate.of, nodes)))
        return {
            source: self._read(next(iter(group.values())), self._evaluate).rechunk()
            for source, (reads_age, group) in groups.items()
            if not reads_age
        }

    def oldest_read(self, node: Leaf, keys: np.ndarray, now: np.ndarray, frame: Frame) -> np.ndarray:
        """For each row, the time of the first event that an aggregate reads. Infinite if it reads none."""
        timeline = self._timeline
        if frame.of_values:
            timeline = _Values(timeline, self._read(Aggregate.of(node), self._evaluate)).present.timeline
        slices = timeline.slices(
            keys, now, frame._replace(count=frame.count and frame.count + frame.skip, skip=0)
        )
        return np.where(slices.high > slices.low, np.append(timeline.steps.imag, np.inf)[slices.low], np.inf)

    def _read(self, aggregate: Aggregate, compute: Callable[[Expression], pl.Series]) -> pl.Series:
        """The value of each event, missing where the condition is not met."""
        values = compute(Column("") if aggregate.is_of_rows else aggregate.value)
        if aggregate.condition is None:
            return values
        return values.zip_with(
            (compute(aggregate.condition) != 0).fill_null(False), values.clear(len(values))
        )

    def _by_age(self, aggregate: Aggregate, slices: Slices) -> pl.Series:
        """A value that reads an event's age is another for each row, so no kernel can serve."""

        def values(events: np.ndarray, ages: pl.Series) -> pl.Series:
            def leaf(node: Leaf) -> pl.Series:
                return (
                    ages
                    if isinstance(node, Call) and node.op == "age"
                    else self._columns[node].gather(events)
                )

            return self._read(aggregate, lambda node: _computed(node, leaf, len(events)))

        return _listed(aggregate, slices, values)

    def _evaluate(self, node: Expression) -> pl.Series:
        leaves = {*given_in(node)}
        if (
            isinstance(node, Call)
            and node not in leaves
            and len(leaves) == 1
            and self._columns[leaf := leaves.pop()].dtype == pl.String
        ):
            # A function of one text is computed once for each different text.
            texts, codes = self._texts(leaf)
            return evaluate([node], lambda _: texts)[0].gather(codes)
        return _computed(node, self._columns.__getitem__, self._height)

    def _texts(self, leaf: Leaf) -> tuple[pl.Series, pl.Series]:
        """A column's different texts and then a null, and each event's place among them."""
        if leaf not in self._coded:
            texts = self._columns[leaf].drop_nulls().unique()
            codes = self._columns[leaf].cast(pl.Enum(texts)).to_physical().cast(pl.UInt32)
            self._coded[leaf] = texts.extend_constant(None, 1), codes.fill_null(len(texts))
        return self._coded[leaf]


@lru_cache(256)
def _by_source(
    nodes: tuple[Leaf, ...], aggregates: tuple[Aggregate, ...]
) -> dict[Source, tuple[bool, dict[Leaf, Aggregate]]]:
    """Those of one value together, and whether that reads the age. Each request for one row asks this again."""
    groups: dict[Source, tuple[bool, dict[Leaf, Aggregate]]] = {}
    for node, one in zip(nodes, aggregates, strict=True):
        groups.setdefault((one.value, one.condition), (one.reads_age, {}))[1][node] = one
    return groups


class _Values:
    """One value of each event. The kernel sees texts as their ranks, and times as numbers."""

    def __init__(self, timeline: Timeline, series: pl.Series) -> None:
        self.timeline, self._series = timeline, series

    @cached_property
    def present(self) -> _Values:
        """Only the events that have a value."""
        if not self._series.has_nulls():
            return self
        return _Values(self.timeline.only(self._series.is_not_null().to_numpy()), self._series.drop_nulls())

    @cached_property
    def _texts(self) -> pl.Series:
        return self._series.drop_nulls().unique().sort()

    @cached_property
    def _kernel(self) -> EventValues:
        series = self._series.cast(pl.Enum(self._texts)) if self._series.dtype == pl.String else self._series
        return EventValues(self.timeline, time_numbers(series))

    def statistic(self, aggregate: Aggregate, slices: Slices) -> pl.Series:
        function, dtype = aggregate.function, self._series.dtype
        if function.compute is None:
            return _listed(aggregate, slices, lambda events, _: self._series.gather(events))
        with np.errstate(all="ignore"):
            found = function.compute(self._kernel, slices, *aggregate.constants)
        numbers = pl.Series(np.where(np.isfinite(found), found, np.nan), nan_to_null=True)
        if function.result != "same" or dtype == pl.Float64:
            return numbers
        whole = numbers.cast(pl.Int64)
        return self._texts.gather(whole) if dtype == pl.String and len(self._texts) else whole.cast(dtype)


def _computed(node: Expression, leaf: Callable[[Leaf], pl.Series], height: int) -> pl.Series:
    """The column with no name stands for the rows themselves."""
    values = pl.Series([1.0]) if node == Column("") else evaluate([node], leaf)[0]
    # A constant has no column to take its length from.
    return values if len(values) == height else values.new_from_index(0, height)


def _listed(
    aggregate: Aggregate, slices: Slices, values: Callable[[np.ndarray, pl.Series], pl.Series]
) -> pl.Series:
    """An aggregate by its polars form, over a list of each row's events. Rows with one window share the work."""
    function, (low, high), times = aggregate.function, slices.events, slices.timeline.times
    is_timed = function.timed or aggregate.reads_age
    rows = back = np.arange(len(low))
    if not is_timed:
        _, rows, back = np.unique(
            low.astype(np.int64) * (len(times) + 1) + high, return_index=True, return_inverse=True
        )
    columns = [pl.col("value"), pl.col("age")][: 1 + function.timed]
    pieces = []
    for some in _batches((high - low)[rows]):
        sizes = (high - low)[rows[some]]
        owners = np.repeat(some, sizes)
        events = np.repeat(low[rows[some]] - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
        ages = pl.Series(slices.ages(times[events], rows[owners]) if is_timed else [], dtype=pl.Float64)
        pairs = pl.DataFrame(
            {"row": owners, "value": values(events, ages), **({"age": ages} if is_timed else {})}
        )
        found = (
            pairs.drop_nulls("value")
            .set_sorted("row")
            .group_by("row")
            .agg(found=function.polars(*columns, *aggregate.constants))
        )
        pieces.append(found.cast({"found": _DTYPES.get(function.result, pairs["value"].dtype)}))
    joined = pl.DataFrame({"row": back}).join(pl.concat(pieces), "row", "left", maintain_order="left")[
        "found"
    ]
    if joined.dtype != pl.Float64:
        return joined
    joined = joined if function.empty is None else joined.fill_null(function.empty)
    return joined.set(~joined.is_finite().fill_null(True), None)


def _batches(sizes: np.ndarray) -> Iterator[np.ndarray]:
    """Positions, in at least one run, each of about ``_PAIRS_AT_ONCE`` in size."""
    starts = np.flatnonzero(np.diff(sizes.cumsum() // _PAIRS_AT_ONCE)) + 1
    yield from np.split(np.arange(len(sizes)), starts)


def in_order_of(placed: np.ndarray, height: int) -> pl.Series:
    """For each of ``height`` rows, its position among the ``placed`` ones, or null."""
    order = np.full(height, np.nan)
    order[placed] = np.arange(len(placed))
    return pl.Series(order, nan_to_null=True).cast(pl.UInt32)


def positions(rows: pl.DataFrame, among: pl.DataFrame, nulls_equal: bool = False) -> np.ndarray:
    """Each row's position among the different ones, or -1."""
    joined = rows.join(
        among.with_row_index("at"), rows.columns, "left", nulls_equal=nulls_equal, maintain_order="left"
    )
    return joined["at"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def key_frame(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """These columns, named by position. With no names, all rows have one key."""
    keys = [frame.get_column(name) for name in names] or [pl.Series(np.zeros(frame.height, np.int8))]
    return pl.DataFrame({str(i): key for i, key in enumerate(keys)})
