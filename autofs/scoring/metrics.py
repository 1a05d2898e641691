"""Every metric as a loss that is 0 at best, so that a gain is always ``1 - loss / raw loss``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from autofs.terms import HIGHER_IS_BETTER

BLOCKS = 40

Weighted = Callable[[np.ndarray], float]


@dataclass(frozen=True)
class Score:
    """The loss on one split, the loss with each block left out, and the number of blocks that held rows."""

    loss: float
    without: Sequence[float]
    blocks: int


def shown(metric: str, loss: float) -> float:
    """The metric's own value, such as an AUROC of 0.9 for a loss of 0.1."""
    return 1 - loss if metric in HIGHER_IS_BETTER else loss


def score(
    metric: str, y: np.ndarray, prediction: np.ndarray, block: np.ndarray, weights: np.ndarray | None = None
) -> Score:
    weights = np.ones(len(y)) if weights is None else weights
    loss_of = _loss(metric, y, prediction)
    loss, used = loss_of(weights), np.unique(block)
    without = [loss] * BLOCKS
    for left_out in used:
        rest = weights * (block != left_out)
        without[left_out] = loss_of(rest) if rest.any() else loss
    return Score(loss, without, len(used))


def _loss(metric: str, y: np.ndarray, prediction: np.ndarray) -> Weighted:
    if metric == "auroc":
        classes = [1] if prediction.shape[1] == 2 else range(prediction.shape[1])
        curves = [_auroc(y == code, prediction[:, code]) for code in classes]
        return lambda w: 1 - float(np.mean([a for curve in curves if (a := curve(w)) is not None] or [0.5]))
    if metric in ("acc", "nmi"):
        return _cluster_loss(metric, y, prediction.reshape(len(y), -1).astype(int))
    if metric == "log_loss":
        rows = -np.log(np.clip(prediction[np.arange(len(y)), y], 1e-12, 1))
    elif metric == "accuracy":
        rows = (prediction.argmax(axis=1) != y).astype(float)
    elif metric == "mae":
        rows = np.abs(prediction - y)
    else:
        rows = ((prediction - y) ** 2).reshape(len(y), -1).mean(axis=1)
    power = 0.5 if metric == "rmse" else 1
    return lambda w: float((np.sum(rows * w) / np.sum(w)) ** power)


def _auroc(positive: np.ndarray, scores: np.ndarray) -> Callable[[np.ndarray], float | None]:
    _, rank = np.unique(scores, return_inverse=True)

    def area(weights: np.ndarray) -> float | None:
        hits, misses = np.bincount(rank, weights * positive), np.bincount(rank, weights * ~positive)
        pairs = hits.sum() * misses.sum()
        return float(np.sum(hits * (misses.cumsum() - misses / 2)) / pairs) if pairs else None

    return area


def _cluster_loss(metric: str, y: np.ndarray, restarts: np.ndarray) -> Weighted:
    from scipy.optimize import linear_sum_assignment
    from scipy.special import entr

    size = int(max(y.max(), restarts.max())) + 1

    def agreement(joint: np.ndarray) -> float:
        if metric == "acc":
            return joint[linear_sum_assignment(joint, maximize=True)].sum()
        labels, clusters = entr(joint.sum(axis=1)).sum(), entr(joint.sum(axis=0)).sum()
        return (labels + clusters - entr(joint).sum()) / max(np.sqrt(abs(labels * clusters)), 1e-12)

    def loss(weights: np.ndarray) -> float:
        tables = (
            np.bincount(y * size + found, weights, size * size).reshape(size, size) for found in restarts.T
        )
        return 1 - float(np.mean([agreement(table / weights.sum()) for table in tables]))

    return loss
