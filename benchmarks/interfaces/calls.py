"""Timing every command and call on one input. A floor is the sum of the plain steps that the job cannot do without."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import lightgbm as lgb
import polars as pl

import autofs
from benchmarks.interfaces.inputs import Input
from benchmarks.judging import AUTOFS, measure
from benchmarks.reading import seconds

# A call's name, its seconds, and those of its floor.
Timing = tuple[str, float, float]


def timings(given: Input, folder: Path) -> Iterator[Timing]:
    def command(*words: Any) -> float:
        return measure([*AUTOFS, *words]).seconds

    run, new, out = folder / "run", folder / "new.parquet", ("--out", folder / "out.parquet")
    given.new.write_parquet(new)
    searching = command("run", given.recipe, "--out", run)
    features, data = pl.read_parquet(run / "features.parquet"), json.loads(given.recipe.read_text())["data"]
    x = features.drop(given.target).with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float64).to_numpy()

    def train() -> lgb.Booster:
        return lgb.train({"verbose": -1}, lgb.Dataset(x, features[given.target].cast(pl.Float64).to_numpy()))

    model, asked = train(), x[: given.new.height]
    start = measure([sys.executable, "-c", "import polars, lightgbm"]).seconds
    read, compute = seconds(lambda: pl.read_parquet(given.table), 3), seconds(given.plainly, 3)
    fit, predict = seconds(train, 2), seconds(lambda: model.predict(asked), 3)
    yield "run, fit", searching, start + compute + fit
    yield "transform", (transform := command("transform", run, new, *out)), start + compute
    yield "predict", command("predict", run, new, *out), start + compute + predict
    yield (
        "refit",
        (refit := command("refit", run, given.table, "--out", folder / "again")),
        start + compute + fit,
    )
    yield "refit, to our transform and a fit", refit, transform + fit
    yield "try", command("try", run, given.formula), start + compute + 2 * fit
    yield "inspect", command("inspect", given.table, "--target", given.target), start + read
    yield "export", command("export", run, "--to", "sql"), start
    yield "report", command("report", run), start + read
    if "time" in data:
        yield "backtest", command("backtest", run, "--cutoffs", 2), start + compute + 2 * fit
    if "horizon" in data:
        yield "forecast", command("forecast", run, *out), start + compute + predict
    else:
        comparing = ("--set", "compare.splits=2", "--out", folder / "compared")
        yield "compare", command("compare", given.recipe, *comparing), start + compute + 4 * fit
    if "time" not in data:
        choosing = ("--target", given.target, "--method", "tree_importance", "--k", 3)
        yield "select", command("select", given.table, *choosing), start + read + fit
        estimator = autofs.AutoFS(trials=2, use=["arithmetic"])
        rows = pl.read_parquet(given.table)
        yield "AutoFS.fit", seconds(lambda: estimator.fit(given.new, rows[given.target]), 1), compute + fit
    pipeline, row = autofs.load(run), given.new.row(0, named=True)
    calls: dict[str, tuple[Callable[[], object], float]] = {
        "read_table": (lambda: autofs.read_table(given.table), read),
        "load": (
            lambda: autofs.load(run),
            seconds(lambda: lgb.Booster(model_str=model.model_to_string()), 3),
        ),
        ".transform": (lambda: pipeline.transform(given.new), compute),
        ".predict": (lambda: pipeline.predict(given.new), compute + predict),
        ".explain": (
            lambda: pipeline.explain(given.new[:500]),
            seconds(lambda: model.predict(asked[:500], pred_contrib=True), 3),
        ),
        ".predict, one row": (
            lambda: pipeline.predict(row),
            seconds(lambda: model.predict(x[:1], num_threads=1), 9),
        ),
    }
    if given.news:
        calls[".updated"] = (lambda: pipeline.updated(**given.news), read)
    for name, (call, floor) in calls.items():
        yield name, seconds(call, 5), floor
