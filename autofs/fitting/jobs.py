"""What a worker is asked, and what it answers. All of it is plain data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from autofs.fitting.plans import Plan
from autofs.fitting.problem import Part
from autofs.scoring.metrics import Score
from autofs.terms import Notice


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
class JobResult:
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
