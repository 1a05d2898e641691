"""The windows that the members of a forecast's average learn from."""

from __future__ import annotations

import numpy as np

from autofs.fitting.fold_context import FoldContext
from autofs.sources.series.windows import Windows

_MOST_WINDOWS = 200_000


def training_windows(fold: FoldContext) -> Windows:
    """Of every series up to the fold's first origin. A trial's sample has few series, and a member takes its own."""
    data, panel = fold.problem.data, fold.sources.panel
    assert panel is not None and data.splitter.times is not None
    steps = data.splitter.times
    tested = steps[fold.test_rows]
    latest = int(min(panel.last, tested[tested > steps[fold.train_rows].max()].min(initial=np.inf) - 1))
    rows = data.rows[steps[data.rows] <= latest]
    rows = np.sort(
        np.random.default_rng(fold.problem.seed).choice(rows, min(len(rows), _MOST_WINDOWS), False)
    )
    whole = FoldContext(fold.problem, "all", fold.threads, split=(rows, rows[:0]))
    return Windows.before(
        panel, whole.train, whole.objective.weights(whole.labels(rows), whole.train_weights), latest
    )
