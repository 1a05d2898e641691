"""Series as they were known at some origins, as arrays. A member of a forecast's average reads these."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from autofs.language.series import SeriesValue
from autofs.language.tree import Column, Expression
from autofs.sources.series.panel import ORIGIN, Panel
from autofs.sources.series.values import FARTHEST_STEP, packed, unpacked


@dataclass(frozen=True, eq=False)
class Windows:
    """Each window is one of the ``series``, by its number, at one of the ``origins``, by its step.

    Every array has a row for each window, with NaN for what is not known. Training windows have ``weights``,
    by which their errors count. Their targets end at the step ``latest``, which the first forecasts will start from.
    Slicing gives some of the windows.
    """

    _panel: Panel
    series: np.ndarray
    origins: np.ndarray
    weights: np.ndarray
    latest: int = -FARTHEST_STEP

    @classmethod
    def before(cls, panel: Panel, rows: pl.DataFrame, weights: np.ndarray | None, latest: int) -> Windows:
        """For training: one that ends just before each of these rows."""
        codes, steps = panel.sorted_by(panel.series).codes(rows), panel.steps_of(rows).astype(np.int64)
        own = np.ones(len(codes)) if weights is None else weights
        return cls(panel, codes, steps - 1, own, latest)[np.argsort(packed(codes, steps))]

    @classmethod
    def at_origins(cls, panel: Panel, rows: pl.DataFrame) -> tuple[Windows, np.ndarray, np.ndarray]:
        """Those that these rows are forecast from, each row's window or -1, and its place in the horizon."""
        codes, origins = panel.sorted_by(panel.series).codes(rows), panel.steps.of(rows.get_column(ORIGIN))
        ahead, window = panel.steps_of(rows) - origins, np.full(rows.height, -1)
        is_placed = (codes >= 0) & (ahead >= 1) & (ahead <= panel.horizon)
        places, window[is_placed] = np.unique(
            packed(codes[is_placed], origins[is_placed]), return_inverse=True
        )
        return (
            cls(panel, *unpacked(places), np.ones(len(places))),
            window,
            np.where(is_placed, ahead - 1, 0).astype(int),
        )

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, which: np.ndarray | slice) -> Windows:
        return replace(
            self, series=self.series[which], origins=self.origins[which], weights=self.weights[which]
        )

    def weighted(self, factors: np.ndarray) -> Windows:
        return replace(self, weights=self.weights * factors)

    def half_aligned(self, period: int) -> Windows:
        """Half of the weight moves back to origins that lie whole periods before the ``latest`` step."""
        back = (self.origins - self.latest) % period
        places = packed(np.tile(self.series, 2), np.r_[self.origins, self.origins - back])
        places, same = np.unique(places, return_inverse=True)
        return Windows(
            self._panel, *unpacked(places), np.bincount(same, np.tile(self.weights, 2)), self.latest
        )

    @property
    def horizon(self) -> int:
        return self._panel.horizon

    def past(self, length: int, back: int = 0) -> np.ndarray:
        """The target over ``length`` steps, the last of them ``back`` steps before the origin."""
        return self.values(Column(self._panel.target), -back - length, -back)

    def values(self, value: Expression, start: int, stop: int) -> np.ndarray:
        """A formula of one row, from the step after ``origin + start`` to ``origin + stop``."""
        found = self._read(value, start, stop)
        found[:, max(0, self._panel.reach(SeriesValue(value, None)) - start) :] = np.nan
        return found

    def outcomes(self) -> np.ndarray:
        """The target over the horizon, as far as the training rows reach."""
        found = self._read(Column(self._panel.target), 0, self.horizon)
        return np.where(self._steps(0, self.horizon) <= self.latest, found, np.nan)

    def labels(self, column: str) -> list[str]:
        """A category's values up to the last of the origins, the commonest first."""
        values = self._panel.frame.get_column(column).filter(self._panel.row_steps <= self.origins.max())
        counts = values.alias("label").drop_nulls().value_counts()
        return counts.sort("count", "label", descending=[True, False])["label"].to_list()

    def days(self, start: int, stop: int) -> np.ndarray:
        """The local day of the same steps as in ``values``, counted from 1970. Time must be a date."""
        steps, calendar = self._steps(start, stop), self._panel.steps
        span = np.arange(steps.min(), steps.max() + 1)
        return calendar.days(calendar.times(span))[steps - span[0]]

    def holidays(self, start: int, stop: int) -> np.ndarray:
        """Whether those days are public holidays."""
        known = self._panel.holidays
        return np.isin(self.days(start, stop), () if known is None else known)

    def _steps(self, start: int, stop: int) -> np.ndarray:
        return self.origins[:, None] + np.arange(start + 1, stop + 1)

    def _read(self, value: Expression, start: int, stop: int) -> np.ndarray:
        order = self._panel.sorted_by(self._panel.series)
        series = self._panel.series_values(SeriesValue(value, None), order, self.series)
        return series.runs(self.series, self.origins + start + 1, stop - start)
