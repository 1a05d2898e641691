"""Adam on a NumPy array, for fits that take less time than importing torch's. See ``benchmarks.libraries``."""

from __future__ import annotations

import numpy as np


class Adam:
    """Kingma and Ba's update. Each row of the parameters counts its own steps, so a step may move only some."""

    def __init__(self, like: np.ndarray, rate: float, beta2: float = 0.999) -> None:
        self.rate, self.beta2 = float(rate), beta2
        self.steps = np.zeros((len(like), *[1] * (like.ndim - 1)), like.dtype)
        self.mean, self.square = np.zeros_like(like), np.zeros_like(like)

    def step(self, gradient: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """What to subtract from these rows of the parameters."""
        steps, mean, square = self.steps[rows] + 1, self.mean[rows], self.square[rows]
        # Without a floor, the moments of an idle weight decay to subnormal numbers, on which arithmetic crawls.
        gradient = gradient + 1e-17
        mean += 0.1 * (gradient - mean)
        square += (1 - self.beta2) * (gradient * gradient - square)
        self.steps[rows], self.mean[rows], self.square[rows] = steps, mean, square
        return (
            self.rate * np.sqrt(1 - self.beta2**steps) / (1 - 0.9**steps) * mean / (np.sqrt(square) + 1e-10)
        )
