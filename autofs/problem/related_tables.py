"""Reading a recipe's related tables, and checking how they join."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from autofs.errors import UserError
from autofs.problem.related_keys import parents_first
from autofs.problem.related_paths import with_paths
from autofs.problem.related_reading import KeyCounts, TableReader
from autofs.problem.related_targets import without_targets
from autofs.problem.related_times import found_time, untimed_notices, without_later_dates
from autofs.problem.typed_columns import require_columns
from autofs.recipe.schema import Data
from autofs.sources.related.database import Database
from autofs.sources.related.graph import Graph, Join
from autofs.sources.related.link import Link
from autofs.table.calendar.clocks import Clock
from autofs.table.cells import quoted
from autofs.table.frames import pick
from autofs.table.kinds.schema import Table
from autofs.terms import Notice

MAIN = "the main table"
# At 8 bytes each, they stay below the size of pipeline that is loaded.
_MOST_STORED_CELLS = 500_000_000


def read_related(
    data: Data, main: Table, target: pl.Series | None, clock: Clock | None, in_memory: bool
) -> tuple[Database | None, list[Join], list[Notice]]:
    """Each table is read once, however many entries name it. ``target`` is as it came."""
    if not (sources := data.tables):
        return None, [], []
    links: dict[str, Link] = {}
    dated = data.time is not None and main.schema.kinds[data.time] == "datetime"
    graph, joins, notices = Graph(links, data.time, dated, clock, data.zone), [], list[Notice]()
    times = main.frame.get_column(data.time).alias("time") if data.time in main.frame.columns else None
    tables = TableReader(data, main, graph, times)
    for name in parents_first(sources):
        source = sources[name]
        require_columns(
            (main if source.to is None else links[source.to]).schema.kinds, source.keys, f"joining {name!r}"
        )
        link = tables.link(name, source.time)
        above, own = tables.counts(link.to and links[link.to].table, [*link.keys]), tables.counts_of(link)
        repeats = {"unique": not own.repeats, "shared": link.to is not None and above.repeats}
        links[name], join = replace(link, **repeats), _join(link, above, own)  # type: ignore[arg-type]
        if (
            times is not None
            and not link.time
            and (time := found_time(graph, join, tables.raw(link), times, data))
        ):
            notices.append(
                Notice("time", name, f"The rows of the related table {name!r} count from their {time!r} on.")
            )
            links[name], join = replace(tables.link(name, time), **repeats), replace(join, time=time)  # type: ignore[arg-type]
        _check_join(link := links[name])
        joins.append(join)
        notices += untimed_notices(graph, link)
        if not join.matched:
            notices.append(_unmatched(link, tables.raw(link)))
    cells = sum(rows.height * len(rows.names) for rows in tables.rows.values())
    if data.store_related and cells > _MOST_STORED_CELLS:
        raise UserError(
            f"The related tables have {cells:,} cells, and a pipeline stores at most {_MOST_STORED_CELLS:,}. "
            "Set data.store_related to false."
        )
    rows = {name: one.in_memory() if in_memory else one for name, one in tables.rows.items()}
    database, later = without_later_dates(
        Database(graph, rows, tables.names, data.store_related), main.frame, data.allow
    )
    if target is not None and data.horizon is None:
        database, hidden = without_targets(database, data, main.frame, target)
        later += hidden
    return with_paths(database, data, tables), joins, list(dict.fromkeys([*tables.notices, *notices, *later]))


def _title(link: Link) -> str:
    return f"The related table {link.name!r}, by its key {quoted([*link.keys.values()])},"


def _join(link: Link, above: KeyCounts, own: KeyCounts) -> Join:
    both = above.frame.join(own.frame, [name for name in own.frame.columns if name != "rows"], suffix="_own")
    found = float(both["rows"].sum())
    mean = float((both["rows"] * both["rows_own"]).sum()) / (found or 1)
    most = int(both["rows_own"].to_numpy().max(initial=0))
    return Join(link.name, link.to, link.keys, link.time, own.height, found / above.height, mean, most)


def _check_join(link: Link) -> None:
    if link.shared and not link.unique:
        raise UserError(
            f"{_title(link)} is a many-to-many join: that key repeats both there and in {link.to!r}. Add a key that "
            "tells the rows of one of them apart, or join both through the table that has one row for each key."
        )


def _unmatched(link: Link, raw: pl.DataFrame) -> Notice:
    message = f"{_title(link)} matches no row of {link.to or MAIN}, so it gives no features. Check the keys."
    for own in link.keys.values():
        cells, rule = pick(raw, [own]).drop_nulls(), link.schema.select([own])
        if cells.height and not rule.parse(cells).drop_nulls().height:
            message = (
                f"{_title(link)} matches no row: {own!r} holds values such as {quoted(cells[:3, 0])}, "
                f"where the key of {link.to or MAIN} is a {rule.kinds[own]}. Give both keys one type."
            )
    return Notice("key", link.name, message)
