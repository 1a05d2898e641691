"""Ranking by the gain of boosted trees."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import lightgbm
import numpy as np

from autofs.plugin import Context
from autofs_plugins.supervised.information import binned
from autofs_plugins.supervised.ranker import DataRanker
from autofs_plugins.supervised.sample import Sample

_PATIENCE = 15
_SHORTLIST = 1_000


@dataclass(eq=False, repr=False)
class TreeImportance(DataRanker):
    """Rank columns by their share of the gain in a small LightGBM.

    Categories and missing values are native. Boosting ends when the last inner fold stops improving, since
    later trees reward noise, or at the deadline. Columns that no tree used follow in order of their own
    information about the target. Of a wider table, the trees see the 1,000 columns that have most.

    Parameters
    ----------
    k : int, optional
        How many columns to keep. The default is half.
    cv : splitter or list of (train, test), optional
        The inner splits. The default is five shuffled folds.
    random_state, n_jobs : int
        The seed, and the threads to use.
    context : Context, optional
        Filled by the core. Without it, the task is read from ``y``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 5))
    >>> TreeImportance(k=1).fit(X, X[:, 3] ** 2).get_support(indices=True).tolist()
    [3]
    """

    _rows = 50_000
    _cells = 20_000_000

    k: int | None = None
    _: KW_ONLY
    cv: Any = None
    random_state: Any = 0
    n_jobs: int = 1
    context: Context | None = None

    def _score(self, sample: Sample, context: Context) -> np.ndarray:
        relevance = binned(sample)[1]
        seen = np.sort(np.argsort(-relevance, kind="stable")[:_SHORTLIST])
        share = np.zeros(len(relevance))
        share[seen] = self._gain(
            replace(sample, values=sample.values[:, seen], categorical=sample.categorical[seen]), context
        )
        share /= share.sum() or 1.0
        return np.where(share > 0, share, relevance / (1 + relevance) * share[share > 0].min(initial=1.0))

    def _gain(self, sample: Sample, context: Context) -> np.ndarray:
        train, test = sample.folds[-1]
        trees_a_round = sample.classes if sample.classes > 2 else 1
        params = {
            "objective": {0: "regression", 2: "binary"}.get(sample.classes, "multiclass"),
            "num_class": trees_a_round,
            "learning_rate": 0.1 if trees_a_round == 1 else 0.2,
            "num_leaves": int(np.clip(len(train) // 100, 7, 31)),
            "min_data_in_leaf": int(np.clip(len(train) // 10, 1, 20)),
            "min_data_per_group": int(np.clip(len(train) // 20, 1, 100)),
            "min_data_in_bin": 1 if len(train) < 100 else 3,
            "lambda_l2": 1.0,
            "feature_fraction": 0.7,
            "max_bin": 63 if sample.values.shape[1] <= 200 else 15,
            # The search for columns to bundle is quadratic in their number.
            "enable_bundle": False,
            "force_col_wise": True,
            "deterministic": True,
            "seed": self._seed(),
            "num_threads": self.n_jobs,
            "verbosity": -1,
        }
        label = sample.y if sample.classes else sample.targets[:, 0]
        weights = np.ones(len(label)) if sample.weights is None else sample.weights
        categories = np.flatnonzero(sample.categorical).tolist()
        fitted = lightgbm.Dataset(
            sample.values[train],
            label[train],
            weight=weights[train],
            categorical_feature=categories,
            params=params,
        )
        booster = lightgbm.Booster(params, fitted)
        held = fitted.create_valid(sample.values[test], label[test], weight=weights[test], params=params)
        booster.add_valid(held, "inner")
        best_loss, best_round = np.inf, 0
        for round_ in range(1, max(15, 150 // trees_a_round) + 1):
            exhausted = booster.update()
            if (loss := booster.eval_valid()[0][2]) < best_loss:
                best_loss, best_round = loss, round_
            if exhausted or round_ - best_round >= _PATIENCE or context.seconds_left <= 0:
                break
        return booster.feature_importance("gain")
