"""Classical forecasts, for many series at once. A row of ``y`` is one series up to its origin, with NaN for gaps.

Each smoother is a linear filter, so one call of SciPy runs it on all rows, and each row takes its best from a grid.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.signal import lfilter

from autofs_plugins.forecast.base import filled, mean_known

Method = Callable[[np.ndarray, int], np.ndarray]

_ALPHAS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 1.0)
# A level's rate, and the trend's as a share of it.
_TRENDED, _DAMPING = tuple(product((0.1, 0.3, 0.6, 0.95), (0.0, 0.1, 0.4))), 0.9
_SPARSE_RATE, _FIRST_STEPS = 0.1, 6


def seasonal(method: Method, period: int) -> Method:
    """The method on series without their season, which is then put back. It multiplies where all values are above 0.

    Each series' season is drawn towards none, as far as its noise could have made it.
    """

    def forecast(y: np.ndarray, horizon: int) -> np.ndarray:
        if period == 1 or (length := y.shape[1] // period * period) < 2 * period:
            return method(y, horizon)
        y = y[:, -length:]
        in_logs = ~(y <= 0).any(axis=1, keepdims=True)
        values, half = np.where(in_logs, np.log(y), y), period // 2
        kernel = np.ones(period) if period % 2 else np.r_[0.5, np.ones(period - 1), 0.5]
        whole = np.where(np.maximum.accumulate(~np.isnan(values), axis=1), filled(values), np.nan)
        trend = np.full_like(values, np.nan)
        trend[:, half:-half] = lfilter(kernel / period, 1, whole)[:, 2 * half :]
        off = (values - trend).reshape(len(y), -1, period)
        counts, shape = (~np.isnan(off)).sum(axis=1), mean_known(off)
        noise = np.nansum((off - shape) ** 2, axis=(1, 2)) / (counts - 1).clip(0).sum(axis=1)
        shape = np.nan_to_num(shape[:, 0] - mean_known(shape[:, 0]))
        sure = np.nan_to_num(1 - noise / counts.mean(axis=1) / shape.var(axis=1), neginf=0).clip(0, 1)
        shape = (sure[:, None] * shape)[:, np.arange(length + horizon) % period]
        factors = np.exp(shape * in_logs)
        factors, shape = factors / factors[:, :period].mean(axis=1, keepdims=True), shape * ~in_logs
        found = method(y / factors[:, :length] - shape[:, :length], horizon)
        return found * factors[:, length:] + shape[:, length:]

    return forecast


def theta(y: np.ndarray, horizon: int) -> np.ndarray:
    """Simple smoothing with half of the linear trend (Assimakopoulos and Nikolopoulos, 2000)."""
    time = np.where(np.isnan(y), np.nan, np.arange(y.shape[1]))
    time -= mean_known(time)
    slope, count = (
        np.nan_to_num(mean_known(time * y) / mean_known(time**2)),
        (~np.isnan(y)).sum(1, keepdims=True),
    )

    def candidate(alpha: float) -> tuple[np.ndarray, np.ndarray]:
        loss, level, _ = smoother(alpha, 0.0)
        return loss, level + slope / 2 * (np.arange(horizon) + (1 - (1 - alpha) ** count) / alpha)

    smoother = _Smoother(y)
    return _best([candidate(alpha) for alpha in _ALPHAS])


def damped(y: np.ndarray, horizon: int) -> np.ndarray:
    """Exponential smoothing with a damped trend, or with none (Gardner and McKenzie, 1985)."""
    smoother, steps = _Smoother(y), (_DAMPING ** np.arange(1, horizon + 1)).cumsum()
    found = (smoother(alpha, alpha * share) for alpha, share in _TRENDED)
    return _best([(loss, level + trend * steps) for loss, level, trend in found])


def sparse(quantile: float | None) -> Method:
    """The smoothed chance of a value other than 0, times its smoothed size (Teunter, Syntetos and Babai, 2011).

    A quantile that this chance does not reach is 0.
    """

    def forecast(y: np.ndarray, horizon: int) -> np.ndarray:
        weights = (1 - _SPARSE_RATE) ** np.arange(y.shape[1])[::-1]
        is_some = np.nan_to_num(y) != 0
        chance = (is_some @ weights) / (~np.isnan(y) @ weights)
        # A size fades with each later one, and not with time.
        weights = is_some * (1 - _SPARSE_RATE) ** (is_some.sum(1, keepdims=True) - is_some.cumsum(1))
        size = np.nan_to_num((weights * np.nan_to_num(y)).sum(1) / weights.sum(1))
        return np.repeat(
            (size * chance * (quantile is None or chance > 1 - quantile))[:, None], horizon, axis=1
        )

    return forecast


def repeated(period: int, seasons: int = 1, drifts: bool = False) -> Method:
    """The mean of the last seasons. If it ``drifts``, each later one moves as the last did from the one before."""

    def forecast(y: np.ndarray, horizon: int) -> np.ndarray:
        count = min(seasons + drifts, y.shape[1] // period)
        if count < 1 + drifts:
            return np.full((len(y), horizon), np.nan)
        last, ahead = y[:, -count * period :].reshape(len(y), count, period), np.arange(horizon)
        if not drifts:
            return mean_known(last)[:, 0, ahead % period]
        return last[:, -1, ahead % period] + mean_known(last[:, -1] - last[:, -2]) * (1 + ahead // period)

    return forecast


class _Smoother:
    """Holt's damped smoothing as a filter from values to one-step errors. It starts at the mean of the first values."""

    def __init__(self, y: np.ndarray) -> None:
        seen = (~np.isnan(y)).cumsum(axis=1)
        first = mean_known(np.where(seen <= np.minimum(_FIRST_STEPS, 1 + seen[:, -1:] // 16), y, np.nan))
        whole = filled(y)
        self._values, self._last = np.where(seen > 0, whole - first, 0), whole[:, -1:]

    def __call__(self, alpha: float, beta: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's squared errors, and its last level and trend."""
        phi = _DAMPING
        errors = lfilter(
            [1, -1 - phi, phi], [1, alpha + phi * beta - 1 - phi, (1 - alpha) * phi], self._values
        )
        trend = beta * errors @ phi ** np.arange(errors.shape[1])[::-1]
        return (
            np.einsum("ij,ij->i", errors, errors),
            self._last - (1 - alpha) * errors[:, -1:],
            trend[:, None],
        )


def _best(candidates: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    losses, forecasts = map(np.array, zip(*candidates, strict=True))
    return forecasts[np.nan_to_num(losses).argmin(axis=0), np.arange(losses.shape[1])]
