"""Related tables in SQL: the joined rows of each chain are events, known once all their rows are."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from textwrap import indent

from autofs.errors import UserError
from autofs.export.dialects.base import Dialect
from autofs.export.query import Query
from autofs.export.sql_events import SqlEvents
from autofs.export.sql_expressions import as_number, as_operand, read_operand
from autofs.language.functions import role_of
from autofs.language.tree import Column, Expression
from autofs.language.windows import Leaf, aggregates_in, column_of, leaves_of
from autofs.sources.related.graph import Graph, Reading, is_timed
from autofs.sources.related.link import Link
from autofs.sources.staleness import STALE_PAUSES
from autofs.table.calendar.day_end import KnownAt
from autofs.table.calendar.units import DAY
from autofs.table.calendar.zones import local_offsets, utc_offsets
from autofs.terms import Kind


def related_values(
    query: Query,
    graph: Graph,
    nodes: Iterable[Expression],
    columns: Mapping[str, str],
    kinds: Mapping[str, Kind],
) -> dict[Expression, str]:
    """The value of each aggregate in ``nodes``. ``columns`` and ``kinds`` have those of the main table."""
    found: dict[Expression, str] = {}
    for reading, group in graph.readings(aggregates_in(nodes)).items():
        above = related_values(query, graph, reading.anchors, columns, kinds)
        keys = [
            above[one] if one.table else as_operand(query, columns[one.name], kinds.get(one.name))
            for one in reading.anchors
        ]
        now = as_number(query, columns[str(graph.time)], graph.dated) if is_timed(reading.chain) else None
        events = _events(query, graph, reading, leaves_of(group))
        found |= {node: events.aggregate(node, graph.kinds, keys, now) for node in group}
    return found


def stale_tests(query: Query, graph: Graph, columns: Mapping[str, str]) -> list[str]:
    """As ``Database.stale_rows``, for each table that can go stale."""
    tests = []
    for link in graph.watched():
        typed = _typed(query.dialect, graph, link, (), ())
        last = query.define(
            "last", partial("  SELECT max(known) AS known FROM (\n{}\n  ) AS typed".format, typed)
        )
        now = as_number(query, columns[str(graph.time)], graph.dated)
        tests.append(
            f"{now} - (SELECT known FROM {last}) > {query.dialect.number(STALE_PAUSES * link.pause)}"
        )
    return tests


def _events(
    query: Query, graph: Graph, reading: Reading, leaves: Sequence[Leaf], depth: int = 0
) -> SqlEvents:
    dialect, chain, tables = query.dialect, reading.chain, ""
    inner = graph.inner_readings(reading, leaves)
    wanted = (*reading.own, *leaves, *(anchor for one in inner for anchor in one.anchors))
    plain = [leaf for leaf in dict.fromkeys(wanted) if role_of(leaf) != "aggregate"]
    for at, link in enumerate(chain):
        below = [*chain[at + 1].keys] if at + 1 < len(chain) else []
        tests = " AND ".join(f"t{at}.own{i} = t{at - 1}.to{i}" for i in range(len(link.keys)))
        typed = f"(\n{_typed(dialect, graph, link, below, plain)}\n) AS t{at}"
        tables += f" JOIN {typed} ON {tests}" if at else typed
    times, places = (
        [f"t{at}.known" for at, link in enumerate(chain) if link.time],
        [link.name for link in chain],
    )
    listed = [f"t{places.index(column_of(leaf).table)}.leaf{i}" for i, leaf in enumerate(plain)]
    listed += [f"{dialect.across('greatest', times)} AS known"] if times else []
    tests = f" WHERE {' AND '.join(f'{time} IS NOT NULL' for time in times)}" if times else ""
    rows = Query(dialect, f"(SELECT {', '.join(listed)} FROM {tables}{tests}) AS input", f"autofs_{depth}_")
    values: dict[Expression, str] = {leaf: rows.read(f"input.leaf{i}") for i, leaf in enumerate(plain)}
    known = rows.read("input.known") if times else None
    for one, nodes in inner.items():
        events, keys = (
            _events(rows, graph, one, leaves_of(nodes), depth + 1),
            [values[key] for key in one.anchors],
        )
        now = known if is_timed(one.chain) else None
        values |= {node: events.aggregate(node, graph.kinds, keys, now) for node in nodes}
    own = [values[key] for key in reading.own]
    return SqlEvents(
        query, rows, own, known, {leaf: values[leaf] for leaf in leaves}, graph.timing, graph.dated
    )


def _rows(dialect: Dialect, link: Link) -> str:
    """Its table, or each row of that as both of its parties see it."""
    table = ".".join(map(dialect.name, link.source))
    if [dialect.identity(part) for part in link.source] == [dialect.identity("input")]:
        raise UserError(
            "The query's own rows are named input, and so is a related table. Give that another name."
        )
    if link.sides is None:
        return table

    def seen(name: str, side: int, role: str) -> str:
        stored = link.stored_names(name)
        return f"{dialect.name(stored[side % len(stored)]) if stored else dialect.text(role)} AS {dialect.name(name)}"

    halves = (
        f"SELECT {', '.join(seen(name, side, role) for name in link.schema.kinds)} FROM {table}"
        for side, role in enumerate(link.sides.roles)
    )
    return f"({' UNION ALL '.join(halves)})"


def _typed(dialect: Dialect, graph: Graph, link: Link, below: Sequence[str], leaves: Sequence[Leaf]) -> str:
    """One table's columns, read as ``transform`` reads them."""
    query = Query(dialect, f"{_rows(dialect, link)} AS input")

    def read(name: str) -> str:
        return read_operand(query, link.schema.select([name]).columns[0])

    outputs = {f"own{i}": read(name) for i, name in enumerate(link.keys.values())}
    outputs |= {f"to{i}": read(name) for i, name in enumerate(below)}
    if link.time:
        outputs["known"] = _known_at(query, as_number(query, read(link.time), graph.dated), link.known)
    for i, leaf in enumerate(leaves):
        if column_of(leaf).table == link.name:
            value = read(column_of(leaf).name)
            outputs[f"leaf{i}"] = (
                value if isinstance(leaf, Column) else query.apply(leaf.op, value, outputs["known"])
            )
    if link.target:
        labelled = query.select(outputs | {"target": read(link.target)}, end="")
        return indent(
            f"SELECT * FROM (\n{indent(labelled, '  ')}\n) AS labelled WHERE target IS NOT NULL", "  "
        )
    return indent(query.select(outputs, end=""), "  ")


def _known_at(query: Query, time: str, known: KnownAt) -> str:
    """As ``KnownAt.column``."""
    if known.to_local:
        time = query.let(f"{time} + {query.offset(time, local_offsets(known.to_local))}")
    if known.whole_days:
        time = query.let(f"{time} + {DAY - 1}")
    if known.from_local:
        time = query.let(f"{time} + {query.offset(time, utc_offsets(known.from_local))}")
    if known.delay:
        whole = known.delay.is_integer()
        time = query.let(f"{time} + {int(known.delay) if whole else query.dialect.number(known.delay)}")
    return time
