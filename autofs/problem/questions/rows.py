"""A question's rows: with labels at past cut-offs, or without at the time to score."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.problem.dataset import Dataset
from autofs.problem.questions.cutoffs import choose_cutoffs, recorded
from autofs.problem.questions.entities import Entities, own_entry
from autofs.recipe.durations import duration, moment
from autofs.recipe.schema import Data, RelatedTable
from autofs.table.calendar.spacing import written_span
from autofs.table.calendar.units import SECOND, shown
from autofs.table.cells import quoted
from autofs.table.frames import pick
from autofs.table.io.databases import DatabaseTable

_ROWS_AT_ONCE = 2_000_000

log = logging.getLogger("autofs")


def labelled_rows(data: Data) -> tuple[Data, pl.DataFrame]:
    """The section with all that follows from the question, and the rows. The labels' column is named by its formula."""
    entities = Entities.of(data)
    data, question, count = entities.data, entities.question, entities.keys.height
    as_of = None if data.as_of is None else moment(data.as_of, data.zone)
    first, last = recorded(entities.event_times(), as_of)
    every, cutoffs = choose_cutoffs(first, last, question.span, question.memory, data.every, count)
    step = max(1, _ROWS_AT_ONCE // count)
    batches = (entities.at(cutoffs[at : at + step], with_labels=True) for at in range(0, len(cutoffs), step))
    if not (found := [batch for batch in batches if batch.height]):
        raise UserError(f"No row of {data.entity!r} meets where at any cut-off. Loosen it.")
    rows, name = pl.concat(found), str(data.target)
    labels, task = rows.get_column(name), data.task
    if labels.drop_nulls().n_unique() < 2:
        raise UserError(
            f"The target is the same in all {rows.height:,} rows, or missing. Check it, and where."
        )
    if labels.dtype == pl.Float64:
        is_flag = bool(labels.drop_nulls().is_in([0.0, 1.0]).all())
        rows = pl.DataFrame(rows.to_dict() | {name: labels.cast(pl.Int64) if is_flag else labels})
        task = task or ("binary" if is_flag else "regression")
    given = duration(data.gap) * SECOND if isinstance(data.gap, str) else 0
    settled = {
        "task": task,
        "every": every,
        "gap": written_span(max(given, question.span.size), True),
        "as_of": as_of and shown(as_of),
        "drop": [*dict.fromkeys([*data.drop, *entities.keys.columns])],
    }
    return data.model_copy(update=settled | {"related": _without_summaries(entities)}), rows


def _without_summaries(entities: Entities) -> dict[str, RelatedTable]:
    tables, own = entities.data.tables, own_entry(entities.data)
    if not (own and (names := entities.summary_columns())):
        return tables
    log.warning(
        f"In {own!r}, {quoted(names, 6)} follow{'s' * (len(names) == 1)} from all of its events so far, and would "
        f"tell each cut-off its future, so no feature reads that. If it was known from the start, "
        f"set data.allow=[{own}.{names[0]}]."
    )
    return tables | {own: tables[own].model_copy(update={"drop": [*tables[own].drop, *names]})}


def rows_to_score(data: Data, as_of: str, keep: Sequence[str] = ()) -> pl.DataFrame:
    """With those of the columns to ``keep`` that the entity's table has."""
    entities = Entities.of(data)
    if not (rows := entities.at([time := moment(as_of, entities.data.zone)], with_labels=False)).height:
        lack = "meets where" if data.where else "exists"
        raise UserError(
            f"No row of {data.entity!r} {lack} as of {shown(time)}. Check the time, and the database."
        )
    if not {*keep} - {*rows.columns}:
        return rows
    keys, table = entities.keys.columns, DatabaseTable(str(data.database), str(entities.data.entity)).read()
    kept = pick(
        table, [name for name in table.columns if name in keys or (name in keep and name not in rows.columns)]
    )
    return rows.join(kept.unique(keys, keep="first"), keys, "left", maintain_order="left")


def by_cutoff(data: Dataset) -> list[dict[str, Any]]:
    """The labelled rows at each cut-off, and the share of the last class among them or the label's mean."""
    assert data.y is not None and data.target
    times, at = np.unique(
        data.table.frame.get_column(str(data.time)).to_numpy()[data.rows], return_inverse=True
    )
    y, classes = data.y[data.rows], len(data.target.classes)
    counts, sums = np.bincount(at), np.bincount(at, y == classes - 1 if classes else y)
    return [
        {"cutoff": shown(time), "rows": count, "rate": total / count}
        for time, count, total in zip(times.tolist(), counts.tolist(), sums.tolist(), strict=True)
    ]
