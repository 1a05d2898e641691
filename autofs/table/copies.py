"""Finding rows that are copies of each other, whole or but for a few columns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from autofs.table.cells import quoted
from autofs.terms import Notice

# A column is left out one at a time only in tables up to this wide.
_MOST_COLUMNS = 100
# Copies count from this share of the rows, and from this many times what chance gives.
_LEAST_SHARE, _OVER_CHANCE = 0.01, 3
# Rows that are merely alike differ in their target. Copies do so at most this share as often as unrelated rows.
_MOST_DISAGREEMENT = 0.1


def find_copies(columns: Sequence[pl.Series], y: np.ndarray) -> tuple[np.ndarray, Notice] | None:
    """A number for each row that its copies share, and a warning that names them. None if there are few.

    Copies have the same target, and agree in all columns, or in all but one and those that never repeat a value.
    """
    hashes, target = _hashes(columns), _hashes([pl.Series(y)])[0]
    shuffled = np.random.default_rng(0).permutation(target)
    unique = [i for i, column in enumerate(hashes) if _repeats(column) < _LEAST_SHARE * len(y)]
    singles = range(len(columns) * (len(columns) <= _MOST_COLUMNS))
    whole = hashes.sum(axis=0)
    most, found = max(2, _LEAST_SHARE * len(y)), None
    for differing in dict.fromkeys(tuple(sorted({*unique, *one})) for one in ([], *([i] for i in singles))):
        if len(differing) > len(columns) / 3:
            continue
        keys = whole - hashes[[*differing]].sum(axis=0)
        # Leaving out a further column must find many more.
        if (count := _repeats(keys)) < most * (1 if found is None else 2):
            continue
        disagreeing, unrelated = (count - _repeats(keys + values) for values in (target, shuffled))
        by_chance = _repeats(_shuffled_apart(np.delete(hashes, differing, axis=0)).sum(axis=0))
        if count > _OVER_CHANCE * by_chance and disagreeing < _MOST_DISAGREEMENT * unrelated:
            most, found = count, (keys, [columns[i].name for i in differing])
    if found is None:
        return None
    # Numbered by their first rows, since hashes may differ between versions of polars.
    _, first, place = np.unique(found[0], return_index=True, return_inverse=True)
    groups = np.unique(first[place], return_inverse=True)[1]
    message = (
        f"{most:,} of {len(y):,} rows repeat another row{f' in all but {quoted(found[1])}' * bool(found[1])}, so each "
        "is kept on the same side of every split as its copies. Remove them if they are there by mistake."
    )
    # Groups that hold much of the table are its structure, and would leave no even split.
    return (groups, Notice("duplicates", None, message)) if np.bincount(groups).max() < len(y) / 10 else None


def duplicate_notices(columns: Sequence[pl.Series], holdout: np.ndarray | None) -> list[Notice]:
    """Warn of rows that agree in every feature, across the ``holdout``'s edge if one is marked."""
    if not columns:
        return []

    def repeats(hashes: np.ndarray) -> int:
        keys = hashes.sum(axis=0)
        return _repeats(keys) if holdout is None else int(np.isin(keys[holdout], keys[~holdout]).sum())

    hashes, among = _hashes(columns), len(columns[0]) if holdout is None else int(holdout.sum())
    count = repeats(hashes)
    if count < max(2, _LEAST_SHARE * among) or count <= _OVER_CHANCE * repeats(_shuffled_apart(hashes)):
        return []
    what = "rows repeat another row" if holdout is None else "held-out rows repeat a training row"
    message = (
        f"{count:,} of {among:,} {what} in every feature, which flatters the score if they are copies. "
        "Remove the copies, or keep them together with --group."
    )
    return [Notice("duplicates", None, message)]


def _hashes(columns: Sequence[pl.Series]) -> np.ndarray:
    """A row of hashes for each column. Their sum tells the table's rows apart."""
    hashes = np.empty((len(columns), len(columns[0])), np.uint64)
    for i, column in enumerate(columns):
        hashes[i] = (
            column.to_numpy().view(np.uint64) if column.dtype == pl.Float64 else column.hash().to_numpy()
        )
        for multiplier in (0x9E3779B97F4A7C15 + 2 * i, 0xBF58476D1CE4E5B9):
            hashes[i] ^= hashes[i] >> np.uint64(31)
            hashes[i] *= np.uint64(multiplier)
    return hashes


def _shuffled_apart(hashes: np.ndarray) -> np.ndarray:
    """The same columns in unrelated orders, in which rows repeat only by chance."""
    return np.random.default_rng(0).permuted(hashes, axis=1)


def _repeats(keys: np.ndarray) -> int:
    return len(keys) - pl.Series(keys).n_unique()
