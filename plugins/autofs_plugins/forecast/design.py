"""A window as the inputs of a model, in a scale that all series share.

Each window first gets a regression of its own: on its season, a trend and the columns that are known ahead. That gives
a base for the horizon. A model then reads what the regression left, and learns what to add to the base.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from autofs.plugin import Context, Windows
from autofs_plugins.forecast.base import (
    as_number,
    batches,
    columns_known_ahead,
    filled,
    mean_known,
    usual_length,
)

_DAY, _YEAR = 86_400, 365.25
_LONGEST, _LONGEST_SEASON, _MOST_PHASES, _WIDEST_PART = 700, 400, 24, 128
# A period of more seasons than this, such as a year of weeks, is not held in a window.
_MOST_SEASONS = 12
# In a window's own regression, the oldest step counts this much. Effects are drawn to 0 as if by so many steps.
_OLDEST, _PRIOR_STEPS = 0.2, 2.0
# The earliest training windows are drawn e to this power times as seldom as the latest.
_RECENCY = 2.0
_MOST_WINDOWS, _MOST_CELLS = 24_000, 1.2e7
_LARGEST, _HEAVIEST = 30.0, 5.0


class Inputs(NamedTuple):
    """A forecast is ``base + scale * output``."""

    x: np.ndarray
    base: np.ndarray
    scale: np.ndarray


class Examples(NamedTuple):
    """``y`` is NaN past the training rows."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Design:
    """A window has ``length`` steps, in whole seasons of ``season``. It holds several of each of the ``periods``.

    The ``longer`` ones are read apart. The day of the year is given as so many ``waves``.
    """

    length: int
    season: int
    periods: list[int]
    longer: list[int]
    columns: list[list[Any]]
    waves: int
    has_holidays: bool

    @classmethod
    def of(cls, windows: Windows, context: Context) -> Design:
        assert context.forecast is not None
        every, horizon, seconds = context.forecast.periods, windows.horizon, context.forecast.step_seconds
        usual = usual_length(windows, 3 * max([_LONGEST, *every]))
        periods = [one for one in every if one <= min(_LONGEST_SEASON, usual / 3)]
        season = next((one for one in periods if one * (seconds or _DAY) >= _DAY), max(periods, default=1))
        periods = [one for one in periods if one <= _MOST_SEASONS * season]
        length = max(min(4 * max([horizon, *periods]), 0.4 * usual, _LONGEST), 2 * max([6, *periods]))
        days = np.ptp(windows.origins) * (seconds or 0) / _DAY
        return cls(
            math.ceil(length / season) * season,
            season,
            periods,
            [one for one in every if one not in periods and horizon <= one < usual],
            columns_known_ahead(windows, context),
            3 * int(days > 1.9 * _YEAR and (seconds or 0) <= 14 * _DAY),
            context.forecast.has_holidays,
        )

    def examples(self, windows: Windows, context: Context, seed: int) -> Examples:
        """Mostly recent windows. Half of the weight is on those at the place in the season where forecasts start."""
        random, width = np.random.default_rng(seed), self.inputs(windows[:1]).x.shape[1] + windows.horizon
        count = int(min(_MOST_WINDOWS, _MOST_CELLS / width) * (1 + context.final))
        wanted = np.exp(_RECENCY * (windows.origins - windows.latest) / max(1, np.ptp(windows.origins)))
        chance = np.minimum(1, wanted * count / wanted.sum())
        is_drawn = random.random(len(windows)) < chance
        drawn = windows[is_drawn].weighted((wanted / chance)[is_drawn])
        drawn = drawn.half_aligned(math.gcd(windows.horizon, self.season))
        parts = [self._examples(some, context) for some in batches(drawn, self.cells(windows))]
        x, y, weights = map(np.concatenate, zip(*parts, strict=True))
        # A few large series must not be all that is learned from.
        weights = weights.clip(0, _HEAVIEST * weights.mean()) if len(weights) else weights
        return Examples(x, y, (weights / weights.mean() if len(weights) else weights).astype(np.float32))

    def cells(self, windows: Windows) -> int:
        return (self.length + windows.horizon) * (1 + len(self.columns))

    def _examples(self, windows: Windows, context: Context) -> Examples:
        x, base, scale = self.inputs(windows)
        with np.errstate(all="ignore"):
            y = ((windows.outcomes() - base) / scale).clip(-_LARGEST, _LARGEST).astype(np.float32)
        weights = windows.weights * scale[:, 0] ** (1 if context.objective.quantile else 2)
        has_past = (~np.isnan(windows.past(self.length))).sum(axis=1) >= max(4, self.season + 2)
        kept = has_past & (weights > 0) & ~np.isnan(y).all(axis=1)
        return Examples(x[kept], y[kept], weights[kept])

    @np.errstate(all="ignore")
    def inputs(self, windows: Windows) -> Inputs:
        length, season, past = self.length, self.season, windows.past(self.length)
        level = mean_known(past)
        y, known = (past - level).astype(np.float32), [*self._known_ahead(windows)]
        own = _regression(y, known, season, windows.horizon)
        # The usual change over a season, or failing that the spread.
        spread, change = mean_known(np.abs(y)), mean_known(np.abs(y[:, season:] - y[:, :-season]))
        scale = np.nan_to_num(
            np.where(np.isnan(change), spread, change) + 0.02 * spread + 1e-6 * np.abs(level)
        )
        size, age = (
            scale + np.abs(own.shape).mean(axis=1, keepdims=True),
            (~np.isnan(y)).mean(axis=1, keepdims=True),
        )
        slope, shape = own.slope / scale / 4, own.shape / size
        parts = [own.left / scale, slope, slope * age, age, shape, np.log(size / scale), np.ones_like(age)]
        parts += [
            np.arcsinh((level + own.base[:, :1]) / scale) / 2,
            4 * shape * own.slope / np.maximum(abs(level), size),
        ]
        wide = [own.effects[:, length - season :] / scale] if known else []
        wide += [np.nan_to_num(x[:, length - min(season, windows.horizon) :]).clip(-5, 5) for x in known]
        wide += [
            (self._a_period_ago(windows, period, own.shape) / scale).clip(-10, 10) for period in self.longer
        ]
        x = np.hstack([*parts, *map(_narrowed, wide), *self._calendar(windows)], dtype=np.float32)
        base = level + own.base + own.left[:, -season:].mean(axis=1, keepdims=True)
        return Inputs(np.nan_to_num(x, posinf=0, neginf=0).clip(-_LARGEST, _LARGEST), base, scale)

    def _known_ahead(self, windows: Windows) -> Iterator[np.ndarray]:
        """Over the window and the horizon, standardised."""
        span = -self.length, windows.horizon
        for name, label, mean, spread in self.columns:
            yield (
                ((windows.values(as_number(name, label), *span) - mean) / spread)
                .clip(-1e3, 1e3)
                .astype(np.float32)
            )
        if self.has_holidays:
            yield 4 * windows.holidays(*span).astype(np.float32)

    def _a_period_ago(self, windows: Windows, period: int, shape: np.ndarray) -> np.ndarray:
        """How the horizon then differed from the steps before it, beyond the season."""
        horizon, before = windows.horizon, max(1, windows.horizon // self.season) * self.season
        then = windows.past(before + horizon, period - horizon)
        return np.nan_to_num(
            then[:, before:] - mean_known(then[:, :before]) - shape[:, np.arange(horizon) % self.season]
        )

    def _calendar(self, windows: Windows) -> Iterator[np.ndarray]:
        for period in self.periods:
            unit = self.season if period > self.season else math.ceil(period / _MOST_PHASES)
            yield np.eye(math.ceil(period / unit))[windows.origins % period // unit]
        if self.waves:
            angles = 2 * np.pi * windows.days(-1, 0) / _YEAR * np.arange(1, 1 + self.waves)
            yield from (np.sin(angles), np.cos(angles))


class _Regression(NamedTuple):
    """What is ``left`` over the window, the ``base`` over the horizon, and the columns' ``effects`` over both.

    ``shape`` is the season about its mean, and ``slope`` the trend over the whole window. The base has no trend.
    """

    left: np.ndarray
    base: np.ndarray
    effects: np.ndarray
    shape: np.ndarray
    slope: np.ndarray


def _regression(y: np.ndarray, known: list[np.ndarray], season: int, horizon: int) -> _Regression:
    (count, length), places = y.shape, np.arange(y.shape[1] + horizon)
    phases, is_known = places % season, ~np.isnan(y)
    weights = is_known * (_OLDEST ** (1 - places[1 : length + 1] / length)).astype(np.float32)

    def profile(values: np.ndarray) -> np.ndarray:
        """The mean at each place in the season. One with no value gets the mean of all."""
        counted = weights * ~np.isnan(past := values[:, :length])
        totals, counts = (
            one.reshape(count, -1, season).sum(axis=1) for one in (np.nan_to_num(past) * counted, counted)
        )
        overall = totals.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
        return np.nan_to_num(np.where(counts > 0, totals / counts, overall))

    time = np.broadcast_to(((places + 1 - length) / length).astype(np.float32), (count, len(places)))
    x = np.stack([np.nan_to_num(one - profile(one)[:, phases]) for one in (time, *known)], axis=1)
    means, weighted = profile(y), x[:, :, :length] * weights[:, None]
    off, gram = np.nan_to_num(y - means[:, phases[:length]]), weighted @ x[:, :, :length].swapaxes(1, 2)
    each = np.arange(1, 1 + len(known))
    gram[:, each, each] = 1.05 * gram[:, each, each] + _PRIOR_STEPS
    gram[:, 0, 0] += 1e-4
    found = np.linalg.solve(gram, weighted @ off[:, :, None])
    slope, effects = found[:, 0], (found[:, 1:] * x[:, 1:]).sum(axis=1)
    left = np.where(is_known, off - slope * x[:, 0, :length] - effects[:, :length], np.nan)
    means -= slope * profile(time)
    return _Regression(
        np.nan_to_num(filled(left)),
        means[:, phases[length:]] + effects[:, length:],
        effects,
        means - means.mean(axis=1, keepdims=True),
        slope,
    )


def _narrowed(values: np.ndarray) -> np.ndarray:
    """A long horizon's values as means of neighbouring steps."""
    size = math.ceil(values.shape[1] / _WIDEST_PART)
    return np.add.reduceat(values, np.arange(0, values.shape[1], size), axis=1) / size if size > 1 else values
