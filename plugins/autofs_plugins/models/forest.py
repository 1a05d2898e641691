"""A forest's prediction as a feature."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from autofs.plugin import Context, Screen
from autofs_plugins.models.base import Predictor
from autofs_plugins.models.design import Inputs, scaled

_MOST_COLUMNS, _MOST_ROWS = 40, 30_000
# Rows times trees in one forest, which bounds its time and its size in the saved pipeline.
_WORK, _MOST_TREES = 300_000, 100
# The directions that one split draws from, and those that are mixtures of three columns.
_MOST_DRAWN, _MOST_MIXTURES = 10, 24
_BATCH = 2000

Forest = dict[str, np.ndarray]


@dataclass(eq=False, repr=False)
class ForestModel(Predictor):
    """The out-of-fold prediction of extremely randomised trees, which also split on mixtures of columns.

    Deep random trees follow fine, curved borders between classes, which boosting smooths over.

    Parameters
    ----------
    min_leaf : int
        The fewest rows in a leaf.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(400, 3))
    >>> y = np.sin(x.sum(axis=1))
    >>> bool(np.corrcoef(ForestModel().fit_transform(x, y).to_series(), y)[0, 1] > 0.85)
    True
    """

    min_leaf: int = 1
    cv: Any = None
    random_state: int = 0
    n_jobs: int = 1
    context: Context | None = None

    def learn(self, screen: Screen) -> pl.DataFrame:
        from sklearn.ensemble import ExtraTreesRegressor

        if (inputs := Inputs.of(screen, _MOST_COLUMNS)) is None:
            return pl.DataFrame()
        random, y = np.random.default_rng(self.random_state), inputs.outcome.values
        mixtures = _mixtures(inputs.x.shape[1], random)
        x, order = _mixed(inputs.x, mixtures), random.permutation(len(y))
        trees = int(np.clip(_WORK / min(len(y), _MOST_ROWS), 1, _MOST_TREES))

        def grown(rows: np.ndarray) -> ExtraTreesRegressor:
            return ExtraTreesRegressor(
                trees,
                min_samples_leaf=self.min_leaf,
                max_features=min(_MOST_DRAWN, max(1, x.shape[1] // 2)),
                random_state=int(random.integers(2**31)),
            ).fit(x[rows], y[rows] if y.shape[1] > 1 else y[rows, 0])

        predictions = np.full(y.shape, np.nan)
        for train, test in screen.cv:
            rows = order[np.isin(order, train)][:_MOST_ROWS]
            predictions[test] = grown(rows).predict(x[test]).reshape(len(test), -1)
        forest = _arrays([tree.tree_ for tree in grown(order[:_MOST_ROWS]).estimators_], y.mean(axis=0))
        self.model_ = {"scalings": inputs.scalings, "mixtures": mixtures, "forest": forest}
        return self.named("forest_model", inputs.outcome.names, inputs.names, predictions)

    def predict(self, frame: pl.DataFrame) -> np.ndarray:
        model = self.model_
        batches = (scaled(batch, model["scalings"]) for batch in frame.iter_slices(_BATCH))
        return np.vstack([_walk(model["forest"], _mixed(x, model["mixtures"])) for x in batches])


def _mixtures(width: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Random weights on three of the first columns, which are the most important."""
    count, size = min(2 * (width - 1), _MOST_MIXTURES), min(width, 3)
    columns = np.argsort(random.random((count, min(width, 12))), axis=1)[:, :size]
    return {"columns": columns, "weights": random.normal(size=(count, size))}


def _mixed(x: np.ndarray, mixtures: dict[str, np.ndarray]) -> np.ndarray:
    # Not a matrix product, whose rounding would depend on the number of rows.
    pairs = zip(mixtures["columns"].T, mixtures["weights"].T, strict=True)
    return np.hstack([x, sum(x[:, columns] * weights for columns, weights in pairs)], dtype=np.float32)


def _arrays(trees: list[Any], middle: np.ndarray) -> Forest:
    """All trees' nodes in one list. They were built depth first, so a left child follows its parent.

    A leaf has the column -1, and its place among the ``values`` where a split has its right child.
    """
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    column = np.concatenate([tree.feature for tree in trees]).clip(-1)
    right = np.concatenate([tree.children_right + root for tree, root in zip(trees, roots, strict=True)])
    right[column < 0] = np.arange((column < 0).sum())
    values = np.concatenate([tree.value[tree.feature < 0, :, 0] for tree in trees])
    return {
        "roots": roots,
        "column": column.astype(np.int16),
        "threshold": np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        "right": right.astype(np.int32),
        "values": (values - middle).astype(np.float32),
        "middle": middle,
    }


def _walk(forest: Forest, x: np.ndarray) -> np.ndarray:
    column, right, trees = forest["column"], forest["right"], len(forest["roots"])
    nodes = np.repeat(forest["roots"], len(x))
    moving = np.flatnonzero(column[nodes] >= 0)
    while len(moving):
        at = nodes[moving]
        # Never back to an earlier node, so that the walk ends whatever a saved file holds.
        to = np.where(x[moving % len(x), column[at]] <= forest["threshold"][at], 0, right[at])
        nodes[moving] = to = np.maximum(to, at + 1)
        moving = moving[column[to] >= 0]
    leaves = forest["values"][right[nodes]].reshape(trees, len(x), -1)
    return leaves.mean(axis=0, dtype=float) + forest["middle"]
