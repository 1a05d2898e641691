"""The scale that the model sees the target in.

A block of formulas may mark one feature as the target's base, with ``shift_by`` or ``log_shift_by``, and one as its
level, with ``scale_by``. The model then learns ``(target - base) / level``, or ``log(1 + target) - log(1 + base)``.
``relative(x)`` puts a feature in the same scale. With no mark it is ``x``.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from autofs.language.tree import Call, Expression, call

MARKS = {"shift_by": "target_base", "log_shift_by": "target_base", "scale_by": "target_level"}


def is_mark(node: Expression) -> bool:
    return isinstance(node, Call) and node.op in MARKS


def spelt_out(nodes: Sequence[Expression]) -> list[Expression]:
    """The expressions without marks, and with ``relative`` in terms of the marked ones among them."""
    marked = {node.op: node.args[0] for node in nodes if isinstance(node, Call) and node.op in MARKS}

    def logarithm(node: Expression) -> Expression:
        return call("log", call("add", node, 1))

    def spelt(node: Expression) -> Expression:
        if not isinstance(node, Call):
            return node
        if node.op not in (*MARKS, "relative"):
            return Call(node.op, tuple(map(spelt, node.args)))
        value = spelt(node.args[0])
        if node.op != "relative":
            return value
        if "log_shift_by" in marked:
            return call("subtract", logarithm(value), logarithm(marked["log_shift_by"]))
        value = call("subtract", value, marked["shift_by"]) if "shift_by" in marked else value
        return call("divide", value, marked["scale_by"]) if "scale_by" in marked else value

    return [spelt(node) for node in nodes]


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

    def scaled(self, y: np.ndarray, features: pl.DataFrame) -> np.ndarray:
        base, level = self._values(features)
        return np.log1p(np.maximum(y, 0)) - np.log1p(base) if self.log else (y - base) / level

    def restored(self, scaled: np.ndarray, features: pl.DataFrame) -> np.ndarray:
        base, level = self._values(features)
        y = np.expm1(scaled + np.log1p(base)) if self.log else base + level * scaled
        return y if self.lowest is None else np.maximum(y, self.lowest)

    def weights(self, own: np.ndarray | None, features: pl.DataFrame, is_squared: bool) -> np.ndarray | None:
        """With these, the error in the scaled target is in proportion to the error in the user's units."""
        if self.level is None:
            return own
        weights = self._values(features)[1] ** (2 if is_squared else 1) * (1 if own is None else own)
        return weights / weights.mean()

    def _values(self, features: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """A missing base counts as 0, and a level that is missing or not above 0 as 1."""
        base, level = (
            np.zeros(features.height) if name is None else np.nan_to_num(features.get_column(name).to_numpy())
            for name in (self.base, self.level)
        )
        return np.maximum(base, 0) if self.log else base, np.where(level > 0, level, 1.0)
