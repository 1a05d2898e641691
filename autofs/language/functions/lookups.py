"""Statistics of the training rows that share a row's keys. The last parameter is the keys.

``compute`` gives each group's value, and that of keys never seen. Those of the target have none: ``TrainingRows``
cross-fits them.
"""

from typing import TYPE_CHECKING

import numpy as np

from autofs.language.function import Function
from autofs.language.tree import Expression

if TYPE_CHECKING:
    from autofs.features.training import TrainingRows

Learned = tuple[np.ndarray, float]


def _distinct(rows: "TrainingRows", value: Expression, ids: np.ndarray, size: int) -> Learned:
    codes, count = rows.groups([value])
    pairs = np.sort((ids * count + codes).astype(np.int32 if size * count < 2**31 else np.int64))
    distinct = pairs[np.append(True, pairs[1:] != pairs[:-1])]
    return np.bincount(distinct // count, minlength=size).astype(float), 1.0


def _mean(rows: "TrainingRows", value: Expression, ids: np.ndarray, size: int) -> Learned:
    known, values, overall = rows.centred(value)
    return overall + _means(ids[known], values, size), overall


def _std(rows: "TrainingRows", value: Expression, ids: np.ndarray, size: int) -> Learned:
    known, values, _ = rows.centred(value)
    ids = ids[known]
    return np.sqrt(_means(ids, (values - _means(ids, values, size)[ids]) ** 2, size)), 0.0


def _means(ids: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(ids, values, size) / np.maximum(np.bincount(ids, minlength=size), 1)


LOOKUPS = [
    Function(
        "count_by",
        ("any",),
        "the training rows with the same {keys}, or 0",
        "count_by(s)",
        role="lookup",
        repeats=True,
        named="count_by_{keys}",
        compute=lambda _, __, ids, size: (np.bincount(ids, minlength=size).astype(float), 0.0),
    ),
    Function(
        "mean_by",
        ("number", "any"),
        "the mean of {0} for the same {keys}, or overall",
        "mean_by(a, s)",
        role="lookup",
        repeats=True,
        named="mean_{0}_by_{keys}",
        compute=_mean,
    ),
    Function(
        "std_by",
        ("number", "any"),
        "the standard deviation of {0} for the same {keys}, or 0",
        "std_by(a, s)",
        role="lookup",
        repeats=True,
        named="std_{0}_by_{keys}",
        compute=_std,
    ),
    Function(
        "distinct_by",
        ("any", "any"),
        "the different values of {0} for the same {keys}, or 1",
        "distinct_by(a, s)",
        role="lookup",
        repeats=True,
        named="distinct_{0}_by_{keys}",
        compute=_distinct,
    ),
    Function(
        "target_mean_by",
        ("any",),
        "the target's mean for the same {keys}, drawn towards the overall one as if by 8 more rows",
        "target_mean_by(s)",
        role="lookup",
        repeats=True,
        named="target_mean_by_{keys}",
    ),
    Function(
        "target_rate_by",
        ("text", "any"),
        "the share of the class {0} for the same {keys}, drawn likewise",
        "target_rate_by('q', s)",
        role="lookup",
        repeats=True,
        named="rate_of_{0}_by_{keys}",
    ),
]
