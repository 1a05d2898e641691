"""Made-up panels: random walks, which nothing can forecast, and large ones."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.judging import AUTOFS, measure

_WALKS = ((1, 600, 7), (1, 2000, 1), (5, 400, 14), (200, 150, 7))


def _fit(y: np.ndarray, horizon: int, *flags: str, **columns: np.ndarray) -> tuple[dict[str, Any], Any]:
    """``y`` has a row for each day and a column for each series."""
    day, series = np.divmod(np.arange(y.size), y.shape[1])
    rows = {
        "day": np.datetime64("2020-01-01") + day,
        "item": pl.Series(series).cast(pl.String),
        "y": y.ravel(),
    }
    with tempfile.TemporaryDirectory() as name:
        table, run = Path(name, "table.parquet"), Path(name, "run")
        frame = pl.DataFrame(rows | {key: values.ravel() for key, values in columns.items()})
        frame.with_columns(item="item " + pl.col("item")).write_parquet(table)
        del frame, rows, day, series
        roles = ["--target", "y", "--time", "day", "--series", "item", "--horizon", str(horizon)]
        took = measure([*AUTOFS, "fit", table, *roles, "--out", run, *flags])
        return json.loads((run / "summary.json").read_text()), took


def walk() -> Iterator[dict[str, Any]]:
    for series, steps, horizon in _WALKS:
        walks = (np.random.default_rng(seed).normal(size=(steps, series)).cumsum(axis=0) for seed in range(5))
        found = [_fit(y, horizon, "--trials", "6")[0]["forecast"] for y in walks]
        yield {
            "series": series,
            "steps": steps,
            "horizon": horizon,
            "mean gain over the naive": f"{np.mean([one['gain'] for one in found]):.1%}",
            "said to beat it": f"{sum(one['interval'][0] > 0 for one in found)} of {len(found)}",
        }


def many() -> Iterator[dict[str, Any]]:
    """Short series, each with a level, a trend and a week of its own."""
    random, (steps, count) = np.random.default_rng(0), (35, 100_000)
    day = np.arange(steps)[:, None]
    week = random.normal(0, 0.3, (7, count))[day[:, 0] % 7]
    y = random.poisson(np.exp(random.normal(3, 1, count) + random.normal(0, 0.01, count) * day + week))
    yield _sized(y, *_fit(y, 7, "--budget", "120"))


def large() -> Iterator[dict[str, Any]]:
    """Daily counts with a level of their own that drifts, a week, a year, and promotions."""
    random, shape = np.random.default_rng(0), (1000, 10_000)
    day, promotion = np.arange(shape[0])[:, None], random.random(shape) < 0.05
    rate = random.normal(2, 1, shape[1]) + random.normal(0, 0.02, shape).cumsum(axis=0) + 0.5 * promotion
    y = random.poisson(np.exp(rate + 0.3 * (day % 7 > 4) + 0.3 * np.sin(2 * np.pi * day / 365)))
    del rate
    yield _sized(y, *_fit(y, 28, "--budget", "600", promotion=promotion))


def _sized(y: np.ndarray, summary: dict[str, Any], took: Any) -> dict[str, Any]:
    return {
        "series": f"{y.shape[1]:,}",
        "steps": f"{y.shape[0]:,}",
        "seconds": round(took.seconds),
        "GB": round(took.peak_gb, 1),
        "pipeline": summary["pipeline"],
        "is the best found": not summary["unfinished"],
        "gain over the naive": f"{summary['forecast']['gain']:.1%}",
    }
