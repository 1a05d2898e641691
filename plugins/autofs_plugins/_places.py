"""Finding the columns that hold places on the map."""

from __future__ import annotations

import re

from autofs.plugin import Screen

_LATITUDE, _LONGITUDE = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}


def find_places(screen: Screen) -> list[tuple[str, str]]:
    """Pairs of a latitude and a longitude whose names agree otherwise, as pickup_lat and pickup_lon do."""
    found: tuple[dict[tuple[str, ...], str], ...] = ({}, {})
    for name, kind in screen.context.kinds.items():
        words = [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+|[0-9]+", name)]
        for axis, spellings, bound in zip(found, (_LATITUDE, _LONGITUDE), (90, 360), strict=True):
            if kind == "number" and spellings & {*words}:
                size = screen.frame.get_column(name).abs().median()
                if isinstance(size, float) and size <= bound:
                    axis[tuple(word for word in words if word not in spellings)] = name
    latitudes, longitudes = found
    return [(name, longitudes[rest]) for rest, name in latitudes.items() if rest in longitudes]
