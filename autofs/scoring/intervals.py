"""The gain of one pipeline over another, its standard error, and the verdict's interval.

The standard error comes from a paired jackknife: the test rows are cut into blocks, and each is left out in turn.
That serves AUROC as well as means over rows, and keeps a group or a stretch of time together.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from autofs.scoring.metrics import Score

CONFIDENCE = 0.95
# Other training rows give other models, so the variance grows by the ratio of test to training rows, as in
# Nadeau and Bengio's corrected t-test.
_TRAINING_VARIANCE = 0.25
# The raw model finds more or less of a real pattern with each fit, so a gain g varies by this share of g(1 - g).
# Without it, the intervals of large gains in benchmarks.calibration are too narrow.
_GAIN_SPREAD = 0.2


@dataclass(frozen=True)
class Gain:
    value: float
    error: float
    blocks: int


def gain(challenger: Sequence[Score], reference: Sequence[Score]) -> Gain:
    """The relative fall in loss, over the splits that both have, with its standard error."""
    count = min(len(challenger), len(reference))
    new, old = (
        np.mean([[part.loss, *part.without] for part in scores[:count]], axis=0)
        for scores in (challenger, reference)
    )
    # Against a perfect reference, any error counts as a loss of 100%.
    gains = (old - new) / np.where(old > 0, old, np.maximum(new, 1e-300))
    blocks = max(part.blocks for part in challenger[:count])
    variance = (blocks - 1) / blocks * np.sum((gains[1:] - gains[0]) ** 2)
    return Gain(float(gains[0]), float(np.sqrt(variance)), blocks)


def training_error(challenger: Sequence[Score], reference: Sequence[Score]) -> float:
    """The gain's spread over like folds, less what their test rows explain. It is 0 unless the excess is significant.

    More rows need not shrink it: on a long plateau of the loss, early stopping ends some fits and lets others pass.
    """
    from scipy.special import chdtri

    gains = [gain([new], [old]) for new, old in zip(challenger, reference, strict=True)]
    if not (freedom := len(gains) - 1):
        return 0.0
    spread, explained = np.var([one.value for one in gains], ddof=1), np.mean([one.error**2 for one in gains])
    is_significant = freedom * spread > chdtri(freedom, 1 - CONFIDENCE) * explained
    return float(spread - explained) ** 0.5 if is_significant else 0.0


def gains_by_split(challenger: Sequence[Score], reference: Sequence[Score]) -> list[float]:
    return [gain([new], [old]).value for new, old in zip(challenger, reference, strict=True)]


def across_periods(found: Gain, bounds: tuple[float, float], earlier: Sequence[float]) -> tuple[float, float]:
    """An interval, widened to hold the lasting gain if each period has a shock.

    ``earlier`` are other periods' gains.
    """
    from scipy.special import stdtrit

    if not earlier:
        return bounds
    gains = np.array([found.value, *earlier])
    reach = float(stdtrit(len(earlier), (1 + CONFIDENCE) / 2) * gains.std(ddof=1) / len(gains) ** 0.5)
    return min(bounds[0], float(gains.mean()) - reach), min(1.0, max(bounds[1], float(gains.mean()) + reach))


def mean_and_spread(repeats: Sequence[Score]) -> tuple[Score, float]:
    """Of like models on the same test rows: their mean score, and their losses' standard deviation as a share of it."""
    losses = np.array([[one.loss, *one.without] for one in repeats])
    loss, *without = losses.mean(axis=0).tolist()
    spread = float(losses[:, 0].std(ddof=1)) / loss if len(repeats) > 1 and loss else 0.0
    return replace(repeats[0], loss=loss, without=without), spread


def interval(found: Gain, training: float = 0.0, confidence: float = CONFIDENCE) -> tuple[float, float]:
    """The true gains of the refitted pipeline that would not make the holdout's gain unlikely."""
    from scipy.special import stdtrit

    quantile = float(stdtrit(max(found.blocks - 1, 1), (1 + confidence) / 2))
    variance = (1 + _TRAINING_VARIANCE) * found.error**2 + training**2
    bounds = np.full(2, found.value)
    # Each bound is tested by its own spread, as in Wilson's interval. The iteration contracts.
    share = min(_GAIN_SPREAD, 0.5 / quantile)
    for _ in range(40):
        true = bounds.clip(0, 1)
        margins = quantile * np.sqrt(variance + (share * true * (1 - true)) ** 2)
        bounds = found.value + margins * [-1, 1]
    return float(bounds[0]), min(1.0, float(bounds[1]))
