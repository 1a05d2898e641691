"""What a trial tries, what a worker is asked, and what it answers. All of it is plain data."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from autofs.search.metrics import Score
from autofs.search.problem import Part
from autofs.terms import Notice

RAW = "raw"


@dataclass(frozen=True)
class Step:
    """A plugin with its parameters. A selector with no ``k`` among them keeps ``share`` of its columns."""

    label: str
    plugin: str
    params: Mapping[str, Any]
    share: float | None = None

    @cached_property
    def key(self) -> str:
        return json.dumps([self.label, self.params, self.share], sort_keys=True)


@dataclass(frozen=True)
class Plan:
    """``cap`` is the most columns that may reach the evaluator."""

    evaluator: Step
    representations: Sequence[Step] = ()
    selector: Step | None = None
    cap: int | None = None

    @property
    def steps(self) -> list[Step]:
        """The steps before the evaluator."""
        return [*self.representations, *([self.selector] if self.selector else [])]

    @property
    def labels(self) -> list[str]:
        return [step.label for step in self.steps]

    def added_to(self, parent: Plan | None) -> list[str]:
        """The labels of the steps that ``parent`` lacks, or has with other parameters."""
        old = {step.key for step in parent.steps} if parent else set()
        return [step.label for step in self.steps if step.key not in old]

    @cached_property
    def key(self) -> str:
        return json.dumps([[step.key for step in (*self.steps, self.evaluator)], self.cap])

    @property
    def title(self) -> str:
        title = " + ".join([RAW, *(step.label for step in self.representations)])
        return f"{title} → {self.selector.label}" if self.selector else title

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Plan:
        representations = tuple(Step(**step) for step in saved["representations"])
        selector = saved["selector"] and Step(**saved["selector"])
        return cls(Step(**saved["evaluator"]), representations, selector, saved["cap"])


@dataclass(frozen=True)
class Job:
    """One plan on one split. ``seconds`` is the time that each step, by label, is asked to keep to."""

    plan: Plan
    part: Part
    seconds: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Feature:
    name: str
    formula: str
    plugin: str
    importance: float | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Cost:
    """The seconds that a step took, and the part of them that more rows would not add to."""

    seconds: float
    fixed: float = 0.0


@dataclass(frozen=True)
class Outcome:
    """A job's result. ``costs`` has every step by label, and ``busy`` the time in plugins during this job.

    The refit on all rows has no score, and gives the saved pipeline and the features as Parquet instead.
    """

    features: Sequence[Feature]
    costs: Mapping[str, Cost]
    score: Score | None = None
    chance: Score | None = None
    rejected: Sequence[Feature] = ()
    pipeline: bytes = b""
    table: bytes = b""
    notices: Sequence[Notice] = ()
    usage: Mapping[str, float] = field(default_factory=dict)
    busy: float = 0.0
    elapsed: float = 0.0


@dataclass(frozen=True)
class Failure:
    """Why a job gave no result, and the step that was running. With ``late``, it was stopped for time."""

    label: str | None
    reason: str
    late: bool = False
    usage: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Activity:
    """A worker's word on what it is doing."""

    label: str | None
    text: str = ""
