"""The average of a forecast: the evaluator's prediction, and those of models that read the series themselves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from autofs.pipeline.fitted import Fitted
from autofs.sources.series.panel import Panel
from autofs.sources.series.windows import Windows


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted forecaster, and its share of the average."""

    label: str
    fitted: Fitted
    weight: float

    @property
    def inputs(self) -> list[str]:
        """The columns that it reads beside the target."""
        return list(getattr(self.fitted.estimator, "reads_", ()))

    def forecast(self, panel: Panel, rows: pl.DataFrame) -> np.ndarray:
        """For typed rows with their origins. NaN where it has none, as for a new series."""
        windows, window, ahead = Windows.at_origins(panel, rows)
        if not len(windows):
            return np.full(rows.height, np.nan)
        found = np.asarray(self.fitted.estimator.predict(windows), float)
        if found.shape != (len(windows), panel.horizon):
            raise ValueError(
                f"it returned the shape {found.shape} for {len(windows)} windows of {panel.horizon} steps"
            )
        return np.where((window >= 0) & np.isfinite(values := found[window, ahead]), values, np.nan)


def averaged(
    prediction: np.ndarray, forecasts: Sequence[np.ndarray], weights: Sequence[float], lowest: float | None
) -> np.ndarray:
    """The evaluator's ``prediction`` has the weight that is left. A row is averaged over the forecasts that it has."""
    # The prediction never quite loses its say, so that it stands where a row has no other.
    counted, moved = np.full(len(prediction), max(1 - sum(weights), 1e-12)), np.zeros(len(prediction))
    for forecast, weight in zip(forecasts, weights, strict=True):
        counted += weight * ~np.isnan(forecast)
        moved += weight * np.nan_to_num(
            (forecast if lowest is None else np.maximum(forecast, lowest)) - prediction
        )
    return np.maximum(prediction + moved / counted, -np.inf if lowest is None else lowest)
