"""The picture of a comparison: each generator's gain, each selector's curve, and how far their rankings agree."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from autofs.compare.results import Comparison
from autofs.table.cells import shortened

_LONGEST_LABEL = 28

_MARKERS = "osD^vPX"
_MOST_NUMBERED = 14


def draw(comparison: Comparison) -> Figure:
    # A "$" in a user's label is not mathematics.
    with rc_context({"text.parse_math": False, "font.size": 9}):
        rows = [["gains", "gains"]] * bool(comparison.generated) + [["curves", "agreement"]] * bool(
            comparison.entries
        )
        figure = Figure(figsize=(11, 4.6 * len(rows)), layout="constrained")
        panels = figure.subplot_mosaic(rows, width_ratios=[6, 5])  # type: ignore[arg-type]
        for name, axes in panels.items():
            {"gains": _draw_gains, "curves": _draw_curves, "agreement": _draw_agreement}[name](
                axes, comparison
            )
    return figure


def _draw_gains(axes: Axes, comparison: Comparison) -> None:
    found = comparison.ranked_generated[::-1]
    gains = [comparison.gain(one.scores, comparison.raw) for one in found]
    axes.barh(
        range(len(found)),
        [100 * one.mean for one in gains],
        xerr=[100 * (one.high - one.mean) for one in gains],
    )
    axes.set_yticks(range(len(found)), [shortened(one.label, 2 * _LONGEST_LABEL) for one in found])
    axes.set(xlabel="gain over the raw columns (%), with its 95% interval")
    axes.spines[["top", "right"]].set_visible(False)


def _draw_curves(axes: Axes, comparison: Comparison) -> None:
    """The mean score at each size. It has no bands: they would overlap even where paired scores differ."""
    lines, labels = [], []
    for entry in comparison.ranked:
        # The recipe's order fixes the style, so that a selector looks the same on every table.
        place = comparison.entries.index(entry)
        style: dict[str, Any] = {
            "color": colormaps["tab10"](place % 10),
            "marker": _MARKERS[place % len(_MARKERS)],
        }
        style["linestyle"] = ("-", "--", "-.")[place // 10 % 3]
        lines += axes.plot(
            comparison.sizes, entry.scores.mean(axis=0), markersize=3.5, linewidth=1.3, **style
        )
        labels.append(shortened(entry.label, _LONGEST_LABEL))
    lines.append(axes.axhline(comparison.everything.mean(), color="0.3", linestyle=":", linewidth=1))
    axes.legend(lines, [*labels, "all columns"], fontsize=8, ncols=2, frameon=False)
    direction = "higher" if comparison.higher_is_better else "lower"
    axes.set(xlabel="columns kept", ylabel=f"{comparison.metric.title} ({direction} is better)")
    evaluator = shortened(comparison.evaluator, _LONGEST_LABEL)
    axes.set_title(f"{evaluator} evaluator, mean of {len(comparison.everything)} splits")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)


def _draw_agreement(axes: Axes, comparison: Comparison) -> None:
    entries = comparison.ranked
    grid = np.array(
        [[a.stability if a is b else comparison.agreement(a, b) for b in entries] for a in entries]
    )
    axes.imshow(grid, cmap="RdBu", vmin=-1, vmax=1)
    labels = [shortened(entry.label, _LONGEST_LABEL) for entry in entries]
    axes.set_xticks(range(len(labels)), labels, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(labels)), labels)
    axes.set_title("Rank correlation (diagonal: between splits)")
    if len(entries) <= _MOST_NUMBERED:
        for (row, column), value in np.ndenumerate(grid):
            text, colour = (
                "–" if np.isnan(value) else f"{value:.2f}",
                "white" if abs(value) > 0.6 else "black",
            )
            axes.text(column, row, text, ha="center", va="center", fontsize=7.5, color=colour)
