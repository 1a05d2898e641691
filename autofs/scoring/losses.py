"""The bundled losses. Each takes targets and predictions once, and then gives the loss under any weights of the rows.

Classes are codes, and their predictions have a column for each. With more than two classes, AUROC, average precision
and F1 are the mean of each class against the rest.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

Weighted = Callable[[np.ndarray], float]
# A class's score under the weights, or None if the rows do not give it one.
OfClass = Callable[[np.ndarray], float | None]


def log_loss(y: np.ndarray, prediction: np.ndarray) -> Weighted:
    return _mean(-np.log(np.clip(prediction[np.arange(len(y)), y], 1e-12, 1)))


def brier(y: np.ndarray, prediction: np.ndarray) -> Weighted:
    squares = (prediction - (y[:, None] == np.arange(prediction.shape[1]))) ** 2
    return _mean(squares[:, 1] if prediction.shape[1] == 2 else squares.sum(axis=1))


def error_rate(y: np.ndarray, prediction: np.ndarray) -> Weighted:
    return _mean((prediction.argmax(axis=1) != y).astype(float))


def auroc(y: np.ndarray, prediction: np.ndarray) -> Weighted:
    return _by_class(prediction, lambda code: _auroc(y == code, prediction[:, code]), 0.5)


def average_precision(y: np.ndarray, prediction: np.ndarray) -> Weighted:
    return _by_class(prediction, lambda code: _average_precision(y == code, prediction[:, code]), 0.0)


def f1(y: np.ndarray, prediction: np.ndarray) -> Weighted:
    labels = prediction.argmax(axis=1)
    return _by_class(prediction, lambda code: _f1(y == code, labels == code), 0.0)


def squared(y: np.ndarray, prediction: np.ndarray) -> Weighted:
    return _mean(((prediction - y) ** 2).reshape(len(y), -1).mean(axis=1))


def rmse(y: np.ndarray, prediction: np.ndarray) -> Weighted:
    return _mean((prediction - y) ** 2, 0.5)


def rmsle(y: np.ndarray, prediction: np.ndarray) -> Weighted:
    return rmse(np.log1p(y), np.log1p(np.maximum(prediction, 0)))


def mae(y: np.ndarray, prediction: np.ndarray) -> Weighted:
    return _mean(np.abs(prediction - y))


def mape(y: np.ndarray, prediction: np.ndarray) -> Weighted:
    return _mean(np.abs((prediction - y) / y))


def pinball(quantile: float, y: np.ndarray, prediction: np.ndarray) -> Weighted:
    return _mean(np.maximum(quantile * (y - prediction), (quantile - 1) * (y - prediction)))


def deviance(power: float, y: np.ndarray, prediction: np.ndarray) -> Weighted:
    return _mean(deviances(power, y, prediction))


def deviances(power: float, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Tweedie's, which is Poisson's at the power 1. A model that predicts 0 or less is taken to mean very little."""
    from scipy.special import xlogy

    mean = np.maximum(prediction, 1e-6 * (y.mean() or 1))
    if power == 1:
        return 2 * (xlogy(y, y / mean) - y + mean)
    one, two = 1 - power, 2 - power
    return 2 * (y**two / (one * two) - y * mean**one / one + mean**two / two)


def disagreement(metric: str, y: np.ndarray, prediction: np.ndarray) -> Weighted:
    """Of labels and clusters, by ``acc`` or ``nmi``. The prediction has a column for each restart."""
    from scipy.optimize import linear_sum_assignment
    from scipy.special import entr

    restarts = prediction.reshape(len(y), -1).astype(int)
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


def _mean(rows: np.ndarray, power: float = 1) -> Weighted:
    return lambda weights: float((np.sum(rows * weights) / np.sum(weights)) ** power)


def _by_class(prediction: np.ndarray, of_class: Callable[[int], OfClass], otherwise: float) -> Weighted:
    scores = [of_class(code) for code in ([1] if prediction.shape[1] == 2 else range(prediction.shape[1]))]
    return lambda w: 1 - float(np.mean([a for one in scores if (a := one(w)) is not None] or [otherwise]))


def _auroc(positive: np.ndarray, scores: np.ndarray) -> OfClass:
    _, rank = np.unique(scores, return_inverse=True)

    def area(weights: np.ndarray) -> float | None:
        hits, misses = np.bincount(rank, weights * positive), np.bincount(rank, weights * ~positive)
        pairs = hits.sum() * misses.sum()
        return float(np.sum(hits * (misses.cumsum() - misses / 2)) / pairs) if pairs else None

    return area


def _average_precision(positive: np.ndarray, scores: np.ndarray) -> OfClass:
    _, rank = np.unique(-scores, return_inverse=True)

    def area(weights: np.ndarray) -> float | None:
        hits, rows = np.bincount(rank, weights * positive), np.bincount(rank, weights)
        precision = hits.cumsum() / np.maximum(rows.cumsum(), 1e-300)
        return float(hits @ precision / hits.sum()) if hits.any() else None

    return area


def _f1(positive: np.ndarray, predicted: np.ndarray) -> OfClass:
    def value(weights: np.ndarray) -> float | None:
        both = weights @ positive + weights @ predicted
        return float(2 * (weights @ (positive & predicted)) / both) if both else None

    return value
