"""How much of a target's variation a grouping of the rows explains, and whether that could be luck."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from autofs.terms import Task

# Rarer classes count as one.
_MAX_CLASSES = 50


@dataclass(frozen=True)
class Variation:
    """The target as values to be averaged: floats, or one indicator for each class."""

    values: np.ndarray
    classes: int  # 0 for regression
    spread: float  # the squared error of always predicting the mean

    @classmethod
    def of(cls, y: np.ndarray, task: Task) -> "Variation":
        if task == "regression":
            # Ranks, so that a few extreme values neither hide a leak nor feign one.
            ranks = pl.Series(y).rank().to_numpy()
            ranks = ranks - ranks.mean()
            return cls(ranks, 0, float(ranks @ ranks))
        _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        codes = np.minimum(np.argsort(np.argsort(-counts, kind="stable"))[codes], _MAX_CLASSES - 1)
        counts = np.bincount(codes)
        return cls(codes, len(counts), len(y) - float(counts @ counts) / len(y))

    def explained(self, levels: np.ndarray) -> float:
        """The R² of predicting each row from the other rows of its level. It is 0 or less on noise."""
        if not self.spread:
            return 0.0
        sizes = np.bincount(levels)
        height, shared = len(levels), sizes > 1
        if self.classes:
            cells = np.bincount(levels * self.classes + self.values, minlength=len(sizes) * self.classes)
            cells = cells.reshape(-1, self.classes)[shared]
            within = sizes[shared] - (cells * cells).sum(axis=1) / sizes[shared]
            prior = np.bincount(self.values) / height
            alone = self.values[~shared[levels]]
            error = float((1 - 2 * prior[alone] + prior @ prior).sum())
        else:
            sums, squares = np.bincount(levels, self.values), np.bincount(levels, self.values**2)
            within = squares[shared] - sums[shared] ** 2 / sizes[shared]
            error = float(squares[~shared].sum())
        error += float(within @ (sizes[shared] / (sizes[shared] - 1)) ** 2)
        return 1 - error / self.spread

    def beyond_chance(self, explained: float, levels: np.ndarray, tests: int) -> bool:
        """Whether so good a fit is unlikely to turn up by luck in any of `tests` columns."""
        # Twice the log likelihood ratio, against a bound on the tail of its chi-squared distribution.
        height, groups = len(levels), max(1, int((np.bincount(levels) > 1).sum()) - 1)
        if self.classes:
            counts = np.bincount(self.values)
            evidence = 2 * explained * float(counts @ np.log(height / counts))
        else:
            evidence = -height * float(np.log(max(1 - explained, 1e-3)))
        surprise = float(np.log(1000 * tests))
        return evidence > 2 * surprise + 2 * (groups * surprise) ** 0.5


def sample_rows(y: np.ndarray, task: Task, size: int) -> np.ndarray:
    """Rows in their order, with enough of each rare class to judge by."""
    if len(y) <= size:
        return np.arange(len(y))
    chance = np.full(len(y), size / len(y))
    if task != "regression":
        codes = y.astype(np.int64)
        counts = np.bincount(codes)
        chance = np.maximum(chance, min(50, size / len(counts)) / counts[codes])
    return np.flatnonzero(np.random.default_rng(0).random(len(y)) < chance)


def ordered_levels(values: np.ndarray, target: Variation) -> tuple[np.ndarray, np.ndarray]:
    """Group equal values, and cut the range into bins that part no equal values. Level 0 is for missing."""
    height = len(values)
    order = np.argsort(values)
    ordered = values[order]
    known = height - int(np.isnan(ordered).sum())
    starts = np.ones(height, bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    first = np.maximum.accumulate(np.arange(height) * starts)
    bins = first * min(256, max(4, int(2 * height**0.5), 0 if not target.classes else height // 20)) // height
    if target.classes == 2 and known:
        # One more cut where it parts the classes best, or a rare class would share its bin with the other.
        lead = np.cumsum(target.values[order[:known]] - target.values.mean())
        bins = bins + (first > np.abs(lead).argmax())
    exact, ranges = np.zeros(height, np.int64), np.zeros(height, np.int64)
    exact[order[:known]], ranges[order[:known]] = np.cumsum(starts[:known]), bins[:known] + 1
    return exact, ranges
