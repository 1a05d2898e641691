"""Combining what a trial's folds chose into the one set of features that the verdict scores and the run saves."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from autofs.fitting.columns import Feature
from autofs.fitting.jobs import BlockChoice, JobResult
from autofs.fitting.plans import Plan

# A member with less is not worth its time.
_LEAST_WEIGHT = 0.06


def combine_choices(plan: Plan, folds: Sequence[JobResult]) -> Mapping[str, BlockChoice]:
    """Formulas are those that the folds' models used most, as many as a fold had on average.

    Other plugins' answers cannot be mixed, so they are those of the first fold in which it made a column.
    A second stage, or a scaled target, rests on the columns of its own fold, so all is then the first fold's.
    The features of a named step all stay. One is idle if most folds found it so. A member of a forecast's average
    gets its mean weight.
    """
    combined = dict(folds[0].choices)
    for label, choice in combined.items():
        votes = Counter(name for fold in folds for name in fold.choices[label].idle)
        combined[label] = replace(choice, idle=[name for name in votes if 2 * votes[name] > len(folds)])
        if choice.weight is not None:
            # Rounded down, so that the weights never add up to more than 1.
            weight = math.floor(100 * fmean(fold.choices[label].weight or 0.0 for fold in folds) + 1e-6) / 100
            combined[label] = replace(choice, weight=weight * (weight >= _LEAST_WEIGHT))
    if any(fold.is_staged for fold in folds):
        return combined
    for label in combined.keys() & {step.label for step in plan.searched}:
        chose = [fold for fold in folds if fold.choices[label].columns] or folds
        if (first := chose[0].choices[label]).weight is not None:
            continue
        combined[label] = (
            first if first.formulas is None else replace(first, formulas=_most_used(chose, label))
        )
    return combined


def _most_used(folds: Sequence[JobResult], label: str) -> list[Feature]:
    features: dict[str, Feature] = {}
    use: dict[str, float] = {}
    for fold in folds:
        importances = {feature.formula: feature.importance for feature in fold.features}
        for feature in fold.choices[label].formulas or ():
            features.setdefault(feature.formula, feature)
            # With an evaluator that gives no importances, each fold has one vote.
            importance = importances.get(feature.formula, 0.0)
            use[feature.formula] = use.get(feature.formula, 0.0) + (1.0 if importance is None else importance)
    count = round(fmean(len(fold.choices[label].formulas or ()) for fold in folds))
    return [features[formula] for formula in sorted(use, key=lambda formula: -use[formula])[:count]]
