"""Cutting a feature's values into a few groups of rows, and the target's mean in each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from autofs.report.figures import figure

MISSING = "missing"
_BINS, _EVEN_BINS, _LEVELS = 12, 20, 6
# Fewer rows give a mean that is mostly noise. A rare category may also be someone's name.
_LEAST_IN_BIN, _LEAST_IN_LEVEL = 20, 5


@dataclass(frozen=True, eq=False)
class Bins:
    """``of_row`` is each row's bin. ``labels`` name the bins briefly, and ``spans`` in full.

    With ``missing``, the last bin holds the rows without a value.
    """

    of_row: np.ndarray
    labels: list[str]
    spans: list[str]
    ordered: bool
    missing: bool = False

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.of_row, minlength=len(self.labels))

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_row, values, len(self.labels)) / np.maximum(self.sizes, 1)


def cut(column: pl.Series, even: bool = False) -> Bins:
    """Numbers and times go into bins of about equal size, or with ``even`` of equal width."""
    # polars reads a name such as ^a$ as a pattern, even in a lone column.
    column = column.alias("level")
    if not (column.dtype.is_numeric() or column.dtype == pl.Datetime):
        return _by_level(column.cast(pl.String))
    values = column.to_physical().cast(pl.Float64).to_numpy()
    known = np.isfinite(values)
    ordered = np.sort(values[known])
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])] if len(ordered) else ordered
    spell = _speller(column, distinct)
    if len(distinct) <= 2:
        edges = distinct[1:]
    elif even:
        low, high = ordered[[len(ordered) // 200, -1 - len(ordered) // 200]]
        spaced = np.linspace(low, high, _EVEN_BINS + 1)[1:-1]
        edges = distinct[1:] if len(distinct) <= _EVEN_BINS or low == high else spaced
        edges = edges[:_EVEN_BINS]
    else:
        edges = _equal_edges(ordered, distinct)
    starts = np.append(0, np.searchsorted(ordered, edges)) if len(ordered) else edges
    labels, spans = [], []
    for start, end in zip(starts, [*starts[1:], len(ordered)], strict=False):
        first, last = spell(ordered[start]), spell(ordered[max(start, end - 1)])
        labels.append(spell(ordered[(start + end) // 2]))
        spans.append(first if first == last else f"{first} to {last}")
    of_row = np.where(known, np.searchsorted(edges, values, side="right"), len(labels))
    rest = [] if known.all() else [MISSING]
    return Bins(of_row, labels + rest, spans + rest, len(labels) > 2, bool(rest))


def _equal_edges(ordered: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """The lowest value of each bin but the first. Tied values stay together."""
    starts = np.searchsorted(ordered, distinct)
    least = min(_LEAST_IN_BIN, max(1, len(ordered) // 4))
    edges, start = [], 0
    for left in range(_BINS, 1, -1):
        size = least if len(distinct) <= _BINS else max(least, (len(ordered) - start) // left)
        place = np.searchsorted(starts, start + size)
        if place == len(starts) or len(ordered) - starts[place] < least:
            break
        edges.append(distinct[place])
        start = starts[place]
    return np.array(edges)


def _speller(column: pl.Series, distinct: np.ndarray) -> Callable[[float], str]:
    reach = float(distinct[-1] - distinct[0]) if len(distinct) else 0.0
    if column.dtype == pl.Datetime:
        minutes = 10 if reach > 10 * 86_400e6 else 16
        return lambda micros: (datetime(1970, 1, 1) + timedelta(microseconds=micros)).isoformat(" ")[:minutes]
    # Values such as latitudes differ only in their later digits.
    digits = 3 + int(np.clip(np.log10(np.abs(distinct[[0, -1]]).max() / reach), 0, 6)) if reach else 4
    return lambda value: figure(value, digits)


def _by_level(column: pl.Series) -> Bins:
    counts = column.drop_nulls().value_counts()
    common = counts.filter(pl.col("count") >= _LEAST_IN_LEVEL)
    room = _LEVELS - column.has_nulls()
    room -= counts.height > min(room, common.height)
    levels = common.sort("count", "level", descending=[True, False])["level"].head(room).to_list()
    others = counts.height - len(levels)
    labels = [*levels, *([f"{others:,} {'other' if levels else 'rare'}"] if others else [])]
    of_row = column.cast(pl.Enum(levels), strict=False).to_physical().fill_null(len(levels)).to_numpy()
    of_row = np.where(column.is_null().to_numpy(), len(labels), of_row).astype(int)
    labels += [MISSING] * column.has_nulls()
    return Bins(of_row, labels, labels, ordered=False, missing=column.has_nulls())
