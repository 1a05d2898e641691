"""Trained networks applied to a table, in NumPy and float64: no torch, and the same result in any batch."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from autofs_plugins.switchtab import network
from autofs_plugins.switchtab.columns import BLOCK_CELLS, Coding
from autofs_plugins.switchtab.network import Weights


def block_rows(weights: Weights, coding: Coding) -> int:
    """How many rows go through a network at once. Attention grows with the square of the columns."""
    if "position" in weights:
        return max(8, BLOCK_CELLS // (4 * coding.width * max(coding.width, 48)))
    return int(np.clip(BLOCK_CELLS // coding.width, 16, 2_048))


def run(
    weights: Weights, frame: pl.DataFrame, coding: Coding, part: str, blend: np.ndarray | None = None
) -> np.ndarray:
    """One row of outputs for each row of the frame: the members' outputs times ``blend``, summed."""
    size = block_rows(weights, coding)
    result = np.empty((frame.height, weights["predict.bias" if part == "head" else f"{part}.bias"].shape[1]))
    for start in range(0, frame.height, size):
        cells = network.network_input(coding.encode(frame.slice(start, size)), coding)
        outputs = network.infer(weights, cells, part)
        result[start : start + size] = (outputs[0] if blend is None else np.tensordot(blend, outputs, 1)).T
    return result


@dataclass(frozen=True)
class Head:
    """Supervised networks. A row of ``targets`` is a member's target centre and scale, and its row count."""

    weights: Weights
    targets: np.ndarray

    @staticmethod
    def join(heads: list[Head]) -> Head:
        return Head(network.stack([h.weights for h in heads]), np.concatenate([h.targets for h in heads]))

    def member(self, index: int) -> Head:
        return Head(network.members_of(self.weights, [index]), self.targets[[index]])

    def output(self, frame: pl.DataFrame, coding: Coding) -> np.ndarray:
        """The mean logits or prediction. With folds in time, members that saw more rows count for more."""
        centre, scale, rows = self.targets.T
        share = rows / rows.sum()
        result = run(self.weights, frame, coding, "head", share * scale)
        result += share @ centre
        return result
