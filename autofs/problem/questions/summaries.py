"""Finding the columns of an entity's table that sum up its events as of today, such as a status or a lifetime total."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from autofs.language.parsing import aggregate
from autofs.language.tree import Column
from autofs.language.windows import Leaf
from autofs.sources.related.database import Database

# A summary orders this share of the pairs that it tells apart as the events do, less those that it orders otherwise.
_AGREEING = 0.95
_FEWEST_ROWS, _MOST_LABELS, _MOST_SUMS = 20, 20, 8


def summary_columns(database: Database, own: str, tables: Sequence[str], today: pl.DataFrame) -> list[str]:
    """``today`` has typed entities at a time after all events. Such a column would tell every cut-off its future."""
    graph, link = database.graph, database.graph.link(own)
    kinds = {name: kind for name, kind in link.schema.kinds.items() if name not in link.keys.values()}
    columns = [Column(name, own) for name, kind in kinds.items() if kind in ("number", "boolean", "category")]
    if not (columns and tables):
        return []
    totals: list[Leaf] = [
        aggregate(op, Column("", name)) for name in tables for op in ("count", "time_since_last")
    ]
    for name in tables:
        numbers = [one for one, kind in graph.kinds[name].items() if kind == "number"]
        others = [one for one in numbers if one not in graph.link(name).keys.values()][-_MOST_SUMS:]
        totals += [aggregate("sum", Column(one, name)) for one in others]
    values = database.values(today, [*columns, *totals])
    ranks = [values[total].fill_null(np.inf).rank().to_numpy() for total in totals]
    return [
        one.name for one in columns if max(_agreements(values[one].alias("x"), ranks), default=0) >= _AGREEING
    ]


def _agreements(column: pl.Series, totals: Sequence[np.ndarray]) -> Iterator[float]:
    """Somers' D of each total given the column. Labels stand in the order of their totals."""
    from scipy.stats import kendalltau

    is_known, codes = column.is_not_null().to_numpy(), column.drop_nulls().rank("dense").to_numpy() - 1
    counts = np.bincount(codes)
    if len(codes) - counts.max(initial=0) < _FEWEST_ROWS or (
        column.dtype == pl.String and len(counts) > _MOST_LABELS
    ):
        return
    for total in (one[is_known] for one in totals):
        x = (np.bincount(codes, total) / counts)[codes] if column.dtype == pl.String else codes
        if np.ptp(x) and np.ptp(total):
            yield abs(kendalltau(x, total)[0]) * (_untied(total) / _untied(x)) ** 0.5


def _untied(values: np.ndarray) -> float:
    return float(len(values) ** 2 - (np.unique(values, return_counts=True)[1] ** 2).sum())
