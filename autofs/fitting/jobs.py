"""What a worker is asked, and what it answers. All of it is plain data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from autofs.fitting.columns import Columns, Feature
from autofs.fitting.plans import Plan, Step
from autofs.problem.problem import FEWEST_INNER_FOLDS, Part
from autofs.scoring.metrics import Score
from autofs.scoring.splits import Split
from autofs.terms import Notice


@dataclass(frozen=True)
class BlockChoice:
    """How many columns a representation made, and which: its ``formulas``, or else its answers to ``Screen.once``.

    ``idle`` names those of a recipe's own features that the model does not get.
    """

    columns: int
    formulas: Sequence[Feature] | None = None
    answers: Mapping[str, Any] = field(default_factory=dict)
    idle: Sequence[str] = ()

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> BlockChoice:
        formulas = saved["formulas"] and [Feature(**feature) for feature in saved["formulas"]]
        return cls(saved["columns"], formulas, saved["answers"], saved.get("idle", ()))


@dataclass(frozen=True)
class ListedStep:
    """Formulas, or a plugin with its ``inputs``. ``columns`` gives each feature's name or position in its output."""

    step: Step
    choice: BlockChoice
    inputs: Sequence[str] | None = None
    columns: Mapping[str, int | str] = field(default_factory=dict)
    lines: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Listed:
    """The features of a ``features.yaml``."""

    stages: Sequence[Sequence[ListedStep]]
    outputs: Sequence[str]


@dataclass(frozen=True, eq=False)
class ColumnSample:
    """Some rows of the verdict's split, with their columns."""

    split: Split
    columns: Columns


@dataclass(frozen=True)
class Job:
    """One plan on one split. ``seconds`` is the time that each step, by label, is asked to keep to.

    A step with an entry in ``choices`` does not choose again. ``columns`` takes the place of the selector and the cap,
    and the model does not get the new columns in ``without``. ``listed`` takes the place of the representations. With
    ``samples``, only the evaluator is fitted, on those of their columns.
    """

    plan: Plan
    part: Part
    seconds: Mapping[str, float] = field(default_factory=dict)
    choices: Mapping[str, BlockChoice] = field(default_factory=dict)
    inner_folds: int = FEWEST_INNER_FOLDS
    columns: Sequence[str] | None = None
    without: Sequence[str] = ()
    listed: Listed | None = None
    samples: Sequence[ColumnSample] = ()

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
class ForecastScores:
    """The best naive forecast of the held-out rows, by its ``name``, and what the report draws of a forecast."""

    name: str
    naive: Score
    by_step: Mapping[str, Sequence[float]]
    examples: Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class JobResult:
    """A job's result. ``costs`` has every step by label, and ``busy`` the time in plugins during this job.

    ``no_candidates`` names the representations that had nothing to try. With ``is_staged``, some columns rest on
    others of this split. The refit on all rows has no score, and gives the saved pipeline and the features as Parquet
    instead: the bytes, or a file that holds them. Its ``listing`` says how each feature is made. ``optional`` names the
    new features that the model may go without.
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
    table: bytes | Path = b""
    forecast: ForecastScores | None = None
    listing: Mapping[str, Any] = field(default_factory=dict)
    optional: Sequence[str] = ()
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
