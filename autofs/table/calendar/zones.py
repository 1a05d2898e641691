"""Local times, from one table of a zone's changes that polars, NumPy, single values and SQL all read."""

from bisect import bisect_left, bisect_right
from datetime import datetime, timedelta
from functools import cache, partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

# Before 1970 and after 2099, the nearest offset holds.
_LAST_SECOND, _SECONDS_A_DAY = 4_102_444_800, 86_400


class Offsets(NamedTuple):
    """The times at which an offset changes, and the offsets around them, in microseconds."""

    changes: list[int]
    offsets: list[int]

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.array(self.offsets, float)[np.searchsorted(self.changes, times, "right")]

    def at_column(self, microseconds: pl.Expr) -> pl.Expr:
        changes, offsets = (pl.lit(pl.Series(values, dtype=pl.Int64)) for values in self)
        return offsets.gather(changes.search_sorted(microseconds, "right"))


def is_zone(name: str) -> bool:
    try:
        return bool(ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        return False


@cache
def local_offsets(name: str) -> Offsets:
    """What is added to a time in UTC to give the zone's own."""
    zone = ZoneInfo(name)

    def offset(second: int) -> int:
        return (datetime.fromtimestamp(second, zone).utcoffset() or timedelta()) // timedelta(microseconds=1)

    def differs(before: int, second: int) -> bool:
        return offset(second) != before

    changes, offsets = [], [offset(0)]
    for end in range(_SECONDS_A_DAY, _LAST_SECOND, _SECONDS_A_DAY):
        if differs(offsets[-1], end):
            day = range(end - _SECONDS_A_DAY, end + 1)
            changes.append(day[bisect_left(day, True, key=partial(differs, offsets[-1]))] * 1_000_000)
            offsets.append(offset(end))
    return Offsets(changes, offsets)


@cache
def utc_offsets(name: str) -> Offsets:
    """What is added to a local time to give UTC. One that occurs twice is the first, and a skipped one is moved on."""
    changes, offsets = local_offsets(name)
    around = zip(changes, offsets, offsets[1:], strict=False)
    return Offsets([at + max(before, after) for at, before, after in around], [-one for one in offsets])


def to_local(times: np.ndarray, zone: str | None) -> np.ndarray:
    return times if zone is None else times + local_offsets(zone).at(times)


def to_utc(times: np.ndarray, zone: str | None) -> np.ndarray:
    return times if zone is None else times + utc_offsets(zone).at(times)


def summer_step(zone: str | None) -> int:
    """The microseconds by which the zone's clocks last changed, or 0 if they never did."""
    offsets = [0] if zone is None else local_offsets(zone).offsets
    return abs(offsets[-1] - offsets[-2]) if offsets[1:] else 0


def clocks_moved(times: np.ndarray, distance: np.ndarray | float, zone: str) -> np.ndarray:
    """1 where the clocks went forward in the ``distance`` before a time, -1 where they went back, and else 0.

    The same local time then lies ``summer_step`` nearer, or further.
    """
    offsets = local_offsets(zone)
    return np.sign(offsets.at(times) - offsets.at(times - distance))


def in_zone(times: pl.Series, zone: str) -> pl.Series:
    """Typed times, which are in UTC, as a column that has the zone."""
    return times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)


def local_column(time: pl.Expr, zone: str) -> pl.Expr:
    return time + pl.duration(microseconds=local_offsets(zone).at_column(time.dt.epoch("us")))


def local_value(time: datetime, zone: str) -> datetime:
    changes, offsets = local_offsets(zone)
    place = bisect_right(changes, (time - datetime(1970, 1, 1)) // timedelta(microseconds=1))
    return time + timedelta(microseconds=offsets[place])
