"""Dropping the winner's least used features, where its folds score no worse without them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence, Set

from autofs.fitting.jobs import Job, JobResult
from autofs.scoring.intervals import gain
from autofs.search.trials import Trial

# Fewer features are kept if, less half a standard error, they lose under this share.
_MOST_LOSS, _ERRORS = 0.002, 0.5

# The jobs' results, or none unless all of them were finished.
RunJobs = Callable[[Sequence[Job]], Sequence[JobResult]]


def needless_features(trial: Trial, required: Set[str], run: RunJobs) -> list[str]:
    """Half of the new features are tried, and then a quarter or three quarters. Each fold keeps its most used.

    Those of the ``required`` steps all stay.
    """
    plugins = {step.plugin for step in trial.plan.representations if step.label not in required}
    if trial.plan.selects or trial.new_columns < 2 or not plugins:
        return []
    seconds = {label: 2 * cost.seconds + 1 for label, cost in trial.costs.items()}
    # The workers still hold these.
    if not (folds := run([Job(trial.plan, fold, seconds) for fold in range(len(trial.scores))])):
        return []
    uses = [
        {
            one.name: one.importance
            for one in fold.features
            if one.name in fold.optional and one.plugin in plugins
        }
        for fold in folds
    ]
    if any(None in use.values() for use in uses):
        return []
    shares = [{name: share or 0.0 for name, share in use.items()} for use in uses]

    def holds(kept: float) -> bool:
        jobs = [Job(trial.plan, fold, seconds, without=_least(use, kept)) for fold, use in enumerate(shares)]
        if not (scores := [result.score for result in run(jobs) if result.score]):
            return False
        change = gain(scores, [fold.score for fold in folds if fold.score])
        return change.value - _ERRORS * change.error >= -_MOST_LOSS

    kept = (0.25 if holds(0.25) else 0.5) if holds(0.5) else 0.75 if holds(0.75) else 1.0
    total: Counter[str] = Counter()
    for use in shares:
        total.update(use)
    return _least({name: total[name] for name in _final_names(trial, folds) if name in total}, kept)


def _least(use: dict[str, float], kept: float) -> list[str]:
    """The names beyond the most used share, and any that no tree used."""
    ranked = sorted(use, key=lambda name: -use[name])
    return [name for rank, name in enumerate(ranked) if rank >= math.ceil(kept * len(use)) or not use[name]]


def _final_names(trial: Trial, folds: Sequence[JobResult]) -> list[str]:
    """The features that the final fits will make."""
    names: list[str] = []
    for step in trial.plan.representations:
        choice = trial.choices.get(step.label)
        if choice and choice.formulas is not None:
            names += [one.name for one in choice.formulas]
        else:
            made = ([one.name for one in fold.features if one.plugin == step.plugin] for fold in folds)
            names += next(filter(None, made), [])
    return names
