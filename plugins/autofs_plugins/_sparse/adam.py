"""Adam on a NumPy array. Importing torch's own optimisers takes longer than these fits."""

from __future__ import annotations

import numpy as np


class Adam:
    """Kingma and Ba's update with the usual decay rates."""

    def __init__(self, like: np.ndarray, rate: float) -> None:
        self.rate, self.steps = rate, 0
        self.mean, self.square = np.zeros_like(like), np.zeros_like(like)

    def step(self, gradient: np.ndarray) -> np.ndarray:
        """What to subtract from the parameters."""
        self.steps += 1
        self.mean *= 0.9
        self.mean += 0.1 * gradient
        self.square *= 0.999
        self.square += 0.001 * gradient * gradient
        size = self.rate * (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        return size * self.mean / (np.sqrt(self.square) + 1e-10)
