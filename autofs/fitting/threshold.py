"""The probability from which the positive class is predicted, tuned for a metric of labels."""

from __future__ import annotations

import numpy as np
import polars as pl

from autofs.scoring.metrics import Metric

# The best of single thresholds is mostly luck, so each is judged by the mean of this many neighbours.
_CANDIDATES, _NEIGHBOURS = 25, 5


def best_threshold(
    metric: Metric, y: np.ndarray, chances: np.ndarray, weights: np.ndarray | None, rows: pl.DataFrame
) -> float:
    """``chances`` are out-of-fold. The candidates are spread over each class's own, however rare it is."""
    shares = np.linspace(0, 1, _CANDIDATES)
    spread = (np.quantile(chances[y == code], shares) for code in np.unique(y))
    candidates = np.unique(np.concatenate([*spread, [0.0, 0.5, 1.0]]))
    weights = np.ones(len(y)) if weights is None else weights
    losses = np.array([metric.loss_of(y, decided(chances, one), rows)(weights) for one in candidates])
    losses = np.nan_to_num(losses, nan=np.nanmax(losses))
    smooth = np.convolve(np.pad(losses, _NEIGHBOURS // 2, "edge"), np.ones(_NEIGHBOURS), "valid")
    return (
        0.5 if losses[candidates == 0.5][0] <= losses[smooth.argmin()] else float(candidates[smooth.argmin()])
    )


def decided(chances: np.ndarray, threshold: float) -> np.ndarray:
    """Probabilities of 0 and 1 for both classes."""
    return np.eye(2)[(chances > threshold).astype(int)]
