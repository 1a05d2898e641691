"""Models of all series together, from a window to its whole horizon."""

from __future__ import annotations

from dataclasses import asdict, fields
from typing import Self

import numpy as np

from autofs.plugin import Context, Windows
from autofs_plugins._adam import Adam
from autofs_plugins.forecast.base import Forecaster, in_batches
from autofs_plugins.forecast.design import Design, Examples

_FEWEST_EXAMPLES = 12
_PENALTY, _ROUNDS = 100.0, 3
_WIDTH, _BATCH, _EPOCHS, _MOST_STEPS = 128, 128, 16, 1200
_RATE, _DECAY, _WARM_STEPS = 3e-3, 1.0, 50


class WindowModel(Forecaster):
    """Subclasses define ``_learn``, which gives arrays, and ``_outputs``. With too few windows it gives no forecast."""

    def fit(self, windows: Windows) -> Self:
        assert self.context is not None
        design = Design.of(windows, self.context)
        examples = design.examples(windows, self.context, self.random_state)
        arrays = self._learn(examples, self.context) if len(examples.x) >= _FEWEST_EXAMPLES else []
        self.model_ = {**asdict(design), "arrays": arrays}
        return self

    def predict(self, windows: Windows) -> np.ndarray:
        if not (arrays := self.model_["arrays"]):
            return np.full((len(windows), windows.horizon), np.nan)
        design = Design(**{one.name: self.model_[one.name] for one in fields(Design)})

        def forecast(some: Windows) -> np.ndarray:
            x, base, scale = design.inputs(some)
            return base + scale * self._outputs(arrays, x.astype(float))

        return in_batches(windows, design.cells(windows), forecast)

    def _learn(self, examples: Examples, context: Context) -> list[np.ndarray]:
        raise NotImplementedError

    def _outputs(self, arrays: list[np.ndarray], x: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class WindowLinear(WindowModel):
    """A ridge regression for each step of the horizon, on the recent window and the columns that are known ahead."""

    def _learn(self, examples: Examples, context: Context) -> list[np.ndarray]:
        x, y, weights = examples
        is_known, fitted = ~np.isnan(y), np.zeros_like(y)
        # Each round fills in the steps past the training rows. For a median, it also lightens windows that err most.
        for _ in range(_ROUNDS):
            y = np.where(is_known, y, fitted)
            errors = np.abs(y - fitted).sum(axis=1) / is_known.sum(axis=1)
            own = (
                weights / np.maximum(errors, np.quantile(errors, 0.2) + 1e-6)
                if context.objective.quantile
                else weights
            )
            root = np.sqrt(own / own.mean()).astype(np.float32)[:, None]
            scaled = x * root
            gram = scaled.T @ scaled + _PENALTY * np.eye(x.shape[1])
            found = np.linalg.solve(gram, scaled.T @ (y * root)).astype(np.float32)
            fitted = x @ found
        return [found]

    def _outputs(self, arrays: list[np.ndarray], x: np.ndarray) -> np.ndarray:
        return x @ arrays[0]


class WindowNetwork(WindowModel):
    """A network of two hidden layers on the same inputs, trained by AdamW on the run's objective."""

    def _learn(self, examples: Examples, context: Context) -> list[np.ndarray]:
        random, x, unit = (
            np.random.default_rng(self.random_state),
            np.arcsinh(examples.x),
            np.nanmean(abs(examples.y)),
        )
        y, quantile = examples.y / (unit or 1), context.objective.quantile
        shapes = (x.shape[1], _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, y.shape[1])
        layers = [
            part.astype(np.float32)
            for shape, spread in zip(shapes, (x.shape[1] ** -0.5, (2 / _WIDTH) ** 0.5, 0.0), strict=True)
            for part in (random.normal(0, spread, shape), np.zeros((1, shape[1])))
        ]
        adams = [Adam(layer[None], 1.0, beta2=0.99) for layer in layers]
        steps = min(_MOST_STEPS * (1 + context.final), _WARM_STEPS + _EPOCHS * len(x) // _BATCH)
        chances, spent = (
            examples.weights.astype(float),
            context.pace("training", context.seconds_left / 2, 10),
        )
        for step, rows in enumerate(random.choice(len(x), (steps, _BATCH), p=chances / chances.sum())):
            if (done := max(step / steps, spent())) >= 1:
                break
            *values, output = _forward(layers, x[rows])
            error = np.nan_to_num(output - y[rows])
            # The slope of the pinball loss with a rounded corner, or of the squared error with a bound.
            error = (10 * error).clip(-2 * quantile, 2 - 2 * quantile) if quantile else error.clip(-10, 10)
            rate = _RATE * min(1, (step + 1) / _WARM_STEPS) * (1 - done)
            for depth in (2, 1, 0):
                gradients = values[depth].T @ error, error.sum(axis=0, keepdims=True)
                error = (error @ layers[2 * depth].T) * (values[depth] > 0) if depth else error
                for at, gradient in enumerate(gradients, 2 * depth):
                    layers[at] -= rate * (adams[at].step(gradient[None])[0] + _DECAY * layers[at])
        return [*layers[:4], *(unit * layer for layer in layers[4:])]

    def _outputs(self, arrays: list[np.ndarray], x: np.ndarray) -> np.ndarray:
        return _forward(arrays, np.arcsinh(x))[-1]


def _forward(layers: list[np.ndarray], x: np.ndarray) -> list[np.ndarray]:
    values = [x]
    for depth in (0, 1, 2):
        sums = values[-1] @ layers[2 * depth] + layers[2 * depth + 1]
        values.append(np.maximum(sums, 0) if depth < 2 else sums)
    return values
