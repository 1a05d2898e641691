"""A mixed table as the network reads it: bounded numbers and category codes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

MAX_LEVELS = 1_000
MIN_LEVEL_ROWS = 3
BOUND = 4.0
# A skewed column is linear up to this share of its mean size, and logarithmic beyond.
KNEE = 0.1
SAMPLE_ROWS = 50_000
BLOCK_CELLS = 1 << 20
CACHE_CELLS = 1 << 22


@dataclass(frozen=True)
class Cells:
    """Encoded rows, as NumPy arrays or torch tensors. The last two axes are columns and rows."""

    numbers: Any
    codes: Any


@dataclass(frozen=True)
class Coding:
    """What was learned about each column. Code 0 of a category stands for every rare or unseen value."""

    numeric: list[str]
    dated: list[str]
    levels: dict[str, list[str | None]]
    knee: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray
    gappy: np.ndarray

    @property
    def level_counts(self) -> list[int]:
        """The number of codes in each category, then in each flag for a missing number."""
        return [len(levels) + 1 for levels in self.levels.values()] + [2] * len(self.gappy)

    @property
    def width(self) -> int:
        return len(self.centre) + len(self.level_counts)

    def encode(self, frame: pl.DataFrame, dtype: type = np.float64) -> Cells:
        raw = _numbers(frame, self.numeric, self.dated)
        codes = np.zeros((len(self.level_counts), frame.height), np.int32)
        for i, (name, levels) in enumerate(self.levels.items()):
            known = pl.Series(levels, dtype=pl.String)
            found = _text(frame[name]).replace_strict(known, range(1, len(levels) + 1), default=0)
            codes[i] = found.to_numpy()
        codes[len(self.levels) :] = np.isnan(raw[self.gappy])
        return Cells(_squash(_bend(raw, self.knee), self.centre, self.scale).astype(dtype, copy=False), codes)


def learn_coding(frame: pl.DataFrame) -> Coding:
    """Scale numbers by median and quartiles, and list the categories' common values."""
    sample = min(SAMPLE_ROWS, max(1_000, CACHE_CELLS // 4 // frame.width))
    if frame.height > sample:
        frame = frame[np.random.default_rng(0).choice(frame.height, sample, replace=False)]
    schema = frame.schema
    dated = [name for name, kind in schema.items() if kind in (pl.Date, pl.Datetime)]
    numeric = [
        name
        for name, kind in schema.items()
        if kind.is_numeric() or kind in (pl.Boolean, pl.Duration, pl.Time, pl.Null)
    ]
    others = set(numeric + dated)
    levels = {name: _common(frame[name]) for name in schema if name not in others}
    raw = _numbers(frame, numeric, dated)
    gaps = np.isnan(raw)
    raw[gaps.all(axis=1)] = 0.0
    knee = _knees(raw)
    raw = _bend(raw, knee)
    quantile = np.nanquantile if gaps.any() else np.quantile
    least, lower, centre, upper, most = quantile(raw, [0, 0.25, 0.5, 0.75, 1], axis=1).reshape(5, -1)
    # A column that is mostly one value has no spread between its quartiles.
    deviation = np.nanmean(np.abs(raw - centre[:, None]), axis=1)
    scale = np.where(upper > lower, (upper - lower) / 1.35, 2 * deviation)
    # An infinite scale silences a constant column, whatever new rows hold in it.
    scale = np.where(scale > 0, scale, np.inf)
    low, high = _squash(np.stack([least, most], axis=1), centre, scale).T
    gappy = np.flatnonzero(gaps.any(axis=1) & ~gaps.all(axis=1))
    return Coding(numeric, dated, levels, knee, centre, scale, low.copy(), high.copy(), gappy)


def _text(column: pl.Series) -> pl.Series:
    return column.cast(pl.String)


def _common(column: pl.Series) -> list[str | None]:
    counts = _text(column).rename("value").value_counts(name="rows").filter(pl.col("rows") >= MIN_LEVEL_ROWS)
    return counts.sort("rows", "value", descending=[True, False])["value"].head(MAX_LEVELS).to_list()


def _numbers(frame: pl.DataFrame, numeric: list[str], dated: list[str]) -> np.ndarray:
    """One row for each numeric column and four for each date, with NaN for whatever is not finite."""
    columns = [frame[name] for name in numeric]
    columns = [c.dt.total_microseconds() if c.dtype == pl.Duration else c for c in columns]
    for name in dated:
        column = frame[name]
        when = (column if column.dtype == pl.Datetime else column.cast(pl.Datetime)).dt
        columns += [when.epoch("s"), when.time(), when.weekday(), when.ordinal_day()]
    raw = np.empty((len(columns), frame.height))
    for i, column in enumerate(columns):
        raw[i] = column.cast(pl.Float64).to_numpy()
    raw[np.isinf(raw)] = np.nan
    return np.clip(raw, -1e150, 1e150, out=raw)


def _knees(raw: np.ndarray) -> np.ndarray:
    """Where each skewed column turns logarithmic, and 0 for the others. Logarithms make ratios linear."""

    def skew(block: np.ndarray) -> np.ndarray:
        centred = block - np.nanmean(block, axis=1, keepdims=True)
        centred /= np.nanmax(np.abs(centred), axis=1, keepdims=True) + 1e-300
        squares = centred * centred
        return np.abs(np.nanmean(squares * centred, axis=1)) / (np.nanmean(squares, axis=1) ** 1.5 + 1e-300)

    knee = np.nanmean(np.abs(raw), axis=1) * KNEE
    return np.where(skew(_bend(raw, knee)) < skew(raw) - 0.5, knee, 0.0)


def _bend(raw: np.ndarray, knee: np.ndarray) -> np.ndarray:
    bent, skewed = raw.copy(), knee > 1e-150
    bent[skewed] = np.arcsinh(raw[skewed] / knee[skewed, None])
    return bent


def _squash(raw: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Standardise, and bend the tails so that nothing lies beyond ``BOUND``. A gap becomes the median."""
    with np.errstate(over="ignore"):
        z = np.clip((raw - centre[:, None]) / scale[:, None], -1e6, 1e6)
    z[np.isnan(z)] = 0.0
    z /= np.sqrt(1 + (z / BOUND) ** 2)
    return z


class Rows:
    """Training rows by number. A small table is encoded once; a large one as it is read, to bound memory."""

    def __init__(self, frame: pl.DataFrame, coding: Coding) -> None:
        self.frame, self.coding = frame, coding
        small = frame.height * coding.width <= CACHE_CELLS
        self._cache = coding.encode(frame, np.float32) if small else None

    def take(self, rows: np.ndarray) -> Cells:
        if self._cache is None:
            return self.coding.encode(self.frame[rows], np.float32)
        return Cells(self._cache.numbers.take(rows, axis=1), self._cache.codes.take(rows, axis=1))
