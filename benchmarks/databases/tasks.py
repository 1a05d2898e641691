"""The timed database tasks, each as a SQLite file with foreign keys and a recipe that says ``related: auto``."""

from __future__ import annotations

import json
import sqlite3
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.judging import AUTOFS, measure, yardstick

TASKS = ("f1_driver_dnf", "f1_driver_position", "online_retail_churn")
_METRICS = {"roc_auc": "auroc", "mae": "mae"}


def write_recipe(task: Any, folder: Path, frozen: bool = False) -> Path:
    """With ``frozen``, the tables end where RelBench ends them."""
    entry = task.entry
    with closing(sqlite3.connect(folder / "tables.sqlite")) as connection:
        for name, table in entry["tables"].items():
            rows = pd.read_parquet(task.folder / table["file"])
            if frozen and table["time_column"]:
                rows = rows[rows[table["time_column"]] <= entry["freeze_tables_at"]]
            fields = [*(f'"{column}"' for column in rows), f'PRIMARY KEY ("{table["primary_key"]}")']
            fields += [
                f'FOREIGN KEY ("{key}") REFERENCES "{to}"' for key, to in table["foreign_keys"].items()
            ]
            connection.execute(f'CREATE TABLE "{name}" ({", ".join(fields)})')
            rows.to_sql(name, connection, if_exists="append", index=False)
    task.train.to_parquet(folder / "train.parquet")
    task.test.drop(columns=entry["target"]).to_parquet(folder / "test.parquet")
    data = {
        "path": "train.parquet",
        "target": entry["target"],
        "task": entry["task"],
        "time": entry["time_column"],
    }
    data |= {"gap": entry.get("label_window", 0), "database": "tables.sqlite", "related": "auto"}
    recipe = {"data": data, "evaluator": {"lightgbm": {"metric": _METRICS[entry["metric"]]}}}
    (path := folder / "recipe.yaml").write_text(json.dumps(recipe))
    return path


def score(
    name: str, shared: Path, frozen: bool, settings: Sequence[str], keep: Path | None = None
) -> dict[str, Any]:
    """Run the recipe, predict the later rows, and have the outside judge score them."""
    task = yardstick("timed", shared).load(name)
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        run, out = keep or folder / "run", folder / "predictions.parquet"
        flags = [word for setting in settings for word in ("--set", setting)]
        took = measure([*AUTOFS, "run", write_recipe(task, folder, frozen), "--out", run, *flags])
        measure([*AUTOFS, "predict", run, folder / "test.parquet", "--out", out])
        summary = json.loads((run / "summary.json").read_text())
        return {
            "task": name + ", frozen" * frozen,
            "metric": task.entry["metric"],
            "score": round(task.score(pd.read_parquet(out).iloc[:, -1]), 4),
            "verdict": summary["verdict"],
            "new columns": sum(feature["plugin"] != "raw" for feature in summary["features"]),
            "pipeline": summary["pipeline"],
            "seconds": round(took.seconds),
        }
