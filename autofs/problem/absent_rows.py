"""Whether a step with no row had a target of 0, as in a table of sales, and the dataset with those rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.problem.dataset import Dataset
from autofs.recipe.schema import Data
from autofs.sources.series.panel import Panel
from autofs.sources.series.values import unpacked
from autofs.sources.series.zeros import with_zeros
from autofs.table.cells import quoted
from autofs.table.frames import pick
from autofs.table.kinds.schema import Table
from autofs.terms import Notice

# With fewer steps absent than the first share, either reading gives about the same. From the second, it must be known.
_FEW, _MANY = 0.03, 0.3
# A count is 1 on at least this share of the steps on which it is 0, or of those on which it is not.
_ONES = 0.25
# Sales that are often 0 vary by more than this share of their mean, or else are often their series' least.
_VARIED, _OFTEN_LEAST = 0.45, 0.4


def absent_is_zero(panel: Panel, data: Data) -> bool:
    if data.absent is not None:
        return data.absent == "zero"
    order, values = panel.sorted_by(panel.series), panel.frame.get_column(panel.target).to_numpy()
    codes, steps = unpacked(order.places[is_known := panel.is_known[order.rows]])
    y = values[order.rows[is_known]]
    # A row with an empty target is there, and says that it is not known.
    gaps = (np.diff(order.places) - 1)[np.diff(unpacked(order.places)[0]) == 0]
    absent = gaps.sum() / (gaps.sum() + len(order.places))
    absent -= 1 - panel.steps.usual(np.arange(steps.min(), steps.min() + 1000)).mean()
    if absent < _FEW or y.min() <= 0:
        return False
    ones = (y == 1).mean() * (1 - absent)
    if (y % 1 == 0).all() and ones >= _ONES * min(absent, 1 - absent):
        return True
    each = pl.DataFrame({"series": codes, "y": y}).group_by("series")
    found = each.agg(
        varied=pl.col("y").std() / pl.col("y").mean(),
        least=((pl.col("y") == pl.col("y").min()).sum() - 1) / pl.len(),
    )
    varied, least = found.select(pl.col("varied", "least").median().fill_null(0)).row(0)
    if absent >= _MANY and (varied > _VARIED or least > _OFTEN_LEAST):
        raise UserError(
            f"{absent:.0%} of the series' steps have no row, and {panel.target!r} is never 0. If no row means that "
            "nothing was sold, pass --set data.absent=zero. If it means no record, pass --set data.absent=unknown."
        )
    return False


def with_absent_rows(dataset: Dataset, panel: Panel, is_found: bool) -> tuple[Dataset, Panel]:
    """The added rows follow the given ones. A column that they cannot be given is read only for the past."""
    assert dataset.y is not None and dataset.task == "regression"
    placed = (panel.time, *panel.series, *panel.static, *panel.observed)
    late = [name for name in panel.schema.kinds if name not in placed and not _follows_time(panel, name)]
    filled = with_zeros(replace(panel, observed=(*panel.observed, *late), absent_is_zero=True))
    added, given = filled.frame.slice(panel.frame.height), dataset.table.frame.height
    schema = dataset.table.schema.select(name for name in dataset.table.schema.kinds if name not in late)
    frame = pl.concat([pick(one, schema.kinds) for one in (dataset.table.frame, added)], rechunk=True)
    message = (
        f"{panel.target!r} is a count that is never 0, so the {added.height:,} steps with no row are taken as 0. "
        "If they are not known, set data.absent: unknown."
    )
    notices = [Notice("absent", None, message)] * is_found
    message = f"Steps with no row have no {quoted(late)}, so only past values of that are read, as under data.observed."
    notices += [Notice("observed", late[0], message)] if late else []
    weights = dataset.weights
    if weights is not None:
        weights = np.r_[weights, np.full(added.height, np.median(weights[dataset.rows]))]
    return replace(
        dataset,
        table=Table(frame, schema, dataset.table.notices),
        features={name: kind for name, kind in dataset.features.items() if name not in late},
        y=np.r_[dataset.y, np.zeros(added.height)],
        weights=weights,
        rows=np.r_[dataset.rows, np.arange(given, frame.height)],
        set_aside=pl.concat([dataset.set_aside, dataset.set_aside.clear(added.height)]),
        notices=(*dataset.notices, *notices),
        given_rows=given,
    ), filled


def _follows_time(panel: Panel, name: str) -> bool:
    """Whether every step has a row, and all its rows one value. Otherwise a column would tell which rows were added."""
    values = pl.DataFrame({"step": panel.row_steps, "value": panel.frame.get_column(name)})
    steps = np.unique(panel.row_steps)
    return values.n_unique() == len(steps) >= panel.steps.usual(np.arange(steps[0], steps[-1] + 1)).sum()
