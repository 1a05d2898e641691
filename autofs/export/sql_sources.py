"""All that a query's formulas read of other rows, as ``Sources.values`` gives it in memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from autofs.export.query import Query
from autofs.export.sql_events import SqlEvents
from autofs.export.sql_expressions import read_operand
from autofs.export.sql_related import related_values, stale_tests
from autofs.export.sql_series import RowTimes, SeriesQuery
from autofs.language.tree import Call, Column, Expression
from autofs.language.windows import Aggregate, Leaf, column_of, leaves_of
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.sources.staleness import STALE_PAUSES
from autofs.table.calendar.units import DAY
from autofs.table.kinds.rules import ColumnRule
from autofs.table.kinds.target import Target


class SqlSources:
    """``lines`` tell what the query reads."""

    def __init__(self, query: Query, parts: FittedPipeline, nodes: Sequence[Expression]) -> None:
        self._query, self._parts, sources = query, parts, parts.sources
        self._calls, self._own, self._related = sources.parted(nodes)
        self.times = RowTimes(query, self._read)
        if sources.panel and (self._calls or self._own or self._related):
            self.times = SeriesQuery(query, sources.panel, self._read)
        links = sources.graph.only(self._related).links.values()
        names = ", ".join(dict.fromkeys(".".join(link.source) for link in links))
        tables = (
            f"It also reads {names}: for each row, only what was known before that row's {self.times.moment}."
        )
        self.lines = [self.times.about] * bool(self._calls or self._own) + [tables] * bool(names)

    def values(self, columns: Mapping[str, str]) -> dict[Expression, str]:
        """``columns`` names the main table's."""
        graph, found = self._parts.sources.graph.only(self._related), self.times.values(self._calls)
        if self._related:
            named = {**columns, **self.times.columns()}
            found |= related_values(self._query, graph, self._related, named, self._parts.schema.kinds)
        for by in dict.fromkeys(Aggregate.of(node).by for node in self._own):
            found |= self._of_past(by, [node for node in self._own if Aggregate.of(node).by == by])
        return found

    def unless_stale(self, outputs: Mapping[str, str], columns: Mapping[str, str]) -> dict[str, str]:
        """Null for the rows that ``predict`` gives to the spare model, which the query does not have."""
        query, sources = self._query, self._parts.sources
        if not self._parts.spares:
            return dict(outputs)
        tests = stale_tests(query, sources.graph.only(self._related), columns)
        if (past := sources.past) and past.pause and self._own:
            target = past.targets.name if past.watches_target and past.targets is not None else ""
            (age,) = self._of_past((), [Call("time_since_last", (Column(target, past.name),))]).values()
            limit = (STALE_PAUSES * past.pause + past.gap * bool(target)) / (DAY if past.timing.dated else 1)
            is_open = f" AND {self._read(query, target)} IS NULL" if target else ""
            tests.append(f"(({age} IS NULL OR {age} > {query.dialect.number(limit)}){is_open})")
        if not tests:
            return dict(outputs)
        self.lines.append("A row whose events or earlier targets are stale gets null.")
        stale = query.let(f"CASE WHEN {' OR '.join(tests)} THEN 1 ELSE 0 END")
        return {name: query.let(f"CASE WHEN {stale} = 0 THEN {value} END") for name, value in outputs.items()}

    def _of_past(self, by: Sequence[str], nodes: Sequence[Leaf]) -> dict[Expression, str]:
        query, rows, sources = self._query, Query(self._query.dialect), self._parts.sources
        past = sources.own_past
        known, now = self.times.known_in(rows, past), self.times.now(past)
        leaves: dict[Expression, str] = {}
        for leaf in leaves_of(nodes):
            value = self._read(rows, column_of(leaf).name)
            leaves[leaf] = value if isinstance(leaf, Column) else rows.apply(leaf.op, value, known)
        own, keys = ([self._read(one, name) for name in by] for one in (rows, query))
        events = SqlEvents(query, rows, own, known, leaves, past.timing, past.timing.dated)
        return {node: events.aggregate(node, sources.kinds, keys, now, past.gap_of(node)) for node in nodes}

    def _read(self, query: Query, name: str) -> str:
        """A column of the input, or its target as a number or as the label that formulas know."""
        target = self._parts.target
        if target is None or name != target.name:
            return read_operand(
                query, (self._parts.sources.panel or self._parts).schema.select([name]).columns[0]
            )
        return _read_target(query, target)


def _read_target(query: Query, target: Target) -> str:
    """As ``Target.encode`` and ``as_feature``."""
    rule = ColumnRule(target.name, "category", tuple(map(str, target.missing)))
    value = read_operand(
        query, replace(target.schema.columns[0], name=target.name) if target.schema else rule
    )
    if not target.classes:
        return value
    sql, keys = query.dialect, (one if isinstance(one, str) else float(one) for one in target.keys)
    cases = (
        f"WHEN {sql.literal(key)} THEN {sql.text(label)}"
        for key, label in zip(keys, target.labels, strict=True)
    )
    return query.let(f"CASE {value} {' '.join(cases)} END")
