"""What each feature is worth, and the gain against the number of features, ready to draw."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autofs.report.charts import Chart, Dot, Scale, Shape, Tick, band, level
from autofs.report.figures import counted, signed
from autofs.report.outcome import ReportedFeature


@dataclass(frozen=True)
class GainRow:
    """Features that were taken out together."""

    names: Sequence[str]
    gain: float
    low: float
    high: float
    is_kept: bool


def gain_rows(kept: Iterable[ReportedFeature], dropped: Iterable[ReportedFeature]) -> list[GainRow]:
    """The largest gain first."""
    rows: dict[frozenset[str], GainRow] = {}
    for is_kept, features in ((True, kept), (False, dropped)):
        for one in features:
            if one.gain is not None and one.interval:
                names = [one.name, *(one.together or ())]
                rows.setdefault(
                    frozenset(names), GainRow(names, one.gain, one.interval[0], one.interval[1], is_kept)
                )
    return sorted(rows.values(), key=lambda row: (not row.is_kept, -row.gain))


def gain_curve(points: Sequence[Mapping[str, Any]]) -> Chart | None:
    """The counts stand evenly apart, since the first few matter most."""
    if len(points) < 2:
        return None
    points = [{"features": 0, "added": [], "gain": 0.0, "interval": (0.0, 0.0)}, *points]
    across = Scale.around([0, len(points) - 1], 0.03)
    up = Scale.around(bound for point in points for bound in point["interval"])
    xs = [across(place) for place in range(len(points))]
    lows, highs = ([up(point["interval"][side]) for point in points] for side in (0, 1))
    line = [(x, up(point["gain"])) for x, point in zip(xs, points, strict=True)]
    dots = [
        Dot(x, y, "s0", f"{counted(point['features'], 'feature')}: {signed(point['gain'])}")
        for (x, y), point in zip(line, points, strict=True)
    ]
    ticks = [Tick(x, str(point["features"])) for x, point in zip(xs, points, strict=True)]
    shapes = [band(xs, lows, highs, "s0"), level(up(0)), Shape(line, "s0")]
    return Chart(ticks, up.ticks(lambda share: signed(share, int(up.high - up.low < 0.06))), shapes, dots)
