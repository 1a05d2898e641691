"""A search, and then its features refitted on the same table and on other rows."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

import autofs
from benchmarks.databases import tasks as databases
from benchmarks.judging import AUTOFS, measure, yardstick

TASKS = ("california", "f1_driver_dnf", "walmart_weekly")


def measured(name: str, shared: Path, budget: float, keep: Path | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as place:
        folder = keep / name if keep else Path(place)
        folder.mkdir(parents=True, exist_ok=True)
        recipe, new, other = _prepared(name, shared, folder)
        other.to_parquet(folder / "other.parquet")
        search = measure(
            [*AUTOFS, "run", recipe, "--out", folder / "run", "--set", f"search.budget={budget}"]
        )
        seconds = {
            out: measure(
                [*AUTOFS, "refit", folder / "run", folder / f"{out}.parquet", "--out", folder / out]
            ).seconds
            for out in ("train", "other")
        }
        first, again = (autofs.load(folder / run) for run in ("run", "train"))
        before, after = (json.loads((folder / run / "summary.json").read_text()) for run in ("run", "other"))
        formulas = [[(one["name"], one["formula"]) for one in run["features"]] for run in (before, after)]
        return {
            "table": name,
            "pipeline": before["pipeline"],
            "same features": first.transform(new).equals(again.transform(new)),
            "same predictions": first.predict(new).equals(again.predict(new)),
            "formulas kept": f"{len({*formulas[0]} & {*formulas[1]})} of {len(formulas[0])}",
            "verdict on other rows": after["verdict"],
            "search, s": round(search.seconds),
            "refit, as a share": f"{seconds['other'] / search.seconds:.2f}",
        }


def _prepared(name: str, shared: Path, folder: Path) -> tuple[Path, pd.DataFrame, pd.DataFrame]:
    """The recipe, rows to predict, and as many other training rows: the test rows take the place of the first ones."""
    recipe = folder / "recipe.yaml"
    if name not in (*databases.TASKS, "walmart_weekly", "beijing_pm25"):
        split = yardstick("judge", shared).load(name, 0)
        train, test = (
            split.train.assign(**{split.target: split.y_train}),
            split.test.assign(**{split.target: split.y_test}),
        )
        target, data = split.target, {"path": "train.parquet", "target": split.target, "task": split.task}
        recipe.write_text(json.dumps({"data": data}))
    else:
        task = yardstick("timed", shared).load(name)
        entry, target = task.entry, task.entry["target"]
        train, test = task.train.sort_values(entry["time_column"], kind="stable"), task.test
        if name in databases.TASKS:
            databases.write_recipe(task, folder)
        else:
            data = {"path": "train.parquet", "target": target, "time": entry["time_column"]}
            data |= {"series": entry["entity_column"], "horizon": entry["horizon"]["steps"]}
            recipe.write_text(
                json.dumps({"data": data, "evaluator": {"lightgbm": {"metric": entry["metric"]}}})
            )
    train.to_parquet(folder / "train.parquet")
    return recipe, test.drop(columns=target), pd.concat([train, test], ignore_index=True)[len(test) :]
