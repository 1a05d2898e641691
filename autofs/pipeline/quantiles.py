"""Quantiles of a regression, from its errors on held-out rows.

A row's errors are taken to have a spread that is a product of powers: of its prediction's size and, in a forecast, of
the steps ahead and its series' recent variation. The quantiles are those of the held-out errors in that unit,
among rows with predictions of like size. They are in order, so they never cross.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from autofs.language.tree import Column, call
from autofs.sources.sources import Sources

# Each group of like predictions has about so many rows beyond its outermost quantile.
_TAIL_ROWS, _MOST_GROUPS = 40, 5
# The powers are drawn towards 0 as if by so many rows.
_PRIOR_ROWS = 10
_FEWEST_STEPS = 12
# This share of a size's mean is added before its logarithm is taken, since it may be 0.
_FLOOR = 0.01


@dataclass(frozen=True, eq=False)
class Quantiles:
    """``errors`` has a row for each group that the ``edges`` of predictions part, and a column for each of ``levels``.

    The sizes have ``floors``, and their logarithms are kept to the held-out rows' ``ranges``.
    """

    levels: Sequence[float]
    floors: np.ndarray
    ranges: np.ndarray
    powers: np.ndarray
    edges: np.ndarray
    errors: np.ndarray
    lowest: float | None

    @classmethod
    def fit(
        cls,
        levels: Sequence[float],
        y: np.ndarray,
        prediction: np.ndarray,
        sizes: np.ndarray,
        lowest: float | None,
    ) -> Quantiles:
        floors = np.array([_FLOOR * np.median(one[one > 0]) if (one > 0).any() else 1.0 for one in sizes.T])
        logs, off = np.log(sizes + floors), y - prediction
        ranges = np.quantile(logs, [0, 0.5, 1], axis=0)
        x, size = logs - logs.mean(axis=0), np.abs(off)
        # First each error's spread is guessed, so that one of exactly 0 has a logarithm in its own scale.
        spread = np.full(len(y), size.mean() or 1.0)
        for _ in range(4):
            target = np.log(size + 0.2 * spread)
            powers = np.linalg.solve(
                x.T @ x + _PRIOR_ROWS * np.eye(x.shape[1]), x.T @ (target - target.mean())
            )
            spread = np.exp(x @ powers + target.mean())
        scaled = off / np.exp((logs - ranges[1]) @ powers)
        count = int(np.clip(len(y) * min(levels[0], 1 - levels[-1]) / _TAIL_ROWS, 1, _MOST_GROUPS))
        edges = np.unique(np.quantile(prediction, np.arange(1, count) / count, method="lower"))
        edges = edges[edges < prediction.max()]
        groups = np.searchsorted(edges, prediction)
        # Of n errors, the k-th smallest lies above a new one with the chance k / (n + 1).
        errors = [
            np.quantile(scaled[groups == one], levels, method="weibull") for one in range(len(edges) + 1)
        ]
        return cls(list(levels), floors, ranges, powers, edges, np.array(errors), lowest)

    def around(self, prediction: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """A column for each level."""
        logs = np.log(sizes + self.floors).clip(self.ranges[0], self.ranges[2] + 1)
        spread = np.exp((logs - self.ranges[1]) @ self.powers)
        values = prediction[:, None] + spread[:, None] * self.errors[np.searchsorted(self.edges, prediction)]
        return values if self.lowest is None else np.maximum(values, self.lowest)

    @property
    def names(self) -> list[str]:
        return [f"quantile_{level:g}" for level in self.levels]


def sizes_of(prediction: np.ndarray, rows: pl.DataFrame, sources: Sources) -> np.ndarray:
    """What the spread of typed rows' errors may follow, in columns."""
    sizes = [np.abs(prediction)]
    if panel := sources.panel:
        steps = max(_FEWEST_STEPS, panel.horizon)
        nodes = [call("steps_ahead", Column(panel.time)), call("recent_std", Column(panel.target), steps)]
        ahead, variation = map(sources.values(rows, nodes).__getitem__, nodes)
        # A new series may vary by as much as it is forecast to be.
        sizes += [ahead.to_numpy(), np.where(variation.is_null(), sizes[0], variation.to_numpy())]
    return np.column_stack(sizes)
