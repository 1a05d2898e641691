"""Ranking by linear models. A category enters them as its out-of-fold target mean."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import takewhile
from typing import ClassVar

import numpy as np
from sklearn import feature_selection
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge, lasso_path

from autofs.plugin import Context
from autofs_plugins.supervised.ranker import DataRanker, scores_from_order
from autofs_plugins.supervised.sample import Sample
from autofs_plugins.supervised.sequential import sequential_order

_PATH_POINTS = 60
_SINGLE_STEPS = 30


class _LinearRanker(DataRanker):
    """Orders a shortlist of the columns most correlated with the target. The rest follow by correlation."""

    _shortlist: ClassVar[int] = 300

    def _score(self, sample: Sample, context: Context) -> np.ndarray:
        shortlist = np.argsort(-sample.correlation, kind="stable")[: self._shortlist]
        shortlist = shortlist[sample.matrix[:, shortlist].any(axis=0)]
        if len(shortlist) > 1:
            with warnings.catch_warnings():
                # Only the order of the coefficients matters, and it settles long before their values do.
                warnings.simplefilter("ignore", ConvergenceWarning)
                shortlist = shortlist[self._order(sample.matrix[:, shortlist], sample, context)]
        return scores_from_order(shortlist, sample.correlation)

    def _order(self, X: np.ndarray, sample: Sample, context: Context) -> list[int]:
        """Columns of ``X``, best first. Any left out follow by correlation."""
        raise NotImplementedError


class Lasso(_LinearRanker):
    """Rank columns by how early they enter scikit-learn's lasso path.

    Classes are fitted as indicators, with a shared penalty across them. The path runs over the 2,000 columns
    most correlated with the target. The parameters are those of ``TreeImportance``, less ``n_jobs``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 5))
    >>> Lasso(k=2).fit(X, X[:, 1] - X[:, 3]).get_support(indices=True).tolist()
    [1, 3]
    """

    _shortlist = 2_000
    _cells = 2_000_000

    def _order(self, X: np.ndarray, sample: Sample, context: Context) -> list[int]:
        Y = sample.targets if sample.classes > 2 else sample.targets[:, 0]
        X = np.asfortranarray(X)
        # Past the point where a wide table is fitted exactly, the path is slow and says nothing.
        depth = 1e-3 if len(X) > 2 * X.shape[1] else 2e-2
        alphas = max(sample.correlation.max(), 1e-12) * np.geomspace(0.99, depth, _PATH_POINTS)
        order: list[int] = []
        start = None
        for stretch in np.split(alphas, 6):
            path = lasso_path(X, Y, alphas=stretch, coef_init=start, max_iter=100, tol=1e-3)[1]
            start = path[..., -1].copy()
            for sizes in np.linalg.norm(path.reshape(-1, X.shape[1], len(stretch)), axis=0).T:
                sizes[order] = 0.0
                order += np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
            if len(order) == X.shape[1] or context.seconds_left <= 0:
                break
        return order


class RFE(_LinearRanker):
    """Rank columns by scikit-learn's recursive elimination, with logistic or ridge regression.

    It starts from the 300 columns most correlated with the target, drops a fifth at a time down to 30, and
    then one at a time. The parameters are those of ``TreeImportance``, less ``n_jobs``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 5))
    >>> RFE(k=2).fit(X, X[:, 1] > X[:, 3]).get_support(indices=True).tolist()
    [1, 3]
    """

    _rows = 10_000
    _cells = 1_000_000

    def _order(self, X: np.ndarray, sample: Sample, context: Context) -> list[int]:
        model = LogisticRegression(max_iter=50, tol=1e-3) if sample.classes else Ridge()
        left = np.arange(X.shape[1])
        dropped: list[int] = []
        while len(left) > 1 and context.seconds_left > 0:
            step = len(left) // 5 if len(left) > _SINGLE_STEPS else 1
            keep = len(left) - step if step > 1 else max(1, len(left) - 10)
            ranks = (
                feature_selection.RFE(model, n_features_to_select=keep, step=step)
                .fit(X[:, left], sample.y)
                .ranking_
            )
            dropped = left[np.argsort(ranks, kind="stable")][keep:].tolist() + dropped
            left = left[ranks == 1]
        return left.tolist() + dropped


class Forward(_LinearRanker):
    """Add, one at a time, the column that most lowers a linear model's cross-validated squared error.

    Classes are fitted as indicators. It chooses among the 300 columns most correlated with the target. The
    parameters are those of ``TreeImportance``, less ``n_jobs``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 5))
    >>> Forward(k=2).fit(X, X[:, 1] - X[:, 3]).get_support(indices=True).tolist()
    [1, 3]
    """

    def _order(self, X: np.ndarray, sample: Sample, context: Context) -> list[int]:
        return _until_deadline(sequential_order(X, sample.targets, sample.folds, forward=True), context)


class Backward(_LinearRanker):
    """Remove, one at a time, the column whose loss least raises a linear model's cross-validated error.

    It is otherwise like ``Forward``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 5))
    >>> Backward(k=2).fit(X, X[:, 1] - X[:, 3]).get_support(indices=True).tolist()
    [1, 3]
    """

    def _order(self, X: np.ndarray, sample: Sample, context: Context) -> list[int]:
        dropped = _until_deadline(sequential_order(X, sample.targets, sample.folds, forward=False), context)
        return np.setdiff1d(np.arange(X.shape[1]), dropped).tolist() + dropped[::-1]


def _until_deadline(steps: Iterator[int], context: Context) -> list[int]:
    return list(takewhile(lambda _: context.seconds_left > 0, steps))
