"""The fewest of the winner's features that hold its gain."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from autofs.fitting.jobs import BlockChoice, Job, JobResult
from autofs.fitting.stages import origin_of
from autofs.run.feature_count import Counts
from autofs.scoring.intervals import gain
from autofs.scoring.metrics import Score
from autofs.search.space import SearchSpace
from autofs.search.trials import Trial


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


def trimmed(
    trial: Trial,
    raw: Trial,
    space: SearchSpace,
    has_like_folds: bool,
    run: Callable[[Sequence[Job]], Sequence[JobResult]],
) -> Trimmed:
    """Each fold orders its own features, and is tested with the first few. So no test row chose any of them.

    The target's terms stay, even where the trees could learn them from the raw columns.
    A selector that the search chose is one more way to have fewer, and stays only if it is the better one.
    ``run`` gives no results unless all of its jobs were finished.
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
    fewest, most = min(fold.terms for fold in folds), max(len(fold.order) for fold in folds)
    counts = Counts(fewest, most, _scores(folds), gain(trial.scores, raw.scores).value)
    while count := counts.to_test():
        fewer = [replace(job, without=fold.order[count:]) for job, fold in zip(jobs, folds, strict=True)]
        if not (results := run(fewer)):
            break
        counts.add(count, _scores(results))
    count, scores = counts.best(), counts.scores
    if trial.plan.selector and counts.prefers(round(trial.new_columns), trial.scores):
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
    """Without a forecast's average, which would hide a worse model by giving it less weight than is saved."""
    return [result.alone or result.score for result in results if result.score]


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
