"""Keeping the future out of related tables: a time that is not named, and dates that were filled in later."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from autofs.language.tree import Column
from autofs.problem.event_times import (
    completion,
    creation,
    dates_in,
    only_time,
    without_births,
)
from autofs.recipe.schema import Data
from autofs.sources.related.database import Database
from autofs.sources.related.graph import Graph, Join, is_timed
from autofs.sources.related.link import Link
from autofs.sources.related.tables import TypedRows, column, known_at
from autofs.sources.staleness import long_pause
from autofs.table.calendar.day_end import KnownAt
from autofs.table.calendar.units import time_numbers
from autofs.table.cells import quoted
from autofs.table.frames import pick
from autofs.terms import Notice

# Shares of rows: all but slips, and more than slips.
_ALL, _SOME = 0.99, 0.01


def without_later_dates(
    database: Database, main: pl.DataFrame, allowed: Collection[str]
) -> tuple[Database, list[Notice]]:
    links, notices = dict(database.graph.links), []
    for name, link in database.graph.links.items() if database.graph.dated else ():
        if later := _later_dates(name, database, main, allowed):
            links[name] = link.without(later)
            message = (
                f"In the related table {name!r}, {quoted(later)} can be later than the time it is read at, so it is "
                f"not read. List what is written with it under data.related.{name}.drop. If it is planned ahead, set "
                f"data.allow=[{name}.{later[0]}]."
            )
            notices.append(Notice("leak", name, message))
    return replace(database, graph=replace(database.graph, links=links)), notices


def found_time(graph: Graph, join: Join, raw: pl.DataFrame, labels: pl.Series, data: Data) -> str | None:
    """For a table whose time is not named. Where every row finds one parent, that it is there tells nothing."""
    link, source = graph.links[join.name], data.tables[join.name]
    kept = [name for name in raw.columns if {name, f"{link.name}.{name}"} & {*data.allow}]
    unread = [*link.keys.values(), *source.drop, *kept]
    if not graph.dated:
        return data.time if data.time in raw.columns and data.time not in unread and not link.unique else None
    dates, keys = without_births(dates_in(raw, labels, unread)), pick(raw, link.keys.values())
    chain = graph.chain(link.name)
    if link.unique and join.matched > _ALL and (chain[0].unique or is_timed(chain)):
        return None
    if chain[0].unique:
        return creation(dates)
    return completion(dates, keys) if is_timed(chain) else only_time(dates, keys, link.name)


def _later_dates(name: str, database: Database, main: pl.DataFrame, allowed: Collection[str]) -> list[str]:
    """Dates that were filled in afterwards, such as a customer's last order, or when an order was paid."""
    graph, link = database.graph, database.graph.links[name]
    keys = {
        *link.keys.values(),
        *(key for other in graph.links.values() if other.to == name for key in other.keys),
    }
    dates = [
        one
        for one, kind in link.schema.kinds.items()
        if kind == "datetime"
        and one != link.time
        and not {one, f"{name}.{one}"} & {*allowed}
        and one not in keys
    ]
    if dates and graph.chain(name)[0].unique:
        rows = main.gather_every(1 + main.height // 20_000)
        values = database.values(rows, [Column(one, name) for one in dates])
        now = rows.get_column(str(graph.time)).alias("time")
        return [one for one in dates if ((values[Column(one, name)].alias("time") > now).mean() or 0) > _SOME]  # type: ignore[operator]
    if not (dates and link.time):
        return []
    own_clock = known_at(replace(link, known=KnownAt(link.known.whole_days)))
    shares = ((column(link, one).to_physical() > own_clock).mean() for one in dates)
    found = database.rows_of(link).scan.select(shares).collect().row(0)
    return [one for one, share in zip(dates, found, strict=True) if (share or 0) > _SOME]


def pause_of(link: Link, rows: TypedRows, labels: pl.Series | None) -> float:
    if link.time is None or labels is None:
        return 0.0
    times = rows.scan.select(known_at(link)).drop_nulls().unique().collect(engine="streaming").to_series()
    last = float(np.nanmax(time_numbers(labels if labels.dtype == pl.Datetime else labels.cast(pl.Float64))))
    return long_pause(time_numbers(times), labels.dtype == pl.Datetime, last)


def untimed_notices(graph: Graph, link: Link) -> Iterator[Notice]:
    if graph.time and not link.unique and graph.chain(link.name) == [link] and not link.time:
        message = (
            f"The related table {link.name!r} has several rows for a key and no time, so a row sees them all. If some "
            f"came after it, they leak: name their time in data.related.{link.name}.time."
        )
        yield Notice("leak", link.name, message)
