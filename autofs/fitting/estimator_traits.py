"""What any scikit-learn estimator or pipeline offers an evaluator's caller: weights and importances."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from autofs.pipeline.fitted import Fitted
from autofs.pipeline.inputs import FRAMES


def weight_parameter(estimator: Any) -> str | None:
    """The argument of ``fit`` that takes the rows' weights."""
    if steps := getattr(estimator, "steps", None):
        inner = weight_parameter(steps[-1][1])
        return inner and f"{steps[-1][0]}__{inner}"
    parameters = inspect.signature(estimator.fit).parameters.values()
    takes = any(one.name == "sample_weight" or one.kind is one.VAR_KEYWORD for one in parameters)
    return "sample_weight" if takes else None


def importances_of(fitted: Fitted) -> np.ndarray | None:
    """One for each input column. On standardised columns, a linear model's squared coefficients serve."""
    model, owners = fitted.estimator, fitted.encoder.owners
    last = model.steps[-1][1] if hasattr(model, "steps") else model
    values = getattr(last, "feature_importances_", None)
    if (
        values is None
        and fitted.code is not None
        and fitted.encoder.form == "one_hot"
        and hasattr(last, "coef_")
    ):
        values = (np.atleast_2d(last.coef_) ** 2).sum(axis=0)
    # A pipeline's steps may have made other columns, or put them in another order.
    if values is None or (
        last is not model and (len(values) != len(owners) or fitted.encoder.form in FRAMES)
    ):
        return None
    return np.bincount(owners, np.asarray(values, float), len(fitted.encoder.kinds))
