"""A forecast's held-out predictions beside the naive forecasts: their scores, the error by step, and examples."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import polars as pl

from autofs.language.tree import Column, call
from autofs.scoring.intervals import gain, interval
from autofs.scoring.metrics import Metric, Score
from autofs.scoring.splits import Split
from autofs.scoring.verdict import rival_sentence
from autofs.sources.series.panel import Panel
from autofs.table.calendar.units import as_times, shown, time_numbers
from autofs.table.calendar.zones import to_local

if TYPE_CHECKING:
    from autofs.problem.dataset import Dataset

_EXAMPLES, _MOST_POINTS = 4, 200
# From so many series on, a pipeline that trails on most of them loses, whatever the largest say.
_MANY_SERIES = 10


class Scoring(Protocol):
    """Scores predictions of the tested rows, or of those at some positions ``among`` them."""

    def __call__(self, prediction: np.ndarray, among: np.ndarray | None = None) -> Score: ...


@dataclass(frozen=True)
class NaiveComparison:
    """The score of the best naive forecast and of the pipeline, and the summary's section on the forecast.

    ``example_rows`` are the positions of each example among the tested rows.
    """

    naive: Score
    best: Score
    section: Mapping[str, Any]
    example_rows: Sequence[list[int]]

    def added_to(self, summary: Mapping[str, Any], metric: Metric) -> dict[str, Any]:
        """A pipeline that does not clearly beat it is told so first. One that loses to it is not ``better``."""
        beats, words = rival_sentence(
            metric, f"the best naive forecast, {self.section['naive']}", self.naive, self.best
        )
        ahead, behind = self.section["series_ahead"], self.section["series_behind"]
        if (count := self.section["series_tested"]) > 1:
            words += f" It is ahead on {ahead / count:.0%} of {count:,} series, and behind on {behind / count:.0%}."
        loses = self.section["gain"] < 0 or (count >= _MANY_SERIES and behind > ahead)
        own = (
            re.sub("^Better: ", "Beside the raw columns: ", summary["sentence"])
            if loses
            else summary["sentence"]
        )
        return {
            **summary,
            "verdict": "unclear" if loses and summary["verdict"] == "better" else summary["verdict"],
            "sentence": f"{own} {words}" if beats and not loses else f"{words} {own}",
            "holdout": {**summary["holdout"], "naive": metric.shown(self.naive)},
            "forecast": {**self.section, "loses": loses},
        }


def compare_with_naive(
    data: Dataset,
    panel: Panel,
    periods: Sequence[int],
    metric: Metric,
    split: Split,
    tested: pl.DataFrame,
    prediction: np.ndarray,
    score: Scoring,
) -> NaiveComparison:
    assert data.y is not None
    (train, test), ahead = split, call("steps_ahead", Column(panel.time))
    forecasts = _naive_forecasts(panel, periods, tested, float(np.median(data.y[train])))
    scores = {name: score(values) for name, values in forecasts.items()}
    name, best = min(scores, key=lambda name: scores[name].loss), score(prediction)
    steps, step = np.unique(panel.values(tested, [ahead])[ahead].to_numpy(), return_inverse=True)

    def errors(values: np.ndarray) -> list[float]:
        groups = (np.flatnonzero(step == one) for one in range(len(steps)))
        return [metric.shown(score(values, among)) for among in groups]

    examples = _examples(data, panel, test, prediction, forecasts[name])
    rows = [one.pop("rows") for one in examples]
    found = gain([best], [scores[name]])
    section = {
        "series": panel.series,
        "step": panel.steps.in_words(),
        "horizon": panel.horizon,
        "naive": name,
        "gain": found.value,
        "interval": interval(found),
        **_by_series(data, metric, test, prediction, forecasts[name]),
        "by_step": {
            "step": steps.astype(int).tolist(),
            "best": errors(prediction),
            "naive": errors(forecasts[name]),
        },
        "examples": examples,
    }
    return NaiveComparison(scores[name], best, section, rows)


def _by_series(
    data: Dataset, metric: Metric, rows: np.ndarray, best: np.ndarray, naive: np.ndarray
) -> dict[str, int]:
    """How many series have less error than under the naive forecast, and how many more."""
    assert data.y is not None and data.splitter.series is not None
    _, series = np.unique(data.splitter.series[rows], return_inverse=True)

    def errors(values: np.ndarray) -> np.ndarray:
        assert data.y is not None
        return np.bincount(series, metric.objective.losses(data.y[rows] - values))

    ours, theirs = errors(best), errors(naive)
    differs = ~np.isclose(ours, theirs)
    ahead, behind = (int((differs & side).sum()) for side in (ours < theirs, ours > theirs))
    return {"series_tested": len(ours), "series_ahead": ahead, "series_behind": behind}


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
                "rows": own.tolist(),
            }
        )
    return examples
