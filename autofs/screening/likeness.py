"""Which candidate columns order the rows alike, and so are the same to a tree."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from autofs.language.tree import Expression, walk
from autofs.screening.residuals import Matrix

# The rank correlation from which two columns count as one.
_ALIKE = 0.99
# And that from which the shorter formula takes the other's place.
_EQUAL = 0.999


def shortest_equals(picks: list[int], nodes: Sequence[Expression], values: Matrix) -> list[Expression]:
    """For each pick, the formula with the fewest parts among those that order the rows as it does."""
    if not picks:
        return []
    ranks, sizes = _unit_ranks(values), np.array([sum(1 for _ in walk(node)) for node in nodes])
    shorter = (np.flatnonzero((np.abs(ranks @ ranks[i]) >= _EQUAL) & (sizes < sizes[i])) for i in picks)
    return [nodes[min([i, *others], key=sizes.__getitem__)] for i, others in zip(picks, shorter, strict=True)]


def _unit_ranks(columns: Matrix) -> np.ndarray:
    """Rows whose products are rank correlations. A constant column has zeros."""
    from scipy.stats import rankdata

    step = max(1, columns.values.shape[1] // 2000)
    ranks = rankdata(np.nan_to_num(columns.values[:, ::step], nan=np.inf), axis=1)
    ranks -= ranks.mean(axis=1, keepdims=True)
    return ranks / np.maximum(np.linalg.norm(ranks, axis=1), 1e-9)[:, None]


def unlike_columns(candidates: Matrix, present: Matrix, most: int, alike: float = _ALIKE) -> list[int]:
    """The first candidates that vary, and whose order of the rows is not nearly that of another column."""
    if not len(candidates):
        return []
    ranks = _unit_ranks(present + candidates)
    likeness = np.abs(ranks @ ranks[len(present) :].T)
    rivals = list(range(len(present)))
    kept: list[int] = []
    for i in range(len(candidates)):
        if ranks[len(present) + i].any() and likeness[rivals, i].max(initial=0) < alike and len(kept) < most:
            kept.append(i)
            rivals.append(len(present) + i)
    return kept
