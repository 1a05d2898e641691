"""Aggregates as point-in-time SQL: each row is joined with the events of its key that were known before its time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from textwrap import indent

from autofs.export.dialects.base import Dialect
from autofs.export.query import Query
from autofs.export.sql_expressions import as_operand, compiled, read_column
from autofs.language.aggregates import SPAN_UNITS, Aggregate, related_in
from autofs.language.checking import type_of
from autofs.language.printing import formula
from autofs.language.tree import Column, Expression
from autofs.sources.related.events import Leaf, column_of, leaves_of
from autofs.sources.related.graph import Graph, Link, is_timed
from autofs.sources.related.tables import DAY

_FUNCTIONS = {
    "count": "count({value})",
    "distinct": "count(DISTINCT {value})",
    "sum": "sum({value})",
    "mean": "avg({value})",
    "min": "min({value})",
    "max": "max({value})",
    "latest": "max({value})",
    "time_since_first": "max(age)",
    "time_since_last": "min(age)",
}


def join_aggregates(
    query: Query, graph: Graph, nodes: Iterable[Expression], columns: Mapping[str, str]
) -> dict[Expression, str]:
    """The value of each aggregate in ``nodes``. ``columns`` has those of the main table."""
    groups: dict[str, list[Leaf]] = {}
    for node in dict.fromkeys(related_in(nodes)):
        groups.setdefault(graph.chain_of(node)[-1].name, []).append(node)
    found: dict[Expression, str] = {}
    for table, group in groups.items():
        chain = graph.chain(table)
        anchors = graph.anchors(chain)
        above = join_aggregates(query, graph, anchors, columns)
        kinds = [chain[0].schema.kinds[name] for name in chain[0].keys.values()]
        keys = [
            above[anchor] if anchor.table else as_operand(query, columns[anchor.name], kind)
            for anchor, kind in zip(anchors, kinds, strict=True)
        ]
        if is_timed(chain):
            keys.append(query.let(_as_number(query.dialect, columns[str(graph.time)], graph.dated)))
        # A key with no events has a count and a sum of 0, and a row with no key or time has none.
        zero = f"CASE WHEN {' AND '.join(f'{key} IS NOT NULL' for key in keys)} THEN 0e0 END"
        values = [
            f"coalesce({{}}.a{i}, {zero})"
            if Aggregate.of(node).function in ("count", "distinct", "sum")
            else f"{{}}.a{i}"
            for i, node in enumerate(group)
        ]
        names = query.join_query(keys, partial(_grouped, query.dialect, graph, chain, group), values)
        for node, name in zip(group, names, strict=True):
            is_deviation = Aggregate.of(node).function == "std"
            value = query.let(query.dialect.finished_deviation(name)) if is_deviation else name
            found[node] = query.describe(value, formula(node))
    return found


def _as_number(dialect: Dialect, time: str, dated: bool) -> str:
    return f"CAST({dialect.microseconds(None, time) if dated else time} AS {dialect.double})"


def _grouped(dialect: Dialect, graph: Graph, chain: list[Link], nodes: Sequence[Leaf], rows: str) -> str:
    """``back`` counts a key's different times, from the latest that a row can see."""
    aggregates = [Aggregate.of(node) for node in nodes]
    sources = list(dict.fromkeys((one.value, one.condition) for one in aggregates))
    own = [f"key{i}" for i in range(len(chain[0].keys))]
    keys, tests = (
        [*own, *[f"key{len(own)}"] * is_timed(chain)],
        [f"e.own{i} = r.{k}" for i, k in enumerate(own)],
    )
    seen = "1 AS back"
    if is_timed(chain):
        tests.append(f"e.known < r.{keys[-1]}")
        partition = ", ".join(f"r.{key}" for key in keys)
        back = f"dense_rank() OVER (PARTITION BY {partition} ORDER BY e.known DESC)"
        seen = f"r.{keys[-1]} - e.known AS age, {back} AS back"
    lines = []
    for i, (node, (function, value, condition, window)) in enumerate(zip(nodes, aggregates, strict=True)):
        name, kind = f"x{sources.index((value, condition))}", type_of(node, {}, graph.kinds)
        filters = [f"{name} IS NOT NULL"]
        if window and window.unit:
            filters.append(f"known >= {keys[-1]} - {dialect.number(window.length * SPAN_UNITS[window.unit])}")
        elif window:
            filters.append(f"back <= {int(window.length)}")
        ordered = name + dialect.bytewise * (kind == "text")
        sql = dialect.deviation(name) if function == "std" else _FUNCTIONS[function].format(value=ordered)
        sql += f" FILTER (WHERE {' AND '.join(filters)})"
        if function.startswith("time_") and graph.dated:
            sql = f"CAST(floor({sql} / 1000000) AS {dialect.double}) / 86400"
        is_number = kind == "number" and function != "std"
        lines.append(f"CAST({sql} AS {dialect.double}) AS a{i}" if is_number else f"{sql} AS a{i}")
    listed = ",\n      ".join([", ".join(keys), *lines])
    return (
        f"    SELECT\n      {listed}\n    FROM (\n      SELECT r.*, e.*, {seen}\n      FROM {rows} AS r JOIN (\n"
        f"{_events(dialect, graph, chain, nodes, sources)}\n      ) AS e ON {' AND '.join(tests)}\n"
        f"    ) AS seen GROUP BY {', '.join(keys)}"
    )


def _events(
    dialect: Dialect,
    graph: Graph,
    chain: list[Link],
    nodes: Sequence[Leaf],
    sources: Sequence[tuple[Expression, Expression | None]],
) -> str:
    """The chain's joined rows: their keys, when each was known, and each source's value, null where it is not met."""
    leaves = leaves_of(nodes)
    tables = ""
    for at, link in enumerate(chain):
        below = [*chain[at + 1].keys] if at + 1 < len(chain) else []
        tests = " AND ".join(f"t{at}.own{i} = t{at - 1}.to{i}" for i in range(len(link.keys)))
        typed = f"(\n{_typed(dialect, graph, link, below, leaves)}\n) AS t{at}"
        tables += f" JOIN {typed} ON {tests}" if at else typed
    times, places = (
        [f"t{at}.known" for at, link in enumerate(chain) if link.time],
        [link.name for link in chain],
    )
    listed = [f"t0.own{i}" for i in range(len(chain[0].keys))]
    listed += [f"t{places.index(column_of(leaf).table)}.leaf{i}" for i, leaf in enumerate(leaves)]
    listed += [f"{dialect.across('greatest', times)} AS known"] if times else []
    known = f" WHERE {' AND '.join(f'{time} IS NOT NULL' for time in times)}" * bool(times)
    query = Query(dialect, f"(SELECT {', '.join(listed)} FROM {tables}{known}) AS input")
    value = compiled(query, {leaf: query.read(f"input.leaf{i}") for i, leaf in enumerate(leaves)})
    names = [*(f"own{i}" for i in range(len(chain[0].keys))), *["known"] * bool(times)]
    outputs = {name: query.read(f"input.{name}") for name in names}
    for i, (source, condition) in enumerate(sources):
        plain = query.read("1") if isinstance(source, Column) and not source.name else value(source)
        outputs[f"x{i}"] = (
            query.let(f"CASE WHEN {value(condition)} <> 0 THEN {plain} END") if condition else plain
        )
    return indent(query.select(outputs, end=""), " " * 8)


def _typed(dialect: Dialect, graph: Graph, link: Link, below: Sequence[str], leaves: Sequence[Leaf]) -> str:
    """One table's columns, read as ``transform`` reads them."""
    query = Query(dialect, f"{'.'.join(map(dialect.name, link.source))} AS input")

    def read(name: str) -> str:
        (rule,) = link.schema.select([name]).columns
        return as_operand(query, read_column(query, rule), rule.kind)

    outputs = {f"own{i}": read(name) for i, name in enumerate(link.keys.values())}
    outputs |= {f"to{i}": read(name) for i, name in enumerate(below)}
    if link.time:
        end_of_day = f" + {DAY - 1}" * link.whole_days
        outputs["known"] = query.let(_as_number(dialect, read(link.time), graph.dated) + end_of_day)
    for i, leaf in enumerate(leaves):
        if column_of(leaf).table == link.name:
            outputs[f"leaf{i}"] = value = read(column_of(leaf).name)
            if not isinstance(leaf, Column):
                peers = f"PARTITION BY {outputs['known']}"
                smaller = f"CAST(rank() OVER ({peers} ORDER BY {value} NULLS LAST) - 1 AS {dialect.double})"
                share = f"{smaller} / count({value}) OVER ({peers})"
                outputs[f"leaf{i}"] = query.let(f"CASE WHEN {value} IS NOT NULL THEN {share} END")
    return indent(query.select(outputs, end=""), "  ")
