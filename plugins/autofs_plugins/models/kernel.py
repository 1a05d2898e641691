"""A kernel regression's prediction as a feature."""

from __future__ import annotations

import numpy as np
import polars as pl

from autofs.plugin import Screen
from autofs_plugins.models.base import Predictor
from autofs_plugins.models.design import Inputs, scaled, tuning_split, widths
from autofs_plugins.models.kernel_math import Machine, Setting, fit, tune

_MOST_COLUMNS, _MOST_ROWS, _TUNING_ROWS = 60, 30_000, 2000


class KernelModel(Predictor):
    """The out-of-fold prediction of a kernel ridge regression that learns which directions matter.

    It finds smooth functions of many columns at once, which trees can only approach in steps.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(400, 4))
    >>> y = np.sin(x.sum(axis=1))
    >>> bool(np.corrcoef(KernelModel().fit_transform(x, y).to_series(), y)[0, 1] > 0.9)
    True
    """

    def learn(self, screen: Screen) -> pl.DataFrame:
        if (inputs := Inputs.of(screen, _MOST_COLUMNS)) is None:
            return pl.DataFrame()
        scalings, x, y = inputs.scalings, inputs.x, inputs.outcome.values
        importance = np.array([screen.importance(name) for name in inputs.names])
        scale = np.repeat((importance + 0.1 * importance.mean() + 1e-9) ** 0.25, widths(scalings))
        order = np.random.default_rng(self.random_state).permutation(len(x))
        fold = np.full(len(x), len(screen.cv))
        for number, (_, test) in enumerate(screen.cv):
            fold[test] = number
        tuned: list[tuple[np.ndarray, Setting]] = []

        def setting_for(train: np.ndarray) -> Setting:
            """A setting that was tuned on training rows only. Independent rows are chosen to serve several folds."""
            if not (screen.context.time or screen.context.group):
                for rows, setting in tuned:
                    if np.isin(rows, train).all():
                        return setting
                train = order[np.isin(order, train[np.argsort(-fold[train], kind="stable")[:_TUNING_ROWS]])]
            own, check = (rows[: int(0.55 * _TUNING_ROWS)] for rows in tuning_split(screen, train, 0.45))
            tuned.append((train, tune(x[own], y[own], x[check], y[check], scale)))
            return tuned[-1][1]

        predictions = np.full(y.shape, np.nan)
        for train, test in screen.cv:
            rows = order[np.isin(order, train)]
            predictions[test] = fit(x[rows[:_MOST_ROWS]], y[rows[:_MOST_ROWS]], setting_for(rows)).predict(
                x[test]
            )
        machine = fit(x[order[:_MOST_ROWS]], y[order[:_MOST_ROWS]], setting_for(order))
        self.model_ = {"scalings": scalings, "machine": vars(machine.precise())}
        return self.named("kernel_model", inputs.outcome.names, inputs.names, predictions)

    def predict(self, frame: pl.DataFrame) -> np.ndarray:
        return Machine(**self.model_["machine"]).predict(scaled(frame, self.model_["scalings"]))
