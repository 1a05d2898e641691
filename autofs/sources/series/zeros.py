"""The rows that a table of sales lacks because nothing was sold."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.sources.series.panel import Panel
from autofs.sources.series.values import packed, ranges

_MOST_ROWS = 50_000_000


def spans(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Each series' first step, and how many there are from it to the panel's last target."""
    order = panel.sorted_by(panel.series)
    first = panel.row_steps[order.rows[order.starts[:-1]]].astype(np.int64)
    return first, (panel.last + 1 - first).clip(0)


def with_zeros(panel: Panel) -> Panel:
    """With a target of 0 on every step that a series lacks since its first. The new rows come last.

    They have their series' static columns, and for those that are known ahead the values of another row of that step.
    """
    order, (first, sizes) = panel.sorted_by(panel.series), spans(panel)
    if sizes.sum() > _MOST_ROWS:
        raise UserError(
            f"With its zeros the table would have {sizes.sum():,} rows, and the most is {_MOST_ROWS:,}. "
            "Add the rows up over longer steps, or keep fewer series."
        )
    codes, steps = np.repeat(np.arange(len(first)), sizes), ranges(first, sizes)
    lacks = ~np.isin(packed(codes, steps), order.places, assume_unique=True) & panel.steps.usual(steps)
    if not lacks.any():
        return panel
    steps, ends = steps[lacks], order.rows[order.starts[1:] - 1][codes[lacks]]
    known, rows = np.unique(panel.row_steps, return_index=True)
    at = np.searchsorted(known, steps).clip(max=len(known) - 1)
    of_step = pl.Series(np.where(known[at] == steps, rows[at], -1)).replace(-1, None)

    def added(column: pl.Series) -> pl.Series:
        if column.name == panel.time:
            return panel.steps.times(steps, panel.steps.offsets(column[ends]))
        if column.name == panel.target:
            return pl.Series(np.zeros(len(steps)))
        if column.name in (*panel.series, *panel.static):
            return column[ends]
        return column.clear(len(steps)) if column.name in panel.observed else column.gather(of_step)

    columns = [
        pl.concat([one, added(one).alias(one.name)], rechunk=True) for one in panel.frame.get_columns()
    ]
    return replace(panel, frame=pl.DataFrame(columns))
