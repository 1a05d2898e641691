"""A run's stated loss beside its real one, on the last fifth of a table's times or on a fifth of its entities."""

from __future__ import annotations

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import log_loss, root_mean_squared_error

from autofs import AutoFS
from benchmarks.defaults.tables import catalogued

# Each table's use: later rows, by a column or by their order, or new values of a column.
TABLES: dict[str, tuple[str, str | None]] = {
    "electricity": ("later", None),
    "bank": ("later", None),
    "shoppers": ("later", None),
    "metro_traffic": ("later", "date_time"),
    "bike_hourly": ("later", "dteday"),
    "king_county": ("later", "date"),
    "flights": ("later", "time_hour"),
    "MplsStops": ("later", "date"),
    "Weather": ("later", "date"),
    "storms": ("later", "year"),
    "walmart_weekly": ("later", "Date"),
    "rossmann_daily": ("later", "Date"),
    "beijing_pm25": ("later", "time"),
    "epf_de": ("later", "date"),
    "pasta_sales": ("later", "date"),
    "rohlik_orders": ("later", "date"),
    "Cracker": ("new", "id"),
    "airbnb_nyc": ("new", "host_id"),
    "amazon_access": ("new", "MGR_ID"),
    "movielens": ("new", "userId"),
}
_MOST_ROWS = 60_000


def _table(name: str, shared: Path) -> tuple[pl.DataFrame, str]:
    for entry in catalogued(shared):
        if entry.name == name:
            return entry.read(), entry.target
    panel = next(
        one for one in json.loads((shared / "data/timed/catalog.json").read_text()) if one["name"] == name
    )
    rows = pl.read_parquet(shared / "data/timed" / name / "train.parquet")
    # Whole series, and none of what is known only afterwards.
    series = rows[panel["entity_column"]].unique().sort().shuffle(0)
    kept = series.head(max(1, _MOST_ROWS * len(series) // rows.height))
    rows = rows.filter(pl.col(panel["entity_column"]).is_in(kept.implode()))
    return rows.drop(panel.get("observed", []), strict=False), panel["target"]


def measure(name: str, shared: Path, budget: float) -> dict[str, Any]:
    (rows, target), (use, column) = _table(name, shared), TABLES[name]
    rows = rows.drop_nulls(target)
    ranks = np.arange(rows.height) if column is None else rows[column].rank("dense").fill_null(0).to_numpy()
    if use == "new":
        is_test = np.random.default_rng(0).random(ranks.max() + 1)[ranks] < 0.2
    else:
        is_test = ranks > np.quantile(ranks, 0.8)
    train, test = rows.filter(~is_test), rows.filter(is_test)
    logging.disable(logging.WARNING)

    def real_loss(fitted: AutoFS) -> float:
        new = test.drop(target)
        if fitted.summary_["task"] == "regression":
            return float(root_mean_squared_error(test[target], fitted.predict(new)))
        return float(log_loss(test[target], fitted.predict_proba(new), labels=fitted.classes_))

    fitted, raw = (
        AutoFS(**limit).fit(train, target) for limit in ({"budget": budget}, {"trials": 1, "jobs": 0})
    )
    summary, real = fitted.summary_, real_loss(fitted)
    stated = summary["holdout"]["raw" if summary["pipeline"] == "raw" else "best"]
    found = summary["found_split"]
    return {
        "table": name,
        "use": f"{use} {column or 'rows'}",
        "split": f"{found['by']} {found['column'] or ''}" if found else "random",
        "verdict": summary["verdict"],
        "stated": f"{stated:.4g}",
        "real": f"{real:.4g}",
        "real / stated": f"{real / stated:.2f}",
        "real / raw": f"{real / real_loss(raw):.2f}",
    }
