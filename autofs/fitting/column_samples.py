"""A bounded part of the verdict's columns, on which each feature's gain is measured."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from autofs.fitting.columns import Columns
from autofs.fitting.fold_context import FoldContext
from autofs.fitting.jobs import ColumnSample

# All the fits for the gains together train on about this many cells, and each is tested on at most so many.
_TRAINED_CELLS, _TESTED_CELLS = 4e6, 1e6
_FEWEST_ROWS, _MOST_ROWS, _MOST_FITS = 1500, 30_000, 18
_MOST_RAW_COLUMNS = 100


def sample_columns(fold: FoldContext, offered: Columns, used: Columns, also: Iterable[str]) -> ColumnSample:
    """The new columns that the model ``used``, its most important raw ones, and some that it was only offered."""
    every = {name: used.features.get(name) or offered.features[name] for name in (*used.features, *also)}
    raw = [one for name, one in every.items() if name not in offered.sources]
    minor = {one.name for one in sorted(raw, key=lambda one: -(one.importance or 0))[_MOST_RAW_COLUMNS:]}
    names = [name for name in every if name not in minor]
    columns = replace(offered, features={**offered.features, **used.features}).exactly(names)
    fits = min(_MOST_FITS, 4 + len(columns.sources))
    cells = fits * max(len(names), 15) * max(1.0, len(fold.problem.context.classes) / 2)
    size = int(np.clip(_TRAINED_CELLS / cells, _FEWEST_ROWS, _MOST_ROWS))
    train = np.flatnonzero(np.isin(fold.train_rows, fold.problem.data.splitter.sample(fold.train_rows, size)))
    most = int(max(_FEWEST_ROWS, _TESTED_CELLS / len(names)))
    test = np.sort(np.random.default_rng(fold.problem.seed).permutation(len(fold.test_rows))[:most])
    return ColumnSample(
        (fold.train_rows[train], fold.test_rows[test]),
        replace(columns, train=columns.train[train], test=columns.test[test]),
    )
