"""Many public single series, each forecast from many origins, with its whole history and with a short one."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd

from autofs import AutoFS
from benchmarks.forecasts.peer import in_peer_environment

# A pandas frequency, and the steps of a season and of the horizon.
_QUARTERS, _MONTHS, _WEEKS, _DAYS = ("QS", 4, 8), ("MS", 12, 12), ("7D", 52, 13), ("D", 7, 14)
# Each series is package/table, or package/table/column.
_SERIES = {
    _QUARTERS: """fpp2/ausbeer fpp2/austourists fpp2/euretail fpp2/qauselec fpp2/qgas datasets/UKgas
        datasets/JohnsonJohnson forecast/woolyrnq fpp3/us_change/Consumption""",
    _MONTHS: """fpp2/h02 fpp2/elecequip fpp2/debitcards fpp2/usmelec datasets/AirPassengers datasets/nottem
        datasets/USAccDeaths datasets/UKDriverDeaths forecast/gas forecast/wineind fpp3/canadian_gas fpp3/souvenirs""",
    _WEEKS: "fpp2/melsyd/Economy.Class",
    _DAYS: "fpp2/elecdaily/Demand mosaicData/Births78/births",
}
_TESTED_HORIZONS, _STEPS_BETWEEN_ORIGINS = 2, 3


def backtest() -> Iterator[dict[str, Any]]:
    series = [(shape, _values(name)) for shape, names in _SERIES.items() for name in names.split()]
    for lengths in (None, 5, 3):
        errors = [_errors(y, *shape, lengths) for shape, y in series]
        ratios = [ours.sum() / naive.sum() for ours, naive in errors]
        yield {
            "history": f"{lengths} seasons or horizons" if lengths else "whole",
            "series": len(errors),
            "MAE as a share of the seasonal naive's": f"{geometric_mean(ratios):.2f}",
            "series over 2% worse": int(sum(ratio > 1.02 for ratio in ratios)),
            "origins over 2% worse": f"{np.mean([(ours > 1.02 * naive).mean() for ours, naive in errors]):.0%}",
        }


def _values(name: str) -> np.ndarray:
    package, table, *column = name.split("/")
    with tempfile.TemporaryDirectory() as folder:
        in_peer_environment("table", package, table, path := Path(folder, "table.parquet"))
        rows = pd.read_parquet(path)
    return rows[column[0] if column else rows.columns[-1]].interpolate().to_numpy(float)


def _errors(y: np.ndarray, frequency: str, season: int, horizon: int, lengths: int | None) -> np.ndarray:
    """Our MAE and the seasonal naive forecast's at each origin after one fit. Newer targets are given as history."""
    tested = _TESTED_HORIZONS * horizon
    y = y[-lengths * max(season, horizon) - tested :] if lengths else y
    rows = pd.DataFrame({"time": pd.date_range("1960-01-01", periods=len(y), freq=frequency), "y": y})
    known = len(y) - tested
    fs = AutoFS(trials=5, time="time", horizon=horizon, metric="mae", jobs=0).fit(rows[:known], "y")
    errors = []
    for start in range(known, len(y) - horizon + 1, _STEPS_BETWEEN_ORIGINS):
        ours = fs.forecast(rows[known:start] if start > known else None)["prediction"]
        naive = np.resize(y[start - season : start], horizon)
        errors.append(np.abs(np.array([ours, naive]) - y[start : start + horizon]).mean(axis=1))
    return np.array(errors).T
