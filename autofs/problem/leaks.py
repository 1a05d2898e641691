"""Columns and formulas that give the target away, in the table and in its parents. The plainest stop the run."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.language.tree import Column, call
from autofs.language.windows import Leaf
from autofs.problem.dataset import Dataset
from autofs.recipe.schema import Data
from autofs.sources.related.database import Database
from autofs.sources.related.graph import Graph
from autofs.sources.related.link import Link
from autofs.table.copies import duplicate_notices
from autofs.table.frames import pick
from autofs.table.kinds.rules import ColumnRule
from autofs.table.kinds.schema import Schema, Table
from autofs.table.leaks import FEWEST_TO_PART, Giveaway, find_leaks, giveaway
from autofs.terms import Notice

# A formula is one of thousands that were tried, so it must follow the target all but exactly.
_EXACT, _FEWEST_ROWS = 0.99999, 100


def leak_notices(data: Dataset, section: Data, holdout: np.ndarray | None) -> list[Notice]:
    """``holdout`` has the held-out rows. Without them, repeated rows are counted over the whole table."""
    if data.y is None or data.task == "clustering" or len(rows := data.labelled) < 2:
        return []
    skipped = {*data.setting.unwatched_columns(), *section.allow}
    frame = pick(data.table.frame, data.features)
    frame = frame if len(rows) == frame.height else frame[rows]
    y = data.y[rows] if data.task == "regression" else data.y[rows].astype(int)
    found = []
    if names := [name for name in data.features if name not in skipped]:
        found = find_leaks(
            Table(pick(frame, names), data.table.schema.select(names)), y, data.task, data.group
        )
    # The time is always known, however much of a trend it tells.
    found = [one for one in found if one.column is None or one.column != data.time]
    found += duplicate_notices(frame.get_columns(), None if holdout is None else np.isin(rows, holdout))
    database = data.sources.database
    return data.setting.leak_notices(found) + (
        _lookup_leaks(data, database, y, section.allow) if database else []
    )


def refusing_giveaways(notices: Sequence[Notice]) -> Sequence[Notice]:
    if messages := [one.message for one in notices if isinstance(one, Giveaway)]:
        raise UserError("\n".join(messages))
    return notices


def refuse_exact_formulas(
    data: Dataset, rows: np.ndarray, values: Mapping[str, pl.Series], reads: Mapping[str, Sequence[str]]
) -> None:
    """Stop if a formula's ``values`` in these rows put them in the target's own order. It ``reads`` some columns."""
    if data.y is None or data.task == "clustering" or len(rows) < _FEWEST_ROWS:
        return
    for text, column in values.items():
        if column.dtype == pl.String or column.count() < 0.9 * len(rows):
            continue
        known = column.is_not_null().to_numpy()
        x, y = column.to_numpy()[known], data.y[rows][known]
        if min(np.ptp(x), np.ptp(y)) == 0:
            continue
        if data.task == "regression":
            is_exact = abs(np.corrcoef(pl.Series(x).rank(), pl.Series(y).rank())[0, 1]) > _EXACT
        else:
            ends = sorted((x[y == code].min(), x[y == code].max()) for code in np.unique(y))
            is_rare = len(y) < FEWEST_TO_PART or np.unique(y, return_counts=True)[1].min() < _FEWEST_ROWS / 5
            is_exact = not is_rare and all(low[1] < high[0] for low, high in pairwise(ends))
        if is_exact:
            raise UserError(giveaway(reads[text], f"The formula {text} gives the target away.").message)


def _lookup_leaks(data: Dataset, database: Database, y: np.ndarray, allowed: Collection[str]) -> list[Notice]:
    """The same test of single columns, on what the rows look up in their parents, or find by all of their keys."""
    graph, sample = database.graph, slice(None, None, 1 + len(y) // 20_000)
    columns, nodes = dict[str, Column](), list[Leaf]()
    for name, link in graph.links.items():
        pairs = _other_keys(graph, link)
        match = [call("equal", Column(own, name), Column(theirs)) for own, theirs in pairs.items()]
        for column, kind in link.schema.kinds.items() if match or graph.chain(name)[0].unique else ():
            is_kept = column in (*link.keys.values(), *pairs) or {column, f"{name}.{column}"} & {*allowed}
            if kind in ("number", "boolean", "category") and not is_kept:
                columns[f"{name}.{column}"] = own = Column(column, name)
                nodes.append(call("max", own, call("by", *match)) if match else own)
    if not nodes:
        return []
    values = database.values(data.table.frame[data.labelled[sample]], nodes)
    frame = pl.DataFrame({name: values[node] for name, node in zip(columns, nodes, strict=True)})
    rules = (ColumnRule(one.name, "category" if one.dtype == pl.String else "number") for one in frame)
    message = (
        "Column {0.name!r} of the related table {0.table!r} {1}gives the target away. If it is not known at prediction "
        "time, list it under data.related.{0.table}.drop. If it is, set data.allow=[{0.table}.{0.name}]."
    )
    found = find_leaks(Table(frame, Schema(tuple(rules))), y[sample], data.task)
    return [
        replace(one, message=message.format(columns[one.column], "nearly " * (not isinstance(one, Giveaway))))
        for one in found
        if one.column
    ]


def _other_keys(graph: Graph, link: Link) -> dict[str, str]:
    """For a child with no time, the further keys that it shares with the main table, each with the main one's."""
    if link.to or link.unique or link.time or graph.paths is None:
        return {}
    own = {
        key: entity for key, entity in graph.paths.keys_of(link).items() if key != tuple(link.keys.values())
    }
    main = {key: entity for key, entity in graph.paths.main.items() if key != tuple(link.keys)}
    pairs = (
        pair
        for theirs, entity in main.items()
        for key in [key for key in own if own[key] == entity and (key == theirs or theirs not in own)][:1]
        for pair in zip(key, theirs, strict=True)
    )
    return dict(pairs)
