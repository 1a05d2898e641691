"""Fitting the evaluator on one split, and scoring it on the other side."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from autofs.errors import UserError
from autofs.fitting.columns import Columns
from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.plans import Step
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.model import predict_with
from autofs.registry import installed
from autofs.scoring.metrics import BLOCKS, Score, score


def fit_evaluator(fold: FoldContext, step: Step, columns: Columns, log: JobLog) -> tuple[Fitted, Columns]:
    """The fitted model, and the columns with their shares of its importance."""
    with fold.running(step, log):
        spec = installed().find(step.plugin).spec
        kinds = {name: kind for name, kind in columns.kinds.items() if kind in spec.kinds}
        fitted, x = fold.prepare(step, columns.train, kinds, log)
        y = fold.standardised[0] if fold.problem.context.metric == "neighbour_error" else fold.y
        weights = None if fold.y is None else fold.train_weights
        fitted.estimator.fit(x, y, **({} if weights is None else {"sample_weight": weights}))
        importances = getattr(fitted.estimator, "feature_importances_", None)
    if importances is None:
        return fitted, columns
    shares = dict(zip(kinds, (importances / (np.sum(importances) or 1)).tolist(), strict=True))
    features = {
        name: replace(found, importance=shares.get(name, 0.0)) for name, found in columns.features.items()
    }
    return fitted, replace(columns, features=features)


def most_important(fold: FoldContext, step: Step, columns: Columns, count: int, log: JobLog) -> list[str]:
    features = list(fit_evaluator(fold, step, columns, log)[1].features.values())
    if features[0].importance is None:
        with fold.running(step, log):
            raise UserError("It gives no importances to cap the columns by. Require a selector, with its k.")
    return [feature.name for feature in sorted(features, key=lambda f: -(f.importance or 0))[:count]]


def predict_test_rows(
    fold: FoldContext, step: Step, model: Fitted, columns: Columns, log: JobLog
) -> np.ndarray:
    context = fold.problem.context
    with fold.running(step, log):
        x = model.encoder.encode(columns.test)
        prediction = predict_with(model.estimator, x, context.task, len(context.classes))
        prediction = columns.scale.restored(prediction, columns.test) if columns.scale else prediction
        if not np.isfinite(prediction).all():
            raise ValueError("it predicted values that are not finite")
        return prediction


def score_model(fold: FoldContext, step: Step, model: Fitted, columns: Columns, log: JobLog) -> Score:
    prediction = predict_test_rows(fold, step, model, columns, log)
    with fold.running(step, log):
        return score_prediction(fold, prediction)


def score_chance(fold: FoldContext) -> Score | None:
    """The score of predicting the same for every row."""
    if fold.y is None:
        return None
    context, weights, rows = fold.problem.context, fold.weights(fold.train_rows), len(fold.test_rows)
    if context.task == "regression":
        middle = np.median(fold.y) if context.metric == "mae" else np.average(fold.y, weights=weights)
        return score_prediction(fold, np.full(rows, middle))
    counts = np.bincount(fold.y, weights, len(context.classes))
    return score_prediction(fold, np.tile(counts / counts.sum(), (rows, 1)))


def score_prediction(fold: FoldContext, prediction: np.ndarray) -> Score:
    metric, rows = fold.problem.context.metric, fold.test_rows
    truth = fold.standardised[1] if metric == "neighbour_error" else fold.labels(rows)
    return score(
        metric, truth, prediction, fold.problem.data.splitter.blocks(rows, BLOCKS), fold.weights(rows)
    )
