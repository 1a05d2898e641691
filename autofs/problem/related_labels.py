"""The training rows' labels as one more related table, which any path may end at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from autofs.problem.dataset import Dataset
from autofs.problem.related_reading import KeyCounts
from autofs.sources.events import key_frame
from autofs.sources.related.link import Link
from autofs.sources.related.paths import Entrance
from autofs.sources.related.tables import TypedRows
from autofs.table.calendar.day_end import KnownAt
from autofs.table.calendar.units import SECOND
from autofs.table.frames import pick
from autofs.table.kinds.rules import ColumnRule
from autofs.table.kinds.schema import Schema


def with_labels(data: Dataset, raw: pl.Series, source: Sequence[str] | None) -> Dataset:
    """With the training rows' keys, times and targets as one more table. ``raw`` is the target as it came."""
    database, target = data.sources.database, data.target
    if not (database and (paths := database.graph.paths) and target) or data.task == "clustering":
        return data
    graph, name = database.graph, database.graph.labels or "labels"
    while name != graph.labels and name in (*database.names, *database.tables):
        name += "_"
    rule = ColumnRule(target.name, "category")
    if target.schema and not target.classes:
        rule = replace(target.schema.columns[0], name=target.name)
    schema = Schema(
        (*data.table.schema.select(one for one in graph.inputs() if one != target.name).columns, rule)
    )
    frame = pick(data.table.frame, [*schema.kinds][:-1]).hstack(Schema((rule,)).parse(pl.DataFrame([raw])))[
        data.rows
    ]
    link = Link(name, None, {}, graph.time, schema, source or [name], {}, name, target=target.name)
    entrances = [one for one in paths.entrances if one.link.table != name]
    for columns, entity in paths.main.items():
        counts = KeyCounts.of(key_frame(frame, columns).lazy(), frame.height)
        way = replace(link, keys=dict(zip(columns, columns, strict=True)), unique=not counts.repeats)
        entrances.append(Entrance(way, entity, counts.fan_out))
    rows = TypedRows(key_frame(frame, frame.columns).lazy(), frame.columns, frame.height)
    database = replace(
        database,
        graph=replace(graph, labels=name, paths=replace(paths, entrances=entrances, labels=name)),
        tables={**database.tables, name: rows},
        names={**database.names, name: name},
        label_rows=data.rows,
    )
    return with_label_gap(replace(data, sources=replace(data.sources, database=database)))


def with_label_gap(data: Dataset) -> Dataset:
    """With each label known the splitter's gap after its row's time."""
    if not ((database := data.sources.database) and (paths := database.graph.paths)):
        return data
    known = KnownAt(delay=float(data.splitter.gap * (SECOND if database.graph.dated else 1)))
    entrances = [
        replace(one, link=replace(one.link, known=known)) if one.link.table == paths.labels else one
        for one in paths.entrances
    ]
    graph = replace(database.graph, paths=replace(paths, entrances=entrances))
    return replace(data, sources=replace(data.sources, database=replace(database, graph=graph)))
