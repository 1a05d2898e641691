"""Three models' chances of each class, blended into one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from autofs.plugin import Screen
from autofs_plugins.models.base import Predictor
from autofs_plugins.models.forest import ForestModel
from autofs_plugins.models.kernel import KernelModel
from autofs_plugins.models.network import NetworkModel
from autofs_plugins.models.outcome import Outcome

# The network goes first, since it alone is cut short at the deadline.
_MEMBERS = (NetworkModel, ForestModel, KernelModel)
# Each member has a weight on its chance and one on the logarithm. With few rows they stay near these.
_USUAL = np.tile([0.0, 0.5], len(_MEMBERS))
_LEAST_CHANCE = 0.003
_MOST_ROWS = 4000


class BlendedModel(Predictor):
    """The out-of-fold chance of each of three or more classes, from a network, a forest and a kernel together.

    Boosting leans on a column for each class so heavily that it does worse unless they beat it by themselves.
    One model seldom does, and a calibrated blend often.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(300, 3))
    >>> y = x.argmax(axis=1)
    >>> chances = BlendedModel().fit_transform(x, np.array(["a", "b", "c"])[y])
    >>> chances.columns[0], bool((chances.to_numpy().argmax(axis=1) == y).mean() > 0.9)
    ('rate_of_a_by_blended_model', True)
    """

    def learn(self, screen: Screen) -> pl.DataFrame:
        if len(screen.context.classes) < 3:
            raise ValueError("this representation needs a target with three or more classes")
        members = [member(random_state=self.random_state) for member in _MEMBERS]
        frames = [member.learn(screen) for member in members]
        if not frames[0].width:
            return pl.DataFrame()
        chances, outcome = [frame.to_numpy() for frame in frames], Outcome.of(screen)
        order = np.random.default_rng(self.random_state).permutation(len(outcome.values))
        # Forward in time, the earliest rows have no prediction.
        order = order[~np.isnan(chances[0][order, 0])]

        def weights_from(rows: np.ndarray) -> np.ndarray:
            rows = rows[:_MOST_ROWS]
            return _weights([own[rows] for own in chances], outcome.values[rows])

        blend = np.full(outcome.values.shape, np.nan)
        for train, test in screen.cv:
            blend[test] = _blend([own[test] for own in chances], weights_from(order[np.isin(order, train)]))
        self.model_ = {"members": [member.model_ for member in members], "weights": weights_from(order)}
        inputs = [scaling["name"] for scaling in members[0].model_["scalings"]]
        return self.named("blended_model", outcome.names, inputs, blend)

    def predict(self, frame: pl.DataFrame) -> np.ndarray:
        members = [member() for member in _MEMBERS]
        for member, model in zip(members, self.model_["members"], strict=True):
            member.model_ = model
        return _blend([member.predict(frame) for member in members], self.model_["weights"])


def _terms(chances: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    for own in chances:
        bounded = own.clip(0, 1)
        yield from (bounded, np.log(bounded + _LEAST_CHANCE))


def _blend(chances: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    return softmax(sum(weight * term for weight, term in zip(weights, _terms(chances), strict=True)), axis=1)


def _weights(chances: Sequence[np.ndarray], indicators: np.ndarray) -> np.ndarray:
    """Non-negative blend weights that minimise the log loss."""
    terms = np.stack(list(_terms(chances)), axis=-1)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs, away = log_softmax(terms @ weights, axis=1), weights - _USUAL
        # A row of a class too rare to have a column has no indicator, and no say.
        errors = np.exp(logs) * indicators.sum(axis=1, keepdims=True) - indicators
        return away @ away / 4 - (indicators * logs).sum(), away / 2 + np.tensordot(errors, terms)

    return minimize(loss, _USUAL, jac=True, bounds=[(0, None)] * len(_USUAL), tol=1e-5).x
