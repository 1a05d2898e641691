"""The target's transform: the scale that the model sees it in.

The model learns ``(target - base) / level``, or ``log(1 + target) - log(1 + base)``. ``autofs.language.marks`` tells
how formulas name the base and the level.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from autofs.language.marks import is_mark
from autofs.language.printing import formula
from autofs.language.tree import Call, Column, Expression

# The marks' values, by name.
Marks = pl.DataFrame | Mapping[str, Sequence[float | None]]


@dataclass(frozen=True)
class TargetTransform:
    """``base`` and ``level`` name features. No prediction is below ``lowest``."""

    base: str | None = None
    level: str | None = None
    log: bool = False
    lowest: float | None = None

    @classmethod
    def marked_in(cls, features: Mapping[str, Expression]) -> "TargetTransform":
        names = {node.op: name for name, node in features.items() if isinstance(node, Call) and is_mark(node)}
        if "log_shift_by" in names:
            return cls(names["log_shift_by"], log=True)
        return cls(names.get("shift_by"), names.get("scale_by"))

    @property
    def names(self) -> list[str]:
        return [name for name in (self.base, self.level) if name is not None]

    @property
    def changes_target(self) -> bool:
        return self.log or bool(self.names)

    @property
    def unmarked(self) -> "TargetTransform":
        """For a model that lacks the base and the level."""
        return TargetTransform(lowest=self.lowest) if self.names else self

    def described(self, target: str) -> dict[str, object]:
        """For ``summary.json``. ``formula`` is what the model learns, and ``inverse`` gives the target back."""
        y, base, level = (formula(Column(name)) if name else "" for name in (target, self.base, self.level))
        if self.log:
            learned, inverse = f"log(1 + {y})", "exp(prediction) - 1"
            if base:
                learned, inverse = f"{learned} - log(1 + {base})", f"exp(prediction) * (1 + {base}) - 1"
        else:
            learned, inverse = f"{y} - {base}" if base else y, "prediction"
            if level:
                learned, inverse = f"({learned}) / {level}", f"{inverse} * {level}"
            inverse += f" + {base}" if base else ""
        return {**vars(self), "formula": learned, "inverse": inverse}

    def scaled(self, y: np.ndarray, features: pl.DataFrame) -> np.ndarray:
        base, level = self._values(features)
        return np.log1p(np.maximum(y, 0)) - np.log1p(base) if self.log else (y - base) / level

    def restored(self, scaled: np.ndarray, features: Marks) -> np.ndarray:
        base, level = self._values(features)
        y = np.expm1(scaled + np.log1p(base)) if self.log else base + level * scaled
        return y if self.lowest is None else np.maximum(y, self.lowest)

    def weights(
        self, own: np.ndarray | None, y: np.ndarray, features: pl.DataFrame, is_squared: bool
    ) -> np.ndarray | None:
        """With these, the error in the scaled target is in proportion to the error in the user's units."""
        base, level = self._values(features)
        if self.log and is_squared:
            from scipy.special import exprel

            # A mean of logarithms is too low, unless each is weighed by the slope from its base to its target.
            slope = exprel(self.scaled(y, features))
            weights = slope if own is None else slope * own * (1 + base) ** 2
        elif self.level is None and (own is None or not self.log):
            return own
        else:
            weights = (1 + base if self.log else level) ** (2 if is_squared else 1) * (
                np.ones(len(y)) if own is None else own
            )
        return weights / weights.mean()

    def _values(self, features: Marks) -> tuple[np.ndarray, np.ndarray]:
        """A missing base counts as 0, and a level that is missing or not above 0 as 1."""
        base, level = (
            np.zeros(1) if name is None else np.nan_to_num(np.asarray(features[name], float))
            for name in (self.base, self.level)
        )
        return np.maximum(base, 0) if self.log else base, np.where(level > 0, level, 1.0)
