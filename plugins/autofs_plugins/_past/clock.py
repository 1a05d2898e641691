"""A time column as numbers, and the lengths of time that suit its spacing."""

from __future__ import annotations

import logging
from dataclasses import dataclass

import numpy as np
import polars as pl

log = logging.getLogger("autofs")

MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0
_SPANS = (10, MINUTE, 10 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, *(DAY * n for n in (1, 3, 7, 28, 91, 364, 1092)))
_MOST_SPANS = 4
# Every table has a few rows at its start, or after a break.
_TOLERATED_SHARE = 0.05


def unnamed(column: pl.Series) -> pl.Series:
    """Most methods of a series would read a name such as ``^a$`` as a pattern."""
    return column.alias("value")


def as_numbers(column: pl.Series) -> np.ndarray:
    """Dates as seconds and anything else as floats, with NaN for what is missing."""
    column = unnamed(column)
    if column.dtype == pl.Datetime:
        return column.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
    return column.cast(pl.Float64, strict=False).to_numpy()


@dataclass(frozen=True)
class TimeSpacing:
    """``step`` is the usual distance between two times, ``pause`` a long one, and ``extent`` first to last."""

    dated: bool
    step: float
    pause: float
    extent: float
    regular: bool

    @classmethod
    def of(cls, column: pl.Series) -> TimeSpacing:
        times, dated = as_numbers(column), column.dtype == pl.Datetime
        gaps = np.diff(np.unique(times[~np.isnan(times)]))
        if not len(gaps):
            return cls(dated, 1.0, 1.0, 0.0, True)
        step, pause = map(float, np.quantile(gaps, [0.5, 0.99], method="lower"))
        return cls(dated, step, pause, float(gaps.sum()), bool(np.mean(abs(gaps - step) < step / 8) > 0.5))

    def spans(self) -> list[float]:
        """A few lengths of window, from a few steps to a good part of the table."""
        ladder = _SPANS if self.dated else [float(f"{self.step * 4**power:.2g}") for power in range(1, 9)]
        fitting = [span for span in ladder if 2 * self.step <= span <= self.extent / 4] or [4 * self.step]
        picks = np.linspace(0, len(fitting) - 1, min(_MOST_SPANS, len(fitting))).round()
        return [float(fitting[int(i)]) for i in picks]

    def spell(self, length: float) -> str:
        if not self.dated:
            return f"{length:g}"
        for unit, seconds in (("d", DAY), ("h", HOUR), ("min", MINUTE)):
            if length >= seconds and (length % seconds == 0 or length >= 10 * seconds):
                return f"{length / seconds:g}{unit}"
        return f"{length:g}s"

    def warn_if_stale(self, known: np.ndarray, cutoffs: np.ndarray, lack: str, advice: str) -> None:
        """Log a warning if rows lie much further from the last ``known`` time than fitted rows did."""
        known, cutoffs = np.sort(known[~np.isnan(known)]), cutoffs[~np.isnan(cutoffs)]
        latest, limit = np.append(-np.inf, known)[np.searchsorted(known, cutoffs)], 3 * self.pause
        if (stale := int((cutoffs - latest > limit).sum())) > _TOLERATED_SHARE * len(cutoffs):
            log.warning(
                f"{stale:,} of {len(cutoffs):,} rows have {lack} within {self.spell(limit)}, so their features "
                f"are stale or missing and the measured score does not hold for them. {advice}"
            )
