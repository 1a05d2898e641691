"""Lengths of time as recipes spell them."""

import re

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}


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
