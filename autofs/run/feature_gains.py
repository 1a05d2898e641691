"""What each new feature adds on the held-out rows to those before it. The gains add up to the verdict's."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np

from autofs.fitting.columns import Columns
from autofs.fitting.jobs import Failure, JobResult
from autofs.fitting.plans import Plan
from autofs.run.subsets import RunJobs, Subset, SubsetScores
from autofs.scoring.intervals import CONFIDENCE, gain
from autofs.scoring.metrics import Score
from autofs.terms import Notice

# So many features are measured one by one, and the later ones in two groups. A recipe's own are never in a group.
MOST_SINGLE = 12


@dataclass(frozen=True)
class FeatureGains:
    """``by_name`` has each feature's fields for the summary, and ``others`` the gains that no feature brings.

    The models trained on so many ``rows``, where all features together gained ``on_sample``.
    """

    by_name: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    curve: Sequence[Mapping[str, Any]] = ()
    others: Mapping[str, float] = field(default_factory=dict)
    rows: int = 0
    on_sample: float | None = None
    notices: Sequence[Notice] = ()


def measure_gains(
    scored: JobResult, raw: Score, plan: Plan, own: Collection[str], run: RunJobs
) -> FeatureGains:
    """Fit the evaluator with ever more of the features, and with each of the ``own`` ones that were left out."""
    if not scored.samples or not scored.score or not (columns := scored.samples[0].columns).sources:
        return FeatureGains()
    kept = {one.name for one in scored.features}
    offered = tuple(name for name in columns.features if name not in columns.sources)
    start = tuple(name for name in offered if name in kept)
    groups = _groups([name for name in columns.sources if name in kept], columns, own)
    subsets: list[Subset] = [*accumulate(map(tuple, groups), initial=start)]
    whole, left_out = subsets[-1], [name for name in columns.sources if name not in kept]
    wanted = [offered, *subsets, *((*whole, name) for name in left_out)]
    scores = SubsetScores(scored.samples, plan.evaluator, whole, wanted, run)
    # The intervals hold for all lines at once, or one idle feature in forty would seem to help.
    joint = 1 - (1 - CONFIDENCE) / (len(groups) + len(left_out))
    found = {name: scores.added((*whole, name), whole, offered, joint) for name in left_out}
    by_name: dict[str, Any] = {name: one.as_json() | {"together": []} for name, one in found.items() if one}
    steps = [
        scores.added(after, before, offered, joint)
        for before, after in zip([offered, *subsets], subsets, strict=False)
    ]
    if not (measured := [step for step in steps if step])[len(groups) :]:
        return FeatureGains(by_name, notices=_lacking(len(columns.sources) - len(by_name), scores.failures))
    # The verdict's models had more rows and more care. Each line takes its share of the difference that this makes.
    total, on_sample = gain([scored.alone or scored.score], [raw]).value, sum(one.gain for one in measured)
    sizes = np.abs([one.gain for one in measured])
    shifts = (total - on_sample) * sizes / (sizes.sum() or 1)
    selection, *lines = (one.moved(shift) for one, shift in zip(measured, shifts.tolist(), strict=True))
    curve, so_far = [], selection.gain
    for group, line, subset in zip(groups, lines, subsets[1:], strict=True):
        shares = np.array([columns.features[name].importance or 0 for name in group]) + 1e-9
        for name, share in zip(group, (shares / shares.sum()).tolist(), strict=True):
            by_name[name] = line.part(share).as_json() | {"together": [one for one in group if one != name]}
        so_far += line.gain
        if point := scores.added(subset, offered, offered, CONFIDENCE):
            moved = point.moved(so_far - point.gain).as_json()
            curve.append({"features": len(subset) - len(start), "added": group, **moved})
    others = {"selection": selection.gain, "average": gain([scored.score], [raw]).value - total}
    return FeatureGains(
        by_name,
        curve,
        {name: value for name, value in others.items() if value},
        columns.train.height,
        on_sample,
        _lacking(len(columns.sources) - len(by_name), scores.failures),
    )


def _lacking(count: int, failures: Sequence[Failure]) -> list[Notice]:
    why = failures[0].reason.rstrip(".") if failures else "there was no time. autofs refit measures them all"
    return [Notice("gain", None, f"The gain of {count} of the features is not measured: {why}.")] * (
        count > 0
    )


def _groups(names: list[str], columns: Columns, own: Collection[str]) -> list[list[str]]:
    """The marks of a scale only work together."""
    marks = [name for name in names if columns.scale and name in columns.scale.names]
    groups, ends = [marks] * bool(marks), {MOST_SINGLE, (2 * MOST_SINGLE + len(names)) // 3}
    for place, name in enumerate(name for name in names if name not in marks):
        if place < MOST_SINGLE or place in ends or name in own or groups[-1][0] in own:
            groups.append([])
        groups[-1].append(name)
    return groups
