"""A forecast's held-out predictions beside the naive forecasts: their scores, the error by step, and examples."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from autofs.fitting.evaluating import score_prediction
from autofs.fitting.fold_context import FoldContext
from autofs.fitting.jobs import ForecastScores
from autofs.language.tree import Column, call
from autofs.sources.series.panel import Panel
from autofs.table.calendar.steps import shown

_EXAMPLES, _MOST_POINTS = 4, 200


def score_forecast(fold: FoldContext, prediction: np.ndarray) -> ForecastScores:
    panel, metric = fold.problem.data.panel, fold.problem.metric
    assert panel is not None
    forecasts = _naive_forecasts(fold, panel)
    scores = {name: score_prediction(fold, values) for name, values in forecasts.items()}
    best = min(scores, key=lambda name: scores[name].loss)
    ahead = call("steps_ahead", Column(panel.time))
    steps, step = np.unique(panel.values(fold.test, [ahead])[ahead].to_numpy(), return_inverse=True)
    truth, weights = fold.labels(fold.test_rows), fold.weights(fold.test_rows)
    weights = np.ones(len(truth)) if weights is None else weights

    def errors(values: np.ndarray) -> list[float]:
        groups = (np.flatnonzero(step == one) for one in range(len(steps)))
        scores = (metric.score(truth[i], values[i], 0 * i, weights[i], fold.test[i]) for i in groups)
        return [metric.shown(one) for one in scores]

    by_step = {
        "step": steps.astype(int).tolist(),
        "best": errors(prediction),
        "naive": errors(forecasts[best]),
    }
    return ForecastScores(best, scores[best], by_step, _examples(fold, panel, prediction, forecasts[best]))


def _naive_forecasts(fold: FoldContext, panel: Panel) -> dict[str, np.ndarray]:
    """Where the season has no value the last one stands in, and for a new series the median of the training rows."""
    forecast, target = fold.problem.context.forecast, Column(panel.target)
    assert forecast is not None
    nodes = {"the last value": call("last_mean", target, 1)} | {
        f"the value a season of {panel.steps.in_words(period)} earlier": call(
            "seasonal_mean", target, period, 1
        )
        for period in forecast.periods
    }
    values = panel.values(fold.test, [*nodes.values()])
    last = values[nodes["the last value"]].fill_null(float(np.median(fold.labels(fold.train_rows))))
    return {name: values[node].fill_null(last).to_numpy() for name, node in nodes.items()}


def _examples(
    fold: FoldContext, panel: Panel, prediction: np.ndarray, naive: np.ndarray
) -> list[dict[str, Any]]:
    """The end of a few series, from the largest down to the median one, with some of the past before it."""
    splitter, y = fold.problem.data.splitter, fold.problem.data.y
    assert splitter.series is not None and splitter.times is not None and y is not None
    codes, tested = splitter.series[fold.test_rows], fold.test_rows
    present = np.unique(codes)
    ranked = present[np.argsort(-np.bincount(codes, np.abs(y[tested]))[present], kind="stable")]
    places = np.linspace(0, max(len(ranked) // 2, min(len(ranked), _EXAMPLES) - 1), _EXAMPLES).astype(int)
    examples = []
    for code in ranked[np.unique(places)]:
        own = np.flatnonzero(codes == code)
        own = own[np.argsort(splitter.times[tested[own]])][-_MOST_POINTS:]
        steps, rows = splitter.times[tested[own]], fold.problem.data.rows
        past = rows[(splitter.series[rows] == code) & (splitter.times[rows] < steps[0])]
        past = past[np.argsort(splitter.times[past])][-min(2 * len(own), _MOST_POINTS - len(own) // 2) :]
        times = panel.steps.times(np.r_[splitter.times[past], steps])
        name = ", ".join(f"{key} {shown(fold.test.get_column(key)[int(own[0])])}" for key in panel.series)
        examples.append(
            {
                "series": name,
                "time": (times.cast(pl.String) if panel.steps.dated else times).to_list(),
                "truth": y[np.r_[past, tested[own]]].tolist(),
                "best": prediction[own].tolist(),
                "naive": naive[own].tolist(),
            }
        )
    return examples
