"""Scoring the user's baseline and the best one-line rule on the held-out rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from autofs.features.training import TrainingRows
from autofs.fitting.evaluating import score_prediction
from autofs.fitting.fold_context import FoldContext
from autofs.fitting.jobs import ScoredRule
from autofs.fitting.threshold import best_threshold, decided
from autofs.language.printing import formula
from autofs.language.tree import Expression, columns_of
from autofs.screening.rules import best_rule, chances
from autofs.table.frames import pick


def score_rules(fold: FoldContext) -> Iterator[ScoredRule]:
    """The rule is chosen on the training rows. A baseline that gives a number for a number is taken as it is."""
    problem, context = fold.problem, fold.problem.context
    if fold.y is None or not (problem.baseline or context.rules):
        return
    aside = problem.data.set_aside
    dropped = (
        [name for name in columns_of(problem.baseline) if name in aside.columns] if problem.baseline else []
    )
    train, test = (
        frame.hstack(pick(aside, dropped)[rows]) if dropped else frame
        for frame, rows in ((fold.train, fold.train_rows), (fold.test, fold.test_rows))
    )
    weights = fold.weights(fold.train_rows)
    known = TrainingRows(train, fold.y, fold.cv, context.classes, weights, fold.related)
    rules: dict[str, Expression] = {"baseline": problem.baseline} if problem.baseline else {}
    if context.rules:
        values = known.values(context.rules)
        rules["rule"] = best_rule(
            context.rules, values, fold.y, weights, fold.objective, len(context.classes)
        )
    for kind, node in rules.items():
        new = known.fit({"\0": node}).transform(test, fold.test_related).to_series()
        yield ScoredRule(
            kind, formula(node), score_prediction(fold, _predicted(fold, known.values([node])[0], new))
        )


def _predicted(fold: FoldContext, known: pl.Series, new: pl.Series) -> np.ndarray:
    assert fold.y is not None
    metric, classes, weights = (
        fold.problem.metric,
        len(fold.problem.context.classes),
        fold.weights(fold.train_rows),
    )
    if not classes:
        numbers = new.fill_null(metric.objective.best_constant(fold.y, weights)).to_numpy()
        return np.maximum(numbers, 0) if fold.y.min() >= 0 else numbers
    found = chances(known, fold.y, weights, pl.concat([new.alias("x"), known.alias("x")]), classes)
    if not (metric.of_labels and classes == 2):
        return found[: len(new)]
    return decided(
        found[: len(new), 1], best_threshold(metric, fold.y, found[len(new) :, 1], weights, fold.train)
    )
