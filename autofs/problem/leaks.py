"""Columns that nearly give the target away, in the table and in its parents."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from autofs.language.tree import Column
from autofs.problem.dataset import Dataset
from autofs.sources.related.database import Database
from autofs.table.frames import pick
from autofs.table.kinds.rules import ColumnRule
from autofs.table.kinds.schema import Schema, Table
from autofs.table.leaks import find_leaks
from autofs.terms import Notice


def leak_notices(
    data: Dataset, time: str | None, group: str | None, holdout: np.ndarray | None
) -> list[Notice]:
    if data.y is None or data.task == "clustering":
        return []
    skipped = (*data.dropped, *data.setting.unwatched_columns())
    names = [name for name in data.table.schema.kinds if name not in skipped]
    frame, data = pick(data.table.frame, names), replace(data, rows=data.labelled)
    assert data.y is not None
    table = Table(
        frame if len(data.rows) == frame.height else frame[data.rows], data.table.schema.select(names), ()
    )
    y = data.y[data.rows] if data.task == "regression" else data.y[data.rows].astype(int)
    mask = None if holdout is None else np.isin(data.rows, holdout)
    found = find_leaks(table, y, data.task, holdout=mask, time=time, group=group)
    # Forward in time, the entities that related tables describe are meant to recur.
    keys = data.sources.keys() if time else ()
    found = [notice for notice in found if not (notice.kind == "group" and notice.column in keys)]
    database = data.sources.database
    return data.setting.leak_notices(found) + (_lookup_leaks(data, database, y) if database else [])


def _lookup_leaks(data: Dataset, database: Database, y: np.ndarray) -> list[Notice]:
    """The same test of single columns, on what the rows look up in their parents."""
    graph, sample = database.graph, slice(None, None, 1 + len(y) // 20_000)
    nodes = {
        f"{name}.{column}": Column(column, name)
        for name, link in graph.links.items()
        for column, kind in link.schema.kinds.items()
        if graph.chain(name)[0].unique and kind in ("number", "boolean", "category")
        if column not in link.keys.values()
    }
    if not nodes:
        return []
    values = database.values(data.table.frame[data.rows[sample]], [*nodes.values()])
    frame = pl.DataFrame({name: values[node] for name, node in nodes.items()})
    rules = (ColumnRule(one.name, "category" if one.dtype == pl.String else "number") for one in frame)
    message = (
        "Column {0.name!r} of the related table {0.table!r} nearly gives the target away. If it is not known at "
        "prediction time, list it under data.related.{0.table}.drop."
    )
    found = find_leaks(Table(frame, Schema(tuple(rules))), y[sample], data.task)
    leaks = (one.column for one in found if one.kind == "leak" and one.column)
    return [Notice("leak", name, message.format(nodes[name])) for name in leaks]
