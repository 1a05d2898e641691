"""The values that the search may give a parameter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Float:
    """Any number from ``low`` to ``high``. The search tries ``default`` first, or else the middle.

    Examples
    --------
    >>> Float(0.01, 1.0, log=True).first
    0.1
    """

    low: float
    high: float
    log: bool = False
    default: float | None = None

    def __post_init__(self) -> None:
        if not (math.isfinite(self.low) and math.isfinite(self.high) and self.low <= self.high):
            raise ValueError(f"a range runs from low to high, not from {self.low} to {self.high}")
        if self.log and self.low <= 0:
            raise ValueError(f"a logarithmic range starts above 0, not at {self.low}")
        if self.default is not None and not self.low <= self.default <= self.high:
            raise ValueError(f"the default {self.default} lies outside {self.low} to {self.high}")

    @property
    def first(self) -> float:
        if self.default is not None:
            return self.default
        return math.sqrt(self.low * self.high) if self.log else (self.low + self.high) / 2


@dataclass(frozen=True)
class Int(Float):
    """Any whole number from ``low`` to ``high``, both included.

    Examples
    --------
    >>> Int(2, 4).first
    3
    """

    low: int
    high: int
    default: int | None = None

    @property
    def first(self) -> int:
        return round(super().first)


@dataclass(frozen=True)
class Choice:
    """One of the given JSON values. The search tries the first one first.

    Examples
    --------
    >>> Choice(["mlp", "transformer"]).first
    'mlp'
    """

    values: Sequence[Any]

    def __post_init__(self) -> None:
        if isinstance(self.values, str) or not len(self.values):
            raise ValueError("a choice needs a list of at least one value")
        object.__setattr__(self, "values", tuple(self.values))

    @property
    def first(self) -> Any:
        return self.values[0]


Space = Float | Int | Choice
