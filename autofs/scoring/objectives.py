"""What a model should minimise so that it scores well on a metric."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import numpy as np

Name = Literal["log_loss", "squared", "absolute", "quantile", "poisson", "tweedie"]


@dataclass(frozen=True)
class Objective:
    """``parameter`` is the quantile, or Tweedie's power.

    With ``in_logs`` it is taken of ``log(1 + y)``, and with ``relative`` each row's error is divided by its target.
    The core does both before an evaluator sees the rows.
    """

    name: Name = "squared"
    parameter: float = 0.0
    in_logs: bool = False
    relative: bool = False

    @property
    def quantile(self) -> float | None:
        return {"absolute": 0.5, "quantile": self.parameter}.get(self.name)

    @property
    def has_log_link(self) -> bool:
        """It needs a target of at least 0, and predicts the logarithm of its mean."""
        return self.name in ("poisson", "tweedie")

    def in_scale(self) -> Objective:
        """For a target that was shifted, divided or put in logarithms already, and may be negative."""
        return Objective() if self.has_log_link else replace(self, in_logs=False, relative=False)

    def weights(self, y: np.ndarray, own: np.ndarray | None) -> np.ndarray | None:
        if not self.relative:
            return own
        weights = (1 if own is None else own) / abs(y).clip(1e-12)
        return weights / weights.mean()

    def losses(self, off: np.ndarray) -> np.ndarray:
        """Of targets less their predictions: the pinball loss under a quantile, and else the square."""
        import numpy as np

        return np.maximum(level * off, (level - 1) * off) if (level := self.quantile) else off**2

    def best_constant(self, y: np.ndarray, weights: np.ndarray | None) -> float:
        import numpy as np

        if self.in_logs:
            return float(np.expm1(np.average(np.log1p(y), weights=weights)))
        if self.quantile is None:
            return float(np.average(y, weights=weights))
        return float(np.quantile(y, self.quantile, weights=self.weights(y, weights), method="inverted_cdf"))
