"""What the simple models predict: the target as one or more tame numbers."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from autofs.plugin import Screen

_MOST_CLASSES = 30


@dataclass(frozen=True, eq=False)
class Outcome:
    """``values`` has a column for each of ``names``: a class's indicator, or the number or its logarithm."""

    values: np.ndarray
    names: list[str]

    @classmethod
    def of(cls, screen: Screen) -> Outcome:
        y, classes = screen.y, screen.context.classes
        if y is None:
            raise ValueError("this representation needs a target")
        if len(classes) > 2:
            commonest = np.argsort(-np.bincount(y, minlength=len(classes)), kind="stable")[:_MOST_CLASSES]
            codes = screen.once("classes", lambda: sorted(commonest.tolist()))
            return cls((y[:, None] == codes).astype(float), [f"rate_of_{classes[code]}" for code in codes])
        name = _spelt(screen.context.target)
        if not classes and y.min() >= 0 and np.median(y) > 0:
            # Prices and counts change by factors, and their few large values would swamp a squared error.
            logged = np.log(y if y.min() > 0 else y + np.median(y) / 10)
            if screen.once("logarithm", lambda: _skew(y) > max(0.9, abs(_skew(logged)))):
                return cls(logged[:, None], [f"log_{name}"])
        return cls(y[:, None].astype(float), [name])


def _skew(values: np.ndarray) -> float:
    return float(np.mean((values - values.mean()) ** 3) / (values.std() ** 3 + 1e-300))


def _spelt(target: str | None) -> str:
    return re.sub(r"\s+", "_", target or "target")
