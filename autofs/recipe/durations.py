"""Times and their lengths as recipes spell them."""

import re
from datetime import UTC, datetime
from typing import Literal
from zoneinfo import ZoneInfo

from autofs.errors import UserError

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_MONTHS = {"mo": 1, "month": 1, "q": 3, "quarter": 3, "y": 12, "year": 12}


def duration(text: str) -> float:
    """The seconds in a duration such as ``90min``, ``12h``, ``7d`` or ``2 weeks``.

    Examples
    --------
    >>> duration("90min"), duration("2 Weeks")
    (5400.0, 1209600.0)
    >>> duration("soon")
    Traceback (most recent call last):
    ValueError: write a duration as 30s, 90min, 12h, 7d or 2w
    """
    found = re.fullmatch(r"(\d+\.?\d*) ?(s|min|h|d|w)(?:ec|econd|ute|our|ay|eek)?s?", text.strip().lower())
    if not found:
        raise ValueError("write a duration as 30s, 90min, 12h, 7d or 2w")
    return float(found[1]) * _SECONDS[found[2]]


def horizon_length(horizon: float | str) -> tuple[float, Literal["steps", "seconds", "months"]]:
    """How far ahead a forecast goes, and in what.

    Examples
    --------
    >>> horizon_length("2h"), horizon_length("2 Quarters"), horizon_length(13)
    ((7200.0, 'seconds'), (6.0, 'months'), (13.0, 'steps'))
    """
    text = f"{horizon:g}" if isinstance(horizon, float) else str(horizon).strip().lower()
    try:
        if found := re.fullmatch(rf"(\d+) ?(?:steps?|({'|'.join(_MONTHS)})s?)?", text):
            return (float(found[1]) * _MONTHS[found[2]], "months") if found[2] else (float(found[1]), "steps")
        return duration(text), "seconds"
    except ValueError:
        raise ValueError(
            "write a horizon as a number of steps, or as 90min, 24h, 7d, 13w, 6mo, 4q or 1y"
        ) from None


def moment(text: str, zone: str | None = None) -> datetime:
    """An ISO time, ``today`` or ``now``, on the clocks of ``zone``.

    Examples
    --------
    >>> str(moment("2011-10-03T06:00Z", "Europe/Berlin"))
    '2011-10-03 08:00:00'
    """
    word, clocks = text.strip().lower(), ZoneInfo(zone) if zone else UTC
    try:
        found = datetime.now(clocks) if word in ("today", "now") else datetime.fromisoformat(word.upper())
    except ValueError:
        raise UserError(
            f"Cannot read {text[:40]!r} as a time. Write it as 2011-10-03, 2011-10-03T06:00, today or now."
        ) from None
    found = (found.astimezone(clocks) if found.tzinfo else found).replace(tzinfo=None, microsecond=0)
    return found.replace(hour=0, minute=0, second=0) if word == "today" else found
