"""Local times, from one table of a zone's changes that polars, single values and SQL all read."""

from bisect import bisect_left, bisect_right
from datetime import datetime, timedelta
from functools import cache, partial
from zoneinfo import ZoneInfo

import polars as pl

# Before 1970 and after 2099, the nearest offset holds.
_LAST_SECOND, _SECONDS_A_DAY = 4_102_444_800, 86_400


def is_zone(name: str) -> bool:
    try:
        return bool(ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        return False


@cache
def zone_changes(name: str) -> tuple[list[int], list[int]]:
    """The times at which the offset from UTC changes, and the offsets around them, in microseconds."""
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
    return changes, offsets


def local_column(time: pl.Expr, zone: str) -> pl.Expr:
    changes, offsets = (pl.lit(pl.Series(values, dtype=pl.Int64)) for values in zone_changes(zone))
    return time + pl.duration(
        microseconds=offsets.gather(changes.search_sorted(time.dt.epoch("us"), "right"))
    )


def local_value(time: datetime, zone: str) -> datetime:
    changes, offsets = zone_changes(zone)
    place = bisect_right(changes, (time - datetime(1970, 1, 1)) // timedelta(microseconds=1))
    return time + timedelta(microseconds=offsets[place])
