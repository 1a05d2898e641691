"""The functions of series in SQL, over an ``input`` that holds the past with its targets and the rows to forecast."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from autofs.errors import UserError
from autofs.export.dialects.base import Cells
from autofs.export.query import Query
from autofs.export.sql_events import SqlEvents, Statistic, clocks_moved
from autofs.export.sql_expressions import as_number
from autofs.export.sql_steps import local_time, step_of, time_of
from autofs.language.functions import FUNCTIONS
from autofs.language.printing import formula
from autofs.language.series import SeriesValue, is_of_time, lengths_of
from autofs.language.spans import Frame
from autofs.language.tree import Call, Column, Expression, columns_of
from autofs.sources.events import Timing
from autofs.sources.past import Past
from autofs.sources.series.panel import ORIGIN, Panel
from autofs.table.calendar.steps import LOCAL_DISTANCE
from autofs.table.calendar.units import DAY

# Names a column of the input, or its target, in a query.
Read = Callable[[Query, str], str]
# Enough to tell which share of the steps is usual.
_STEPS_SEEN = 100_000
_STEP = Column(" step")


class RowTimes:
    """When the input's rows are known, and what they may know. Outside a forecast that is their own time."""

    moment, about = (
        "time",
        "Earlier rows are read from the input alone, so it holds the past with its targets too.",
    )

    def __init__(self, query: Query, read: Read) -> None:
        self.query, self._read = query, read

    def known_in(self, rows: Query, past: Past) -> str:
        return as_number(rows, self._read(rows, past.time), past.timing.dated)

    def now(self, past: Past) -> str:
        return self.known_in(self.query, past)

    def columns(self) -> dict[str, str]:
        """Those that place a row, beside the input's own."""
        return {}

    def within_horizon(self, value: str) -> str:
        return value

    def unless_sparse(self, value: str) -> str:
        return value

    def values(self, nodes: Sequence[Call]) -> dict[Expression, str]:
        """Those of the functions of series."""
        return {}


class SeriesQuery(RowTimes):
    """``step`` and ``origin`` name each row's step and that of its origin, which is null past the horizon."""

    moment, about = (
        "origin",
        "The input holds the series' past with its targets, and then the rows to forecast with none.",
    )

    def __init__(self, query: Query, panel: Panel, read: Read) -> None:
        super().__init__(query, read)
        self.panel, rows = panel, Query(query.dialect)
        known = rows.select({"step": self.step_in(rows), "target": read(rows, panel.target)}, end="")
        table = query.define("targets", lambda: known)
        self.step, horizon, fitted = self.step_in(query), panel.horizon, panel.last
        last = query.read(f"(SELECT max(step) FROM {table} WHERE target IS NOT NULL)")
        newer = query.dialect.across("greatest", [f"{self.step} - {horizon}", str(fitted)])
        end = self._end_of_series(last)
        self.origin = query.let(
            f"CASE WHEN {self.step} > {last} + {horizon} THEN NULL "
            f"WHEN {self.step} > {end} AND {self.step} <= {end} + {horizon} THEN {end} "
            f"WHEN {self.step} > {last} THEN {last} WHEN {self.step} > {fitted} THEN {newer} "
            f"ELSE {self.step} - {horizon} END"
        )
        query.describe(self.origin, "the last step that the row's forecast may know")

    def _end_of_series(self, last: str) -> str:
        """The last step with a target in the row's series."""
        if not (self.panel.series and self.panel.ends_apart):
            return last
        latest = self._of_series("max(CASE WHEN {0} IS NOT NULL THEN known END) {over}", last)
        return self.query.let(f"coalesce({latest}, {last})")

    def _of_series(self, form: str, last: str, value: Column | None = None) -> str:
        """A statistic of the targets of the row's series, or of their steps, up to the step ``last``."""
        events, keys = self._targets
        statistic = Statistic(form, events.column(value or Column(self.panel.target)))
        return events.statistic(statistic, Frame(), keys, self.query.let(f"{last} + 1"))

    @cached_property
    def _targets(self) -> tuple[SqlEvents, list[str]]:
        query, rows, target = self.query, Query(self.query.dialect), Column(self.panel.target)
        own, keys = ([self._read(one, name) for name in self.panel.series] for one in (rows, query))
        leaves: dict[Expression, str] = {
            target: self._read(rows, target.name),
            _STEP: rows.let(rows.as_double(self.step_in(rows))),
        }
        return SqlEvents(
            query, rows, own, self.step_in(rows), leaves, Timing(False), True, averaged=True
        ), keys

    def unless_sparse(self, value: str) -> str:
        """Null for a row whose series lacks a step before its origin, where ``predict`` would add a zero."""
        return self.query.let(f"CASE WHEN {self._lacking} < 1 THEN {value} END")

    @cached_property
    def _lacking(self) -> str:
        """Steps that the rows seldom have get no zero, so they need not be there."""
        count, first = (
            self._of_series(f"{name}({{0}}) {{over}}", self.origin, _STEP) for name in ("count", "min")
        )
        usual = float(self.panel.steps.usual(np.arange(_STEPS_SEEN)).mean())
        wanted = f"{self.query.dialect.number(usual)} * ({self.origin} - {first} + 1) - {int(usual < 1)}"
        return self.query.let(f"coalesce({wanted} - {count}, 0)")

    def step_in(self, query: Query) -> str:
        return step_of(query, self.panel.steps, self._time(query))

    def time_in(self, query: Query, step: str) -> str:
        """A step's time, as a number."""
        return time_of(
            query, self.panel.steps, step, int(self.panel.row_steps.min()) - 2 * self.panel.horizon
        )

    def known_in(self, rows: Query, past: Past) -> str:
        return self.time_in(rows, self.step_in(rows))

    def now(self, past: Past) -> str:
        return self.time_in(self.query, self.query.let(f"{self.origin} + 1"))

    def columns(self) -> dict[str, str]:
        query, time = self.query, self.time_in(self.query, self.origin)
        return {ORIGIN: query.let(query.dialect.from_microseconds(time)) if self.panel.steps.dated else time}

    def within_horizon(self, value: str) -> str:
        """Null for a row that is past the horizon, which ``predict`` refuses."""
        return self.query.let(f"CASE WHEN {self.origin} IS NOT NULL OR {self.step} IS NULL THEN {value} END")

    def values(self, nodes: Sequence[Call]) -> dict[Expression, str]:
        query, panel = self.query, self.panel
        found = {node: panel.of_time(node, self) for node in nodes if is_of_time(node)}
        for names in dict.fromkeys(panel.keys_of(node) for node in nodes if node not in found):
            group, rows = (
                [one for one in nodes if one not in found and panel.keys_of(one) == names],
                Query(query.dialect),
            )
            read = dict.fromkeys(name for node in group for name in columns_of(SeriesValue.of(node).value))
            leaves: dict[Expression, str] = {Column(name): self._read(rows, name) for name in read}
            own, keys = ([self._read(one, name) for name in names] for one in (rows, query))
            events = SqlEvents(
                query, rows, own, self.step_in(rows), leaves, Timing(False), True, averaged=True
            )
            for node in group:
                source = SeriesValue.of(node)
                visible = query.let(f"{self.origin} + {panel.reach(source)}")
                reader = SqlReader(self, events, events.column(source.value), keys, visible)
                found[node] = FUNCTIONS[node.op].compute(reader, *lengths_of(node))
        return {
            node: query.describe(query.let(query.as_double(sql)), formula(node))
            for node, sql in found.items()
        }

    def steps_ahead(self) -> str:
        return f"{self.step} - {self.origin}"

    def days_to_holiday(self, ahead: bool) -> str:
        query, time = self.query, local_time(self.query, self._time(self.query), self.panel.steps.zone)
        today = query.let(query.dialect.floor(f"{query.as_double(time)} / {DAY}"))
        if ahead:
            return f"(SELECT min(day) FROM {self._holidays} WHERE day >= {today}) - {today}"
        return f"{today} - (SELECT max(day) FROM {self._holidays} WHERE day <= {today})"

    @cached_property
    def _holidays(self) -> str:
        if self.panel.holidays is None:
            raise UserError("The days to or since a holiday need a country. Name it in data.country.")
        days = Cells("INTEGER", [str(int(day)) for day in self.panel.holidays])
        return self.query.define("holidays", lambda: self.query.dialect.table({"day": days}))

    def _time(self, query: Query) -> str:
        return as_number(query, self._read(query, self.panel.time), self.panel.steps.dated)


@dataclass(frozen=True, eq=False)
class SqlReader:
    """A ``SeriesReader`` of one ``column`` of the events. ``visible`` is the last step that a row may read."""

    series: SeriesQuery
    events: SqlEvents
    column: str
    keys: Sequence[str]
    visible: str

    def at(self, back: int) -> str:
        step = self.series.step

        def read(count: int) -> str:
            value = self._over("max", Frame(count, count + 1), step)
            if count >= back:
                return value
            latest = self._over("max", Frame(0, 1), self.visible)
            return f"CASE WHEN {step} - {count} > {self.visible} THEN {latest} ELSE {value} END"

        return self._let(
            f"CASE WHEN {step} - ({back}) <= {self.visible} THEN {self._local(step, back, read)} END"
        )

    def seasons(self, period: int, count: int, length: int | None = None) -> str:
        series, query = self.series, self.series.query
        periods = f"ceil({query.as_double(f'{series.step} - {self.visible}')} / {period})"
        nearest, seasons = self._let(query.dialect.across("greatest", ["1", periods])), []
        for season in range(1, -(-series.panel.horizon // period) + count):
            value = (
                self.at(season * period) if length is None else self.recent("mean", length, season * period)
            )
            seasons.append(
                self._let(f"CASE WHEN {nearest} BETWEEN {season - count + 1} AND {season} THEN {value} END")
            )
        return query.apply("mean_of", *seasons)

    def recent(self, aggregate: str, length: int, back: int = 0) -> str:
        origin = self.series.origin
        return self._local(
            origin, back, lambda count: self._over(aggregate, Frame(count, count + length), origin)
        )

    def last(self, aggregate: str, count: int) -> str:
        return self._over(aggregate, Frame(count=count, of_values=True), self.series.origin)

    def steps_to_event(self, ahead: bool) -> str:
        step, visible = self.series.step, self.visible
        event = Statistic(
            f"{'min' if ahead else 'max'}(CASE WHEN {{0}} <> 0 THEN known END) {{over}}", self.column
        )
        if ahead:
            found = self._statistic(event, Frame(-self.series.panel.horizon, 1), step)
            return f"CASE WHEN {found} <= {visible} THEN {found} - {step} END"
        latest = self._let(f"CASE WHEN {step} < {visible} THEN {step} ELSE {visible} END")
        return f"{step} - {self._statistic(event, Frame(), latest)}"

    def _local(self, step: str, back: int, read: Callable[[int], str]) -> str:
        """``read`` at the same local time, so many steps before ``step``."""
        series, steps = self.series, self.series.panel.steps
        if not (steps.zone and steps.summer_steps) or back * steps.length < LOCAL_DISTANCE:
            return read(back)
        moved = clocks_moved(
            series.query, series.time_in(series.query, step), back * steps.length, steps.zone
        )
        nearer, further = (read(back + sign * steps.summer_steps) for sign in (-1, 1))
        return self._let(f"CASE {moved} WHEN 1 THEN {nearer} WHEN -1 THEN {further} ELSE {read(back)} END")

    def _over(self, aggregate: str, frame: Frame, last: str) -> str:
        form = FUNCTIONS[aggregate].sql_in(self.series.query.dialect.key)
        assert form is not None
        return self._statistic(Statistic(form, self.column), frame, last)

    def _statistic(self, statistic: Statistic, frame: Frame, last: str) -> str:
        """The frame ends with the step ``last``."""
        return self.events.statistic(statistic, frame, self.keys, self._let(f"{last} + 1"))

    def _let(self, sql: str) -> str:
        return self.series.query.let(sql)
