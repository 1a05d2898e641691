"""Finding targets that are taken over a span of time, so that those of neighbouring rows overlap."""

from __future__ import annotations

import re

import numpy as np
import polars as pl

from autofs.table.series import find_series, panel_keys

_DAYS = {"h": 1 / 24, "d": 1, "w": 7, "m": 31, "q": 92, "y": 366}
_UNIT = r"(min(?:ute)?s?|h|hours?|d|days?|w|wks?|weeks?|m|mo|months?|quarters?|y|years?)"
_AHEAD = re.compile(
    rf"(?:\b(?:next|within|future|forward|fwd) (?:(\d+) ?)?{_UNIT}|\b(\d+) ?{_UNIT} (?:ahead|forward|fwd))\b"
)
# A sum over w steps has a cepstrum of -1 at w, which the ends of series and noise weaken. Seasons give peaks above 0.
_DIP, _ERRORS = -0.35, 5
_MOST_STEPS, _FEWEST_STEPS = 200_000, 60


def span_in_name(name: str, step: float = 86_400) -> float | None:
    """The seconds that a name such as sales_next_30d looks ahead.

    Where rows are a ``step`` of minutes apart, 5m is minutes.
    """
    words = re.sub(r"(?<=[a-z])(?=[A-Z0-9])|[\W_]+", " ", name).lower()
    if not (found := _AHEAD.search(words)):
        return None
    count, unit = int(found[1] or found[3] or 1), found[2] or found[4]
    return count * (
        60 if unit.startswith("min") or (unit == "m" and step < 3600) else _DAYS[unit[0]] * 86_400
    )


def span_in_targets(frame: pl.DataFrame, times: np.ndarray, y: np.ndarray) -> float | None:
    """The span of a moving sum or mean, in the units of ``times``.

    What enters it at one step leaves it a span later.
    """
    series = np.zeros(len(y), dtype=np.int64)
    if len(np.unique(times)) < len(times):
        if keys := panel_keys(frame, times):
            columns = pl.DataFrame({str(i): frame.get_column(name) for i, name in enumerate(keys)})
            series = columns.select(pl.struct(pl.all()).rank("dense")).to_series().to_numpy()
        elif (found := find_series(frame, times, 2)) is not None:
            series = found
    means = (
        pl.DataFrame({"series": series, "time": times, "y": y})
        .group_by("series", "time")
        .mean()
        .sort("series", "time")
    )
    steps = means.head(_MOST_STEPS).with_columns(pl.col("time", "y").diff().over("series")).drop_nulls()
    changes = steps.select(
        ((pl.col("y") - pl.col("y").mean()) / pl.col("y").std()).over("series")
    ).to_series()
    if len(changes := np.nan_to_num(changes.to_numpy())) < _FEWEST_STEPS or not changes.any():
        return None
    power = np.abs(np.fft.rfft(changes)) ** 2
    longest = min(len(changes) // 4, int(np.median(steps["series"].value_counts()["count"].to_numpy())) // 2)
    cepstrum = np.fft.irfft(np.log(power + 1e-3 * power.mean()))[1 : longest + 2]
    # Noise about a level is lowest at one step, and rises from there with no dip.
    dips = cepstrum[1:-1] - np.minimum(0, np.minimum(cepstrum[:-2], cepstrum[2:]))
    if not len(dips) or dips.min() > min(_DIP, -_ERRORS * 1.3 / len(changes) ** 0.5):
        return None
    return float((2 + dips.argmin()) * np.median(steps["time"].to_numpy()))
