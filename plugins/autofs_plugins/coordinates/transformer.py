"""Geometry of places."""

from __future__ import annotations

import math
from itertools import combinations

import numpy as np
from scipy.cluster.vq import kmeans2

from autofs.plugin import Column, Expression, FormulaTransformer, Screen, call
from autofs_plugins._places import find_places

_ANGLES = (15, 30, 45, 60, 75, 105, 120, 135, 150, 165)
_HUBS, _HUB_ROWS = 24, 4000
_KM_A_DEGREE = 111.2


class Coordinates(FormulaTransformer):
    """For columns named as a latitude and a longitude: the position along turned axes, the distance to each
    busy spot, and the distance between two places of one row.

    Distances are in kilometres on a flat map, which is right within a region.

    Examples
    --------
    >>> lat, lon = np.random.default_rng(0).uniform(0, 1, (2, 1500))
    >>> Coordinates(max_features=1).fit_transform({"lat": lat, "lon": lon}, np.sin(20 * (lat + lon))).columns
    ['lat_lon_turned_45']
    """

    def choose(self, screen: Screen) -> dict[str, Expression]:
        names: dict[Expression, str] = {}
        places, squeeze = find_places(screen)[:4], 1.0
        for latitude, longitude in places:
            points = np.column_stack(
                [screen.frame.get_column(name).to_numpy() for name in (latitude, longitude)]
            )
            points = points[np.isfinite(points).all(axis=1)]
            points = points[:: max(1, len(points) // _HUB_ROWS)]
            distinct = np.unique(points, axis=0)
            if len(distinct) < 3:
                continue
            squeeze = max(0.05, abs(math.cos(math.radians(np.median(points[:, 0])))))
            north, east = Column(latitude), Column(longitude)
            for angle in _ANGLES:
                slope = round(squeeze / math.tan(math.radians(angle)), 3)
                turned = call("add" if slope > 0 else "subtract", north, call("multiply", abs(slope), east))
                names[turned] = f"{latitude}_{longitude}_turned_{angle}"
            starts = np.random.default_rng(self.random_state).permutation(distinct)[:_HUBS]
            for up, along in kmeans2(points, starts, minit="matrix")[0].round(3).tolist():
                distance = _distance(_less(north, up), _less(east, along), squeeze)
                names[distance] = f"km_from_{latitude}_{up:g}_{longitude}_{along:g}"
        for start, end in combinations(places, 2):
            legs = (call("subtract", Column(b), Column(a)) for a, b in zip(start, end, strict=True))
            names[_distance(*legs, squeeze)] = f"km_from_{start[0]}_to_{end[0]}"  # type: ignore[call-arg, arg-type]
        return {names[node]: node for node in screen.select(names, self.max_features)}


def _less(column: Column, value: float) -> Expression:
    return call("subtract" if value >= 0 else "add", column, abs(value))


def _distance(north: Expression, east: Expression, squeeze: float) -> Expression:
    return call("multiply", _KM_A_DEGREE, call("hypot", north, call("multiply", round(squeeze, 3), east)))
