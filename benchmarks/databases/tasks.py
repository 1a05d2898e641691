"""The database tasks, each as a SQLite file with foreign keys and a recipe that says ``related: auto``."""

from __future__ import annotations

import json
import sqlite3
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from autofs.pipeline.pipeline import load_parts
from autofs.table.frames import to_frame
from benchmarks.engines import largest_difference
from benchmarks.judging import AUTOFS, measure, yardstick

# One entity with its own events, and then the shapes for which an analyst's features are known.
TASKS = ("f1_driver_dnf", "f1_driver_top3", "f1_driver_position", "online_retail_churn")
SHAPES = ("facebook_page_type", "stack_accepted", "oulad_result", "football_result", "mutagenicity")
_METRICS = {"roc_auc": "auroc"}


def load(name: str, shared: Path) -> Any:
    return yardstick("timed", shared).load(name)


def shuffled(task: Any, seed: int) -> Any:
    """With the training labels in a random order."""
    target = task.entry["target"]
    labels = np.random.default_rng(seed).permutation(task.train[target])
    return replace(task, train=task.train.assign(**{target: labels}))


def on_mondays(task: Any) -> Any:
    """The retail task with training labels for every Monday, so that each window overlaps eight others."""
    invoices, day = pd.read_parquet(task.folder / "invoices.parquet"), pd.Timedelta("1D")
    weeks = []
    for monday in pd.date_range(task.train["time"].min(), task.train["time"].max(), freq="W-MON"):
        before, after = (
            invoices["customer_id"][invoices["time"].between(start, end, inclusive="left")].unique()
            for start, end in ((monday - 90 * day, monday), (monday, monday + 60 * day))
        )
        weeks.append(pd.DataFrame({"customer_id": before, "time": monday, "churn": ~np.isin(before, after)}))
    return replace(task, train=pd.concat(weeks, ignore_index=True).astype({"churn": int}))


def write_recipe(task: Any, folder: Path, frozen: bool = False) -> Path:
    """With ``frozen``, the tables end where RelBench ends them."""
    entry = task.entry
    task.write_database(folder / "tables.sqlite")
    with closing(sqlite3.connect(folder / "tables.sqlite")) as connection, connection:
        for name, table in entry["tables"].items():
            if frozen and table["time_column"]:
                end = f"{entry['freeze_tables_at']} 00:00:00"
                connection.execute(f'DELETE FROM "{name}" WHERE "{table["time_column"]}" > ?', [end])
    task.train.to_parquet(folder / "train.parquet")
    task.test.drop(columns=entry["target"]).to_parquet(folder / "test.parquet")
    data = {"database": "tables.sqlite", "table": "labels", "related": "auto"}
    data |= {"target": entry["target"], "task": entry["task"]}
    if entry["time_column"]:
        data |= {"time": entry["time_column"], "gap": entry["label_window"]}
    metric = _METRICS.get(entry["metric"], entry["metric"])
    (path := folder / "recipe.yaml").write_text(
        json.dumps({"data": data, "evaluator": {"lightgbm": {"metric": metric}}})
    )
    return path


def score(
    task: Any,
    settings: Sequence[str],
    frozen: bool = False,
    keep: Path | None = None,
    checkout: Path | None = None,
) -> dict[str, Any]:
    """Run the recipe, predict the later rows, and have the outside judge score them."""
    with tempfile.TemporaryDirectory() as place:
        folder, entry = Path(place), task.entry
        run, out = keep or folder / "run", folder / "predictions.parquet"
        flags = [word for setting in settings for word in ("--set", setting)]
        took = measure(
            [*AUTOFS, "run", write_recipe(task, folder, frozen), "--out", run, *flags], checkout=checkout
        )
        measure([*AUTOFS, "predict", run, folder / "test.parquet", "--out", out], checkout=checkout)
        summary, found = json.loads((run / "summary.json").read_text()), task.score(pd.read_parquet(out))
        has_analyst = "hand_made" in entry.get("reference", {})
        return {
            "task": f"{entry['name']}, frozen" if frozen else entry["name"],
            "metric": entry["metric"],
            "score": round(found, 4),
            "share": f"{task.share_of_hand_made_gain(found):.0%}" if has_analyst else "",
            "gain": f"{summary['holdout']['gain']:.1%}",
            "listed gains": f"{sum(one['gain'] or 0 for one in summary['features']):.1%}",
            "verdict": summary["verdict"],
            "new columns": sum(feature["plugin"] != "raw" for feature in summary["features"]),
            "pipeline": summary["pipeline"],
            "not tried": [
                name for name in ("related", "earlier_labels", "bags") if name in summary["untested"]
            ],
            "seconds": round(took.seconds),
            "same without the future": _is_same_without_future(task, run)
            if entry["time_column"] and not (frozen or checkout)
            else "",
        }


def _is_same_without_future(task: Any, run: Path) -> bool:
    """For the rows of a late training time, once every later event and every unfinished label is deleted."""
    entry, time, parts = task.entry, task.entry["time_column"], load_parts(run)
    now = task.train[time].quantile(0.8, "higher")
    rows = to_frame(task.train[task.train[time] == now].drop(columns=entry["target"]))
    tables = {"labels": task.train[task.train[time] + pd.Timedelta(entry["label_window"]) < now]}
    for name, table in entry["tables"].items():
        events = pd.read_parquet(task.folder / table["file"])
        tables[name] = events[events[table["time_column"]] < now] if table["time_column"] else events
    known = parts.sources.database.names.values()
    cut = parts.with_related({name: tables[name] for name in known}, None, lambda _: None)
    whole, without = (one.features(rows, lambda _: None) for one in (parts, cut))
    try:
        return largest_difference(without, whole) < 1e-12
    except AssertionError:
        return False
