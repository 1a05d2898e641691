"""What the training rows tell of the saved model's reasons: the usual values, and which features weigh most."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from autofs.fitting.columns import Columns
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.pipeline.reasons import Reasons
from autofs.pipeline.usual import Usual

# From this rank correlation on, features stand in for each other.
_ALIKE = 0.9
_COMPARED_ROWS, _MOST_COMPARED, _MOST_USUAL = 2000, 300, 2000
_MAIN_REASONS, _EXPLAINED_ROWS = 6, 150
# A label that fewer rows have may be a person's.
_FEWEST_ALIKE = 10


def alike_groups(columns: Columns, names: list[str]) -> list[list[str]]:
    """Each of these features joins the first one that it is alike to."""
    numbers = [name for name in names if columns.kinds[name] == "number"]
    rows = columns.train.gather_every(1 + columns.train.height // _COMPARED_ROWS)
    ranks = np.array([rows.get_column(name).rank().fill_null(0).to_numpy() for name in numbers], float)
    ranks = ranks.reshape(len(numbers), rows.height)
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9)
    alike, places = np.abs(ranks @ ranks.T) >= _ALIKE, {name: place for place, name in enumerate(numbers)}
    groups: dict[str, list[str]] = {}
    for name in names:
        leaders = (
            one for one in groups if one in places and name in places and alike[places[one], places[name]]
        )
        groups.setdefault(next(leaders, name), []).append(name)
    return list(groups.values())


def usual_of(columns: Columns) -> Usual:
    marks = columns.scale.names if columns.scale else []
    used = [
        name for name, one in columns.features.items() if one.importance is not None and name not in marks
    ]
    used.sort(key=lambda name: -(columns.features[name].importance or 0))
    values: dict[str, Any] = {}
    for name in [*marks, *used[:_MOST_USUAL]]:
        column = (
            columns.train.get_column(name)
            .alias("value")
            .gather_every(1 + columns.train.height // 50_000)
            .drop_nulls()
        )
        if len(column) and columns.kinds[name] == "number":
            values[name] = column.quantile(0.5, "nearest")
        elif len(column) and columns.kinds[name] in ("category", "boolean"):
            commonest = column.mode().min()
            values |= {name: commonest} if (column == commonest).sum() >= _FEWEST_ALIKE else {}
    return Usual([group for group in alike_groups(columns, used[:_MOST_COMPARED]) if group[1:]], values)


def main_reasons(parts: FittedPipeline, train: pl.DataFrame) -> list[dict[str, Any]]:
    """For the summary: the groups with the largest mean effect on a few training rows, and which way each points."""
    if not (parts.model and parts.target and hasattr(parts.model.estimator, "lightgbm_models")):
        return []
    if parts.target.task not in ("binary", "regression"):
        return []
    reasons, names = Reasons(parts), list(parts.model.encoder.kinds)
    rows = train[np.random.default_rng(0).permutation(train.height)[:_EXPLAINED_ROWS]]
    effects, found = reasons.effects(rows, np.ones(rows.height, int), threads=1)[1], []
    sizes = [float(np.abs(effects[:, group].sum(axis=1)).mean()) for group in reasons.groups]
    for number in (number for number in np.argsort(sizes)[::-1][:_MAIN_REASONS] if sizes[number]):
        group = reasons.groups[number]
        effect = effects[:, group].sum(axis=1)
        (leader,) = reasons.leaders(group, np.abs(effects[:, group]).mean(axis=0, keepdims=True)).tolist()
        ranks, direction = rows.get_column(names[leader]).rank().cast(float).to_numpy(), 0.0
        if (
            parts.model.encoder.kinds[names[leader]] in ("number", "boolean")
            and (known := ~np.isnan(ranks)).sum() > 2
        ):
            direction = np.nan_to_num(np.corrcoef(ranks[known], effect[known])[0, 1])
        found.append(
            {"feature": names[leader], "words": reasons.phrase(leader), "effect": sizes[number]}
            | {"alike": len(group) - 1, "direction": int(np.sign(direction) * (abs(direction) > 0.5))}
        )
    return found
