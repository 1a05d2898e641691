"""What a worker is asked, and what it answers. All of it is plain data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from autofs.fitting.columns import Columns, Feature
from autofs.fitting.plans import Plan
from autofs.pipeline.quantiles import Quantiles
from autofs.problem.naive import NaiveComparison
from autofs.problem.problem import FEWEST_INNER_FOLDS
from autofs.problem.target_transform import TargetTransform
from autofs.scoring.metrics import Score
from autofs.scoring.splits import Split
from autofs.terms import Notice, Part


@dataclass(frozen=True)
class Picks:
    """Features by their names or positions in a plugin's output, given ``inputs``. ``lines`` say where each stands."""

    inputs: Sequence[str] | None
    columns: Mapping[str, int | str]
    lines: Mapping[str, str]


@dataclass(frozen=True)
class BlockChoice:
    """How many columns a representation made, and which: its ``formulas``, or else its answers to ``Screen.once``.

    ``idle`` names those that the model does not get. With ``picks``, only those of its columns are kept.
    A member of a forecast's average has no columns, and a ``weight``.
    """

    columns: int
    formulas: Sequence[Feature] | None = None
    answers: Mapping[str, Any] = field(default_factory=dict)
    idle: Sequence[str] = ()
    picks: Picks | None = None
    weight: float | None = None

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> BlockChoice:
        formulas = saved["formulas"] and [Feature(**feature) for feature in saved["formulas"]]
        return cls(saved["columns"], formulas, saved["answers"], saved["idle"], weight=saved["weight"])


@dataclass(frozen=True, eq=False)
class ColumnSample:
    """Some rows of the verdict's split, with their columns."""

    split: Split
    columns: Columns


@dataclass(frozen=True)
class Job:
    """One plan on one split. ``seconds`` is the time that each step, by label, is asked to keep to.

    A step with an entry in ``choices`` does not choose again. ``columns`` takes the place of the selector and the cap,
    and the model does not get the new columns whose origins are in ``without``. Those in ``order`` come last.
    A trial's job puts the columns of the steps in ``ordering`` in order. One that has ``rows`` trains on only so many,
    and scores the plan ``beside`` too. With ``only_columns`` the result is a sample of them, and no model is fitted.
    With ``outputs`` it gets exactly those, in
    that order. With ``samples``, only the evaluator is fitted, on those of their columns. A ``split`` takes
    the holdout's place.
    """

    plan: Plan
    part: Part
    seconds: Mapping[str, float] = field(default_factory=dict)
    choices: Mapping[str, BlockChoice] = field(default_factory=dict)
    inner_folds: int = FEWEST_INNER_FOLDS
    columns: Sequence[str] | None = None
    without: Sequence[str] = ()
    outputs: Sequence[str] | None = None
    samples: Sequence[ColumnSample] = ()
    split: Split | None = None
    order: Sequence[str] = ()
    ordering: Sequence[str] = ()
    rows: int = 0
    beside: Plan | None = None
    only_columns: bool = False

    def repeating(self, result: JobResult) -> Job:
        """This job, held to the columns that ``result`` had."""
        names = [feature.name for feature in result.features]
        return replace(self, choices=result.choices, columns=names if self.plan.selects else None)


@dataclass(frozen=True)
class Cost:
    """The seconds that a step took, and the ``fixed`` part of them, on imports and choices, that final fits save."""

    seconds: float
    fixed: float = 0.0


@dataclass(frozen=True)
class ScoredRule:
    """Its ``kind`` is ``baseline`` for the user's own, and ``rule`` for the best that autofs tried."""

    kind: str
    formula: str
    score: Score


@dataclass(frozen=True)
class JobResult:
    """A job's result. ``costs`` has every step by label, and ``busy`` the time in plugins during this job.

    ``no_candidates`` names the representations that had nothing to try. With ``is_staged``, some columns rest on
    others of this split. ``order`` has the origins of the new features that the model may go without, best first. So
    many of them are ``terms`` of the target. ``beside`` is the score of the job's other plan, and ``alone`` that
    without a forecast's average.

    In the fit for the verdict, ``named`` are the features that the user wrote for a search, and ``known`` scores rows
    of known groups. ``average`` has the weights of a forecast's members, by label.
    The raw table's fit scores the ``rules`` too. ``in_use`` and ``reasons`` are sections of the summary.

    The refit on all rows has no score, and gives the saved pipeline and the features as Parquet instead: the bytes, or
    a file that holds them. Its ``listing`` says how each feature is made. ``rows`` is the file beside the pipeline.
    With ``is_learned``, a feature was fitted to the target.
    """

    features: Sequence[Feature]
    costs: Mapping[str, Cost]
    score: Score | None = None
    chance: Score | None = None
    rejected: Sequence[Feature] = ()
    choices: Mapping[str, BlockChoice] = field(default_factory=dict)
    no_candidates: Sequence[str] = ()
    is_staged: bool = False
    pipeline: bytes = b""
    rows: bytes | None = None
    is_learned: bool = False
    reads_related: bool = False
    known: Score | None = None
    table: bytes | Path = b""
    naive: NaiveComparison | None = None
    rules: Sequence[ScoredRule] = ()
    in_use: Mapping[str, Any] | None = None
    reasons: Sequence[Mapping[str, Any]] = ()
    quantiles: Quantiles | None = None
    target_transform: TargetTransform | None = None
    average: Mapping[str, float] = field(default_factory=dict)
    named: Sequence[str] = ()
    listing: Mapping[str, Any] = field(default_factory=dict)
    order: Sequence[str] = ()
    terms: int = 0
    alone: Score | None = None
    beside: Score | None = None
    threshold: float | None = None
    samples: Sequence[ColumnSample] = ()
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
    traceback: str = ""


@dataclass(frozen=True)
class Activity:
    """A progress message from a worker: the step that it is running."""

    label: str | None
    text: str = ""
