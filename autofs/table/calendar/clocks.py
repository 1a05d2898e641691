"""The clock that a column of times keeps: its zone, and whether its times are whole days."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.table.calendar.units import DAY, HOUR, MINUTE, SECOND, as_times, time_numbers
from autofs.table.calendar.zones import is_zone, to_local, to_utc

UTC = "UTC"
# Times are whole days if this share of them are midnights. Records of dates often have a few stray times.
_MIDNIGHTS = 0.9
_SAMPLE, _TELLING_TIMES = 10_000, 200
# Text that ends in an offset, or in the name of a zone.
_ZONED = r"(?i)\d:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m ?)?(?:[-+]\d\d|z$|(?:utc|gmt|[a-z]{2,3}t)$)"
_TIME_OF_DAY = r"[ T_](\d\d?):(\d\d)"
# Offsets do not name a zone. Where several zones fit them, these come first.
_USUAL_ZONES = """Europe/Berlin Europe/London Europe/Athens America/New_York America/Chicago America/Denver
    America/Los_Angeles Australia/Sydney Pacific/Auckland Asia/Kolkata America/Sao_Paulo"""


@dataclass(frozen=True)
class Clock:
    """With a ``zone``, the typed times are in UTC. Without one they are as written.

    ``is_sure`` is false where the zone was lost, as in a database, and the times do not show it beyond doubt.
    ``names_zone`` is false for times that were written with none, but follow one zone's changes in UTC.
    """

    zone: str | None = None
    whole_days: bool = False
    is_sure: bool = True
    names_zone: bool = False

    @property
    def local_zone(self) -> str | None:
        """The zone, if its days are not those of UTC."""
        return None if self.zone == UTC else self.zone


def clock_of(
    raw: pl.Series, typed: pl.Series, *, zone_is_lost: bool = False, zone: str | None = None
) -> Clock:
    """The clock of a column, from its cells and its typed times. ``zone`` is the user's, for times in UTC."""
    if typed.dtype != pl.Datetime or not typed.count():
        return Clock()
    every = 1 + len(raw) // _SAMPLE
    raw, typed = (one.alias("time").gather_every(every) for one in (raw, typed))
    raw, times = raw.filter(typed.is_not_null()), time_numbers(typed.drop_nulls())
    named = _named_zone(raw, times)
    if named == UTC and zone:
        named, zone_is_lost = zone, False
    whole_days = _are_midnights(to_local(times, named))
    if whole_days or named not in (None, UTC):
        return Clock(named, whole_days, names_zone=named is not None)
    # Local midnights in UTC are all at one time of day, or at two if the clocks changed.
    offsets = (DAY / 2 - times) % DAY - DAY / 2
    if found := _zone_with(times, offsets) if len(np.unique(offsets)) <= 2 < len(np.unique(times)) else None:
        if is_sure := bool(np.ptp(offsets)):
            return Clock(found, True, names_zone=named is not None)
        if named:
            return Clock(found, True, is_sure, True)
    return Clock(named, is_sure=not (named and zone_is_lost), names_zone=named is not None)


def on_clock(raw: pl.Series, typed: pl.Series, trained: Clock) -> pl.Series:
    """New rows' typed times, on the clock that the training rows kept. Whole days mean the same on any."""
    if typed.dtype != pl.Datetime or not typed.count():
        return typed
    known = typed.is_not_null()
    times = time_numbers(typed)
    zone = _named_zone(raw.alias("time").filter(known), times[known.to_numpy()])
    if (zone is None) == (trained.zone is None) or (zone or trained.zone) == UTC:
        return typed
    if _are_midnights(to_local(times[known.to_numpy()], zone)):
        return as_times(to_utc(to_local(times, zone), trained.zone)).alias(typed.name)
    if zone is None and not trained.names_zone:
        return typed
    had, advice = (f"those of {trained.zone}", "with") if trained.zone else ("none", "without")
    raise UserError(
        f"The times in {typed.name!r} have {'a' if zone else 'no'} time zone, and the training rows had {had}. "
        f"Give them {advice} a zone, as the training rows were."
    )


def _are_midnights(times: np.ndarray) -> bool:
    return bool(np.mean(times % DAY == 0) > _MIDNIGHTS)


def _named_zone(raw: pl.Series, times: np.ndarray) -> str | None:
    """The zone of a column's type, or one that has the offsets in its text. UTC if none has them all."""
    if raw.dtype != pl.String:
        zone = getattr(raw.dtype, "time_zone", None)
        return zone and (zone if is_zone(zone) and zone != "Etc/UTC" else UTC)
    every = 1 + len(raw) // _SAMPLE
    text, times = raw.gather_every(every).str.strip_chars(), times[::every]
    if not (is_zoned := text.str.contains(_ZONED).to_numpy()).mean() > 0.5:
        return None
    hours, minutes = (text.str.extract(_TIME_OF_DAY, part).cast(pl.Float64).to_numpy() for part in (1, 2))
    # An offset is the written time of day less that in UTC, from -11 hours to +13.
    offsets = (
        (hours * HOUR + minutes * MINUTE - times // MINUTE * MINUTE + 11 * HOUR - 1) % DAY - 11 * HOUR + 1
    )
    usable = is_zoned & ~np.isnan(offsets)
    return (usable.any() and _zone_with(times[usable], offsets[usable])) or UTC


def _zone_with(times: np.ndarray, offsets: np.ndarray) -> str | None:
    """A zone that has these offsets at these times, but for whole days."""
    if not np.ptp(offsets) and offsets[0] % HOUR == 0:
        # In these names the sign is the other way round.
        return f"Etc/GMT{-offsets[0] / HOUR:+.0f}" if offsets[0] else UTC
    order = np.argsort(times)
    changes = np.flatnonzero(np.diff(offsets[order]))[:_TELLING_TIMES]
    spread = np.linspace(0, len(order) - 1, _TELLING_TIMES).astype(int)
    telling = order[np.unique(np.r_[changes, changes + 1, spread])]

    def fits(name: str) -> bool:
        zone = ZoneInfo(name)
        found = (datetime.fromtimestamp(times[row] / SECOND, zone).utcoffset() for row in telling)
        return all(
            one is not None and (one.total_seconds() * SECOND - offset) % DAY == 0
            for one, offset in zip(found, offsets[telling], strict=True)
        )

    return next(filter(fits, _zones()), None)


def _zones() -> Iterator[str]:
    yield from _USUAL_ZONES.split()
    yield from sorted(name for name in available_timezones() if "/" in name)
