"""Finished trials, and the rule that picks the winner among them."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from autofs.search.metrics import Score, gain
from autofs.search.plans import Cost, Plan
from autofs.terms import Notice

# A pipeline must beat another by this many standard errors, and by this share of the loss. Most selectors
# lose a little and many are tried, so one that leads narrowly has probably been lucky.
_ERRORS, _ERRORS_OVER_RAW, _ERRORS_OF_SELECTOR = 0.5, 1.0, 1.5
_LEAST_GAIN = 0.001
# The gain that a trial must promise for each evaluator's fit that its new steps cost.
_PRICE = 0.0002
# New steps that cost more than this many fits get less benefit of the doubt.
_DEAR = 8.0

State = Literal["complete", "pruned", "failed", "stopped"]


@dataclass(frozen=True, eq=False)
class Trial:
    """``move`` says why it was tried, and ``parent`` is the trial that it had to beat.

    ``scores`` has the folds that it got through, ``costs`` each step's mean over them, and ``used`` the
    share of them in which the model used each feature. ``culprit`` is the plugin that made it fail.
    """

    number: int
    plan: Plan
    move: str
    parent: int | None
    state: State
    scores: Sequence[Score] = ()
    columns: float = 0
    new_columns: float = 0
    costs: Mapping[str, Cost] = field(default_factory=dict)
    used: Mapping[str, float] = field(default_factory=dict)
    seconds: float = 0.0
    finished: float = 0.0
    note: str = ""
    culprit: str | None = None
    notices: Sequence[Notice] = ()
    usage: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def loss(self) -> float:
        return statistics.fmean(score.loss for score in self.scores)

    @property
    def is_raw(self) -> bool:
        return not self.plan.steps and self.plan.cap is None

    @property
    def size(self) -> tuple[float, ...]:
        return (len(self.plan.steps), self.new_columns, self.columns)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Trial:
        return cls(
            **{
                **saved,
                "plan": Plan.from_json(saved["plan"]),
                "scores": [Score(**score) for score in saved["scores"]],
                "costs": {label: Cost(**cost) for label, cost in saved["costs"].items()},
                "notices": [Notice(**notice) for notice in saved["notices"]],
            }
        )


def best_raw(trials: Iterable[Trial]) -> Trial | None:
    """The raw table under the best of the evaluator's settings."""
    raw = [trial for trial in trials if trial.is_raw and trial.state == "complete"]
    return min(raw, key=lambda trial: trial.loss, default=None)


def pick_winner(candidates: Sequence[Trial]) -> Trial | None:
    """The smallest of the complete trials that no other leads by more than noise."""
    leading = sorted(candidates, key=lambda trial: trial.loss)
    for trial in sorted(leading, key=lambda trial: trial.size):
        if not any(beats(other, trial) for other in leading[: leading.index(trial)]):
            return trial
    return None


def beats(trial: Trial, other: Trial) -> bool:
    """Whether a trial leads another by more than noise."""
    lead, errors = gain(trial.scores, other.scores), _ERRORS if other.plan.steps else _ERRORS_OVER_RAW
    if trial.plan.selector and not other.plan.selector:
        errors = _ERRORS_OF_SELECTOR
    return lead.value > max(errors * lead.error, _LEAST_GAIN)


def hopeless(scores: Sequence[Score], parent: Trial, smaller: bool, cost: float = 0.0) -> bool:
    """Whether the folds so far make it unlikely that the others will repay their ``cost``, in evaluator's fits."""
    so_far = gain(scores, parent.scores)
    if len(scores) == 1:
        return so_far.value + 1.5 * so_far.error < 0
    # The more folds are still to come, the more they can change.
    doubt = min(1.5, (len(parent.scores) - len(scores)) / 4) * _DEAR / max(cost, _DEAR)
    return so_far.value + (doubt + 0.5 * smaller) * so_far.error < _PRICE * cost
