"""What is taken from the training rows: a sample in hybrid mode, and statistics in grounded mode."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from autofs_plugins.supervised.information import binned
from autofs_plugins.supervised.sample import draw

_LONGEST_CELL = 80
_ROWS_FOR_STATISTICS = 5_000


def sample_rows(y: np.ndarray, classes: int, size: int, seed: int) -> np.ndarray:
    """``size`` row numbers in random order. Classes keep their shares, and each has a row if it can."""
    shuffled = np.random.default_rng(seed).permutation(len(y))
    if not classes:
        return shuffled[:size]
    turn = np.empty(len(y))
    for code in range(classes):
        members = np.flatnonzero(y[shuffled] == code)
        turn[members] = np.arange(len(members)) / max(len(members), 1)
    return shuffled[np.sort(np.argsort(turn, kind="stable")[:size])]


def cell(value: Any) -> Any:
    """A value as short JSON."""
    if value is None or isinstance(value, int):
        return value
    if not isinstance(value, float):
        return str(value)[:_LONGEST_CELL]
    if not math.isfinite(value):
        return None
    return int(value) if value.is_integer() and abs(value) < 1e15 else float(f"{value:.5g}")


def statistics(frame: pl.DataFrame, y: np.ndarray, classes: int, seed: int) -> dict[str, dict[str, Any]]:
    """Figures for each column. None of them is a value of the column, as a minimum or a level would be."""
    size = min(_ROWS_FOR_STATISTICS, max(1_000, 2_000_000 // frame.width))
    sample = draw(frame, y, classes, size, None, None, seed)
    information = binned(sample)[1]
    missing = np.isnan(sample.values)
    ranks = rankdata(sample.values, axis=0, nan_policy="omit")
    forest = (RandomForestClassifier if classes else RandomForestRegressor)(
        60, min_samples_leaf=5, max_features="sqrt", random_state=seed
    ).fit(np.where(missing, 0.0, ranks), sample.y)
    target = rankdata(sample.y)
    figures = {}
    for place, column in enumerate(frame):
        given = column.drop_nulls().drop_nans()
        figures[column.name] = {
            "missing": round(1 - len(given) / len(column), 3),
            "distinct": given.n_unique(),
            "mutual_information": round(float(information[place]), 4),
            "forest_importance": round(float(forest.feature_importances_[place]), 4),
        }
        known = ~missing[:, place]
        pair = ranks[known, place], target[known]
        if classes <= 2 and not sample.categorical[place] and known.any() and all(map(np.ptp, pair)):
            figures[column.name]["rank_correlation"] = round(float(np.corrcoef(*pair)[0, 1]), 3)
    return figures
