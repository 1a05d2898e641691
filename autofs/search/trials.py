"""A finished trial, as the journal keeps it."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from autofs.fitting.jobs import BlockChoice, Cost
from autofs.fitting.plans import Plan
from autofs.scoring.metrics import Score
from autofs.terms import Notice

State = Literal["complete", "pruned", "failed", "stopped"]


@dataclass(frozen=True, eq=False)
class Trial:
    """``move`` says why it was tried, and ``parent`` is the trial that it had to beat.

    ``scores`` has the folds that it got through, ``costs`` each step's mean over them, and ``used`` the
    share of them in which the model used each feature. ``culprit`` is the plugin that made it fail.
    ``choices`` are the features that its final fits get. A trial on a sample of so many ``rows`` has no scores, since
    none would compare with a fold's. It has the ``lead`` over its parent there, with the standard error.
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
    choices: Mapping[str, BlockChoice] = field(default_factory=dict)
    rows: int = 0
    lead: Sequence[float] = ()

    @cached_property
    def loss(self) -> float:
        return statistics.fmean(score.loss for score in self.scores)

    @property
    def is_judged(self) -> bool:
        """Only such a one counts as a trial."""
        return bool(self.scores or self.lead)

    @property
    def is_raw(self) -> bool:
        return not self.plan.steps and self.plan.cap is None

    @property
    def active(self) -> set[str]:
        """The labels of its steps, less the members of an average that got no weight."""
        return {*self.plan.labels} - {label for label, one in self.choices.items() if one.weight == 0}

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
                "choices": {label: BlockChoice.from_json(one) for label, one in saved["choices"].items()},
            }
        )
