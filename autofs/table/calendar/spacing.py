"""How far apart a column's times lie, and the lengths of window and the seasons that suit them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from autofs.table.calendar.units import DAY, HOUR, MINUTE, SECOND, SPAN_UNITS, WEEK, time_numbers

_SPANS = (
    10 * SECOND,
    MINUTE,
    10 * MINUTE,
    HOUR,
    3 * HOUR,
    6 * HOUR,
    *(DAY * n for n in (1, 3, 7, 28, 91, 364, 1092)),
)
_MOST_SPANS = 4
# A time that is a plain number has a season if the changes of the target correlate this much, a period apart.
_LEAST_CORRELATION, _LONGEST_PERIOD = 0.25, 1000
# Noise hides a slow wave from its changes. The values' own correlation must then stand out by this much.
_LEAST_PROMINENCE, _MOST_STEPS = 0.15, 1_000_000


@dataclass(frozen=True)
class Spacing:
    """How far apart some times lie: in microseconds if they are ``dated``, and else in their own units.

    Attributes
    ----------
    step, pause : float
        The usual distance between two different times, and a long one, which 99% do not pass.
    extent : float
        From the first time to the last.
    regular : bool
        Most distances are about one ``step``.

    Examples
    --------
    >>> hours = pl.datetime_range(pl.datetime(2024, 1, 1), pl.datetime(2024, 3, 1), "1h", eager=True)
    >>> spacing = Spacing.of(hours)
    >>> [spacing.written(span) for span in spacing.spans()]
    ['3h', '6h', '3d', '7d']
    """

    dated: bool
    step: float
    pause: float
    extent: float
    regular: bool

    @classmethod
    def of(cls, times: pl.Series) -> Spacing:
        """From a column of typed times, or of numbers."""
        return cls.of_numbers(time_numbers(times), times.dtype == pl.Datetime)

    @classmethod
    def of_numbers(cls, numbers: np.ndarray, dated: bool) -> Spacing:
        gaps = np.diff(np.unique(numbers[~np.isnan(numbers)]))
        if not len(gaps):
            return cls(dated, SECOND if dated else 1.0, 0.0, 0.0, True)
        step, pause = map(float, np.quantile(gaps, [0.5, 0.99], method="lower"))
        return cls(dated, step, pause, float(gaps.sum()), bool(np.mean(abs(gaps - step) < step / 8) > 0.5))

    def spans(self) -> list[float]:
        """A few lengths of window, from a few steps to a good part of the extent."""
        ladder = _SPANS if self.dated else [float(f"{self.step * 4**power:.2g}") for power in range(1, 9)]
        fitting = [span for span in ladder if 2 * self.step <= span <= self.extent / 4] or [4 * self.step]
        picks = np.linspace(0, len(fitting) - 1, min(_MOST_SPANS, len(fitting))).round()
        return [float(fitting[int(i)]) for i in picks]

    def periods(self, times: pl.Series, values: np.ndarray) -> list[float]:
        """The lengths after which a series may repeat: those of the calendar, or else the one that its values show."""
        if self.dated:
            # 52 weeks keep the weekday.
            year = (364 if self.step <= WEEK else 365) * DAY
            lengths = (HOUR, DAY, WEEK, year) if self.regular else (DAY, WEEK, year)
            return [float(one) for one in lengths if 2 * self.step <= one <= self.extent / 2.5]
        if not self.regular or self.extent / self.step > _MOST_STEPS:
            return []
        numbers = time_numbers(times)
        known = ~np.isnan(numbers) & ~np.isnan(values)
        steps = np.rint((numbers[known] - numbers[known].min()) / self.step).astype(int)
        found = _period_of_values(steps, values[known])
        return [period * self.step for period in found]

    def written(self, length: float) -> str:
        """A length as formulas write it, such as ``7d``."""
        return written_span(length, self.dated)


def written_span(length: float, dated: bool) -> str:
    if not dated:
        return f"{length:.12g} units"
    unit = next((unit for unit in ("d", "h", "min") if length % SPAN_UNITS[unit] == 0), "s")
    return f"{length / SPAN_UNITS[unit]:.15g}{unit}"


def period_of_changes(steps: np.ndarray, y: np.ndarray) -> list[int]:
    """The season that the changes of a series show, if any. Unlike its values, they show none in a random walk."""
    counts = np.bincount(steps[kept := steps >= steps.max() - 20 * _LONGEST_PERIOD] - steps[kept].min())
    means = np.bincount(steps[kept] - steps[kept].min(), y[kept]) / np.where(counts > 0, counts, np.nan)
    changes = np.nan_to_num(np.diff(means))
    changes -= changes.mean() if len(changes) else 0
    lags = np.arange(2, min(len(changes) // 3, _LONGEST_PERIOD) + 1)
    if not len(lags) or not changes.any():
        return []
    correlations = np.array([changes[lag:] @ changes[:-lag] for lag in lags]) / (changes @ changes)
    # The multiples of a period correlate about as much as it does.
    lag = int(np.argmax(correlations >= 0.9 * correlations.max()))
    is_clear = correlations[lag] > max(_LEAST_CORRELATION, 3.5 / math.sqrt(len(changes)))
    return [int(lags[lag])] if is_clear else []


def _period_of_values(steps: np.ndarray, values: np.ndarray) -> list[int]:
    from scipy.signal import correlate, find_peaks

    series = np.bincount(steps, values - values.mean()) / np.maximum(np.bincount(steps), 1)
    likeness = correlate(series, series, method="fft")[len(series) - 1 :][: len(series) // 3 + 1]
    lags, _ = find_peaks(likeness, prominence=_LEAST_PROMINENCE * likeness[0])
    return [int(lags[np.argmax(likeness[lags])])] if len(lags) else []
