"""Choosing a run's metric, and finding out before the search that it can score the rows."""

from __future__ import annotations

import numpy as np

from autofs.errors import UserError
from autofs.problem.problem import Dataset, Problem
from autofs.recipe.options import metric_of
from autofs.recipe.schema import Recipe
from autofs.scoring.metrics import BUNDLED, NEIGHBOUR_ERROR, Metric, bundled, names_for
from autofs.scoring.scorers import UserMetric, scorer_named, user_metric

_PROBED_ROWS = 5000


def choose_metric(recipe: Recipe, data: Dataset, default: str | None = None) -> Metric:
    allowed = names_for(data.task) if data.target else [NEIGHBOUR_ERROR.name]
    name = metric_of(recipe) or default or allowed[0]
    metric = None if name in recipe.own.code else bundled(name)
    if metric is None and data.task != "clustering":
        metric = _user_metric(name, recipe, data)
    if metric is None or data.task not in metric.tasks or not (data.target or metric.is_reconstruction):
        task = f"the task {data.task}" if data.target else "a run with no target"
        raise UserError(f"The metric {name} does not suit {task}. Use {' or '.join(allowed)}.")
    if data.target and data.y is not None:
        y, objective, target = data.y[data.labelled], metric.objective, data.target.name
        if (objective.in_logs or objective.has_log_link) and y.min() < 0:
            raise UserError(
                f"{metric.title} needs a target of at least 0, and {target!r} reaches {y.min():g}."
            )
        if objective.relative and not y.all():
            raise UserError(
                f"{metric.title} divides by the target, and {target!r} holds zeros. Use mae or rmsle."
            )
    return metric


def _user_metric(name: str, recipe: Recipe, data: Dataset) -> Metric:
    assert data.target and data.y is not None
    rows, labels = data.splitter.sample(data.rows, _PROBED_ROWS), data.target.classes
    # A scorer's name cannot say which label is positive, so it gets the codes.
    function = recipe.own.code.get(name) or scorer_named(name)
    labels = labels if name in recipe.own.code else tuple(range(len(labels)))
    if labels:
        # A rare class must be among them.
        rows = np.union1d(rows, data.rows[np.unique(data.y[data.rows], return_index=True)[1]])
    y = data.y[rows].astype(int) if labels else data.y[rows]
    return user_metric(name, function, data.task, tuple(labels), y, data.table.frame[rows])


def check_scorable(problem: Problem) -> None:
    """Refuse a metric that has no value on the held-out rows, or a user's that has none on a fold."""
    data, metric, classes = problem.data, problem.metric, len(problem.context.classes)
    if data.y is None:
        return
    if metric.needs_both_classes and np.ptp(data.y[problem.splits["holdout"][1]]) == 0:
        raise UserError(
            f"The held-out rows are all of one class, so they have no {metric.title}. "
            f"Use --metric {next(iter(BUNDLED))}."
        )
    for part, (_, rows) in problem.splits.items() if isinstance(metric, UserMetric) else ():
        if part != "all":
            y = data.y[rows].astype(int) if classes else data.y[rows]
            guess = np.full((len(y), classes), 1 / classes) if classes else np.full(len(y), y.mean())
            weights = np.ones(len(y)) if data.weights is None else data.weights[rows]
            if not np.isfinite(value := metric.loss_of(y, guess, data.table.frame[rows])(weights)):
                where = "the held-out rows" if part == "holdout" else "one of the folds"
                raise UserError(
                    f"The metric {metric.name} gives {value} for a constant guess on {where}. It must give a number."
                )
