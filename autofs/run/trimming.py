"""The fewest of the winner's features that hold its gain."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from autofs.fitting.jobs import BlockChoice, Job, JobResult
from autofs.fitting.stages import origin_of
from autofs.scoring.intervals import gain
from autofs.scoring.metrics import Score
from autofs.search.space import SearchSpace
from autofs.search.trials import Trial

_COUNTS, _MOST_TESTS = (1, 2, 3, 4, 6, 9, 14, 22, 32, 48, 72, 110, 160, 240), 5
# Twice the features are clearly better if they save this share of the loss and this many standard errors. However noisy
# the folds are, they need save no more than a part of the lead over the raw table, or than the last share.
_LEAST_SAVING, _ERRORS, _OF_THE_LEAD, _ALWAYS_CLEAR = 0.0015, 0.5, 0.05, 0.007

# The jobs' results, or none unless all of them were finished.
RunJobs = Callable[[Sequence[Job]], Sequence[JobResult]]


@dataclass(frozen=True)
class Trimmed:
    """A ``trial`` without the steps that it does not need. ``order`` and ``without`` are as a job has them.

    ``facts`` are for the summary: the features that were ``offered`` and ``kept``, and the most that were too ``few``,
    with the share of their ``loss`` that the kept ones save.
    All are None if there was no time.
    """

    trial: Trial
    order: Sequence[str] = ()
    without: Sequence[str] = ()
    facts: Mapping[str, Any] | None = None


def trimmed(trial: Trial, raw: Trial, space: SearchSpace, has_like_folds: bool, run: RunJobs) -> Trimmed:
    """Each fold orders its own features, and is tested with the first few. So no test row chose any of them.

    A selector that the search chose is one more way to have fewer, and stays only if it is the better one.
    """
    required = space.required - space.evidence.standing
    labels = [step.label for step in trial.plan.representations if step.label not in required]
    if space.must_select or trial.plan.cap or trial.new_columns < 2 or not labels:
        return Trimmed(trial)
    seconds = {label: 2 * cost.seconds + 1 for label, cost in trial.costs.items()}
    plain = replace(trial, plan=replace(trial.plan, selector=None))
    jobs = [Job(plain.plan, fold, seconds) for fold in range(len(trial.scores))]
    if not (folds := run([replace(job, ordering=labels) for job in jobs])):
        return Trimmed(trial, facts=dict.fromkeys(("offered", "kept", "few", "loss")))
    scores = {(most := max(len(fold.order) for fold in folds)): _scores(folds)}
    lead, price = max(0.0, gain(trial.scores, raw.scores).value), _LEAST_SAVING

    def loss(count: int) -> float:
        return sum(score.loss for score in scores[count])

    def priced(count: int, loss: float) -> float:
        return loss * (1 + price * math.log2(max(count, 1)))

    def best() -> int:
        return min(scores, key=lambda count: (priced(count, loss(count)), count))

    for test in range(_MOST_TESTS):
        # A count can hope for the loss of the next larger one that is known.
        hopes = {
            one: loss(min(n for n in scores if n > one))
            for one in _COUNTS
            if one < most and one not in scores
        }
        waiting = [one for one, hope in hopes.items() if priced(one, hope) <= priced(best(), loss(best()))]
        if not waiting:
            break
        count = waiting[len(waiting) // 2]
        fewer = [replace(job, without=fold.order[count:]) for job, fold in zip(jobs, folds, strict=True)]
        if not (results := run(fewer)):
            break
        scores[count] = _scores(results)
        if not test:
            noise = _ERRORS * gain(scores[count], scores[most]).error
            price = _LEAST_SAVING + min(noise, _OF_THE_LEAD * lead, _ALWAYS_CLEAR)
    count = best()
    selected = priced(round(trial.new_columns), sum(score.loss for score in trial.scores))
    if trial.plan.selector and selected < priced(count, loss(count)):
        return Trimmed(trial)
    typical = _typical(folds, count, has_like_folds)
    kept = typical.order[:count]
    few = max((one for one in scores if one < len(kept)), default=None)
    facts = {
        "offered": len(typical.order),
        "kept": len(kept),
        "few": few,
        "loss": few and gain(scores[count], scores[few]).value,
    }
    slim = _slim(plain, typical, kept, space)
    # Features that are chosen again are not the ones that were counted here.
    return Trimmed(slim, kept, typical.order[count:], None if space.evidence.chooses_anew else facts)


def _scores(results: Sequence[JobResult]) -> list[Score]:
    return [result.score for result in results if result.score]


def _typical(folds: Sequence[JobResult], count: int, has_like_folds: bool) -> JobResult:
    """The fold whose first features the others share most. A mix of folds would hold relatives of one feature."""
    made = [fold for fold in folds if fold.order] or folds
    votes = Counter(origin for fold in made for origin in fold.order[:count])
    return max(
        made, key=lambda fold: has_like_folds * fmean([votes[one] for one in fold.order[:count]] or [0])
    )


def _slim(trial: Trial, fold: JobResult, kept: Sequence[str], space: SearchSpace) -> Trial:
    """With that fold's choices, less what neither the model nor a later step reads."""
    choices: dict[str, BlockChoice] = {}
    unwanted, is_read = {*fold.order} - {*kept}, False
    # A formula that two steps made is in the order once, and must not come back as the other's.
    dropped = {
        one.formula
        for step in trial.plan.representations
        for one in fold.choices[step.label].formulas or ()
        if origin_of(step, one.name) in unwanted
    }
    for step in reversed(trial.plan.representations):
        label, choice, stage = step.label, fold.choices[step.label], space.option(step.label).spec.stage
        if step.is_named or stage == "member":
            idle = [name for name in trial.choices[label].idle if origin_of(step, name) not in kept]
            choices[label] = replace(trial.choices[label], idle=idle)
        elif label in space.required or (stage == "extract" and (is_read or space.evidence.chooses_anew)):
            choices[label] = choice
        elif choice.formulas is not None:
            formulas = [one for one in choice.formulas if one.formula not in dropped]
            choices |= {label: replace(choice, formulas=formulas)} if formulas else {}
        elif any(origin.startswith(origin_of(step, "")) for origin in kept):
            choices[label] = choice
        is_read |= stage == "combine" and label in choices
    steps = tuple(step for step in trial.plan.representations if step.label in choices)
    costs = {
        label: one for label, one in trial.costs.items() if label in (*choices, trial.plan.evaluator.label)
    }
    return replace(trial, plan=replace(trial.plan, representations=steps), choices=choices, costs=costs)
