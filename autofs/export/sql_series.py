"""The functions of series in SQL, over an ``input`` that holds the past with its targets and the rows to forecast.

The series' values are put beside an empty row for each step or origin that is asked about. Window functions then read
them there, so gaps need no filling and no row is joined with its whole past.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from textwrap import indent

from autofs.export.dialects.base import Cells
from autofs.export.query import Query
from autofs.export.sql_expressions import as_operand, compiled, read_column
from autofs.language.printing import formula
from autofs.language.series import OF_TIME, SeriesValue, lengths_of
from autofs.language.tree import Call, Column, Expression, columns_of
from autofs.sources.series.panel import Panel
from autofs.table.calendar.steps import DAY
from autofs.table.kinds.rules import ColumnRule

_FUNCTIONS = {"mean": "avg", "min": "min", "max": "max"}


class SeriesQuery:
    """``step`` and ``origin`` name each row's step and that of its origin, which is null past the horizon."""

    def __init__(self, query: Query, panel: Panel, target: ColumnRule, nodes: Sequence[Call]) -> None:
        self._query, self._sql, self._panel, self._nodes = query, query.dialect, panel, nodes
        self._rules = {rule.name: rule for rule in (*panel.schema.columns, target)}
        self._sources = list(dict.fromkeys(SeriesValue.of(node) for node in nodes if node.op not in OF_TIME))
        self._keys = list(dict.fromkeys(key for node in nodes for key in panel.keys_of(node)))
        query.define("series", self._typed_rows())
        self.step, horizon, fitted = self._step(query), panel.horizon, panel.last
        last = query.read("(SELECT max(step) FROM series WHERE target IS NOT NULL)")
        newer = self._sql.across("greatest", [f"{self.step} - {horizon}", str(fitted)])
        self.origin = query.let(
            f"CASE WHEN {self.step} > {last} + {horizon} THEN NULL WHEN {self.step} > {last} THEN {last} "
            f"WHEN {self.step} > {fitted} THEN {newer} "
            f"ELSE {self.step} - {horizon} END"
        )
        query.describe(self.origin, "the last step that the row's forecast may know")

    def origin_time(self) -> str:
        steps, sql = self._panel.steps, self._sql
        if steps.months:
            time = sql.monthly_time(steps, self.origin)
        else:
            time = f"{sql.number(steps.start)} + {self.origin} * CAST({sql.number(steps.length)} AS {sql.double})"
            time = sql.from_microseconds(f"CAST({time} AS BIGINT)") if steps.dated else time
        return self._query.let(time)

    def within_horizon(self, value: str) -> str:
        """Null for a row that is past the horizon, which ``predict`` refuses."""
        return self._query.let(f"CASE WHEN {self.origin} IS NOT NULL OR {self.step} IS NULL THEN {value} END")

    def values(self) -> dict[Expression, str]:
        found: dict[Expression, str] = {
            node: self._of_time(node) for node in self._nodes if node.op in OF_TIME
        }
        groups: dict[tuple[tuple[str, ...], str], list[Call]] = {}
        for node in self._nodes:
            if node not in found:
                is_late = not self._panel.reach(SeriesValue.of(node))
                at_step = node.op in ("lag", "lead", "seasonal_mean") or (
                    node.op.startswith("steps_") and not is_late
                )
                groups.setdefault(
                    (self._panel.keys_of(node), self.step if at_step else self.origin), []
                ).append(node)
        for (names, place), nodes in groups.items():
            windows = list(dict.fromkeys(window for node in nodes for window in self._windows(node)))
            keys = [*(self._column(self._query, name) for name in names), place]
            values = [f"{{}}.a{i}" for i in range(len(windows))]
            joined = self._query.join_query(keys, partial(self._windowed, names, nodes, windows), values)
            named = dict(zip(windows, joined, strict=True))
            found |= {
                node: self._finished(node, [named[one] for one in self._windows(node)]) for node in nodes
            }
        return {node: self._query.describe(name, formula(node)) for node, name in found.items()}

    def _column(self, query: Query, name: str) -> str:
        return as_operand(query, read_column(query, self._rules[name]), self._rules[name].kind)

    def _time(self, query: Query) -> str:
        time = self._column(query, self._panel.time)
        time = self._sql.microseconds(None, time) if self._panel.steps.dated else time
        return query.let(f"CAST({time} AS {self._sql.double})")

    def _step(self, query: Query) -> str:
        start, length = map(self._sql.number, (self._panel.steps.start, self._panel.steps.length))
        return query.let(f"CAST(floor(({self._time(query)} - {start}) / {length} + 0.5) AS BIGINT)")

    def _typed_rows(self) -> str:
        query = Query(self._query.dialect)
        read = dict.fromkeys(name for source in self._sources for name in columns_of(source.value))
        value = compiled(query, {Column(name): self._column(query, name) for name in read})
        outputs = {"step": self._step(query), "target": self._column(query, self._panel.target)}
        outputs |= {f"k{i}": self._column(query, name) for i, name in enumerate(self._keys)}
        outputs |= {f"x{i}": value(source.value) for i, source in enumerate(self._sources)}
        return indent(query.select(outputs, end=""), "  ")

    def _windows(self, node: Call) -> list[str]:
        """``seen0`` counts the values of ``x0`` so far, and so on. ``{keys}`` stands for the partition."""
        at, lengths, horizon = (
            self._sources.index(SeriesValue.of(node)),
            lengths_of(node),
            self._panel.horizon,
        )

        def over(value: str, start: str, end: str, order: str = "step") -> str:
            afresh = "" if value.startswith(("min", "max")) else self._sql.whole_frame
            return f"{value} OVER ({{keys}}ORDER BY {order} RANGE BETWEEN {start} AND {end}{afresh})"

        def single(place: str) -> str:
            return over(f"max(x{at})", place, place)

        event = f"(CASE WHEN x{at} <> 0 THEN step END)"
        match node.op:
            case "lag" | "lead":
                return [single(f"{lengths[0]} {'PRECEDING' if node.op == 'lag' else 'FOLLOWING'}")]
            case "seasonal_mean" | "seasonal_level":
                period, count, *steps = lengths
                backs = [k * period for k in range(1, -(-horizon // period) + count)]
                return [
                    over(f"avg(x{at})", f"{back + steps[0] - 1} PRECEDING", f"{back} PRECEDING")
                    if steps
                    else single(f"{back} PRECEDING")
                    for back in backs
                ]
            case "steps_since":
                return [over(f"max{event}", "UNBOUNDED PRECEDING", "CURRENT ROW")]
            case "steps_until":
                return [over(f"min{event}", "CURRENT ROW", f"{horizon} FOLLOWING")]
            case "last_mean":
                return [over(f"avg(x{at})", f"{lengths[0] - 1} PRECEDING", "CURRENT ROW", f"seen{at}")]
        back, function = sum(lengths[1:]), node.op.partition("_")[2]
        value = self._sql.deviation(f"x{at}") if function == "std" else f"{_FUNCTIONS[function]}(x{at})"
        return [over(value, f"{lengths[0] - 1 + back} PRECEDING", f"{back} PRECEDING")]

    def _windowed(
        self, names: Sequence[str], nodes: Sequence[Call], windows: Sequence[str], rows: str
    ) -> str:
        keys = [f"key{i}" for i in range(len(names))]
        partition = f"PARTITION BY {', '.join(keys)} " * bool(keys)
        used = sorted({self._sources.index(SeriesValue.of(node)) for node in nodes})
        own = [f"k{self._keys.index(name)}" for name in names]
        past = [*(f"{k} AS {key}" for k, key in zip(own, keys, strict=True)), "step", "FALSE AS asked"]
        past += [f"avg(x{i}) AS x{i}" for i in used]
        asked = [*keys, f"key{len(keys)}", "TRUE", *["NULL"] * len(used)]
        seen = ", ".join(f"count(x{i}) OVER ({partition}ORDER BY step) AS seen{i}" for i in used)
        listed = ",\n        ".join(
            f"{window.format(keys=partition)} AS a{i}" for i, window in enumerate(windows)
        )
        return (
            f"    SELECT * FROM (\n      SELECT {', '.join([*keys, f'step AS key{len(keys)}', 'asked'])},\n"
            f"        {listed}\n"
            f"      FROM (\n        SELECT *, {seen}\n        FROM (\n"
            f"          SELECT {', '.join(past)}\n"
            f"          FROM series WHERE step IS NOT NULL GROUP BY {', '.join([*own, 'step'])}\n"
            f"          UNION ALL SELECT {', '.join(asked)} FROM {rows} AS r\n"
            "        ) AS both_kinds\n      ) AS counted\n    ) AS windowed WHERE asked"
        )

    def _finished(self, node: Call, read: list[str]) -> str:
        """The value, from what its windows read and what the row may know."""
        step, lengths = self.step, lengths_of(node)
        visible = f"{self.origin} + {self._panel.reach(SeriesValue.of(node))}"
        match node.op:
            case "lag" | "lead":
                sign = "-" if node.op == "lag" else "+"
                value = f"CASE WHEN {step} {sign} {lengths[0]} <= {visible} THEN {read[0]} END"
            case "seasonal_mean" | "seasonal_level":
                period, count = lengths[:2]
                periods = f"ceil(({step} - ({visible})) / CAST({period} AS {self._sql.double}))"
                nearest = self._query.let(self._sql.across("greatest", ["1", periods]))
                seasons = [
                    self._query.let(
                        f"CASE WHEN {self.origin} IS NOT NULL "
                        f"AND {nearest} BETWEEN {k - count + 1} AND {k} THEN {name} END"
                    )
                    for k, name in enumerate(read, 1)
                ]
                known = " + ".join(f"CAST({name} IS NOT NULL AS INTEGER)" for name in seasons)
                value = f"({' + '.join(f'coalesce({name}, 0)' for name in seasons)}) / nullif({known}, 0)"
            case "steps_since":
                value = f"CASE WHEN {self.origin} IS NOT NULL THEN {step} - {read[0]} END"
            case "steps_until":
                value = f"CASE WHEN {read[0]} BETWEEN {step} AND {visible} THEN {read[0]} - {step} END"
            case "recent_std":
                value = self._sql.finished_deviation(read[0])
            case _:
                value = read[0]
        return self._query.let(f"CAST({value} AS {self._sql.double})")

    def _of_time(self, node: Call) -> str:
        query, holidays = self._query, self._panel.holidays
        if node.op == "steps_ahead" or holidays is None:
            return query.let(f"CAST({self.step} - {self.origin} AS {self._sql.double})")
        query.define(
            "holidays", self._sql.table({"day": Cells("INTEGER", [str(int(day)) for day in holidays])})
        )
        today = query.let(self._sql.floor(f"{self._time(query)} / {self._sql.number(DAY)}"))
        if node.op == "days_to_holiday":
            return query.let(f"(SELECT min(day) FROM holidays WHERE day >= {today}) - {today}")
        return query.let(f"{today} - (SELECT max(day) FROM holidays WHERE day <= {today})")
