"""Fitting the evaluator on one split, and scoring it on the other side."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from autofs.errors import UserError
from autofs.fitting.columns import Columns
from autofs.fitting.estimator_traits import importances_of, weight_parameter
from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.plans import Step
from autofs.fitting.threshold import best_threshold, decided
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.model import predict_with
from autofs.scoring.metrics import BLOCKS, Score
from autofs.terms import Notice

NO_WEIGHTS = "fit takes no sample_weight, so a run with data.weight cannot use it."
# A threshold is tuned on about this many rows of the rarer class.
_RARE_ROWS, _FINAL_RARE_ROWS = 100, 1000


def fit_evaluator(fold: FoldContext, step: Step, columns: Columns, log: JobLog) -> tuple[Fitted, Columns]:
    """The fitted model, with its threshold if the metric needs one, and the columns with their importances."""
    fitted, columns = _fit(fold, step, columns, log)
    if fold.problem.metric.of_labels and fold.problem.context.task == "binary":
        fitted = replace(fitted, threshold=_tuned_threshold(fold, step, columns, log))
    return fitted, columns


def _fit(fold: FoldContext, step: Step, columns: Columns, log: JobLog) -> tuple[Fitted, Columns]:
    fold = fold.scaled(columns.scale, columns.train)
    with fold.running(step, log):
        spec = fold.problem.plugin(step.plugin).spec
        kinds = {name: kind for name, kind in columns.kinds.items() if kind in spec.kinds}
        fitted, x = fold.prepare(step, columns.train, kinds, log)
        y = fold.standardised[0] if fold.problem.metric.is_reconstruction else fold.y
        weights = None if fold.y is None else fold.objective.weights(fold.y, fold.train_weights)
        if weights is not None and (name := weight_parameter(fitted.estimator)):
            fitted.estimator.fit(x, y, **{name: weights})
        else:
            if weights is not None and fold.problem.data.weights is not None:
                raise UserError(NO_WEIGHTS)
            if weights is not None:
                message = (
                    f"{step.label} takes no sample_weight, so its training does not quite follow the metric."
                )
                log.notices.append(Notice("plugin", None, message))
            fitted.estimator.fit(x, y)
        importances = importances_of(fitted)
    if importances is None:
        return fitted, columns
    shares = dict(zip(kinds, (importances / (np.sum(importances) or 1)).tolist(), strict=True))
    features = {
        name: replace(found, importance=shares.get(name, 0.0)) for name, found in columns.features.items()
    }
    return fitted, replace(columns, features=features)


def _tuned_threshold(fold: FoldContext, step: Step, columns: Columns, log: JobLog) -> float | None:
    """From models on inner folds of the training rows, until enough of the rarer class has been predicted."""
    wanted, tested, chances = _RARE_ROWS if isinstance(fold.part, int) else _FINAL_RARE_ROWS, [], []
    for train, test in sorted(fold.cv, key=lambda split: -len(split[0])):
        inner = FoldContext(
            fold.problem, 0, fold.threads, split=(fold.train_rows[train], fold.train_rows[test])
        )
        part = replace(columns, train=columns.train[train], test=columns.train[test])
        chances.append(predict_test_rows(inner, step, _fit(inner, step, part, log)[0], part, log)[:, 1])
        tested.append(inner.test_rows)
        if np.bincount(fold.labels(rows := np.concatenate(tested)), minlength=2).min() >= wanted:
            break
    if not tested:
        return None
    with fold.running(step, log):
        raw = fold.problem.data.table.frame[rows]
        return best_threshold(
            fold.problem.metric, fold.labels(rows), np.concatenate(chances), fold.weights(rows), raw
        )


def most_important(fold: FoldContext, step: Step, columns: Columns, count: int, log: JobLog) -> list[str]:
    features = list(_fit(fold, step, columns, log)[1].features.values())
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
        return prediction if model.threshold is None else decided(prediction[:, 1], model.threshold)


def score_model(fold: FoldContext, step: Step, model: Fitted, columns: Columns, log: JobLog) -> Score:
    prediction = predict_test_rows(fold, step, model, columns, log)
    with fold.running(step, log):
        return score_prediction(fold, prediction)


def score_chance(fold: FoldContext) -> Score | None:
    """The score of predicting the same for every row."""
    if fold.y is None:
        return None
    problem, y, rows = fold.problem, fold.labels(fold.train_rows), len(fold.test_rows)
    weights, classes = fold.weights(fold.train_rows), len(problem.context.classes)
    if not classes:
        return score_prediction(fold, np.full(rows, problem.metric.objective.best_constant(y, weights)))
    counts = np.bincount(y, weights, classes)
    # Always naming the rarer of two classes may score best, as under F1.
    guesses = np.eye(2) if problem.metric.of_labels and classes == 2 else [counts / counts.sum()]
    return min(
        (score_prediction(fold, np.tile(guess, (rows, 1))) for guess in guesses), key=lambda one: one.loss
    )


def score_prediction(fold: FoldContext, prediction: np.ndarray, among: np.ndarray | None = None) -> Score:
    """With ``among``, of only those positions among the tested rows, as one block."""
    problem, at = fold.problem, slice(None) if among is None else among
    rows, (truth, prediction) = fold.test_rows[at], _as_scored(fold, at)(prediction)
    blocks = problem.data.splitter.blocks(rows, BLOCKS) if among is None else 0 * among
    return problem.metric.score(truth, prediction, blocks, fold.weights(rows), fold.test[at])


def loss_of(fold: FoldContext) -> Callable[[np.ndarray, np.ndarray], float]:
    """A quick function from predictions of the tested rows, and a mask of those that count, to the loss."""
    scored, weights = _as_scored(fold, slice(None)), fold.weights(fold.test_rows)
    own = np.ones(len(fold.test_rows)) if weights is None else weights
    return lambda prediction, rows: fold.problem.metric.loss_of(*scored(prediction), fold.test)(own * rows)


def _as_scored(
    fold: FoldContext, at: np.ndarray | slice
) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """A function from predictions to the truth and the predictions that the metric compares."""
    problem, rows = fold.problem, fold.test_rows[at]
    truth = fold.standardised[1] if problem.metric.is_reconstruction else fold.labels(rows)
    if problem.error_scales is None:
        return lambda prediction: (truth, prediction[at])
    scales = problem.error_scales[rows]
    return lambda prediction: (truth / scales, prediction[at] / scales)
