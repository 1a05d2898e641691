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

# A larger pipeline must beat a smaller one by this many standard errors, and by this share of the loss.
_ERRORS_OVER_RAW, _ERRORS = 1.0, 0.5
_LEAST_GAIN = 0.001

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
        return (self.new_columns, len(self.plan.steps), self.columns)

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
    """The smallest of the complete trials that are within noise of the best."""
    if not candidates:
        return None
    leader = min(candidates, key=lambda trial: trial.loss)
    level = [trial for trial in candidates if not beats(leader, trial)]
    return min(level, key=lambda trial: (trial.size, trial.loss))


def beats(trial: Trial, other: Trial) -> bool:
    """Whether a trial leads another by more than noise."""
    lead, errors = gain(trial.scores, other.scores), _ERRORS if other.plan.steps else _ERRORS_OVER_RAW
    return lead.value > max(errors * lead.error, _LEAST_GAIN)


def hopeless(scores: Sequence[Score], parent: Trial, smaller: bool) -> bool:
    """Whether the folds so far make it unlikely that a trial will displace its parent."""
    so_far = gain(scores, parent.scores)
    # The benefit of the doubt shrinks as the folds come in.
    doubt = max(0.0, 1.5 - 3 * len(scores) / len(parent.scores)) + 0.5 * smaller
    return so_far.value + doubt * so_far.error < 0
