"""Members that forecast each series from its own past alone."""

from __future__ import annotations

from typing import Self

import numpy as np

from autofs.plugin import Windows
from autofs_plugins.forecast import simple
from autofs_plugins.forecast.base import Forecaster, in_batches, mean_known, usual_length

_DAY = 86_400
_SHORTEST, _LONGEST = 120, 1100
# A method's weight for a series falls with its error on that series, to this power.
_SHARPNESS, _BACKTESTS = 4, 2


class Local(Forecaster):
    """Nothing is learned but the window's length, and the seasons that fit in it."""

    def fit(self, windows: Windows) -> Self:
        assert self.context is not None and self.context.forecast is not None
        forecast = self.context.forecast
        usual = usual_length(windows, _LONGEST)
        periods = [one for one in forecast.periods if 2 * one < usual]
        days = (one for one in periods if one * (forecast.step_seconds or _DAY) >= _DAY)
        season = next(days, max(periods, default=1))
        length = max(_SHORTEST, 10 * season, 4 * windows.horizon)
        self.model_ = {
            "length": min(length, _LONGEST, 3 * usual),
            "season": season,
            "periods": [one for one in periods if one < length],
            "quantile": self.context.objective.quantile,
        }
        return self

    def predict(self, windows: Windows) -> np.ndarray:
        length = self.model_["length"]
        return in_batches(windows, length + 8 * windows.horizon, lambda some: self._forecast(some, length))

    def _forecast(self, windows: Windows, length: int) -> np.ndarray:
        raise NotImplementedError


class Theta(Local):
    """The Theta method, on each series without its season."""

    def _forecast(self, windows: Windows, length: int) -> np.ndarray:
        return simple.seasonal(simple.theta, self.model_["season"])(windows.past(length), windows.horizon)


class Smoothing(Local):
    """Each series gets the simple forecasts that did best on its own last horizons.

    They are damped exponential smoothing, a method for mostly-zero series, and the last seasons with a drift or none.
    """

    def _forecast(self, windows: Windows, length: int) -> np.ndarray:
        horizon, quantile, season = windows.horizon, self.model_["quantile"], self.model_["season"]
        methods = [simple.seasonal(simple.damped, season), simple.sparse(quantile), simple.repeated(1)]
        for period in self.model_["periods"]:
            methods += [
                simple.repeated(period),
                simple.repeated(period, 4),
                simple.repeated(period, drifts=True),
            ]
        y = windows.past(length + _BACKTESTS * horizon)
        now, *earlier = (
            np.array([method(y[:, y.shape[1] - back - length :][:, :length], horizon) for method in methods])
            for back in range(0, (_BACKTESTS + 1) * horizon, horizon)
        )
        off = np.abs(np.concatenate(earlier[::-1], axis=2) - y[:, length:])
        errors = mean_known(off, 2) if quantile else np.sqrt(mean_known(off**2, 2))
        least = np.fmin.reduce(errors, axis=0)
        weights = np.nan_to_num(np.where(errors == least, 1, least / errors) ** _SHARPNESS)
        # A series that is too short to tell by is smoothed.
        weights[0] += 1e-9
        weights = weights * ~np.isnan(now)
        return (weights * np.nan_to_num(now)).sum(axis=0) / weights.sum(axis=0)
