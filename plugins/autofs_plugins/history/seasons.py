"""The periods after which a series may repeat itself."""

from __future__ import annotations

import numpy as np

from autofs_plugins._past.clock import DAY, HOUR, TimeSpacing

_MOST_STEPS = 1_000_000
_LEAST_PROMINENCE = 0.15


def find_periods(clock: TimeSpacing, times: np.ndarray, values: np.ndarray) -> list[float]:
    """For dates, those of the calendar that the spacing can show. For numbers, the autocorrelation's peak."""
    if clock.dated:
        # 52 weeks keep the weekday.
        year = (364 if clock.step <= 7 * DAY else 365) * DAY
        hour = [HOUR] if clock.regular else []
        return [p for p in (*hour, DAY, 7 * DAY, year) if 2 * clock.step <= p <= clock.extent / 2.5]
    if not clock.regular or clock.extent / clock.step > _MOST_STEPS:
        return []
    from scipy.signal import correlate, find_peaks

    known = ~np.isnan(times) & ~np.isnan(values)
    slots = np.rint((times[known] - times[known].min()) / clock.step).astype(int)
    series = np.bincount(slots, values[known] - values[known].mean()) / np.maximum(np.bincount(slots), 1)
    likeness = correlate(series, series, method="fft")[len(series) - 1 :][: len(series) // 3 + 1]
    lags, _ = find_peaks(likeness, prominence=_LEAST_PROMINENCE * likeness[0])
    return [float(lags[np.argmax(likeness[lags])] * clock.step)] if len(lags) else []
