"""The first frequencies of the periodic embeddings, from histograms of a member's own labelled rows.

A latitude needs fine waves and a smooth column overfits with them, and training moves a frequency too
slowly to find out. So each column starts at the resolution of the histogram that best explains the target.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

COLUMN_WAVES = 8
JOINT_WAVES = 32
LOWEST, SMOOTH, HIGHEST = 0.5, 2.0, 200.0
RESOLUTIONS = (4, 8, 16, 32, 64, 128, 256)
# What a bin must add to twice the log-likelihood. Both are above Akaike's 2, to prefer smooth waves.
COLUMN_PENALTY, PAIR_PENALTY = 30.0, 3.0
PAIR_CANDIDATES = 8
COARSE_GRIDS, FINE_GRIDS = (8, 16), (32, 64)
GENTLE = 0.2


@dataclass(frozen=True)
class Detail:
    """Each column's highest frequency: alone, and in the pair, if any, that maps the target finely."""

    alone: np.ndarray
    paired: np.ndarray

    @staticmethod
    def smooth(columns: int) -> Detail:
        return Detail(np.full(columns, SMOOTH), np.zeros(columns))


def measure_detail(numbers: np.ndarray, target: np.ndarray, classes: int) -> Detail:
    span = np.ptp(numbers, axis=1).astype(float)
    span[span == 0] = np.inf
    unit = (numbers - numbers.min(axis=1, keepdims=True)) / span[:, None]
    finest = np.minimum(unit * RESOLUTIONS[-1], RESOLUTIONS[-1] - 1).astype(int)

    def scores(columns: list[int], sides: tuple[int, ...], penalty: float) -> list[float]:
        grids = (
            np.ravel_multi_index(tuple(finest[columns] * side // RESOLUTIONS[-1]), [side] * len(columns))
            for side in sides
        )
        return [_histogram_score(where, target, classes, penalty) for where in grids]

    single = np.array([scores([column], RESOLUTIONS, COLUMN_PENALTY) for column in range(len(numbers))])
    bins = np.take(RESOLUTIONS, single.argmax(axis=1))
    alone, paired = np.clip(np.pi * bins / span / 2, SMOOTH, HIGHEST), np.zeros(len(numbers))
    best_lead = 0.0
    # A column with few values needs no plane waves: the layers can tell its values apart.
    continuous = [i for i in np.argsort(-bins, kind="stable") if len(np.unique(finest[i])) > FINE_GRIDS[-1]]
    for pair in map(list, combinations(continuous[:PAIR_CANDIDATES], 2)):
        fine = scores(pair, FINE_GRIDS, PAIR_PENALTY)
        lead = max(fine) - max(*scores(pair, COARSE_GRIDS, PAIR_PENALTY), single[pair].max(), 0)
        if lead > best_lead:
            best_lead, paired = lead, np.zeros(len(numbers))
            paired[pair] = np.clip(1.5 * np.pi * FINE_GRIDS[np.argmax(fine)] / span[pair], SMOOTH, HIGHEST)
    return Detail(alone, paired)


def _histogram_score(where: np.ndarray, target: np.ndarray, classes: int, penalty: float) -> float:
    """The penalised likelihood of one mean for each bin, against one mean for all rows."""
    sizes, rows = np.bincount(where), len(target)
    if classes:
        codes = target.astype(int)
        sums = np.bincount(where * classes + codes, minlength=len(sizes) * classes).reshape(-1, classes)
        squares = float(rows)
    else:
        sums, squares = np.bincount(where, target)[:, None], float(np.square(target, dtype=float).sum())
    within = squares - ((sums**2).sum(axis=1) / np.maximum(sizes, 1)).sum()
    overall = squares - (sums.sum(axis=0) ** 2).sum() / rows
    left = max(within / overall, 1e-3) if overall > 0 else 1.0
    return float(-rows * np.log(left) - penalty * np.count_nonzero(sizes))


def column_frequencies(detail: Detail, rng: np.random.Generator) -> np.ndarray:
    """Of shape (columns, waves), spread evenly on a logarithmic scale."""
    spread = np.geomspace(LOWEST, detail.alone, COLUMN_WAVES).T
    return spread * rng.uniform(0.8, 1.2, spread.shape)


def joint_frequencies(detail: Detail, rng: np.random.Generator) -> np.ndarray:
    """Of shape (waves, columns): plane waves across the fine pair, or else gentle ones across all columns."""
    directions = rng.normal(size=(JOINT_WAVES, len(detail.paired)))
    if detail.paired.any():
        return directions * detail.paired * np.geomspace(0.1, 1, JOINT_WAVES)[:, None]
    return directions * GENTLE / np.sqrt(len(detail.paired))
