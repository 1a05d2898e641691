"""One formula that matters and nine that do not, all under a recipe's ``features``."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

import autofs

SEEDS, ROWS = 20, 3000
_IDLE = ("c / d", "e * f", "g - h", "c + e", "d * g", "f / h", "log(c) * h", "sqrt(d + f)", "e / g")
FEATURES = {"planted": "a / b"} | {f"idle_{number}": text for number, text in enumerate(_IDLE, 1)}


def measured(task: str) -> dict[str, Any]:
    found = [_above_zero(task, seed) for seed in range(SEEDS)]
    return {
        "task": task,
        "only the planted one is above 0": f"{found.count({'planted'})} of {SEEDS}",
        "it is missed": sum("planted" not in names for names in found),
        "idle ones above 0": sum(len(names - {"planted"}) for names in found),
    }


def _above_zero(task: str, seed: int) -> set[str]:
    random = np.random.default_rng(seed)
    rows = pl.DataFrame(dict(zip("abcdefgh", random.uniform(1, 9, (8, ROWS)), strict=True)))
    y = np.sin(4 * np.log(rows["a"] / rows["b"]).to_numpy()) + random.normal(0, 0.5, ROWS)
    fs = autofs.AutoFS(trials=2, seed=seed, jobs=0, use=["calendar"], settings={"features": FEATURES})
    summary = fs.fit(rows, y if task == "regression" else y > 0).summary_
    intervals = {one["name"]: one["interval"] for one in summary["features"] + summary["dropped"]}
    assert all(intervals[name] for name in FEATURES), "each formula has an interval"
    return {name for name in FEATURES if intervals[name][0] > 0}
