"""Where a day ends, and how one table's times are put on the clock of another's."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from autofs.errors import UserError
from autofs.table.calendar.clocks import UTC, Clock
from autofs.table.calendar.units import DAY
from autofs.table.calendar.zones import local_offsets, utc_offsets

# Where a zone is not known, a day begins when it has begun anywhere, and ends when it has ended everywhere.
_EARLIEST, _LATEST = "Etc/GMT-14", "Etc/GMT+12"


@dataclass(frozen=True)
class KnownAt:
    """When an event became known, on the labels' clock, given its typed time.

    The time is turned into that of the zone ``to_local``. With ``whole_days`` it is moved to its day's last
    microsecond. It is then turned from that of the zone ``from_local`` into UTC. A label is known a ``delay`` later.
    """

    whole_days: bool = False
    to_local: str | None = None
    from_local: str | None = None
    delay: float = 0.0

    def column(self, time: pl.Expr) -> pl.Expr:
        """A number, or microseconds since 1970."""
        time = time.to_physical()
        if self.to_local:
            time += local_offsets(self.to_local).at_column(time)
        if self.whole_days:
            time += DAY - 1
        if self.from_local:
            time += utc_offsets(self.from_local).at_column(time)
        return time.cast(pl.Float64) + self.delay


def match_clocks(events: Clock, labels: Clock, zone: str | None) -> KnownAt:
    """``zone`` is the user's, for times that name none. Raises ``UserError`` if it is needed and not given."""
    if events.zone and labels.zone:
        own = events.local_zone if events.whole_days else None
        return KnownAt(events.whole_days, own, own)
    if events.zone:
        if events.whole_days:
            return KnownAt(True, events.local_zone)
        if zone or labels.whole_days:
            return KnownAt(False, _unless_utc(zone or (events.zone if events.is_sure else _EARLIEST)))
    elif labels.zone:
        if zone or events.whole_days:
            local = zone or (labels.zone if labels.is_sure else _LATEST)
            return KnownAt(events.whole_days, None, _unless_utc(local))
    else:
        return KnownAt(events.whole_days)
    has, lacks = ("Its", "the main table's") if events.zone else ("The main table's", "its")
    raise UserError(
        f"{has} times have a time zone and {lacks} have none, so it cannot be told which came first. "
        f"Name the zone of the latter in data.zone, such as {events.zone or labels.zone}."
    )


def _unless_utc(zone: str | None) -> str | None:
    return None if zone == UTC else zone
