"""Whether scikit-learn should take an ``AutoFS`` for a classifier or a regressor before it is fitted."""

from __future__ import annotations

import inspect
from typing import Any, Literal

from sklearn.base import is_classifier, is_regressor

from autofs.errors import UserError
from autofs.scoring.metrics import bundled
from autofs.table.frames import to_series
from autofs.table.kinds.target import read_target

EstimatorKind = Literal["classifier", "regressor"] | None
_KINDS: dict[str, EstimatorKind] = {
    "binary": "classifier",
    "multiclass": "classifier",
    "regression": "regressor",
}


def kind_of_task(task: Any) -> EstimatorKind:
    return _KINDS.get(str(task).lower())


def kind_of_model(model: Any) -> EstimatorKind:
    if isinstance(model, type) or not hasattr(model, "__sklearn_tags__"):
        return None
    return "classifier" if is_classifier(model) else "regressor" if is_regressor(model) else None


def expected_kind(task: Any, horizon: Any, model: Any, metric: Any) -> EstimatorKind:
    if task is not None:
        return kind_of_task(task)
    try:
        known = bundled(metric) if isinstance(metric, str) else None
        by_metric = kind_of_task(known.tasks[0]) if known else None
        return (
            "regressor"
            if horizon is not None
            else kind_of_model(model) or by_metric or _kind_of_callers_target()
        )
    except UserError:
        # fit says what is wrong.
        return None


def _kind_of_callers_target() -> EstimatorKind:
    """scikit-learn stratifies the folds of a classifier, and asks without showing the target that decides it here.

    Always saying ``classifier`` would make it refuse a regression on whole numbers, so the ``y`` of the
    cross-validation that asks is looked up.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__", "").startswith("sklearn.") and "cv" in frame.f_code.co_names + (
            frame.f_code.co_varnames
        ):
            y = frame.f_locals.get("y")
            if y is not None and len(getattr(y, "shape", (0,))) == 1:
                return kind_of_task(read_target(to_series(y).alias("y"))[0].task)
    return None
