"""Scoring the raw table under a random split and under a stricter one, to see whether the rows need that one."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from autofs.problem.dataset import Dataset
from autofs.problem.split_candidates import Candidate
from autofs.scoring.splits import Split, Splitter
from autofs.table.copies import find_copies
from autofs.table.variation import Variation

_MOST_ROWS, _MOST_COLUMNS, _TESTED_ROWS = 10_000, 60, 4000
# Each round grows a tree for every class, so further classes are merged with these.
_MOST_CLASSES = 4
# The errors must differ by this many standard errors, by this factor, and by this share of a constant's error.
_ERRORS, _FACTOR, _OF_CONSTANT = 2.5, 1.15, 0.02
# A bare order is tested in so many stretches. Sorting by a column or by place makes those harder too, but less so.
_STRETCHES, _ORDER_FACTOR = 50, 1.35
_NEIGHBOURS = (-2, -1, 1, 2)
_ROUNDS = 50
_PARAMS = {
    "learning_rate": 0.15,
    "max_bin": 63,
    "lambda_l2": 5,
    "deterministic": True,
    "force_col_wise": True,
}


@dataclass(frozen=True)
class Comparison:
    """The raw table's mean absolute error, or its log loss, under each split."""

    at_random: float
    strict: float
    differs: bool


def compare_splits(data: Dataset, candidate: Candidate) -> Comparison | None:
    """None if the rows cannot be split in that way."""
    assert data.y is not None
    seed, keys = data.splitter.seed, candidate.keys
    stretches = (keys * _STRETCHES // (keys.max() + 1)).astype(int)
    groups = {"time": None, "group": keys, "order": stretches}[candidate.kind]
    rows = Splitter(seed, series=keys if candidate.kind == "group" else None).sample(data.rows, _MOST_ROWS)
    every, keys, count = np.arange(len(rows)), keys[rows], min(4, math.ceil(5 * _TESTED_ROWS / len(rows)))
    if groups is None:
        strict = Splitter(seed, times=keys).holdout(every)
    else:
        strict = Splitter(seed, groups=groups[rows]).folds(every, 5)[:count]
    if not strict or min(len(train) for train, _ in strict) < len(rows) / 4:
        return None
    names = [*data.features][:: 1 + len(data.features) // _MOST_COLUMNS]
    columns = [data.table.frame.get_column(name).alias("value")[rows] for name in names]
    x = np.column_stack([one.rank("dense").cast(pl.Float64).to_numpy() for one in columns])
    classes = 0 if data.task == "regression" else min(_MOST_CLASSES, len(np.unique(data.y[rows])))
    y = Variation.of(data.y[rows], data.task).values % classes if classes else data.y[rows]
    if np.ptp(y) == 0:
        return None
    # Copies are kept together under any split.
    copies = find_copies(columns, y)
    loose = Splitter(seed, groups=copies[0] if copies else None).folds(every, 5)[:count]
    with_neighbours = candidate.column is not None
    near = [
        _with_neighbours(x, y, keys, train, candidate.kind == "group") if with_neighbours else x
        for train, _ in loose
    ]
    at_random = np.concatenate(
        [_errors(one, y, classes, split) for one, split in zip(near, loose, strict=True)]
    )
    apart = np.concatenate([_errors(x, y, classes, split) for split in strict])
    low, high = at_random.mean(), apart.mean()
    # Later rows that are easier make the random split's figure wrong too.
    easier = candidate.kind == "time" and low > _FACTOR**2 * high
    constant = -np.log(np.bincount(y)[y] / len(y)).mean() if classes else np.abs(y - np.median(y)).mean()
    error = math.hypot(*(one.std() / len(one) ** 0.5 for one in (at_random, apart)))
    is_large = easier or high > (_ORDER_FACTOR if candidate.kind == "order" else _FACTOR) * low
    return Comparison(
        low, high, bool(is_large and abs(high - low) > max(_ERRORS * error, _OF_CONSTANT * constant))
    )


def _with_neighbours(
    x: np.ndarray, y: np.ndarray, keys: np.ndarray, train: np.ndarray, same: bool
) -> np.ndarray:
    """With the targets of the training rows next to each row by ``keys``, which a search would find its way to."""
    order = np.lexsort((np.random.default_rng(0).random(len(keys)), keys))
    place = np.argsort(order)
    known = np.sort(place[train])
    found = []
    for step in _NEIGHBOURS:
        at = np.searchsorted(known, place, side="right" if step > 0 else "left") + step - (step > 0)
        rows = order[known[at.clip(0, len(known) - 1)]]
        found.append(
            np.where((at >= 0) & (at < len(known)) & ((keys[rows] == keys) | (not same)), y[rows], np.nan)
        )
    counts = np.isfinite(found).sum(axis=0)
    return np.column_stack([x, *found, np.nansum(found, axis=0) / np.where(counts, counts, np.nan)])


def _errors(x: np.ndarray, y: np.ndarray, classes: int, split: Split) -> np.ndarray:
    import lightgbm as lgb

    (train, test), (centre, scale) = split, (0.0, 1.0) if classes else (y.mean(), y.std())
    objective = (
        {"objective": "multiclass", "num_class": classes}
        if classes > 2
        else {"objective": "binary" if classes else "l2"}
    )
    leaves = {
        "num_leaves": int(np.clip(len(train) // 60, 4, 31)),
        "min_child_samples": int(np.clip(len(train) // 20, 2, 20)),
    }
    params = {**_PARAMS, **objective, **leaves, "num_threads": 1, "verbose": -1}
    model = lgb.train(params, lgb.Dataset(x[train], (y[train] - centre) / scale, params=params), _ROUNDS)
    predicted = np.asarray(model.predict(x[test], num_threads=1))
    if not classes:
        return np.abs(predicted * scale + centre - y[test])
    chances = predicted if classes > 2 else np.column_stack([1 - predicted, predicted])
    return -np.log(chances[np.arange(len(test)), y[test]].clip(1e-3))
