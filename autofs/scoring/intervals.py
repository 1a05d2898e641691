"""The gain of one pipeline over another, with its standard error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autofs.scoring.metrics import Score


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
    """How much the gain moves from one fit to the next: its spread over splits, less what their test rows explain."""
    gains = [gain([new], [old]) for new, old in zip(challenger, reference, strict=True)]
    excess = np.var([one.value for one in gains], ddof=1) - np.mean([one.error**2 for one in gains])
    return max(float(excess), 0.0) ** 0.5
