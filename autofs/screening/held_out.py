"""What each column's splits save on rows that the trees did not see. Noise saves nothing, however many values it has.

It is the unbiased gain of Zhang, Zhang and Li (2023), to the first order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import lightgbm as lgb
import numpy as np

# From raw scores, with a column for each output, to what the target exceeds the predictions by.
Residual = Callable[[np.ndarray], np.ndarray]


def split_savings(model: lgb.Booster, x: np.ndarray, residual_of: Residual, threads: int) -> np.ndarray:
    """The loss that each column saves for a row of ``x``, on average."""
    leaves = np.asarray(model.predict(x, pred_leaf=True, num_threads=threads)).reshape(len(x), -1)
    outputs, saved = model.num_model_per_iteration(), np.zeros(x.shape[1])
    scores = np.zeros((len(x), outputs))
    for number, tree in enumerate(_trees(model)):
        output, values = number % outputs, tree["leaf_value"]
        if number < outputs:
            # The first trees hold the mean, which no split saves.
            scores[:, output] = values[leaves[:, number]]
            continue
        if output == 0:
            # Nor does one save the shift of a whole period.
            residual = residual_of(scores)
            residual = residual - residual.mean(axis=0)
        sums = np.bincount(leaves[:, number], residual[:, output], len(values))
        scores[:, output] += values[leaves[:, number]]
        # A leaf is numbered from the end, and a node comes after its parent.
        sums = np.append(np.zeros(len(values) - 1), sums[::-1])
        values = np.append(tree["internal_value"], values[::-1])
        for node in reversed(range(len(tree["split_feature"]))):
            left, right = int(tree["left_child"][node]), int(tree["right_child"][node])
            sums[node] = sums[left] + sums[right]
            gain = sums[left] * values[left] + sums[right] * values[right] - sums[node] * values[node]
            saved[int(tree["split_feature"][node])] += gain
    return saved / len(x)


def _trees(model: lgb.Booster) -> Iterator[dict[str, Any]]:
    """From the model's text, which is many times quicker to get than its JSON."""
    fields = ("leaf_value", "internal_value", "split_feature", "left_child", "right_child")
    for text in model.model_to_string().split("\nend of trees")[0].split("\nTree=")[1:]:
        lines = dict(line.split("=", 1) for line in text.splitlines() if "=" in line)
        yield {name: np.array(lines[name].split(), dtype=float) for name in fields}
