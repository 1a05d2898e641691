"""Finding the column that names the series of a panel, such as the shop in a table of weekly sales."""

from __future__ import annotations

from itertools import combinations

import numpy as np
import polars as pl

from autofs.table.cells import level_codes

_MOST_ROWS, _MOST_COLUMNS = 200_000, 60
_FEWEST_TIMES = 20


def find_series(frame: pl.DataFrame, times: np.ndarray, fewest: int) -> np.ndarray | None:
    """A number for each row's series, or None if the table is no panel of at least ``fewest`` series.

    It is the column with the most values of which most have as many rows at one time as at the next.
    """
    times = np.nan_to_num(times, nan=-np.inf)
    # Whole times, and at least three of them, however many series there are.
    latest = np.flatnonzero(times >= min(np.sort(times)[-_MOST_ROWS:][0], np.unique(times)[-3:][0]))
    moments, steps = np.unique(times[latest], return_inverse=True)
    if not 1 < len(moments) <= 2 * len(latest) / fewest:
        return None
    columns = [column.alias("value") for column in frame.get_columns()[:_MOST_COLUMNS]]
    for column in sorted(columns, key=lambda column: -column.n_unique()):
        if column.n_unique() < fewest:
            break
        counts = pl.DataFrame({"value": column[latest], "step": steps}).group_by("value", "step").len()
        followed = counts.filter(pl.col("step") < steps.max()).with_columns(pl.col("step") + 1)
        if followed.join(counts, on=counts.columns).height > followed.height / 2:
            return level_codes(column)
    return None


def panel_keys(frame: pl.DataFrame, times: np.ndarray) -> list[str]:
    """One or two columns that leave one row for each time, if the times are many and evenly spaced. Else none."""
    moments = np.unique(times[~np.isnan(times)])
    apart = np.diff(moments)
    if len(moments) < _FEWEST_TIMES or np.mean(np.abs(apart / np.median(apart) - 1) < 0.15) < 0.75:
        return []
    latest = np.flatnonzero(times >= moments[-_FEWEST_TIMES])
    if len(latest) < 1.5 * _FEWEST_TIMES or len(latest) > 5 * _MOST_ROWS:
        return []
    # A key recurs at most of those times.
    most = 2 * len(latest) / _FEWEST_TIMES
    columns = {one.name: one.alias("value")[latest] for one in frame.get_columns()[:_MOST_COLUMNS]}
    names = [name for name, column in columns.items() if 1 < column.n_unique() <= most][:12]
    for keys in (*combinations(names, 1), *combinations(names, 2)):
        rows = pl.DataFrame({str(i): columns[name] for i, name in enumerate(keys)})
        if rows.n_unique() <= most and rows.with_columns(time=times[latest]).n_unique() == len(latest):
            return list(keys)
    return []
