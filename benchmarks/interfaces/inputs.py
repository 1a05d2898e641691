"""A made-up table, database and panel of any size, each with a recipe and the plain way to its features."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl

from benchmarks.databases.size import write_shop

_DAYS, _HORIZON, _EVENTS_A_LABEL = 200, 7, 20
_AGGREGATES = """
SELECT count(o.amount), sum(o.amount), max(o.amount), avg(o.items)
FROM '{0}/labels.parquet' l LEFT JOIN '{0}/orders.parquet' o ON o.customer = l.customer AND o.at < l.at
GROUP BY l.customer, l.at"""


@dataclass(frozen=True)
class Input:
    """``new`` has rows to predict, ``news`` the newer events, and ``plainly`` reads the files and computes features."""

    recipe: Path
    table: Path
    target: str
    new: pl.DataFrame
    formula: str
    plainly: Callable[[], object]
    news: dict[str, Any]


def table(folder: Path, rows: int) -> Input:
    random = np.random.default_rng(0)
    frame = pl.DataFrame({f"x{i}": random.uniform(1, 5, rows) for i in range(10)}).with_columns(
        shop=pl.Series(random.integers(0, 40, rows)).cast(pl.String) + "th"
    )
    y = pl.col("x0") / pl.col("x1") + pl.col("x2") * pl.col("x3") / 5 + random.normal(0, 0.4, rows)
    frame.with_columns(y=y).write_parquet(path := folder / "rows.parquet")
    recipe = _recipe(folder, {"path": path.name, "target": "y"}, "arithmetic")
    return Input(recipe, path, "y", frame, "x4 * x5", lambda: pl.read_parquet(path).with_columns(a=y), {})


def database(folder: Path, rows: int) -> Input:
    data = json.loads(write_shop(folder, _EVENTS_A_LABEL * rows, rows).read_text())["data"]
    labels, orders = (pl.read_parquet(folder / f"{name}.parquet") for name in ("labels", "orders"))
    newer = orders.head(100).with_columns(at=pl.col("at").max() + pl.duration(days=400))
    return Input(
        _recipe(folder, data, "related"),
        folder / "labels.parquet",
        "churn",
        labels.drop("churn"),
        "min(orders.items, last 45d)",
        lambda: duckdb.sql(_AGGREGATES.format(folder)).pl(),
        {"related": {"orders": newer}},
    )


def forecast(folder: Path, rows: int) -> Input:
    random, count = np.random.default_rng(0), rows // _DAYS
    day, item = np.divmod(np.arange((_DAYS + _HORIZON) * count), count)
    drift = random.normal(0, 0.03, (_DAYS + _HORIZON, count)).cumsum(axis=0).ravel()
    y = random.poisson(np.exp(random.normal(3, 1, count)[item] + drift + 0.3 * (day % 7 > 4)))
    frame = pl.DataFrame({"day": np.datetime64("2024-01-01") + day, "item": item, "y": y})
    frame = frame.with_columns(item="item " + pl.col("item").cast(pl.String))
    frame[: _DAYS * count].write_parquet(path := folder / "rows.parquet")
    data = {"path": path.name, "target": "y", "time": "day", "series": ["item"], "horizon": _HORIZON}
    lags = {f"lag{back}": pl.col("y").shift(back).over("item") for back in (7, 14, 21, 28)}
    return Input(
        _recipe(folder, data, "forecast"),
        path,
        "y",
        frame[_DAYS * count :].drop("y"),
        "lag(y, 9)",
        lambda: pl.read_parquet(path).with_columns(**lags),
        {"history": frame[_DAYS * count :].head(count)},
    )


def _recipe(folder: Path, data: dict[str, Any], plugin: str) -> Path:
    """One plugin, and a number of trials, so that the work is the same at any speed."""
    fields = {"data": data, "representations": {plugin: {}}, "selectors": {}, "search": {"trials": 2}}
    (path := folder / "recipe.yaml").write_text(json.dumps(fields))
    return path


KINDS = {"table": table, "database": database, "forecast": forecast}
