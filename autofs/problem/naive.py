"""A forecast's held-out predictions beside the naive forecasts: their scores, the error by step, and examples."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from autofs.language.tree import Column, call
from autofs.scoring.intervals import gain, interval
from autofs.scoring.metrics import Metric, Score
from autofs.scoring.splits import Split
from autofs.scoring.verdict import naive_sentence
from autofs.sources.series.panel import Panel
from autofs.table.calendar.units import as_times, shown, time_numbers
from autofs.table.calendar.zones import to_local

if TYPE_CHECKING:
    from autofs.problem.dataset import Dataset

_EXAMPLES, _MOST_POINTS = 4, 200


@dataclass(frozen=True)
class NaiveComparison:
    """The score of the best naive forecast and of the pipeline, and the summary's section on the forecast."""

    naive: Score
    best: Score
    section: Mapping[str, Any]

    def added_to(self, summary: Mapping[str, Any], metric: Metric) -> dict[str, Any]:
        """A pipeline that does not clearly beat it is told so first."""
        beats, words = naive_sentence(metric, self.section["naive"], self.naive, self.best)
        return {
            **summary,
            "sentence": f"{summary['sentence']} {words}" if beats else f"{words} {summary['sentence']}",
            "holdout": {**summary["holdout"], "naive": metric.shown(self.naive)},
            "forecast": self.section,
        }


def compare_with_naive(
    data: Dataset,
    panel: Panel,
    periods: Sequence[int],
    metric: Metric,
    split: Split,
    tested: pl.DataFrame,
    prediction: np.ndarray,
    score: Callable[[np.ndarray], Score],
) -> NaiveComparison:
    assert data.y is not None
    (train, test), ahead = split, call("steps_ahead", Column(panel.time))
    forecasts = _naive_forecasts(panel, periods, tested, float(np.median(data.y[train])))
    scores = {name: score(values) for name, values in forecasts.items()}
    name, best = min(scores, key=lambda name: scores[name].loss), score(prediction)
    steps, step = np.unique(panel.values(tested, [ahead])[ahead].to_numpy(), return_inverse=True)
    truth, weights = data.y[test], np.ones(len(test)) if data.weights is None else data.weights[test]

    def errors(values: np.ndarray) -> list[float]:
        groups = (np.flatnonzero(step == one) for one in range(len(steps)))
        return [metric.shown(metric.score(truth[i], values[i], 0 * i, weights[i], tested[i])) for i in groups]

    found = gain([best], [scores[name]])
    section = {
        "series": panel.series,
        "step": panel.steps.in_words(),
        "horizon": panel.horizon,
        "naive": name,
        "gain": found.value,
        "interval": interval(found),
        "by_step": {
            "step": steps.astype(int).tolist(),
            "best": errors(prediction),
            "naive": errors(forecasts[name]),
        },
        "examples": _examples(data, panel, test, prediction, forecasts[name]),
    }
    return NaiveComparison(scores[name], best, section)


def _naive_forecasts(
    panel: Panel, periods: Sequence[int], rows: pl.DataFrame, usual: float
) -> dict[str, np.ndarray]:
    """Where the season has no value the last one stands in, and for a new series the ``usual`` one."""
    target = Column(panel.target)
    nodes = {"the last value": call("last_mean", target, 1)} | {
        f"the value a season of {panel.steps.in_words(period)} earlier": call(
            "seasonal_mean", target, period, 1
        )
        for period in periods
    }
    values = panel.values(rows, [*nodes.values()])
    last = values[nodes["the last value"]].fill_null(usual)
    return {name: values[node].fill_null(last).to_numpy() for name, node in nodes.items()}


def _examples(
    data: Dataset, panel: Panel, tested: np.ndarray, prediction: np.ndarray, naive: np.ndarray
) -> list[dict[str, Any]]:
    """The end of a few series, from the largest down to the median one, with some of the past before it."""
    splitter, y, rows = data.splitter, data.y, data.rows
    assert splitter.series is not None and splitter.times is not None and y is not None
    codes = splitter.series[tested]
    present = np.unique(codes)
    ranked = present[np.argsort(-np.bincount(codes, np.abs(y[tested]))[present], kind="stable")]
    places = np.linspace(0, max(len(ranked) // 2, min(len(ranked), _EXAMPLES) - 1), _EXAMPLES).astype(int)
    examples = []
    for code in ranked[np.unique(places)]:
        own = np.flatnonzero(codes == code)
        own = own[np.argsort(splitter.times[tested[own]])][-_MOST_POINTS:]
        steps = splitter.times[tested[own]]
        past = rows[(splitter.series[rows] == code) & (splitter.times[rows] < steps[0])]
        past = past[np.argsort(splitter.times[past])][-min(2 * len(own), _MOST_POINTS - len(own) // 2) :]
        times = time_numbers(panel.steps.times(np.r_[splitter.times[past], steps]))
        local = as_times(to_local(times, panel.steps.zone), panel.steps.dated)
        keys = (
            f"{key} {shown(data.table.frame.get_column(key)[int(tested[own[0]])])}" for key in panel.series
        )
        examples.append(
            {
                "series": ", ".join(keys),
                "time": (local.cast(pl.String) if panel.steps.dated else local).to_list(),
                "truth": y[np.r_[past, tested[own]]].tolist(),
                "best": prediction[own].tolist(),
                "naive": naive[own].tolist(),
            }
        )
    return examples
