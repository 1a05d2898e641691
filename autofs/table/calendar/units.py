"""Times as numbers, and the units that lengths of time are written in."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

# In microseconds. A month is the calendar's average one.
SECOND, MINUTE, HOUR, DAY, WEEK = 1_000_000, 60_000_000, 3_600_000_000, 86_400_000_000, 604_800_000_000
MONTH = 30.436875 * DAY
# How formulas write a length. ``units`` are those of a time that is a plain number.
SPAN_UNITS = {"s": SECOND, "min": MINUTE, "h": HOUR, "d": DAY, "w": WEEK, "units": 1}


def time_numbers(times: pl.Series) -> np.ndarray:
    """Microseconds since 1970, or the time itself if it is a number. NaN where it is missing."""
    # A call to polars takes ten times as long to start as NumPy does.
    if (dtype := times.dtype) == pl.Float64:
        return times.to_numpy()
    if dtype == pl.Datetime:
        return np.where(np.isnat(moments := times.to_numpy()), np.nan, moments.view(np.int64))
    return times.alias("time").to_physical().cast(pl.Float64).to_numpy()


def as_times(numbers: np.ndarray, dated: bool = True) -> pl.Series:
    """The inverse of ``time_numbers``."""
    series = pl.Series(numbers, nan_to_null=True)
    return series.round().cast(pl.Int64).cast(pl.Datetime("us")) if dated else series


def shown(value: object) -> str:
    """A time or a key, as a user would write it."""
    if isinstance(value, datetime):
        return str(value.date() if (value - datetime.min) % timedelta(1) == timedelta(0) else value)
    return f"{value:.15g}" if isinstance(value, float) else repr(value)
