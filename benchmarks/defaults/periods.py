"""How often the interval holds the lasting gain, with a few snapshots of which each has a shock of its own."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed

from autofs import AutoFS

_ROWS, _FUTURE_PERIODS, _RUNS = 400, 150, 100


def snapshots(random: np.random.Generator, months: np.ndarray, rows: int = _ROWS) -> pl.DataFrame:
    """A shock moves each month's level, and how much a ratio matters in it."""
    place = np.repeat(np.arange(len(months)), rows)
    level, strength = random.normal(0, 0.4, len(months))[place], random.normal(1, 0.3, len(months))[place]
    a, b, c = random.uniform(1, 9, (3, len(place)))
    y = level + strength * np.sin(5 * np.log(a / b)) + c / 8 + random.normal(0, 0.5, len(place))
    return pl.DataFrame({"month": months[place], "a": a, "b": b, "c": c, "y": y})


def is_covered(seed: int) -> tuple[int, bool, bool]:
    """The number of snapshots, whether the interval holds the gain over many later months, and a verdict of better."""
    logging.disable(logging.WARNING)
    random, count = np.random.default_rng(seed), 3 + seed % 6
    rows, future = (
        snapshots(random, np.arange(count)),
        snapshots(random, np.full(_FUTURE_PERIODS, count), 100),
    )

    def fit(trials: int, required: list[str]) -> tuple[AutoFS, float]:
        settings = {"search.require": required, "search.folds": 2 if trials == 1 else None}
        fitted = AutoFS(trials=trials, use=["arithmetic"], time="month", jobs=0, settings=settings).fit(
            rows, "y"
        )
        return fitted, float(
            np.sqrt(np.mean((fitted.predict(future.drop("y")) - future["y"]).to_numpy() ** 2))
        )

    (fitted, loss), (_, raw) = fit(2, ["arithmetic"]), fit(1, [])
    low, high = fitted.summary_["holdout"]["interval"]
    return count, low <= 1 - loss / raw <= high, fitted.verdict_ == "better"


def coverage() -> Iterator[dict[str, Any]]:
    runs = Parallel(-1)(delayed(is_covered)(seed) for seed in range(_RUNS))
    for count in (*range(3, 9), None):
        own = [run for run in runs if count in (run[0], None)]
        yield {
            "snapshots": count or "all",
            "runs": len(own),
            "covered": sum(run[1] for run in own),
            "better": sum(run[2] for run in own),
        }
