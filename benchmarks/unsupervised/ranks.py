"""Friedman's test over the sets, and Nemenyi's critical difference between mean ranks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from scipy import stats


@dataclass(frozen=True)
class Ranking:
    """Mean ranks with the best first, Friedman's p-value, and the least gap that is significant at 5%."""

    ranks: dict[str, float]
    p_value: float
    critical: float


def rank(scores: dict[str, list[float]]) -> Ranking:
    table = np.array(list(scores.values()))
    methods, count = table.shape
    means = stats.rankdata(-table, axis=0).mean(axis=1)
    critical = stats.studentized_range.ppf(0.95, methods, np.inf) * np.sqrt(
        methods * (methods + 1) / (12 * count)
    )
    ranks = dict(sorted(zip(scores, means.tolist(), strict=True), key=lambda pair: pair[1]))
    return Ranking(ranks, float(stats.friedmanchisquare(*table).pvalue), float(critical))


def plot(axis: Axes, title: str, ranking: Ranking) -> None:
    """A critical-difference diagram: a bar joins methods that the test cannot tell apart."""
    ranks, count = list(ranking.ranks.values()), len(ranking.ranks)
    for place, (name, value) in enumerate(ranking.ranks.items()):
        left = place < count / 2
        depth, edge = -3.5 - (place if left else count - 1 - place), 0.8 if left else count + 0.2
        axis.plot([value, value, edge], [0, depth, depth], color="0.45", linewidth=0.8)
        axis.text(
            edge, depth, f" {name} ({value:.1f}) ", ha="right" if left else "left", va="center", fontsize=9
        )
    reached, depth = 0.0, -0.5
    for low in ranks:
        high = max(value for value in ranks if value - low <= ranking.critical)
        if high > max(reached, low):
            axis.plot([low, high], [depth, depth], color="tab:blue", linewidth=3)
            reached, depth = high, depth - 0.55
    axis.set(xlim=(-2.2, count + 3), ylim=(-3.5 - count / 2, 0), yticks=[], xticks=range(1, count + 1))
    axis.xaxis.tick_top()
    axis.spines[["left", "right", "bottom"]].set_visible(False)
    axis.spines["top"].set_bounds(1, count)
    axis.set_title(
        f"{title}: Friedman p = {ranking.p_value:.1g}, critical difference {ranking.critical:.1f}",
        fontsize=10,
    )
