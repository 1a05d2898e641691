"""What each feature is worth, and the gain against the number of features, ready to draw."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from autofs.report.charts import Chart, Dot, Scale, Shape, Tick, band, level
from autofs.report.figures import counted, signed

_OTHERS = {"selection": "(leaving out raw columns)", "average": "(the average with other forecasts)"}


@dataclass(frozen=True)
class GainRow:
    """Features that joined the model together. ``so_far`` is the gain up to this line, if they are kept."""

    names: Sequence[str]
    sentence: str
    gain: float
    interval: Sequence[float] | None
    so_far: float | None = None
    is_kept: bool = True


def gain_rows(summary: Mapping[str, Any]) -> list[GainRow]:
    """In the order in which they were added, and then the user's features that are not kept."""
    others = {name: [GainRow([_OTHERS[name]], "", one, None)] for name, one in summary["other_gains"].items()}
    is_summed = summary["gain_on_sample"] is not None
    kept = [*others.get("selection", ()), *_lines(summary["features"], is_summed), *others.get("average", ())]
    totals = accumulate(row.gain for row in kept)
    return [
        *(replace(row, so_far=total if is_summed else None) for row, total in zip(kept, totals, strict=True)),
        *(replace(row, is_kept=False) for row in _lines(summary["dropped"], is_summed)),
    ]


def _lines(features: Iterable[Mapping[str, Any]], is_summed: bool) -> Iterator[GainRow]:
    """Where the gains do not add up to a verdict's, each feature of a group has the whole group's."""
    groups: dict[frozenset[str], list[Mapping[str, Any]]] = {}
    for one in (one for one in features if one.get("gain") is not None):
        groups.setdefault(frozenset([one["name"], *one["together"]]), []).append(one)
    for group in groups.values():
        gain, *bounds = np.sum(
            [[one["gain"], *one["interval"]] for one in (group if is_summed else group[:1])], axis=0
        ).tolist()
        sentence = (group[0]["sentence"] or "") * (len(group) == 1)
        yield GainRow([one["name"] for one in group], sentence, gain, bounds)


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
