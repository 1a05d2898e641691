"""Adam on a NumPy array. Importing torch's own optimisers takes longer than these fits."""

from __future__ import annotations

import numpy as np


class Adam:
    """Kingma and Ba's update with the usual decay rates. Each row of the parameters keeps its own clock."""

    def __init__(self, like: np.ndarray, rate: float) -> None:
        self.rate, self.steps = float(rate), np.zeros_like(like[:, :1])
        self.mean, self.square = np.zeros_like(like), np.zeros_like(like)

    def step(self, gradient: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """What to subtract from these rows of the parameters."""
        steps = self.steps[rows] = self.steps[rows] + 1
        mean = self.mean[rows] = 0.9 * self.mean[rows] + 0.1 * gradient
        square = self.square[rows] = 0.999 * self.square[rows] + 0.001 * gradient * gradient
        return self.rate * np.sqrt(1 - 0.999**steps) / (1 - 0.9**steps) * mean / (np.sqrt(square) + 1e-10)
