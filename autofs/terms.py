"""The terms that every layer shares."""

from dataclasses import dataclass
from typing import Literal, get_args

Kind = Literal["number", "boolean", "category", "text", "datetime", "identifier", "constant"]
Task = Literal["binary", "multiclass", "regression", "clustering"]
Role = Literal["representation", "selector", "evaluator"]
# A fold's number; the split for the verdict; or all rows, with those unfit for training as its test part.
Part = int | Literal["holdout", "all"]

KINDS: tuple[Kind, ...] = get_args(Kind)
TASKS: tuple[Task, ...] = get_args(Task)
ROLES: tuple[Role, ...] = get_args(Role)
# The kinds that reach the model as raw columns.
FEATURE_KINDS: tuple[Kind, ...] = ("number", "boolean", "category", "text", "datetime")


@dataclass(frozen=True)
class Notice:
    """A warning for the user, as ``summary.json`` and ``inspect --json`` list it."""

    kind: str
    column: str | None
    message: str
