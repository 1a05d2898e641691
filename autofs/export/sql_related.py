"""Related tables in SQL: the joined rows of each chain are events, known once all their rows are."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from textwrap import indent

from autofs.export.dialects.base import Dialect
from autofs.export.query import Query
from autofs.export.sql_events import SqlEvents
from autofs.export.sql_expressions import as_number, as_operand, read_operand
from autofs.language.tree import Column, Expression
from autofs.language.windows import Leaf, aggregates_in, column_of, leaves_of
from autofs.sources.related.graph import Graph, Link, is_timed
from autofs.sources.staleness import STALE_PAUSES
from autofs.table.calendar.day_end import KnownAt
from autofs.table.calendar.units import DAY
from autofs.table.calendar.zones import local_offsets, utc_offsets


def related_values(
    query: Query, graph: Graph, nodes: Iterable[Expression], columns: Mapping[str, str]
) -> dict[Expression, str]:
    """The value of each aggregate in ``nodes``. ``columns`` has those of the main table."""
    groups: dict[str, list[Leaf]] = {}
    for node in dict.fromkeys(aggregates_in(nodes)):
        groups.setdefault(graph.chain_of(node)[-1].name, []).append(node)
    found: dict[Expression, str] = {}
    for table, group in groups.items():
        chain = graph.chain(table)
        anchors = graph.anchors(chain)
        above = related_values(query, graph, anchors, columns)
        kinds = [chain[0].schema.kinds[name] for name in chain[0].keys.values()]
        keys = [
            above[anchor] if anchor.table else as_operand(query, columns[anchor.name], kind)
            for anchor, kind in zip(anchors, kinds, strict=True)
        ]
        now = as_number(query, columns[str(graph.time)], graph.dated) if is_timed(chain) else None
        events = _events(query, graph, chain, leaves_of(group))
        found |= {node: events.aggregate(node, graph.kinds, keys, now) for node in group}
    return found


def stale_tests(query: Query, graph: Graph, columns: Mapping[str, str]) -> list[str]:
    """As ``Database.stale_rows``, for each table that can go stale."""
    tests = []
    for link in (link for link in graph.links.values() if link.pause and not link.unique):
        typed = _typed(query.dialect, graph, link, (), ())
        last = query.define(
            "last", partial("  SELECT max(known) AS known FROM (\n{}\n  ) AS typed".format, typed)
        )
        now = as_number(query, columns[str(graph.time)], graph.dated)
        tests.append(
            f"{now} - (SELECT known FROM {last}) > {query.dialect.number(STALE_PAUSES * link.pause)}"
        )
    return tests


def _events(query: Query, graph: Graph, chain: list[Link], leaves: Sequence[Leaf]) -> SqlEvents:
    dialect, tables = query.dialect, ""
    for at, link in enumerate(chain):
        below = [*chain[at + 1].keys] if at + 1 < len(chain) else []
        tests = " AND ".join(f"t{at}.own{i} = t{at - 1}.to{i}" for i in range(len(link.keys)))
        typed = f"(\n{_typed(dialect, graph, link, below, leaves)}\n) AS t{at}"
        tables += f" JOIN {typed} ON {tests}" if at else typed
    times, places = (
        [f"t{at}.known" for at, link in enumerate(chain) if link.time],
        [link.name for link in chain],
    )
    own = [f"own{i}" for i in range(len(chain[0].keys))]
    listed = [f"t0.{name}" for name in own]
    listed += [f"t{places.index(column_of(leaf).table)}.leaf{i}" for i, leaf in enumerate(leaves)]
    listed += [f"{dialect.across('greatest', times)} AS known"] if times else []
    known = f" WHERE {' AND '.join(f'{time} IS NOT NULL' for time in times)}" * bool(times)
    rows = Query(dialect, f"(SELECT {', '.join(listed)} FROM {tables}{known}) AS input")
    return SqlEvents(
        query,
        rows,
        [rows.read(f"input.{name}") for name in own],
        rows.read("input.known") if times else None,
        {leaf: rows.read(f"input.leaf{i}") for i, leaf in enumerate(leaves)},
        graph.timing,
        graph.dated,
    )


def _typed(dialect: Dialect, graph: Graph, link: Link, below: Sequence[str], leaves: Sequence[Leaf]) -> str:
    """One table's columns, read as ``transform`` reads them."""
    query = Query(dialect, f"{'.'.join(map(dialect.name, link.source))} AS input")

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
    return indent(query.select(outputs, end=""), "  ")


def _known_at(query: Query, time: str, known: KnownAt) -> str:
    """As ``KnownAt.column``."""
    if known.to_local:
        time = query.let(f"{time} + {query.offset(time, local_offsets(known.to_local))}")
    if known.whole_days:
        time = query.let(f"{time} + {DAY - 1}")
    if known.from_local:
        time = query.let(f"{time} + {query.offset(time, utc_offsets(known.from_local))}")
    return time
