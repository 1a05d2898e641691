"""A small neural network's prediction as a feature."""

from __future__ import annotations

import numpy as np
import polars as pl

from autofs.plugin import Screen
from autofs_plugins.models.base import Predictor
from autofs_plugins.models.design import Inputs, scaled, tuning_split
from autofs_plugins.models.network_math import predict, train

_MOST_COLUMNS = 60
# Networks for each fold. A small table needs more of them for a steady mean, and can afford them.
_FEW_ROWS, _NETWORKS, _NETWORKS_ON_FEW_ROWS = 4000, 2, 4
_BATCH = 20_000


class NetworkModel(Predictor):
    """The out-of-fold prediction of a few small neural networks, trained in seconds and without torch.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(600, 3))
    >>> y = x[:, 0] * x[:, 1]
    >>> bool(np.corrcoef(NetworkModel().fit_transform(x, y).to_series(), y)[0, 1] > 0.9)
    True
    """

    def learn(self, screen: Screen) -> pl.DataFrame:
        if (inputs := Inputs.of(screen, _MOST_COLUMNS)) is None:
            return pl.DataFrame()
        x, y, shares = inputs.x, inputs.outcome.values, bool(screen.context.classes)
        middle, spread = (0.0, 1.0) if shares else (float(y.mean()), float(y.std()) or 1.0)
        count = _NETWORKS_ON_FEW_ROWS if len(x) < _FEW_ROWS else _NETWORKS
        parts = [*(train for train, _ in screen.cv), np.arange(len(x))]
        random = np.random.default_rng(self.random_state)
        splits = [tuning_split(screen, random.permutation(part), 0.1) for part in parts for _ in range(count)]
        spent = screen.context.pace("training", screen.context.seconds_left)
        layers = train(x, (y - middle) / spread, splits, shares, self.random_state, spent)
        *folds, whole = ([layer[i : i + count] for layer in layers] for i in range(0, len(splits), count))
        predictions = np.full(y.shape, np.nan)
        for own, (_, test) in zip(folds, screen.cv, strict=True):
            predictions[test] = _mean(own, x[test], shares) * spread + middle
        self.model_ = {
            "scalings": inputs.scalings,
            "layers": whole,
            "shares": shares,
            "middle": middle,
            "spread": spread,
        }
        return self.named("network_model", inputs.outcome.names, inputs.names, predictions)

    def predict(self, frame: pl.DataFrame) -> np.ndarray:
        model = self.model_
        found = _mean(model["layers"], scaled(frame, model["scalings"]), model["shares"])
        return found * model["spread"] + model["middle"]


def _mean(layers: list[np.ndarray], x: np.ndarray, shares: bool) -> np.ndarray:
    starts = range(0, len(x), _BATCH)
    return np.vstack([predict(layers, x[start : start + _BATCH], shares).mean(axis=0) for start in starts])
