"""A source's events as a table of the query, and the values of aggregates over them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from textwrap import indent
from typing import Any

from autofs.export.query import Query
from autofs.export.sql_expressions import compiled
from autofs.export.sql_windows import SqlWindow, Windows, age_sql
from autofs.language.checking import Tables, type_of
from autofs.language.function import SqlForm
from autofs.language.printing import formula
from autofs.language.spans import Frame
from autofs.language.tree import Call, Expression
from autofs.language.windows import Aggregate, Leaf
from autofs.sources.events import Timing
from autofs.table.calendar.zones import local_offsets


@dataclass(frozen=True)
class Statistic:
    """An aggregate's SQL form and constants, over a ``column`` of the events or over what ``reads`` their age."""

    form: SqlForm
    column: str
    constants: Sequence[Any] = ()
    is_text: bool = False
    is_number: bool = True
    reads: Aggregate | None = None


@dataclass(eq=False)
class SqlEvents:
    """``rows`` is a query over the source, in which ``keys``, ``known`` and ``leaves`` name values.

    ``known`` is a whole number if ``is_whole``. With ``averaged``, the rows of one key and time count as their mean.
    """

    query: Query
    rows: Query
    keys: Sequence[str]
    known: str | None
    leaves: Mapping[Expression, str]
    timing: Timing
    is_whole: bool
    averaged: bool = False
    _columns: dict[str, str] = field(default_factory=dict)
    _passes: dict[object, tuple[Windows, Callable[[str], str]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._table, self._value = self.query.define("events", self._select), compiled(self.rows, self.leaves)

    def column(self, node: Expression) -> str:
        return self._column(self._value(node))

    def aggregate(
        self, node: Leaf, tables: Tables, keys: Sequence[str], now: str | None, gap: float = 0.0
    ) -> str:
        """Name an aggregate's value for rows with these keys and this time."""
        query, aggregate = self.query, Aggregate.of(node)
        function, window, step = aggregate.function, aggregate.window, self.timing.summer_step
        kind = "number" if aggregate.is_of_rows else type_of(aggregate.value, {}, tables, True)
        form = function.sql_in(query.dialect.key)
        assert form is not None
        statistic = Statistic(
            form,
            "aged" if aggregate.reads_age else self._column(_read(self.rows, self._value, aggregate)),
            aggregate.constants,
            kind == "text",
            (kind if function.result == "same" else function.result) == "number",
            aggregate if aggregate.reads_age else None,
        )
        value, cases = self.statistic(statistic, window.frame(gap), keys, now), []
        # A day on the local clock is shorter or longer where the clocks moved in it.
        distances = window.local_distances(gap) if step and now else []
        for signs in filter(any, itertools.product((-1, 0, 1), repeat=len(distances))):
            moves = dict(zip(distances, signs, strict=True))
            frame = window.frame(gap, lambda distance: distance - step * moves[distance])  # noqa: B023
            tests = (
                f"{clocks_moved(query, str(now), d, str(self.timing.zone))} = {s}" for d, s in moves.items()
            )
            cases.append(f"WHEN {' AND '.join(tests)} THEN {self.statistic(statistic, frame, keys, now)}")
        value = query.let(f"CASE {' '.join(cases)} ELSE {value} END") if cases else value
        if function.empty is not None:
            # A row with no key or time has no value at all.
            placed = " AND ".join(f"{one} IS NOT NULL" for one in (*keys, now) if one)
            empty = query.as_double(query.dialect.number(float(function.empty)))
            value = query.let(f"coalesce({value}, CASE WHEN {placed} THEN {empty} END)")
        return query.describe(value, formula(node))

    def statistic(self, statistic: Statistic, frame: Frame, keys: Sequence[str], now: str | None) -> str:
        shift = float(frame.near) if frame.count is not None else 0.0
        blank = Windows(self.query.dialect, self._table, len(keys), self.is_whole, self.timing.dated, shift)
        trial = SqlWindow(replace(blank, prepared=({}, {})), statistic.column, frame, True)
        self._written(statistic, trial)
        slides = now is not None and trial.is_slid and not statistic.reads
        counted = statistic.reads or (statistic.column if frame.of_values else None)
        name = (*keys, now, shift, None if slides or now is None else (frame, counted))
        if name not in self._passes:
            select = blank.timed if now else blank.untimed
            self._passes[name] = blank, self.query.join_query([*keys, *filter(None, [now])], select)
        windows, named = self._passes[name]
        window = SqlWindow(windows, statistic.column, frame, slides, statistic.is_text)
        if not slides:
            windows.joined = windows.joined or window
        if statistic.reads:
            windows.pairs = partial(
                self._aged, statistic.reads, {one: self.column(one) for one in self.leaves}
            )
        elif slides or frame.of_values:
            windows.values[statistic.column] = None
        found = named(windows.add(self._written(statistic, window)))
        return self.query.finite(window.finish.format(found)) if statistic.is_number else found

    def _written(self, statistic: Statistic, window: SqlWindow) -> str:
        if callable(form := statistic.form):
            return form(window, *statistic.constants)
        over = window.over() if "{over}" in form and "{age}" not in form else ""
        return self.query.filled(
            form, [window.value], statistic.constants, over=over, age=window.age("known")
        )

    def _aged(self, aggregate: Aggregate, columns: Mapping[Expression, str], pairs: str) -> str:
        """Each pair of a row and an event, with the value that reads the event's age."""
        query = Query(self.query.dialect, pairs, "autofs_pair_")
        leaves = {leaf: query.read(f"input.{column}") for leaf, column in columns.items()}
        age = query.read(age_sql(query.dialect, "input.now", "input.known", self.timing.dated))
        leaves |= {part: age for part in aggregate.parts if isinstance(part, Call) and part.op == "age"}
        names = [*(f"key{i}" for i in range(len(self.keys))), "known", "now"]
        outputs = {name: query.read(f"input.{name}") for name in names}
        return query.select(outputs | {"aged": _read(query, compiled(query, leaves), aggregate)}, end="")

    def _column(self, value: str) -> str:
        return self._columns.setdefault(value, f"x{len(self._columns)}")

    def _select(self) -> str:
        placing = {f"key{i}": key for i, key in enumerate(self.keys)} | (
            {"known": self.known} if self.known else {}
        )
        rows = self.rows.select(placing | {name: value for value, name in self._columns.items()}, end="")
        values = [f"avg({name}) AS {name}" if self.averaged else name for name in self._columns.values()]
        tests = " AND ".join(f"{name} IS NOT NULL" for name in placing)
        return (
            f"  SELECT {', '.join([*placing, *values])} FROM (\n{indent(rows, '    ')}\n  ) AS typed WHERE {tests}"
            + f" GROUP BY {', '.join(placing)}" * self.averaged
        )


def clocks_moved(query: Query, time: str, distance: float, zone: str) -> str:
    """As in ``autofs.table.calendar.zones``."""
    now, before = (query.offset(one, local_offsets(zone)) for one in (time, f"{time} - {int(distance)}"))
    return query.let(f"sign({now} - {before})")


def _read(query: Query, value: Callable[[Expression], str], aggregate: Aggregate) -> str:
    """The value of each event, missing where the condition is not met."""
    plain = query.read(query.as_double("1")) if aggregate.is_of_rows else value(aggregate.value)
    if aggregate.condition is None:
        return plain
    return query.let(f"CASE WHEN {value(aggregate.condition)} <> 0 THEN {plain} END")
