"""The values that a parameter may take, with a message for those that it may not."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from autofs.plugin import UserError


@dataclass(frozen=True)
class Limit:
    wanted: str
    holds: Callable[[Any], bool]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool) and math.isfinite(value)


def one_of(*values: Any) -> Limit:
    return Limit(" or ".join(map(repr, values)), lambda value: np.isscalar(value) and value in values)


WHOLE = Limit("a whole number from 0", lambda v: _is_number(v) and isinstance(v, Integral) and int(v) >= 0)
COUNT = Limit("a whole number from 1", lambda value: WHOLE.holds(value) and value >= 1)
COUNT_OR_NONE = Limit(f"{COUNT.wanted}, or leave it out", lambda value: value is None or COUNT.holds(value))
POSITIVE = Limit("a number above 0", lambda value: _is_number(value) and value > 0)
SHARE = Limit("a number above 0 and at most 1", lambda value: POSITIVE.holds(value) and value <= 1)

_COMMON = {
    "k": COUNT,
    "n_components": COUNT_OR_NONE,
    "n_neighbors": COUNT,
    "scale": one_of("auto", True, False),
    "density": SHARE,
    "penalty": POSITIVE,
    "tol": POSITIVE,
    "max_iter": COUNT,
}


def check_limits(estimator: BaseEstimator, own: Mapping[str, Limit]) -> None:
    """Check the parameters that the estimators share, and those in ``own``."""
    limits = {**_COMMON, **own}
    for name, value in estimator.get_params(deep=False).items():
        if name in limits and not limits[name].holds(value):
            raise UserError(
                f"{type(estimator).__name__}: set {name} to {limits[name].wanted}, not {value!r}."
            )
