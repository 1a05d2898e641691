"""What each new feature is worth on the held-out rows, and the gain of the first few together."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autofs.fitting.columns import Columns
from autofs.fitting.jobs import Failure, Job, JobResult
from autofs.fitting.plans import Plan
from autofs.fitting.usual import alike_groups
from autofs.scoring.intervals import CONFIDENCE, gain, interval, mean_and_spread
from autofs.terms import Notice

# Groups beyond the most important ones are taken out as one. A recipe's own features do not count.
MOST_GROUPS = 16
COUNTS = (1, 2, 3, 5, 10, 20, 40)
# A model's loss moves with the order of its columns as it does when an idle one is taken out. So the model of all
# columns is fitted in this many orders: their mean is the reference, and their spread widens every interval.
ORDERS = 5

RunJobs = Callable[[Sequence[Job]], Sequence[JobResult | Failure | None]]


@dataclass(frozen=True)
class FeatureGains:
    """``by_name`` has each feature's fields for the summary. ``rows`` is how many the models trained on."""

    by_name: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    curve: Sequence[Mapping[str, Any]] = ()
    rows: int = 0
    notices: Sequence[Notice] = ()


def measure_gains(scored: JobResult, plan: Plan, own: Collection[str], run: RunJobs) -> FeatureGains:
    """Fit the evaluator without each group of features, and with each of the ``own`` ones that were left out."""
    if not scored.samples or not (columns := scored.samples[0].columns).sources:
        return FeatureGains()
    kept = {one.name for one in scored.features}
    whole = tuple(name for name in columns.features if name in kept)
    marks = columns.scale.names if columns.scale else []
    new = sorted(
        (name for name in whole if name in columns.sources),
        key=lambda name: (name not in marks, -(columns.features[name].importance or 0)),
    )

    def without(names: Collection[str]) -> tuple[str, ...]:
        return tuple(name for name in whole if name not in names)

    # For each group, the columns with it and without it.
    pairs = {tuple(group): (whole, without(group)) for group in _groups(new, marks, columns, own)}
    pairs |= {(name,): ((*whole, name), whole) for name in columns.sources if name not in kept}
    counts = [*(count for count in COUNTS if len(marks) <= count < len(new)), len(new)] * bool(new)
    shuffles = (np.random.default_rng(seed).permutation(len(whole)) for seed in range(1, ORDERS))
    orders = dict.fromkeys([whole, *(tuple(whole[place] for place in places) for places in shuffles)])
    subsets = [*orders, without(new), *(side for pair in pairs.values() for side in pair)]
    subsets = [subset for subset in dict.fromkeys([*subsets, *(without(new[n:]) for n in counts)]) if subset]
    results = run(
        [Job(Plan(plan.evaluator), "holdout", columns=one, samples=scored.samples) for one in subsets]
    )
    done = {
        one: result for one, result in zip(subsets, results, strict=True) if isinstance(result, JobResult)
    }
    # With no column left, the model is a constant.
    scores = {one: result.score for one, result in done.items()}
    scores[()] = next((result.chance for result in done.values()), None)
    repeats = [score for order in orders if (score := scores.get(order))]
    scores[whole], spread = mean_and_spread(repeats) if repeats else (None, 0.0)

    def compared(better: tuple[str, ...], worse: tuple[str, ...], confidence: float) -> dict[str, Any] | None:
        if not ((challenger := scores.get(better)) and (reference := scores.get(worse))):
            return None
        found = gain([challenger], [reference])
        # Each side is one fit, but for the mean of the repeats.
        fits = sum(1 / len(repeats) if side == whole else 1 for side in (better, worse))
        training = spread * fits**0.5 * (1 - found.value)
        return {"gain": found.value, "interval": list(interval(found, training, confidence))}

    # The intervals hold for all groups at once, or one idle feature in forty would seem to help.
    joint = 1 - (1 - CONFIDENCE) / len(pairs)
    by_name = {
        name: found | {"together": [other for other in group if other != name]}
        for group, pair in pairs.items()
        if (found := compared(*pair, joint))
        for name in group
    }
    curve = [
        {"features": count, "added": new[before:count], **found}
        for before, count in zip([0, *counts], counts, strict=False)
        if (found := compared(without(new[count:]), without(new), CONFIDENCE))
    ]
    return FeatureGains(
        by_name, curve, columns.train.height, _lacking(len(columns.sources) - len(by_name), results)
    )


def _lacking(count: int, results: Sequence[JobResult | Failure | None]) -> list[Notice]:
    failures = [result.reason for result in results if isinstance(result, Failure)]
    why = failures[0].rstrip(".") if failures else "there was no time. autofs refit measures them all"
    return [Notice("gain", None, f"The gain of {count} of the features is not measured: {why}.")] * (
        count > 0
    )


def _groups(new: list[str], marks: list[str], columns: Columns, own: Collection[str]) -> list[list[str]]:
    """Each feature joins the most important one that it is alike to. The marks of a scale are one group."""
    groups = [marks] * bool(marks) + alike_groups(columns, [name for name in new if name not in marks])
    others = [group for group in groups if not any(name in own for name in group)]
    rest = [name for group in others[MOST_GROUPS:] for name in group]
    return [group for group in groups if group[0] not in rest] + [rest] * bool(rest)
