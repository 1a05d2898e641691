"""The terms of an additive model: a curve for each number, a weight for each category and pair of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from autofs_plugins.models.design import as_numbers, common_levels, level_codes
from autofs_plugins.models.ridge import MOST_ROWS

_MOST_COLUMNS, _MOST_CROSSED, _MOST_LEVELS = 100, 8, 20_000
_KNOTS = 6
# The entries of the design matrix that a fit may hold.
_MOST_CELLS = 2e7
# A smaller entry is a larger penalty: pairs must earn their weight, and curves are nearly free.
_PAIR_ENTRY, _CURVE_ENTRY = 0.6, 2.0

Term = dict[str, Any]
Terms = dict[str, list[Term]]


def fit_terms(
    frame: pl.DataFrame, names: Sequence[str], crosses: bool, most_levels: int = _MOST_LEVELS
) -> Terms | None:
    """The terms of the columns ``names``, the most important first. None if there are none."""
    frame = frame.gather_every(-(-frame.height // MOST_ROWS))
    room = int(_MOST_CELLS / frame.height)
    names = names[: min(_MOST_COLUMNS, room // 3)]
    curves = [curve for name in names if (curve := _curve(frame.get_column(name)))]
    keys = [
        key for name in names for key in _keys(frame.get_column(name)) if len(key["levels"]) <= most_levels
    ]
    pairs = []
    if crosses and room > 3 * len(names) + _MOST_CROSSED**2 / 2:
        codes = [_codes(frame, key) for key in keys[:_MOST_CROSSED]]
        for a, b in combinations(range(len(codes)), 2):
            seen, counts = np.unique(_paired(codes[a], codes[b]), return_counts=True)
            pairs.append({"a": a, "b": b, "seen": seen[(counts > 1) & (seen >= 0)]})
    return {"curves": curves, "keys": keys, "pairs": pairs} if curves or keys else None


def design(frame: pl.DataFrame, terms: Terms) -> sparse.csr_array:
    entries = list(_entries(frame, terms))
    widths = np.array([width for *_, width in entries])
    indices = np.empty((frame.height, len(entries)), dtype=np.int32)
    values = np.empty(indices.shape)
    # Each entry names its place within its term. A term's first entry carries the term's width.
    for i, ((place, value, _), end) in enumerate(zip(entries, widths.cumsum(), strict=True)):
        indices[:, i] = end - 1 - np.maximum(place, 0)
        values[:, i] = np.where(place >= 0, value, 0)
    starts = np.arange(frame.height + 1) * len(entries)
    return sparse.csr_array((values.ravel(), indices.ravel(), starts), shape=(frame.height, widths.sum()))


def _entries(frame: pl.DataFrame, terms: Terms) -> Iterator[tuple[np.ndarray, Any, int]]:
    for curve in terms["curves"]:
        knots, values = curve["knots"], as_numbers(frame.get_column(curve["name"]))
        missing = np.isnan(values)
        position = np.interp(np.where(missing, knots[0], values), knots, np.arange(len(knots)))
        below = np.minimum(position.astype(int), len(knots) - 2)
        share = position - below
        # A value is shared between the knots on either side. A missing one has a place of its own.
        yield np.where(missing, len(knots), below), _CURVE_ENTRY * (1 - share), len(knots) + 1
        yield np.where(missing, -1, below + 1), _CURVE_ENTRY * share, 0
    codes = [_codes(frame, key) for key in terms["keys"]]
    for key, found in zip(terms["keys"], codes, strict=True):
        yield found, 1.0, len(key["levels"])
    for pair in terms["pairs"]:
        if len(pair["seen"]):
            yield (
                _places(pair["seen"], _paired(codes[pair["a"]], codes[pair["b"]])),
                _PAIR_ENTRY,
                len(pair["seen"]),
            )


def _curve(column: pl.Series) -> Term | None:
    if column.dtype == pl.String:
        return None
    values = as_numbers(column)
    values = values[~np.isnan(values)]
    knots = np.unique(np.quantile(values, np.linspace(0.001, 0.999, _KNOTS))) if len(values) else values
    return {"name": column.name, "knots": knots} if len(knots) > 1 else None


def _keys(column: pl.Series) -> Iterator[Term]:
    if column.dtype == pl.String:
        if levels := common_levels(column, 2, _MOST_LEVELS):
            yield {"name": column.name, "part": None, "levels": levels}
        return
    for part in ("hour", "weekday", "date") if column.dtype == pl.Datetime else (None,):
        values = _part(column, part)
        seen, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        whole = bool((seen == np.floor(seen)).all())
        # Whole numbers that repeat may be codes. Others are categories only if they are few.
        if 1 < len(seen) <= (min(0.3 * len(column), _MOST_LEVELS) if whole else 12) and (counts > 1).any():
            yield {"name": column.name, "part": part, "levels": seen[counts > 1]}


def _part(column: pl.Series, part: str | None) -> np.ndarray:
    if part == "date":
        return np.floor(as_numbers(column))
    return as_numbers(column if part is None else getattr(column.dt, part)())


def _codes(frame: pl.DataFrame, key: Term) -> np.ndarray:
    column = frame.get_column(key["name"])
    if column.dtype == pl.String:
        return level_codes(column, key["levels"])
    return _places(key["levels"], _part(column, key["part"]))


def _paired(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where((a >= 0) & (b >= 0), a * _MOST_LEVELS + b, -1)


def _places(seen: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's position among the sorted ones that were seen, or -1."""
    places = np.minimum(np.searchsorted(seen, values), len(seen) - 1)
    return np.where(seen[places] == values, places, -1)
