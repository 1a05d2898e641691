"""What the held-out predictions would have meant to someone who acts on them."""

from __future__ import annotations

from typing import Any

import numpy as np

from autofs.fitting.fold_context import FoldContext

# A tenth of fewer rows than this says little.
_FEWEST_ROWS = 50


def in_use(fold: FoldContext, prediction: np.ndarray) -> dict[str, Any] | None:
    """Where the rows can be ranked, ``tenths`` has the mean prediction and outcome of each, from the lowest."""
    if fold.y is None or len(prediction) < _FEWEST_ROWS:
        return None
    y, weights = fold.labels(fold.test_rows), fold.weights(fold.test_rows)
    weights = np.ones(len(y)) if weights is None else weights
    if prediction.ndim == 2 and (prediction.shape[1] > 2 or fold.problem.metric.of_labels):
        commonest = np.bincount(fold.y).argmax()
        return {
            "right": np.average(prediction.argmax(axis=1) == y, weights=weights),
            "commonest": np.average(y == commonest, weights=weights),
        }
    scores = prediction if prediction.ndim == 1 else prediction[:, 1]
    # Equal scores come in no order, since that of the rows may follow the target.
    shuffled = np.random.default_rng(0).permutation(len(y))
    tenths = np.array_split(shuffled[np.argsort(scores[shuffled], kind="stable")], 10)
    return {
        "mean": np.average(y, weights=weights),
        "miss": np.average(np.abs(y - scores), weights=weights),
        "tenths": [[np.average(one[at], weights=weights[at]) for one in (scores, y)] for at in tenths],
    }
