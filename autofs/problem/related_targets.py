"""Finding the table that the labels were taken from, where a path could read a row's own target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from autofs.recipe.schema import Data
from autofs.sources.events import key_frame
from autofs.sources.related.database import Database
from autofs.sources.related.link import Link, by_table
from autofs.sources.related.tables import TypedRows
from autofs.table.kinds.schema import Schema
from autofs.terms import Notice

_ROWS = 2000
# A table holds the labels if a row finds at most so many in it, and this share of the rows find their own target.
_MOST_FOUND, _AGREEING = 1.5, 0.9


def without_targets(
    database: Database, data: Data, main: pl.DataFrame, target: pl.Series
) -> tuple[Database, list[Notice]]:
    """Such a column is read only where it is of strictly earlier rows and there is no gap."""
    graph, links, notices = database.graph, dict(database.graph.links), []
    sample = slice(None, None, 1 + main.height // _ROWS)
    for table, entries in by_table(graph.links.values()).items():
        exposed = [
            one for one in entries if not (one.to is None and one.unique) and (data.gap or not one.time)
        ]
        # A lookup's column that is not dropped stops the run, so only the dropped ones are looked for there.
        looked_up = {name for one in entries if one.to is None and one.unique for name in one.schema.kinds}
        found = (
            _target_columns(database.tables[table], entries, main[sample], target[sample], data)
            if exposed
            else []
        )
        if found := [name for name in found if name not in looked_up and f"{table}.{name}" not in data.allow]:
            placing = {name for one in links.values() for name in (*one.keys, *one.keys.values(), one.time)}
            links |= {one.name: one.without({*found, *data.drop} - placing) for one in exposed}
            message = (
                f"The related table {table!r} holds the rows' own targets in {found[0]!r}, so neither that nor the "
                "columns under data.drop are read there. Other rows' targets are read as labels."
            )
            notices.append(Notice("leak", table, message))
    return replace(database, graph=replace(graph, links=links)), notices


def _target_columns(
    rows: TypedRows, entries: Sequence[Link], main: pl.DataFrame, target: pl.Series, data: Data
) -> list[str]:
    """The table's rows are matched with the main one's by its entries' keys, and by all like-named columns."""
    rules = {rule.name: rule for link in entries for rule in link.schema.columns}
    dtypes = dict(zip(rows.names, rows.scan.collect_schema().dtypes(), strict=True))
    alike = {name: name for name in main.columns if dtypes.get(name) == main.schema[name]}
    alike |= {str(data.time): one.time for one in entries if one.time and data.time in main.columns}
    found: dict[str, None] = {}
    for pairs in {tuple(({**alike, **one.keys} if one.to is None else alike).items()) for one in entries}:
        if not pairs:
            continue
        others = [name for name, rule in rules.items() if rule.kind in ("number", "boolean", "category")]
        others = [name for name in others if name not in dict(pairs).values()]
        keys = key_frame(main, [name for name, _ in pairs]).with_row_index("row")
        theirs = rows.only([*(name for _, name in pairs), *others]).scan
        joined = keys.lazy().join(theirs, keys.columns[1:]).head(4 * _ROWS).collect(engine="streaming")
        if not _AGREEING * target.count() <= joined.height <= _MOST_FOUND * main.height:
            continue
        for name, values in zip(others, joined.get_columns()[keys.width :], strict=True):
            own = Schema((replace(rules[name], name=target.name),)).parse(pl.DataFrame([target])).to_series()
            found |= (
                {name: None} if _agree(own.alias("own").gather(joined["row"]), values.alias("own")) else {}
            )
    return sorted(found)


def _agree(targets: pl.Series, values: pl.Series) -> bool:
    """Also apart from the commonest target, which any constant column may equal."""
    if targets.drop_nulls().n_unique() < 2:
        return False
    is_same = targets.eq_missing(values)
    is_rarer = (targets != targets.drop_nulls().mode().sort()[0]).fill_null(False)
    shares = (
        float(is_same.filter(rows).sum()) / float(rows.sum()) for rows in (targets.is_not_null(), is_rarer)
    )
    return min(shares) >= _AGREEING
