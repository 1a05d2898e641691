"""The base and the level that a forecast's model sees the target against."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from autofs.plugin import Column, Constant, Expression, Screen, call
from autofs_plugins.forecast.candidates import Candidates

SCALES = ("level", "difference", "log", "none")
# The best few simple forecasts are also tried in pairs, whose mean is often better than either.
_PAIRED = 6
# This share of a small target is added to a level, so that a series of zeros has one too.
_LEAST_LEVEL = 0.1


def scale_marks(screen: Screen, candidates: Candidates, scale: str) -> list[Expression]:
    if scale == "none":
        return []
    assert screen.y is not None
    y, target = screen.y, Column(str(screen.context.target))
    base = _best_base(screen, candidates)
    if scale == "log":
        # Logarithms take a negative target for 0, and the search sees what that costs.
        return [call("log_shift_by", call("greatest", base, 0))]
    if scale == "difference":
        return [call("shift_by", base)]
    small, usual = np.quantile(np.abs(y[y != 0]) if y.any() else [1.0], [0.05, 0.5])
    size = call("last_mean", call("abs", target) if y.min() < 0 else target, candidates.level_steps)
    level = call("add", call("coalesce", size, _rounded(usual)), _rounded(_LEAST_LEVEL * small))
    return [call("shift_by", base), call("scale_by", level)]


def _best_base(screen: Screen, candidates: Candidates) -> Expression:
    """Where it has no value, a recent mean stands in, and for a new series the mean of its like, or a constant."""
    assert screen.y is not None
    y, context = screen.y[screen.rows], screen.context
    weights = np.ones(len(y)) if context.weights is None else context.weights[screen.rows]
    options, means = candidates.simple_forecasts(), candidates.own_means()
    (*columns,) = screen.values([*options, *candidates.parent_means()])
    values = dict(
        zip([*options, *candidates.parent_means()], (column.to_numpy() for column in columns), strict=True)
    )
    constant = float(np.median(screen.y))

    def loss(forecast: np.ndarray, otherwise: np.ndarray | float) -> float:
        errors = np.abs(np.where(np.isnan(forecast), otherwise, forecast) - y)
        return float(weights @ errors ** (1 if context.objective.quantile else 2))

    def mean(pair: tuple[Expression, ...]) -> np.ndarray:
        both = np.array([values[node] for node in pair])
        known = (~np.isnan(both)).sum(axis=0)
        return np.nansum(both, axis=0) / np.where(known > 0, known, np.nan)

    recent = min(means, key=lambda node: loss(values[node], constant))
    parents = sorted(candidates.parent_means(), key=lambda node: loss(values[node], constant))[:1]
    otherwise = np.nan_to_num(values[recent], nan=constant)
    best = sorted(options, key=lambda node: loss(values[node], otherwise))[:_PAIRED]
    pairs = [(best[0],), *combinations(dict.fromkeys([*best, recent]), 2)]
    pair = min(pairs, key=lambda pair: loss(mean(pair), otherwise))
    first = call("mean_of", *pair) if len(pair) > 1 else pair[0]
    return call("coalesce", first, *[recent] * (recent not in pair), *parents, _rounded(constant))


def _rounded(number: float) -> Constant:
    return Constant(float(f"{number:.3g}"))
