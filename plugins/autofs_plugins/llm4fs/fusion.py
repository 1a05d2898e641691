"""Blending the model's ranking with a data-driven one."""

from __future__ import annotations

from collections.abc import Callable

import lightgbm
import numpy as np
from scipy.stats import rankdata

from autofs.plugin import Context
from autofs_plugins.supervised.sample import Sample

WEIGHTS = (0.0, 0.25, 0.5, 0.75, 1.0)
_SHARES = (0.1, 0.2, 0.3, 0.5, 0.7)
_MOST_COLUMNS = 100
_FOLDS = 3
# A blend must beat the data alone by this many standard errors.
_MARGIN = 1.5


def blend(prior: np.ndarray, data: np.ndarray, weight: float) -> np.ndarray:
    """The weighted mean of two rankings, from 0 to 1. The data settles ties.

    Examples
    --------
    >>> blend(np.array([0.9, 0.1, 0.5]), np.array([1.0, 30.0, 2.0]), 0.75).round(2).tolist()
    [0.83, 0.5, 0.67]
    """
    weight = min(weight, 1.0) * (1 - 1e-9)
    return (weight * rankdata(prior) + (1 - weight) * rankdata(data)) / len(prior)


def choose_weight(
    prior: np.ndarray, sample: Sample, partner: Callable[[np.ndarray], np.ndarray], context: Context
) -> float:
    """The weight whose best columns predict inner folds best, if that is clearly better than the data alone.

    ``partner(rows)`` ranks the columns on those rows of the sample. It is fitted inside each fold, or it
    would be judged on rows that it has seen, and the model would never get a say.
    """
    sizes = sorted({min(max(1, round(share * len(prior))), _MOST_COLUMNS) for share in _SHARES})
    losses = []
    for train, test in sample.folds[-_FOLDS:]:
        if context.seconds_left <= 0:
            break
        data = partner(train)
        orders = [np.argsort(-blend(prior, data, weight), kind="stable") for weight in WEIGHTS]
        subsets = [[tuple(sorted(order[:size])) for size in sizes] for order in orders]
        loss = {subset: _row_losses(sample, list(subset), train, test) for subset in set().union(*subsets)}
        losses.append([np.mean([loss[subset] for subset in of_weight], axis=0) for of_weight in subsets])
    if not losses:
        context.warn("No time was left to test the model's ranking on inner folds, so it has no weight.")
        return 0.0
    by_row = np.concatenate(losses, axis=1)
    gains = by_row[0] - by_row
    assured = gains.mean(axis=1) - _MARGIN * gains.std(axis=1) / np.sqrt(gains.shape[1])
    return WEIGHTS[int(np.argmax(assured))]


def _row_losses(sample: Sample, columns: list[int], train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Squared errors of a very small LightGBM, on class indicators or the standardised target."""
    params = {"learning_rate": 0.2, "num_leaves": 6, "max_bin": 31, "num_threads": 1, "verbosity": -1}
    params["min_data_in_leaf"] = int(np.clip(len(train) // 10, 1, 20))
    values, categories = sample.values[:, columns], np.flatnonzero(sample.categorical[columns]).tolist()
    losses = np.zeros(len(test))
    # Of many classes, the largest few stand for all.
    for target in sample.targets.T[np.argsort(-sample.targets.var(axis=0), kind="stable")[:4]]:
        rows = lightgbm.Dataset(values[train], target[train], categorical_feature=categories)
        losses += (lightgbm.train(params, rows, 20).predict(values[test], num_threads=1) - target[test]) ** 2
    return losses
