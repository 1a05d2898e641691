"""Fitting the evaluator on one split, and scoring it on the other side."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from autofs.errors import UserError
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.inputs import Encoder
from autofs.pipeline.model import predict_with
from autofs.registry import installed
from autofs.search.bench import Bench, Ledger
from autofs.search.metrics import BLOCKS, Score, score
from autofs.search.plans import Step
from autofs.search.representing import Columns


def fit_evaluator(bench: Bench, step: Step, columns: Columns, ledger: Ledger) -> tuple[Fitted, Columns]:
    """The fitted model, and the columns with their shares of its importance."""
    with bench.running(step, ledger):
        spec = installed().find(step.plugin).spec
        kinds = {name: kind for name, kind in columns.kinds.items() if kind in spec.kinds}
        fitted, x = bench.prepare(step, columns.train, kinds, ledger)
        y = _whole_rows(bench)[0] if bench.problem.context.metric == "neighbour_error" else bench.y
        weights = None if bench.y is None else bench.weights(bench.train_rows)
        fitted.estimator.fit(x, y, **({} if weights is None else {"sample_weight": weights}))
        importances = getattr(fitted.estimator, "feature_importances_", None)
    if importances is None:
        return fitted, columns
    shares = dict(zip(kinds, (importances / (np.sum(importances) or 1)).tolist(), strict=True))
    features = {
        name: replace(found, importance=shares.get(name, 0.0)) for name, found in columns.features.items()
    }
    return fitted, replace(columns, features=features)


def most_important(bench: Bench, step: Step, columns: Columns, count: int, ledger: Ledger) -> list[str]:
    features = list(fit_evaluator(bench, step, columns, ledger)[1].features.values())
    if features[0].importance is None:
        with bench.running(step, ledger):
            raise UserError("It gives no importances to cap the columns by. Require a selector, with its k.")
    return [feature.name for feature in sorted(features, key=lambda f: -(f.importance or 0))[:count]]


def score_model(bench: Bench, step: Step, model: Fitted, columns: Columns, ledger: Ledger) -> Score:
    context = bench.problem.context
    with bench.running(step, ledger):
        x = model.encoder.encode(columns.test)
        prediction = predict_with(model.estimator, x, context.task, len(context.classes))
        return _score(bench, prediction)


def score_chance(bench: Bench) -> Score | None:
    """The score of predicting the same for every row."""
    if bench.y is None:
        return None
    context, weights, rows = bench.problem.context, bench.weights(bench.train_rows), len(bench.test_rows)
    if context.task == "regression":
        middle = np.median(bench.y) if context.metric == "mae" else np.average(bench.y, weights=weights)
        return _score(bench, np.full(rows, middle))
    counts = np.bincount(bench.y, weights, len(context.classes))
    return _score(bench, np.tile(counts / counts.sum(), (rows, 1)))


def _score(bench: Bench, prediction: np.ndarray) -> Score:
    metric, rows = bench.problem.context.metric, bench.test_rows
    truth = _whole_rows(bench)[1] if metric == "neighbour_error" else bench.labels(rows)
    return score(
        metric, truth, prediction, bench.problem.data.splitter.blocks(rows, BLOCKS), bench.weights(rows)
    )


def _whole_rows(bench: Bench) -> tuple[np.ndarray, np.ndarray]:
    """All raw columns, standardised: without labels, a subset is judged by how well it stands for them."""
    if _whole_rows not in bench.memo:
        encoder = Encoder.fit(bench.train, bench.problem.data.features, "matrix")
        bench.memo[_whole_rows] = encoder.encode(bench.train), encoder.encode(bench.test)
    return bench.memo[_whole_rows]
