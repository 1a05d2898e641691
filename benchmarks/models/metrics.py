"""A search for average precision beside one for log loss, and noise under every bundled metric."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

from autofs import AutoFS
from autofs.scoring.metrics import BUNDLED
from benchmarks.judging import yardstick

_SEEDS, _RARE_SHARE = 5, 0.02


def rare(shared: Path) -> Iterator[dict[str, Any]]:
    """magic_telescope, with rows of its rarer class left out until they are 2%."""
    found = []
    for seed in range(_SEEDS):
        split = yardstick("judge", shared).load("magic_telescope", seed)
        positive = split.y_train.value_counts().index[-1]
        (X, y), (X_test, y_test) = (
            _thinned(rows, (labels == positive).to_numpy(), seed)
            for rows, labels in ((split.train, split.y_train), (split.test, split.y_test))
        )
        fits = {
            name: AutoFS(30, metric=name, seed=seed).fit(X, y) for name in ("average_precision", "log_loss")
        }
        found.append(
            {
                f"search for {name}": round(
                    average_precision_score(y_test, fs.predict_proba(X_test)[:, 1]), 4
                )
                for name, fs in fits.items()
            }
        )
        yield {"seed": seed, **found[-1]}
    yield {"seed": "mean"} | {key: round(fmean(row[key] for row in found), 4) for key in found[0]}


def _thinned(rows: Any, y: np.ndarray, seed: int) -> tuple[Any, np.ndarray]:
    count = round((~y).sum() * _RARE_SHARE / (1 - _RARE_SHARE))
    kept = ~y
    kept[np.random.default_rng(seed).choice(np.flatnonzero(y), count, replace=False)] = True
    return rows[kept], y[kept]


def noise(shared: Path) -> Iterator[dict[str, Any]]:
    """pima's columns, with its classes or its ages shuffled as the target."""
    table = pl.read_parquet(shared / "data/tables/pima.parquet")
    for name, metric in BUNDLED.items():
        if "clustering" in metric.tasks:
            continue
        y = table["age" if "regression" in metric.tasks else "class"]
        fits = [
            AutoFS(trials=6, metric=name, seed=seed, cv=2).fit(table.drop("class", "age"), y.shuffle(seed))
            for seed in range(_SEEDS)
        ]
        yield {
            "metric": name,
            "better": f"{sum(fs.verdict_ == 'better' for fs in fits)} of {_SEEDS}",
            "mean gain": f"{fmean(fs.summary_['holdout']['gain'] for fs in fits):.1%}",
        }
