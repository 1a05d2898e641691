"""A table's own earlier rows as a source, with their targets once those are known."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.language.functions import FUNCTIONS
from autofs.language.printing import formula
from autofs.language.spans import Frame
from autofs.language.tree import Call, Column, Expression
from autofs.language.windows import Aggregate, Leaf, aggregates_in, column_of, leaves_of, tables_of
from autofs.sources.events import Events, Timing, in_order_of, key_frame, positions
from autofs.sources.repeats import fingerprints, unrepeated
from autofs.sources.staleness import STALE_PAUSES, Stale
from autofs.sources.window import Timeline
from autofs.table.calendar.spacing import written_span
from autofs.table.calendar.units import time_numbers
from autofs.table.frames import pick
from autofs.terms import Kind

PAST = "past"


def past_name(taken: Iterable[str]) -> str:
    """What formulas call the table's own past, unless a related table has that name."""
    names, name = set(taken), PAST
    while name in names:
        name += "_"
    return name


@dataclass(frozen=True, eq=False)
class Past:
    """``frame`` has typed columns, and ``targets`` the target's numbers or labels, under its name.

    A row is an event at its time in ``known``, unless that is NaN. Its target is known ``gap`` later. ``pause`` is a
    long distance between two times. A saved one has the ``prints`` of its rows' ``identity`` columns, by which a
    row that is given again counts once. ``watches_target`` says that its formulas read the target.
    """

    name: str
    frame: pl.DataFrame
    targets: pl.Series | None
    known: np.ndarray
    time: str
    timing: Timing
    gap: float = 0.0
    pause: float = 0.0
    identity: Sequence[str] = ()
    prints: np.ndarray | None = None
    watches_target: bool = False

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        kinds: dict[Any, Kind] = {pl.Float64: "number", pl.Boolean: "boolean", pl.Datetime: "datetime"}
        return {
            name: kinds.get(column.dtype.base_type(), "category") for name, column in self._columns.items()
        }

    @cached_property
    def _columns(self) -> dict[str, pl.Series]:
        return self.frame.to_dict() | ({} if self.targets is None else {self.targets.name: self.targets})

    @cached_property
    def _order(self) -> np.ndarray:
        events = np.flatnonzero(~np.isnan(self.known))
        return events[np.argsort(self.known[events], kind="stable")]

    def own(self, nodes: Iterable[Expression]) -> list[Leaf]:
        """The aggregates in these expressions that read it."""
        return [node for node in dict.fromkeys(aggregates_in(nodes)) if self.name in tables_of(node)]

    def check(self, node: Leaf) -> None:
        """Raise ``UserError`` if an aggregate does not suit it."""
        if others := [name for name in tables_of(node) if name != self.name]:
            raise UserError(
                f"{formula(node)} reads {self.name} and {others[0]}, which are not joined row by row."
            )
        parts = leaves_of([node])
        if Aggregate.of(node).matches or any(isinstance(one, Call) and one.op != "rank" for one in parts):
            raise UserError(
                f"{formula(node)} reads {self.name}. Only related tables have ratings, inner aggregates and by a = b."
            )
        for name in (name for name in Aggregate.of(node).by if name not in self.frame.columns):
            raise UserError(f"{formula(node)} compares rows by {name!r}, which is no column of the table.")
        self.timing.check(node)

    def reads_target(self, node: Leaf) -> bool:
        return self.targets is not None and Column(self.targets.name, self.name) in leaves_of([node])

    def gap_of(self, node: Leaf) -> float:
        return self.gap if self.reads_target(node) else 0.0

    def inputs(self, nodes: Iterable[Expression]) -> list[str]:
        """The table's columns that new rows need, to place themselves and to be events for later ones."""
        own = self.own(nodes)
        read = [
            *(key for node in own for key in Aggregate.of(node).by),
            *(column_of(one).name for one in leaves_of(own)),
        ]
        return [name for name in dict.fromkeys([self.time, *read]) if own and name in self.frame.columns]

    def values(
        self, rows: pl.DataFrame, nodes: Sequence[Leaf], now: np.ndarray | None = None
    ) -> dict[Leaf, pl.Series]:
        """Aggregates for typed rows, as of their times or of ``now``. A row with no key or time has missing ones."""
        now = time_numbers(rows.get_column(self.time)) if now is None else now
        found: dict[Leaf, pl.Series] = {}
        for by, group in self._by_keys(nodes).items():
            asked = key_frame(rows, by)
            keys = asked.drop_nulls().unique(maintain_order=True)
            codes = positions(asked, keys)
            placed = np.flatnonzero((codes >= 0) & ~np.isnan(now))
            # Rows in the order of the events are found sooner.
            placed = placed[np.lexsort((now[placed], codes[placed]))]
            events, times = self._events(by, keys, group, now[placed].max(initial=-np.inf)), now[placed]
            values = events.aggregates(group, codes[placed], times, lambda node: self._frame(node, times))  # noqa: B023
            back = in_order_of(placed, rows.height)
            found |= {node: column.gather(back) for node, column in values.items()}
        return found

    def hiding(self, hidden: np.ndarray, readers: np.ndarray) -> Past:
        """Without the targets of the ``hidden`` rows. Forward in time the ``readers`` cannot see those anyway."""
        if self.targets is None or not len(hidden) or not len(readers):
            return self
        early = hidden[self.known[hidden] < np.nanmax(self.known[readers], initial=-np.inf) - self.gap]
        return (
            replace(self, targets=self.targets.clone().scatter(np.sort(early), None)) if len(early) else self
        )

    def with_rows(self, rows: pl.DataFrame, targets: pl.Series | None) -> Past:
        """With these typed rows among its events. A target that one brings replaces the stored one."""
        assert self.prints is not None
        stored = pl.Series(np.zeros(self.frame.height)) if self.targets is None else self.targets
        given = stored.clear(rows.height) if targets is None else targets
        prints = fingerprints(pick(rows, self.identity))
        old, new = unrepeated(
            pl.DataFrame({"print": self.prints, "target": stored}),
            pl.DataFrame({"print": prints, "target": given}),
        )
        frame = pl.concat([self.frame[old], pick(rows, self.frame.columns)[new]])
        return replace(
            self,
            frame=frame,
            targets=None if self.targets is None else pl.concat([stored[old], given[new]]),
            known=time_numbers(frame.get_column(self.time)),
            prints=np.concatenate([self.prints[old], prints[new]]),
        )

    def stale_rows(self, rows: pl.DataFrame) -> Iterator[Stale]:
        """Those that lie much further from the last known row than the training rows did."""
        known, lack, advice = self.known[self._order], "no earlier row", ""
        cutoffs = now = time_numbers(rows.get_column(self.time))
        is_open = np.ones(len(now), dtype=bool)
        if self.watches_target and self.targets is not None:
            known, cutoffs = known[self.targets.is_not_null().to_numpy()[self._order]], now - self.gap
            lack, advice = "no known target", f", with their {self.targets.name!r}"
            # A time whose targets are known is looked back on, and has what it had then.
            is_open = ~np.isin(now, known)
        latest, limit = np.append(-np.inf, known)[np.searchsorted(known, cutoffs)], STALE_PAUSES * self.pause
        if self.pause and (is_stale := is_open & (cutoffs - latest > limit)).any():
            cause = f"have {lack} within {written_span(limit, self.timing.dated)}"
            yield Stale(
                is_stale, self.time, cause, f"Put the rows that came before them in the same table{advice}."
            )

    def without_rows(self) -> Past:
        assert self.prints is not None
        targets = None if self.targets is None else self.targets.clear()
        return replace(
            self, frame=self.frame.clear(), targets=targets, known=self.known[:0], prints=self.prints[:0]
        )

    def only(self, nodes: Iterable[Expression], identity: Sequence[str]) -> Past | None:
        """What these expressions read for rows from the last time on. None if they read nothing."""
        if not (own := self.own(nodes)):
            return None
        last = float(np.nanmax(self.known))
        is_kept = self.known == last
        for by, group in self._by_keys(own).items():
            every = key_frame(self.frame, by)
            keys = every.drop_nulls().unique(maintain_order=True)
            codes, events, now = (
                positions(every, keys),
                self._events(by, keys, group, np.inf),
                np.full(keys.height, last),
            )
            for node in group:
                frame = self._frame(node, now)
                if Aggregate.of(node).function.name == "time_since_last" and frame.count is None:
                    frame = frame._replace(count=1, of_values=True)
                # What lies after the window now will be in it for later rows.
                since = (
                    now
                    - (frame.far if frame.count is None else frame.near) * (1 + 1e-9)
                    - self.timing.summer_step
                )
                if frame.count is not None:
                    since = np.minimum(since, events.oldest_read(node, np.arange(keys.height), now, frame))
                is_kept |= self.known >= np.append(since, np.inf)[codes]
        kept = self._order[is_kept[self._order]]
        return replace(
            self,
            frame=pick(self.frame, self.inputs(own))[kept],
            targets=None if self.targets is None else self.targets[kept],
            known=self.known[kept],
            identity=tuple(identity),
            prints=fingerprints(pick(self.frame, identity)[kept]),
            watches_target=any(map(self.reads_target, own)),
        )

    def get_state(self) -> dict[str, Any]:
        plain = ("name", "frame", "time", "gap", "pause", "identity", "prints", "watches_target")
        targets = None if self.targets is None else pl.DataFrame([self.targets])
        return {name: getattr(self, name) for name in plain} | {
            "targets": targets,
            "timing": asdict(self.timing),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Past:
        frame, targets = state["frame"], None if state["targets"] is None else state["targets"].to_series()
        if {len(state["prints"]), frame.height if targets is None else len(targets)} != {frame.height}:
            raise ValueError("its earlier rows do not fit each other")
        known = time_numbers(frame.get_column(state["time"]))
        return cls(**{**state, "targets": targets, "known": known, "timing": Timing(**state["timing"])})

    def _by_keys(self, nodes: Sequence[Leaf]) -> dict[tuple[str, ...], list[Leaf]]:
        groups: dict[tuple[str, ...], list[Leaf]] = {}
        for node in nodes:
            self.check(node)
            groups.setdefault(Aggregate.of(node).by, []).append(node)
        return groups

    def _frame(self, node: Leaf, now: np.ndarray) -> Frame:
        return self.timing.frame(Aggregate.of(node).window, now, self.gap_of(node))

    def _events(self, by: Sequence[str], keys: pl.DataFrame, nodes: Sequence[Leaf], before: float) -> Events:
        """Those of these keys, numbered by their rows in ``keys``."""
        early = self._order[: np.searchsorted(self.known[self._order], before)]
        codes = positions(key_frame(self.frame, by)[early], keys)
        order = np.flatnonzero(codes >= 0)
        order = order[np.argsort(codes[order], kind="stable")]
        rows = early[order]
        columns = {leaf: self._leaf(leaf).gather(rows) for leaf in leaves_of(nodes)}
        return Events(Timeline(codes[order], self.known[rows], self.timing.dated, shuffled=True), columns)

    def _leaf(self, leaf: Leaf) -> pl.Series:
        values = self._columns[column_of(leaf).name].alias("value")
        if isinstance(leaf, Column):
            return values
        both = pl.DataFrame({"value": values.cast(pl.Float64), "known": self.known})
        return both.select(FUNCTIONS[leaf.op].polars(pl.col("value"), pl.col("known"))).to_series()
