"""Ranking by mutual information, with and without a charge for redundancy."""

from __future__ import annotations

import time
from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy
from scipy.stats import rankdata
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

from autofs.plugin import Context, UserError
from autofs_plugins.supervised.ranker import DataRanker, scores_from_order
from autofs_plugins.supervised.sample import Sample

_COLUMNS_AT_A_TIME = 32
# A number with no more values than this is counted like a category: neighbour estimates fail on ties.
_FEW_VALUES = 16
_MRMR_SHORTLIST = 1_000
_MRMR_DEPTH = 200


class MutualInfo(DataRanker):
    """Rank each column alone by scikit-learn's estimate of its mutual information with the target.

    Columns whose estimate is zero follow in order of correlation. A table too wide for the time left is
    refused after its first few columns. The parameters are those of ``TreeImportance``, less ``n_jobs``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 5))
    >>> MutualInfo(k=1).fit(X, X[:, 3] ** 2).get_support(indices=True).tolist()
    [3]
    """

    _rows = 10_000
    _cells = 500_000

    def _score(self, sample: Sample, context: Context) -> np.ndarray:
        estimate = mutual_info_classif if sample.classes else mutual_info_regression
        width, started = sample.values.shape[1], time.monotonic()
        scores = np.zeros(width)
        for start in range(0, width, _COLUMNS_AT_A_TIME):
            needed = (time.monotonic() - started) * (width - start) / max(start, 1)
            if start and needed > max(context.seconds_left, 1.0):
                raise UserError(
                    f"mutual_info needs about {needed:.0f} s more for {width:,} columns, and the budget "
                    "does not allow that. Raise the budget, or use tree_importance or mrmr."
                )
            part = slice(start, start + _COLUMNS_AT_A_TIME)
            # Ranks leave the information as it is, and give missing values a place of their own.
            values = np.nan_to_num(sample.values[:, part], nan=-np.inf, neginf=-np.inf)
            levels = rankdata(values, "dense", axis=0)
            distinct = levels.max(axis=0)
            discrete = sample.categorical[part] | (distinct <= _FEW_VALUES)
            if not sample.classes:
                # The estimate for a category against a number needs a level with two rows.
                discrete &= distinct < len(levels)
            elif np.bincount(sample.y).max() < 2:
                discrete[:] = True
            found = estimate(
                levels.astype(float),
                sample.y,
                discrete_features=discrete,
                n_neighbors=min(3, len(levels) - 1),
                random_state=self._seed(),
            )
            # Counting overstates the information of a column with many levels (Miller and Madow).
            bias = discrete * (distinct - 1) * max(sample.classes - 1, 0) / (2 * len(levels))
            scores[part] = np.where(distinct > 1, np.maximum(found - bias, 0.0), 0.0)
        return scores + 1e-9 * sample.correlation


class MRMR(DataRanker):
    """Minimum redundancy, maximum relevance (Peng, Long and Ding, 2005), in its difference form.

    Each step adds the column with the most information about the target, less its mean information about the
    columns already chosen. Information is counted over quantile bins. The steps choose among the 1,000 most
    relevant columns and end after ``max(k, 200)`` or at the deadline; the rest follow by relevance. The
    parameters are those of ``TreeImportance``, less ``n_jobs``.

    Examples
    --------
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 500))
    >>> MRMR(k=2).fit(np.column_stack([a, a, b, noise]), 1.5 * a + b).get_support(indices=True).tolist()
    [0, 2]
    """

    _rows = 10_000
    _cells = 2_000_000

    def _score(self, sample: Sample, context: Context) -> np.ndarray:
        codes, relevance = binned(sample)
        # A constant column has no redundancy, which must not put it ahead of a useful one.
        varied = np.flatnonzero(np.ptp(codes, axis=1))
        shortlist = varied[np.argsort(-relevance[varied], kind="stable")[:_MRMR_SHORTLIST]]
        order = []
        for chosen in mrmr_order(codes[shortlist], relevance[shortlist]):
            order.append(chosen)
            if len(order) >= max(self.k or 0, _MRMR_DEPTH) or context.seconds_left <= 0:
                break
        return scores_from_order(shortlist[order], relevance)


def quantile_bins(values: np.ndarray, bins: int) -> np.ndarray:
    """A row of bin numbers for each column. Equal values share a bin, and missing ones get bin ``bins``."""
    columns = values.T
    missing = np.isnan(columns)
    ordered = np.sort(columns, axis=1)
    last = np.maximum((~missing).sum(axis=1, keepdims=True) - 1, 0)
    edges = np.take_along_axis(ordered, np.arange(1, bins) * last // bins, axis=1)
    # Where the largest value fills most rows, the others must still fall outside its bin.
    edges = np.minimum(edges, np.nextafter(np.take_along_axis(ordered, last, axis=1), -np.inf))
    codes = np.zeros(columns.shape, dtype=np.int16)
    for edge in edges.T:
        codes += columns > edge[:, None]
    codes[missing] = bins
    return codes


def binned(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """A row of small codes for each column, and each column's information about the target."""
    bins = int(np.clip(np.sqrt(len(sample.y) / 20), 2, 12))
    codes = quantile_bins(sample.values, bins)
    codes[sample.categorical] = np.minimum(sample.values[:, sample.categorical].T, 2 * bins)
    target = sample.y if sample.classes else quantile_bins(sample.y[:, None], bins)[0]
    parts = np.array_split(codes, len(codes) // 500 + 1)
    return codes, np.concatenate([counted_information(part, target) for part in parts])


def counted_information(codes: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The mutual information, in nats, of each row of ``codes`` with ``other``, less its sampling bias."""
    shape = (len(codes), int(codes.max()) + 1, int(other.max()) + 1)
    cells = (np.arange(shape[0])[:, None] * shape[1] + codes) * shape[2] + other
    joint = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape) / len(other)
    own, others = joint.sum(axis=2), joint[0].sum(axis=0)
    counted = xlogy(joint, joint).sum(axis=(1, 2)) - xlogy(own, own).sum(axis=1) - xlogy(others, others).sum()
    bias = (np.count_nonzero(own, axis=1) - 1) * (np.count_nonzero(others) - 1) / (2 * len(other))
    return np.maximum(counted - bias, 0.0)


def mrmr_order(codes: np.ndarray, relevance: np.ndarray) -> Iterator[int]:
    """The rows of ``codes`` in the order in which mRMR picks them."""
    redundancy = np.zeros(len(codes))
    for step in range(len(codes)):
        chosen = int(np.argmax(relevance - redundancy / max(step, 1)))
        yield chosen
        redundancy += counted_information(codes, codes[chosen])
        redundancy[chosen] = np.inf
