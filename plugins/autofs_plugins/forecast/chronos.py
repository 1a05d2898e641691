"""A pretrained model as a member of a forecast's average (Ansari et al., 2025)."""

from __future__ import annotations

import time
from functools import cache
from typing import Any, Self

import numpy as np

from autofs.plugin import Context, UserError, Windows
from autofs_plugins.forecast.base import Forecaster, as_number, columns_known_ahead, usual_length

DEFAULT_MODEL = "amazon/chronos-2"
_LEVELS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
# The steps of all the series and columns in one call, on a CPU.
_STEPS_AT_ONCE, _ON_GPU = 16_000, 32
_SHORTEST, _LONGEST, _LONGEST_SEASON = 128, 2048, 400
_MOST_COLUMNS = 4


class Chronos(Forecaster):
    """It learns nothing from the training rows. The saved pipeline names the model and its revision.

    It needs ``autofs[chronos]``. In a fit with a deadline, the windows that it has no time for get no forecast.

    Parameters
    ----------
    model : str
        A Chronos model's name on the Hugging Face Hub, or a folder. Chronos-2 also reads the columns known ahead.
    length : int, optional
        The steps of the past that it reads. By default eight horizons or three seasons, from 128 to 2,048.
    device : str
        ``auto`` is a GPU if there is one.
    """

    def __init__(
        self,
        model: str = DEFAULT_MODEL,
        length: int | None = None,
        device: str = "auto",
        random_state: int = 0,
        context: Context | None = None,
    ) -> None:
        super().__init__(random_state, context)
        self.model, self.length, self.device = model, length, device

    def fit(self, windows: Windows) -> Self:
        context = self.context
        assert context is not None and context.forecast is not None
        pipeline, revision = _load(self.model, None, self.device)
        seasons = (3 * one for one in context.forecast.periods if one <= _LONGEST_SEASON)
        wanted = min(
            max(_SHORTEST, 8 * windows.horizon, *seasons), 2 * usual_length(windows, _LONGEST), _LONGEST
        )
        self.model_ = {
            "revision": revision,
            "length": self.length or wanted,
            "columns": columns_known_ahead(windows, context)[:_MOST_COLUMNS]
            if _takes_columns(pipeline)
            else [],
            "quantile": context.objective.quantile,
        }
        return self

    def predict(self, windows: Windows) -> np.ndarray:
        model, context = self.model_, self.context
        # A fit has loaded the latest revision already.
        pipeline, _ = _load(self.model, None if context else model["revision"], self.device)
        size = _STEPS_AT_ONCE // (model["length"] * (1 + len(model["columns"])))
        size = max(1, size) * (1 if pipeline.inner_model.device.type == "cpu" else _ON_GPU)
        found = np.full((len(windows), windows.horizon), np.nan)
        order = np.random.default_rng(self.random_state).permutation(len(windows))
        for start in range(0, len(order), size):
            if start and context and time.monotonic() > context.deadline:
                if context.final:
                    context.warn(
                        "Some held-out rows were scored without it, for lack of time. Raise --budget."
                    )
                break
            found[order[start : start + size]] = self._forecast(
                pipeline, windows[order[start : start + size]]
            )
        return found

    def _forecast(self, pipeline: Any, windows: Windows) -> np.ndarray:
        import torch

        length, horizon, quantile = self.model_["length"], windows.horizon, self.model_["quantile"]
        past = windows.past(length)
        # Single precision would lose the changes of a series that lies far from 0.
        centre = np.nan_to_num(np.fmin.reduce(past, axis=1, keepdims=True))
        inputs: Any = list(torch.from_numpy((past - centre).astype(np.float32)))
        if columns := [
            windows.values(as_number(*one[:2]), -length, horizon) for one in self.model_["columns"]
        ]:
            inputs = [
                {
                    "target": target,
                    "past_covariates": {str(at): one[row, :length] for at, one in enumerate(columns)},
                    "future_covariates": {str(at): one[row, length:] for at, one in enumerate(columns)},
                }
                for row, target in enumerate(inputs)
            ]
        levels = _LEVELS if quantile is None else [quantile]
        found, _ = pipeline.predict_quantiles(inputs, prediction_length=horizon, quantile_levels=levels)
        # The mean of evenly spaced quantiles stands for the mean.
        values = np.array([one.float().numpy().reshape(horizon, -1).mean(axis=1) for one in found]) + centre
        return np.where(np.isnan(past).all(axis=1, keepdims=True), np.nan, values)


def _takes_columns(pipeline: Any) -> bool:
    from chronos import Chronos2Pipeline

    return isinstance(pipeline, Chronos2Pipeline)


@cache
def _load(model: str, revision: str | None, device: str) -> tuple[Any, str | None]:
    try:
        from chronos import BaseChronosPipeline
    except ImportError:
        raise UserError("chronos is not installed. Install autofs with its extra: autofs[chronos].") from None
    from transformers.utils.logging import disable_progress_bar

    from autofs_plugins._devices import choose_device
    from autofs_plugins._hub import revision_of

    disable_progress_bar()
    try:
        pipeline = BaseChronosPipeline.from_pretrained(model, revision=revision, use_safetensors=True)
    except (OSError, ValueError) as error:
        raise UserError(f"The model {model!r} did not load: {error}") from error
    pipeline.inner_model.to(choose_device(device, "chronos"))
    return pipeline, revision_of(model, revision)
