"""The splits of a forecast: rolling origins, each tested over the whole horizon."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from autofs.scoring.splits import FEWEST_SERIES, Split, Splitter

# Fewer origins or series than this make too few blocks for an interval.
FEWEST_BLOCKS = 10


@dataclass(frozen=True, eq=False)
class RollingSplitter(Splitter):
    """``times`` are steps. ``gap`` is one step short of the horizon, and parts only the inner folds."""

    horizon: int = 1

    def holdout(self, rows: np.ndarray) -> list[Split]:
        """The last whole horizons that fit in a fifth of the time, and at least one."""
        return self.last_horizons(rows, 1, 5)

    def rolling_folds(self, rows: np.ndarray, count: int) -> list[Split]:
        """Folds of whole horizons in the later half of the time, the latest first. Less if no horizon fits."""
        whole = self.last_horizons(rows, count, max(5, 2 * count))
        return whole or replace(self, gap=0.0).nearest_folds(rows, 2)[-1:]

    def origins(self, rows: np.ndarray) -> np.ndarray:
        """The origins of tested rows: one for each horizon, counted from the step before their first."""
        steps = self._steps(rows)
        return steps.min() - 1 + (steps - steps.min()) // self.horizon * self.horizon

    def sample(self, rows: np.ndarray, size: int) -> np.ndarray:
        """Whole series. Of a few long ones, rows at random, whose lags still read every step."""
        assert self.series is not None
        if len(rows) <= size:
            return rows
        order = np.random.default_rng([self.seed, 3000]).permutation(self.series.max() + 1)
        lengths = np.bincount(self.series[rows], minlength=len(order))[order]
        count = max(FEWEST_SERIES, np.searchsorted(lengths.cumsum(), size, side="right"))
        return self.thinned(rows[np.isin(self.series[rows], order[:count])], size)

    def thinned(self, rows: np.ndarray, size: int) -> np.ndarray:
        if len(rows) <= size:
            return rows
        return np.sort(np.random.default_rng([self.seed, 4000]).choice(rows, size, replace=False))

    def blocks(self, rows: np.ndarray, count: int) -> np.ndarray:
        """Runs of origins if there are many. Otherwise series, which a few share with stretches of time."""
        assert self.series is not None
        origins, origin = np.unique(self.origins(rows), return_inverse=True)
        if len(origins) >= FEWEST_BLOCKS:
            return origin * min(len(origins), count // 2) // len(origins)
        names, series = np.unique(self.series[rows], return_inverse=True)
        if len(names) >= FEWEST_BLOCKS:
            return self.series[rows] % count
        steps = self._steps(rows) - self._steps(rows).min()
        stretches = max(len(origins), 4) if len(names) * max(len(origins), 4) <= count else 4
        return series * stretches + (steps * stretches // (steps.max() + 1)).astype(int)

    def _steps(self, rows: np.ndarray) -> np.ndarray:
        assert self.times is not None
        return self.times[rows]

    def last_horizons(self, rows: np.ndarray, count: int, parts: float = np.inf) -> list[Split]:
        """The latest first. Each tests as many horizons as fit in one of so many ``parts`` of the time, or one."""
        steps = self._steps(rows)
        span, splits = np.ptp(steps) + 1, list[Split]()
        length = max(1, span // (parts * self.horizon)) * self.horizon
        for number in range(1, count + 1):
            start = steps.max() + 1 - number * length
            # The first needs a horizon to train on, and the others half of the time.
            if start - steps.min() < (self.horizon if number == 1 else span / 2):
                break
            splits.append((rows[steps < start], rows[(steps >= start) & (steps < start + length)]))
        return [(train, test) for train, test in splits if len(test)]
