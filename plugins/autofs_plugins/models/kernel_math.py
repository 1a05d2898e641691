"""Kernel ridge regression with a learned metric.

The metric follows the recursive feature machine of Radhakrishnan, Beaglehole, Pandit and Belkin (2024): fit,
take the mean outer product of the fit's gradients as the new metric, and fit again. Here each step is kept
only if it helps on rows set aside, and large tables are fitted through a sample of centres (Nyström).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.linalg.blas import dsyrk

_EXACT_ROWS = 3000
# Rows times centres squared: the multiplications that one Nyström fit may take.
_WORK = 8e9
_BATCH = 1000
_METRIC_STEPS = 4


@dataclass(frozen=True, eq=False)
class Setting:
    """Rows are compared after multiplying by ``projection``. ``smooth`` is a Gaussian kernel, and not Laplace's."""

    projection: np.ndarray
    smooth: bool = False
    penalty: float = 0.1


@dataclass(frozen=True, eq=False)
class Machine:
    projection: np.ndarray
    smooth: bool
    centres: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        parts = [
            kernel(
                x[start : start + _BATCH].astype(self.centres.dtype) @ self.projection,
                self.centres,
                self.smooth,
            )
            @ self.weights
            for start in range(0, len(x), _BATCH)
        ]
        return np.vstack(parts) + self.intercept

    def precise(self) -> Machine:
        """The same in double precision, in which a row alone gets what it gets in a batch."""
        return replace(self, projection=self.projection.astype(float), centres=self.centres.astype(float))


def kernel(a: np.ndarray, b: np.ndarray, smooth: bool) -> np.ndarray:
    squares = _squared_distances(a, b)
    if not smooth:
        np.sqrt(squares, out=squares)
    return np.exp(np.negative(squares, out=squares), out=squares)


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    squares = a @ (-2 * b.T)
    # The small constant rounds off the cone at 0, where rounding errors would be magnified.
    squares += (a * a).sum(axis=1)[:, None] + 1e-4
    squares += (b * b).sum(axis=1)
    # Beyond the upper bound, exp gives subnormal numbers, on which arithmetic crawls.
    return np.clip(squares, 1e-5, 25, out=squares)


def fit(x: np.ndarray, y: np.ndarray, setting: Setting) -> Machine:
    """The rows should be in random order, since the first ones serve as centres."""
    projection = setting.projection.astype(np.float32)
    points, intercept = x.astype(np.float32) @ projection, y.mean(axis=0)
    if len(x) <= _EXACT_ROWS:
        centres, system, right = (
            points,
            kernel(points, points, setting.smooth),
            (y - intercept).astype(np.float32),
        )
        ridge = setting.penalty
    else:
        centres = points[: int(np.sqrt(_WORK / len(x)))]
        system = np.asfortranarray(setting.penalty * kernel(centres, centres, setting.smooth).astype(float))
        right = np.zeros((len(centres), y.shape[1]))
        for start in range(0, len(x), _BATCH):
            part = kernel(points[start : start + _BATCH], centres, setting.smooth).astype(float)
            system = dsyrk(1.0, part.T, 1.0, system, overwrite_c=True)
            right += part.T @ (y[start : start + _BATCH] - intercept)
        ridge = 1e-4 * setting.penalty + 1e-6
    system[np.diag_indices(len(system))] += ridge
    upper = system if system.flags.f_contiguous else system.T
    weights = cho_solve(cho_factor(upper, overwrite_a=True, check_finite=False), right, check_finite=False)
    return Machine(projection, setting.smooth, centres, weights, intercept)


def tune(
    x: np.ndarray, y: np.ndarray, x_check: np.ndarray, y_check: np.ndarray, scale: np.ndarray
) -> Setting:
    """Search from the columns' given ``scale``, fitting on the first rows and scoring on the second."""

    def error(setting: Setting) -> float:
        try:
            return float(np.mean((fit(x, y, setting).predict(x_check) - y_check) ** 2))
        except LinAlgError:
            return np.inf

    best = Setting(_normalised(np.diag(scale), x, 0.3))
    least = error(best)

    def better(setting: Setting) -> bool:
        nonlocal best, least
        if (found := error(setting)) < least * 0.998:
            best, least = setting, found
        return best is setting

    def walk_penalty() -> None:
        for factor in (5, 0.2):
            while 1e-3 < best.penalty * factor < 20 and better(replace(best, penalty=best.penalty * factor)):
                pass

    walk_penalty()
    for _ in range(_METRIC_STEPS):
        metric = _gradient_metric(fit(x, y, best), x)
        if not better(replace(best, projection=_normalised(metric, x, 0.3))):
            break
    for factor in (2.5, 0.4):
        if better(replace(best, projection=best.projection * factor)):
            better(replace(best, projection=best.projection * factor))
            break
    better(Setting(_normalised(best.projection, x, 0.5), True, best.penalty))
    walk_penalty()
    return best


def _gradient_metric(machine: Machine, x: np.ndarray) -> np.ndarray:
    """A projection that stretches the directions along which the fit changes. For Laplace's kernel."""
    points = x[:600].astype(np.float32) @ machine.projection
    distances = np.sqrt(_squared_distances(points, machine.centres))
    slopes = np.where(distances > 0.02, np.exp(-distances) / distances, 0)
    outer = np.zeros((x.shape[1], x.shape[1]))
    for weights in machine.weights.T:
        pull = slopes * weights
        gradients = (pull @ machine.centres - pull.sum(axis=1)[:, None] * points) @ machine.projection.T
        outer += gradients.T @ gradients
    values, vectors = np.linalg.eigh(outer)
    # A power below the paper's 1/2 leaves weak directions a little say.
    return vectors * np.maximum(values, 0) ** 0.35


def _normalised(projection: np.ndarray, x: np.ndarray, spread: float) -> np.ndarray:
    return projection * spread / (np.sqrt((x @ projection).var(axis=0).sum()) + 1e-12)
