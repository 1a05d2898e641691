"""A forecast's charts: the error by step, and forecast and truth for a few series."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autofs.report.charts import Chart, Dot, Scale, Shape, Tick, band
from autofs.report.figures import figure

_STYLES = {"truth": "faint", "naive": "s1 dashed", "best": "s0"}
_MOST_DOTS = 30


@dataclass(frozen=True)
class ForecastCharts:
    by_step: Chart
    examples: Sequence[tuple[str, Chart]]


def forecast_charts(forecast: Mapping[str, Any]) -> ForecastCharts:
    examples = [(example["series"], _example(example)) for example in forecast["examples"]]
    return ForecastCharts(_by_step(forecast["by_step"]), examples)


def _by_step(errors: Mapping[str, Sequence[float]]) -> Chart:
    steps = errors["step"]
    across, up = Scale.around(steps, 0.04), Scale(0, 1.1 * max(*errors["best"], *errors["naive"]) or 1)
    lines = {name: [*zip(steps, errors[name], strict=True)] for name in ("naive", "best")}
    shapes = [Shape([(across(x), up(y)) for x, y in line], _STYLES[name]) for name, line in lines.items()]
    dots = [
        Dot(across(x), up(y), _STYLES[name].split()[0], f"Step {x}: {figure(y)}")
        for name, line in lines.items()
        for x, y in line * (len(steps) <= _MOST_DOTS)
    ]
    ticks = [Tick(across(step), str(step)) for step in steps[:: -(-len(steps) // 7)]]
    return Chart(ticks, up.ticks(figure), shapes, dots)


def _example(example: Mapping[str, Any]) -> Chart:
    """The forecasts stand over the last of the times."""
    times = example["time"]
    is_dated = isinstance(times[0], str)
    moments = np.array(times, "M8[us]" if is_dated else float)
    places = moments.astype(float)
    across = Scale.around(places, 1e-9)
    up = Scale.around(value for name in (*_STYLES, "low", "high") for value in example.get(name, ()))
    shapes = [
        Shape(
            [(across(x), up(y)) for x, y in zip(places[-len(example[name]) :], example[name], strict=True)],
            style,
        )
        for name, style in _STYLES.items()
    ]
    if "low" in example:
        lows, highs = ([*map(up, example[end])] for end in ("low", "high"))
        shapes.insert(0, band([*map(across, places[-len(lows) :])], lows, highs, "s0"))
    is_short = is_dated and np.ptp(moments) < np.timedelta64(3, "D")
    labels = [times[at][: 16 if is_short else 10] if is_dated else figure(times[at], 8) for at in (0, -1)]
    return Chart([Tick(0, labels[0]), Tick(100, labels[1])], up.ticks(figure, 4), shapes)
