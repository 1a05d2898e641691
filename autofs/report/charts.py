"""The geometry of charts. Positions are percentages, so a chart stretches while its text keeps its size."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

Point = tuple[float, float]


@dataclass(frozen=True)
class Tick:
    at: float
    label: str


@dataclass(frozen=True)
class Scale:
    """Places ``low`` at 0 and ``high`` at 100, and whatever lies beyond them at the edge."""

    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float], margin: float = 0.08) -> Scale:
        known = [value for value in values if math.isfinite(value)] or [0.0]
        low, high = min(known), max(known)
        pad = (high - low) * margin or abs(low) * 0.01 or 0.01
        return cls(low - pad, high + pad)

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(100 * min(1.0, max(0.0, share)), 1)

    def ticks(self, label: Callable[[float], str], most: int = 5) -> list[Tick]:
        """At most ``most`` round values."""
        rough = (self.high - self.low) / most
        if not 0 < rough < math.inf:
            return []
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor > rough)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [Tick(self(n * step), label(n * step)) for n in multiples[:most]]


@dataclass(frozen=True)
class Shape:
    """A line through points, or with the style ``band`` the area within them. ``y`` runs upward."""

    points: Sequence[Point]
    style: str

    @property
    def path(self) -> str:
        return " ".join(f"{x:g},{100 - y:g}" for x, y in self.points)


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    style: str
    tip: str


@dataclass(frozen=True)
class Chart:
    x_ticks: Sequence[Tick]
    y_ticks: Sequence[Tick]
    shapes: Sequence[Shape]
    dots: Sequence[Dot] = ()


@dataclass(frozen=True)
class Segment:
    start: float
    end: float
    style: str


@dataclass(frozen=True)
class Bar:
    """One labelled row of a bar chart."""

    label: str
    segments: Sequence[Segment]
    value: str
    tip: str


def level(y: float) -> Shape:
    """A dashed line across a chart."""
    return Shape([(0, y), (100, y)], "level")


def band(xs: Sequence[float], lows: Sequence[float], highs: Sequence[float], style: str) -> Shape:
    return Shape([*zip(xs, lows, strict=True), *zip(xs[::-1], highs[::-1], strict=True)], f"band {style}")
