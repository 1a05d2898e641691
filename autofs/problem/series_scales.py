"""The scale of each series, by which MASE and RMSSE give them all the same say."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from autofs.sources.series.values import packed

# A longer season, such as a year of weeks, leaves short series too few changes. Their scale is that of one step.
_LONGEST_SEASON = 48


def series_scales(
    series: np.ndarray,
    steps: np.ndarray,
    y: np.ndarray,
    training: np.ndarray,
    periods: Sequence[int],
    power: int,
) -> np.ndarray:
    """For each row, the mean or root mean square of the seasonal naive's errors on its series' ``training`` rows.

    A series with no change among those gets the median scale.
    """
    season = next((period for period in periods if period <= _LONGEST_SEASON), 1)
    rows = training[np.argsort(packed(series[training], steps[training]))]
    places = packed(series[rows], steps[rows])
    before = np.searchsorted(places, places - season)
    is_paired = places[before] == places - season
    owners, changes = series[rows[is_paired]], np.abs(y[rows] - y[rows[before]])[is_paired]
    totals, counts = (np.bincount(owners, weights, series.max() + 1) for weights in (changes**power, None))
    scales = (totals / np.maximum(counts, 1)) ** (1 / power)
    return np.where(scales > 0, scales, np.median(scales[scales > 0]) if scales.any() else 1.0)[series]
