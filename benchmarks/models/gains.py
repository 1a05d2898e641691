"""Each model's gain on the judge's test rows, with features chosen for it and with those chosen for LightGBM."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.judging import make_features, yardstick
from benchmarks.models.judges import loss
from benchmarks.suite.runs import suite_tables

_MODELS = ("catboost", "xgboost", "linear")


def rows(shared: Path, budget: float, tables: list[str] | None) -> Iterator[dict[str, Any]]:
    """By default on every second table of the suite."""
    found = []
    for table in tables or suite_tables(shared)[::2]:
        found.append(_gains(yardstick("judge", shared).load(table), budget))
        yield {"table": table, **found[-1]}
    yield {"table": "median"} | {key: round(median(row[key] for row in found), 1) for key in found[0]}


def _gains(split: Any, budget: float) -> dict[str, float]:
    def chosen_for(model: str, *flags: str) -> Any:
        return make_features(split, ["--budget", str(budget), "--set", f"evaluator={model}", *flags])

    usual, gains = chosen_for("lightgbm"), {}
    for model in _MODELS:
        raw = loss(model, split, split.train, split.test)
        cases = {model: chosen_for(model), f"{model}, LightGBM's features": usual}
        if model == "linear":
            cases["linear, formulas alone"] = chosen_for(model, "--set", "search.exportable=true")
        for name, made in cases.items():
            gains[name] = round(100 * (1 - loss(model, split, made.train, made.test) / raw), 1)
    return gains
