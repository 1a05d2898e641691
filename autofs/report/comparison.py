"""The page of ``autofs compare``, built from the content of ``comparison.json``."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from autofs.report.charts import Chart, Dot, Scale, Shape, Tick, band, level
from autofs.report.figures import figure, usage_lines
from autofs.report.rendering import render

_COLOURS, _MOST_TICKS = 8, 10


def comparison_page(summary: Mapping[str, Any], recipe: str) -> str:
    """``recipe`` is the YAML that reproduces the comparison."""
    selectors = summary["selectors"]
    # Past the last colour, lines are told apart by their dashes.
    styles = [f"s{i % _COLOURS}{' dashed' * (i >= _COLOURS)}" for i in range(len(selectors))]
    tied = [found["name"] for found in selectors[1:] if _could_be_nothing(found["against_best"])]
    return render(
        "comparison.html",
        summary=summary,
        selectors=selectors,
        styles=styles,
        tied=tied,
        decimals=max(0, 3 - math.floor(math.log10(abs(summary["all_columns"]["mean"]) or 1))),
        generators=summary["generators"],
        close=[one["name"] for one in summary["generators"][1:] if _could_be_nothing(one["against_best"])],
        curves=selectors and _curves(selectors, styles, summary["all_columns"]["mean"]),
        usage=usage_lines(summary["usage"]),
        recipe=recipe,
    )


def _could_be_nothing(difference: Mapping[str, float | None]) -> bool:
    low, high = difference["low"], difference["high"]
    return low is None or high is None or low <= 0 <= high


def _curves(selectors: Sequence[Mapping[str, Any]], styles: Sequence[str], everything: float) -> Chart:
    best = selectors[0]["curve"]
    bounded = [point for point in best if point["low"] is not None]
    means = [point["mean"] for found in selectors for point in found["curve"]]
    y = Scale.around(
        [everything, *means, *(point[end] for point in bounded for end in ("low", "high"))], 0.04
    )
    x = Scale.around([point["k"] for point in best], 0.03)
    lows, highs = ([y(point[end]) for point in bounded] for end in ("low", "high"))
    shapes, dots = (
        [band([x(point["k"]) for point in bounded], lows, highs, styles[0]), level(y(everything))],
        [],
    )
    # The best is drawn last, so that it lies on top.
    for found, style in zip(selectors[::-1], styles[::-1], strict=True):
        placed = [
            Dot(x(p["k"]), y(p["mean"]), style, f"{found['name']}, {p['k']} columns: {figure(p['mean'])}")
            for p in found["curve"]
        ]
        shapes.append(Shape([(dot.x, dot.y) for dot in placed], style))
        dots += placed
    ticks: list[Tick] = []
    for point in best:
        if not ticks or x(point["k"]) - ticks[-1].at > 80 / _MOST_TICKS:
            ticks.append(Tick(x(point["k"]), f"{point['k']:,}"))
    return Chart(ticks, y.ticks(figure, 7), shapes, dots)
