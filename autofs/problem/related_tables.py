"""Reading a recipe's related tables, and checking how they join."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import chain
from typing import Any

import polars as pl

from autofs.errors import UserError, nearest
from autofs.problem.event_times import (
    SAMPLE,
    numeric_times,
)
from autofs.problem.related_times import found_time, pause_of, untimed_notices, without_later_dates
from autofs.problem.typed_columns import all_numbers, date_rule, require_columns, type_columns
from autofs.recipe.schema import Data, RelatedTable
from autofs.sources.related.database import Database
from autofs.sources.related.graph import Graph, Join, Link, is_timed
from autofs.sources.related.tables import TypedRows, column, matched_clock, raw_batches
from autofs.table.calendar.clocks import Clock
from autofs.table.cells import quoted
from autofs.table.frames import pick
from autofs.table.io.databases import DatabaseTable
from autofs.table.kinds.rules import ColumnRule
from autofs.table.kinds.schema import Schema, Table
from autofs.terms import Notice

MAIN = "the main table"
# At 8 bytes each, they stay below the size of pipeline that is loaded.
_MOST_STORED_CELLS = 500_000_000


def read_related(
    data: Data, main: Table, clock: Clock | None, in_memory: bool
) -> tuple[Database | None, list[Join], list[Notice]]:
    if not (sources := data.tables):
        return None, [], []
    dated = data.time is not None and main.schema.kinds[data.time] == "datetime"
    links: dict[str, Link] = {}
    tables: dict[str, TypedRows] = {}
    joins, notices = [], list[Notice]()
    graph = Graph(links, data.time, dated, clock, data.zone)
    times = main.frame.get_column(data.time).alias("time") if data.time in main.frame.columns else None
    for name in _parents_first(sources):
        source, heard = sources[name], list[Notice]()
        above = main.schema if source.to is None else links[source.to].schema
        link, tables[name], raw = _read(name, source, data, above, graph, heard)
        if source.to is None:
            theirs = pl.LazyFrame({f"key{i}": main.frame.get_column(key) for i, key in enumerate(link.keys)})
        else:
            theirs = _keys(tables[source.to], links[source.to], [*link.keys])
        join, repeats = _measure(link, tables[name], theirs)
        links[name] = replace(link, unique=not repeats[1])
        if times is not None and not link.time and (time := found_time(graph, join, raw, times, data)):
            heard = [
                Notice("time", name, f"The rows of the related table {name!r} count from their {time!r} on.")
            ]
            link, tables[name], _ = _read(
                name, source.model_copy(update={"time": time}), data, above, graph, heard
            )
            join = replace(join, time=time)
        links[name] = link = replace(link, unique=not repeats[1], pause=pause_of(link, tables[name], times))
        notices += heard
        _check_join(graph, link, all(repeats))
        joins.append(join)
        notices += untimed_notices(graph, link)
        if not join.matched and not any(one.column == name and one.kind == "key" for one in notices):
            message = f"{_title(link)} matches no row of {link.to or MAIN}, so it gives no features. Check the keys."
            notices.append(Notice("key", name, message))
    cells = sum(tables[name].height * len(link.schema.columns) for name, link in links.items())
    if data.store_related and cells > _MOST_STORED_CELLS:
        raise UserError(
            f"The related tables have {cells:,} cells, and a pipeline stores at most {_MOST_STORED_CELLS:,}. "
            "Set data.store_related to false."
        )
    tables = {name: rows.in_memory() if in_memory else rows for name, rows in tables.items()}
    database, later = without_later_dates(
        Database(graph, tables, list(links), data.store_related), main.frame, data.allow
    )
    return database, joins, list(dict.fromkeys([*notices, *later]))


def origin_of(source: RelatedTable, data: Data) -> Any:
    """Its file, its frame, or its table in the database."""
    return source.path if source.table is None else DatabaseTable(str(data.database), source.table)


def _parents_first(sources: Mapping[str, RelatedTable]) -> list[str]:
    order: dict[str, None] = {}
    for name in sources:
        path = [name]
        while (parent := sources[path[-1]].to) is not None:
            title = f"The related table {path[-1]!r}, with the key {quoted([*sources[path[-1]].keys])},"
            if parent not in sources:
                raise UserError(
                    f"{title} joins {parent!r}, which is not under data.related, so it has no path to the main table. "
                    f"{nearest(parent, sources)} To join the main table, leave out 'to'."
                )
            if parent in path:
                circle = " → ".join([*path[path.index(parent) :], parent])
                raise UserError(
                    f"{title} joins in a cycle ({circle}). One of these must join the main table."
                )
            path.append(parent)
        order |= dict.fromkeys(reversed(path))
    return list(order)


def _title(link: Link) -> str:
    return f"The related table {link.name!r}, by its key {quoted([*link.keys.values()])},"


def _read(
    name: str, source: RelatedTable, data: Data, above: Schema, graph: Graph, notices: list[Notice]
) -> tuple[Link, TypedRows, pl.DataFrame]:
    """With the first of its rows as they came."""
    origin = origin_of(source, data)
    batches, title = raw_batches(name, origin, source.read_options()), f"The related table {name!r}"
    raw = next(batches)
    onward = [key for other in data.tables.values() if other.to == name for key in other.keys]
    needed = {*onward, *filter(None, [source.time])}
    require_columns(raw.columns, [*source.keys.values(), *needed, *source.drop], "joining or dropping", title)
    require_columns(above.kinds, source.keys, f"joining {name!r}")
    if not raw.height:
        raise UserError(f"{title} has no rows. Check its file, or leave it out.")
    # Keys are read by the other table's rules, so that both sides spell them alike.
    rules = {own: replace(above.select([key]).columns[0], name=own) for key, own in source.keys.items()}
    if rest := [c for c in raw.columns if c not in rules and (c in needed or c not in source.drop)]:
        table = type_columns(source, raw, rest)
        rules = {rule.name: rule for rule in table.schema.columns} | rules
        notices += [
            Notice(one.kind, None, f"{title}, with its fields under data.related.{name}: {one.message}")
            for one in table.notices
            if one.kind not in ("identifier", "constant")
        ]
    if source.time is not None:
        rules[source.time] = _time_rule(name, rules[source.time], raw, data.time, graph.dated)
    schema, reading = Schema(tuple(rules.values())), asdict(source.read_options())
    link = Link(
        name, source.to, source.keys, source.time, schema, origin.parts() if source.table else [name], reading
    )
    link = replace(link, known=matched_clock(raw, link, graph, origin))
    for own in source.keys.values():
        cells = pick(raw, [own])
        if cells.drop_nulls().height and not schema.select([own]).parse(cells).drop_nulls().height:
            message = (
                f"{_title(link)} matches no row: {own!r} holds values such as {quoted(cells.drop_nulls()[:3, 0])}, "
                f"where the key of {source.to or MAIN} is a {rules[own].kind}. Give both keys one type."
            )
            notices.append(Notice("key", name, message))
    # The first batch's unreadable cells are named above. Of later ones, one warning is enough.
    later: list[Notice] = []
    rows = TypedRows.of(chain([raw], batches), link, later.append)
    notices += later[-1:] * (rows.height > raw.height)
    return link, rows, raw.head(SAMPLE)


def _time_rule(name: str, rule: ColumnRule, raw: pl.DataFrame, time: str | None, dated: bool) -> ColumnRule:
    if time is None:
        raise UserError(
            f"The related table {name!r} has a time, but the rows have none to compare it with. "
            "Name theirs in data.time."
        )
    if rule.kind == ("datetime" if dated else "number"):
        return rule
    # A counter passes for an identifier, and a single time for a constant.
    values = raw.get_column(rule.name).alias("time")
    if dated and (found := date_rule(values)):
        return replace(found, name=rule.name)
    if dated and numeric_times(values) is not None:
        return ColumnRule(rule.name, "datetime", rule.missing)
    if not dated and rule.kind != "datetime" and all_numbers(values):
        return ColumnRule(rule.name, "number", rule.missing)
    raise UserError(
        f"The related table {name!r} must hold {'dates' if dated else 'numbers'} in {rule.name!r}, as {time!r} does. "
        f"Name another column, or give its kind in data.related.{name}.kinds."
    )


def _keys(rows: TypedRows, link: Link, names: list[str]) -> pl.LazyFrame:
    return rows.scan.select(column(link, name).alias(f"key{i}") for i, name in enumerate(names))


def _measure(link: Link, rows: TypedRows, theirs: pl.LazyFrame) -> tuple[Join, tuple[bool, bool]]:
    """The join's figures, and whether a key repeats in the other table and in this one."""
    on = theirs.collect_schema().names()
    above = theirs.group_by(on).agg(above=pl.len().cast(pl.Float64)).collect(engine="streaming")
    own = _keys(rows, link, [*link.keys.values()]).drop_nulls().group_by(on).len().collect(engine="streaming")
    both = above.join(own, on)
    found = float(both["above"].sum())
    mean = float((both["above"] * both["len"]).sum()) / (found or 1)
    figures = found / float(above["above"].sum()), mean, int(both["len"].to_numpy().max(initial=0))
    repeats = bool((above.drop_nulls()["above"] > 1).any()), bool((own["len"] > 1).any())
    return Join(link.name, link.to, link.keys, link.time, rows.height, *figures), repeats


def _check_join(graph: Graph, link: Link, both_repeat: bool) -> None:
    if link.to is None:
        return
    if both_repeat:
        raise UserError(
            f"{_title(link)} is a many-to-many join: that key repeats both there and in {link.to!r}. Add a key that "
            "tells the rows of one of them apart, or join both through the table that has one row for each key."
        )
    above = graph.chain(link.to)
    if graph.chain(link.name)[0] is not link or above[0].unique:
        return
    if len(link.keys) > 1:
        raise UserError(
            f"{_title(link)} is joined to a row's latest {link.to!r}, which one column must identify. "
            "Give both tables a column that combines the keys."
        )
    if not is_timed(above):
        raise UserError(
            f"{_title(link)} is a many-to-many join: a row of the main table has several rows of {link.to!r}, and "
            f"with no time none of them is the latest. Give {above[0].name!r} a time, or leave {link.name!r} out."
        )
