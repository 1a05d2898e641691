"""The values that a parameter may take, with a message for those that it may not."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from autofs.plugin import UserError


@dataclass(frozen=True)
class Limit:
    wanted: str
    holds: Callable[[Any], bool]

    def __or__(self, other: Limit) -> Limit:
        return Limit(
            f"{self.wanted}, or {other.wanted}", lambda value: self.holds(value) or other.holds(value)
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def one_of(*values: Any) -> Limit:
    return Limit(" or ".join(map(repr, values)), lambda value: np.isscalar(value) and value in values)


def whole(least: int) -> Limit:
    return Limit(
        f"a whole number from {least}",
        lambda value: _is_number(value) and value >= least and isinstance(value, Integral),
    )


UNSET = Limit("leave it out", lambda value: value is None)
COUNT = whole(1)
NOT_NEGATIVE = Limit("a number from 0", lambda value: _is_number(value) and value >= 0)
POSITIVE = Limit("a number above 0", lambda value: _is_number(value) and value > 0)
SHARE = Limit("a number from 0 to 1", lambda value: _is_number(value) and 0 <= value <= 1)


def check_limits(estimator: Any, limits: Mapping[str, Limit]) -> None:
    """Raise a ``UserError`` for the first of the estimator's parameters that is outside its limit."""
    for name, value in estimator.get_params(deep=False).items():
        if name in limits and not limits[name].holds(value):
            raise UserError(
                f"{type(estimator).__name__}: set {name} to {limits[name].wanted}, not {value!r}."
            )
