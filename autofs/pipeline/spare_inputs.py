"""What the models of stale rows read."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from autofs.table.calendar.units import as_times, time_numbers
from autofs.table.frames import pick

DELAY, ERA = "time since the last event", "time of the row"


def calendar_parts(times: pl.Series) -> pl.DataFrame:
    """A plain number has no parts, so it gives a constant."""
    time = times.alias("time")
    parts = (
        {"hour": time.dt.hour(), "weekday": time.dt.weekday(), "month": time.dt.month()}
        if time.dtype == pl.Datetime
        else {"season": time * 0}
    )
    return pl.DataFrame({f"{name} of the row": part.cast(pl.Float64) for name, part in parts.items()})


def earlier_features(
    rows: pl.DataFrame,
    time: str,
    then: np.ndarray,
    names: Sequence[str],
    compute: Callable[[pl.DataFrame], pl.DataFrame],
) -> pl.DataFrame:
    """These features of typed rows as they were ``then``, and how long before each row's time that was.

    The time itself comes too, so that what the old events no longer tell is filled in from the latest training rows.
    """
    times = rows.get_column(time)
    moved = as_times(then, times.dtype == pl.Datetime).alias(time)
    earlier = compute(rows.clone().replace_column(rows.get_column_index(time), moved))
    return pick(earlier, names).hstack(
        [pl.Series(DELAY, time_numbers(times) - then), pl.Series(ERA, time_numbers(times))]
    )
