"""Feature values a second on the retail task, beside Featuretools in an environment of its own."""

from __future__ import annotations

import json
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

import autofs
from autofs.pipeline.pipeline import load_parts
from autofs.table.frames import to_frame
from benchmarks.databases.tasks import score
from benchmarks.judging import yardstick
from benchmarks.peers import interpreter

_TASK = "online_retail_churn"
_PACKAGES = ("featuretools==1.31.0", "pandas==2.2.*", "pyarrow", "setuptools<81")


def compare(shared: Path, budget: float) -> list[dict[str, Any]]:
    """Both compute their columns for all labelled rows. Featuretools' then go to autofs's LightGBM, with no search."""
    task = yardstick("timed", shared).load(_TASK)
    target, rows = task.entry["target"], pd.concat([task.train, task.test], ignore_index=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours = score(task, [f"search.budget={budget}"], keep=folder / "run")
        # Our time includes reading and typing the tables' files. Featuretools' starts once its tables are loaded.
        files = {table: task.folder / about["file"] for table, about in task.entry["tables"].items()}
        parts, started = load_parts(folder / "run"), time.monotonic()
        aggregates = replace(parts, blocks=parts.blocks[:1], outputs=(*parts.blocks[0].features,))
        columns = aggregates.with_related(files, None).features(to_frame(rows)).width
        seconds = time.monotonic() - started
        rows.to_parquet(folder / "rows.parquet")
        worker, out = Path(__file__).with_name("featuretools_worker.py"), folder / "theirs.parquet"
        command = [
            interpreter("featuretools", _PACKAGES),
            worker,
            task.folder,
            json.dumps(task.entry),
            folder / "rows.parquet",
            out,
        ]
        theirs_seconds, theirs = float(subprocess.check_output(command).split()[-1]), pd.read_parquet(out)
    table, count = pd.concat([rows, theirs], axis=1), len(task.train)
    settings = {"data.gap": task.entry["label_window"]}
    model = autofs.AutoFS(trials=1, metric="auroc", time="time", settings=settings).fit(table[:count], target)
    results = [
        ("autofs", columns, seconds, ours["score"]),
        (
            "Featuretools",
            theirs.shape[1],
            theirs_seconds,
            task.score(model.predict_proba(table[count:])[:, 1]),
        ),
    ]
    rates = [width / seconds for _, width, seconds, _ in results]
    return [
        {"tool": tool, "columns": width, "seconds": round(seconds, 2), "AUROC": round(found, 4)}
        | {"values a second": f"{rate * len(rows):,.0f}", "ratio": round(rate / rates[1], 1)}
        for (tool, width, seconds, found), rate in zip(results, rates, strict=True)
    ]
