"""Add a saved pipeline, with its expected output, for each plugin that has none.

    PYTHONPATH=.:tests python tests/stored/make.py

Others pin what the core saves: every function of the expression language, and every rule for reading a column.
Existing files stand for what users have stored, so they are never made again.
"""

import json
import os
import shutil
import tempfile
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
from autofs.language.aggregates import AGGREGATES
from autofs.language.operators import OPERATORS
from model_server import KEY, ModelServer, by_table

from autofs.features.formulas import Formulas
from autofs.language.series import OF_TIME, SERIES
from autofs.pipeline.pipeline import Pipeline
from autofs.plugin import Column, Constant, call, formula
from autofs.recipe.loading import make_recipe
from autofs.recipe.options import SECTIONS
from autofs.registry import installed
from autofs.run.searching import run_in_folder
from autofs.run.watcher import Watcher
from autofs.storage import run_folder
from autofs.storage.archive import FORMAT
from benchmarks.assembling import assemble, assemble_forecast, assemble_related

HERE = Path(__file__).parent
SMALL = {
    "catboost": {"n_estimators": 3, "depth": 2},
    "xgboost": {"n_estimators": 3, "max_depth": 2},
    "forest_model": {"min_leaf": 30},
    "switchtab": {"outputs": "head+salient", "salient_dim": 2, "width": 8, "max_epochs": 3, "repeats": 1},
}


def table(rows, seed):
    """Made-up rows, and for each representation a target that it can explain."""
    random = np.random.default_rng(seed)
    a, b, lat, lon, *bills = random.uniform(1, 9, (7, rows)).round(3)
    shop, hours, word = (
        random.integers(0, 16, rows),
        1000 * seed + np.arange(rows) * 5,
        random.integers(0, 2, rows),
    )
    price = (10 * np.sin(7 * shop) + a / 3).round(3)
    notes = [f"order {seed}{i} was {['on time', 'rather late'][w]} that day" for i, w in enumerate(word)]
    frame = pl.DataFrame(
        {"a": a, "b": b, "lat": lat, "lon": lon, **{f"bill_{i}": bill for i, bill in enumerate(bills)}}
        | {"shop": [f"shop {s}" for s in shop], "note": notes, "open": word == 1}
        | {"when": np.datetime64("2024-01-01T00", "us") + hours * np.timedelta64(1, "h")}
    )
    targets = {
        "calendar": (frame, hours % 24),
        "coordinates": (frame, np.sin(lat + lon)),
        "curves": (frame, np.abs(a - 5)),
        "neighbours": (frame, np.sin(lat + lon)),
        "families": (frame, sum(bills)),
        "groups": (frame.with_columns(a=price), a),
        "target_stats": (frame.with_columns(b=np.floor(b / 2)), np.sin(7 * shop * np.floor(b / 2))),
        "text": (frame.drop("open"), word * 2.0 + a / 20),
        "embedding": (frame.drop("open"), word * 2.0 + a / 20),
        "weighted": (frame, a + b + lat + lon),
        "history": (frame.drop("open"), np.sin(hours / 40)),
        "forecast": (frame.drop("open", "note"), np.sin(hours / 40)),
        "related": (frame.drop("open"), np.sin(7 * shop)),
    }
    return frame, np.sin(2 * np.log(a / b)) + word, targets


def keep(pipeline, new, path, predicts):
    rows = json.loads(new.write_json())
    expected = {"rows": rows, "features": json.loads(pipeline.transform(rows).write_json())}
    if predicts:
        expected["predictions"] = pipeline.predict(rows).to_list()
    pipeline.save(path)
    path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


def language():
    """Every function and lookup, as a pipeline's parts and some new rows."""
    train, new = (table(rows, 0)[0].select("a", "b", "shop", "note", "open", "when") for rows in (30, 3))
    train, new = (frame.with_columns(paid=pl.col("when").reverse()) for frame in (train, new))
    operands = {
        "number": [Column("a"), Column("b"), Column("open")],
        "any": [Column("a"), Column("b")],
        "text": [Column("note")],
        "time": [Column("when"), Column("paid")],
        "word": [None, Constant("late")],
        "count": [None, Constant(7)],
    }
    formulas = {
        op: formula(
            call(op, *(operands[kind][i] for i, kind in enumerate(one.parameters * (1 + one.repeats))))
        )
        for op, one in OPERATORS.items()
        if {*one.parameters} <= operands.keys()
    }
    lookups = (
        "count_by(shop, open)",
        "mean_by(a, paid)",
        "std_by(b, open)",
        "distinct_by(shop, floor(a))",
        "target_mean_by(shop)",
        "target_rate_by('late', shop)",
    )
    formulas |= {text.partition("(")[0]: text for text in lookups}
    train = train.with_columns(y=pl.when("open").then(pl.lit("late")).otherwise(pl.lit("early")))
    return assemble(train, formulas, "y", kinds={"shop": "category", "note": "text"}), new


def language_of_strings():
    """The functions of strings and time zones that format 1 lacks."""
    rows = pl.DataFrame({"s": ["Drama|War, 1,248 CC", "Отлично: AB-7.5", None], "t": table(3, 0)[0]["when"]})
    texts = (
        "suffix(s, 2)",
        "part(s, 2)",
        "number_in(s, 1)",
        "has_text(s, 'отлич')",
        "has_item(s, 'war')",
        "item_count(s)",
    )
    formulas = {text.partition("(")[0]: text for text in texts} | {
        "in_zone": "hour(in_zone(t, 'America/New_York'))"
    }
    return assemble(rows, formulas, kinds={"s": "text"}), rows


def language_of_aggregates():
    """Every aggregate over stored events, and a second stage that reads one which is no output."""
    paid = table(60, 0)[0].select("shop", "a", "note", "when", item=pl.col("b").floor())
    items = pl.DataFrame({"item": [1.0, 2.0, 3.0, 4.0], "price": [2.5, 4.0, 8.0, 1.5]})
    related = {
        "paid": {"path": paid.with_columns(pl.col("when").dt.truncate("1d")), "keys": "shop", "time": "when"},
        "items": {"path": items, "to": "paid", "keys": "item"},
    }
    formulas = {name: f"{name}(paid.a, last 3)" for name in ("distinct", "sum", "mean", "std", "min", "max")}
    formulas |= {
        name: f"{name}(paid where paid.a > 3, last 9d)" for name in AGGREGATES if name not in formulas
    }
    formulas |= {"latest": "latest(paid.note)", "rank": "mean(rank(paid.a))", "hidden": "sum(items.price)"}
    rows = paid.select("shop", "when").tail(8)
    parts = assemble_related(
        rows, [*formulas.values()], time="when", related=related, kinds={"shop": "category"}
    )
    first = parts.blocks[0].renamed(dict(zip(parts.outputs, formulas, strict=True)))
    second = Formulas({"second": call("add", Column("hidden"), 1)}, {})
    outputs = (*list(formulas)[:-1], "second")
    return replace(parts, blocks=(first, second), outputs=outputs, extracted={"hidden": "number"}), rows


def language_of_series():
    """Every function of series over a stored panel, and every mark of the target's scale but the logarithm's."""
    rows = table(64, 0)[0].select("a", "b", "open")
    rows = rows.with_columns(shop=np.arange(64) % 2, when=np.datetime64("2024-12-01") + np.arange(64) // 2)
    formulas = {name: f"{name}(a{', 3' * one.lengths})" for name, one in SERIES.items()}
    formulas |= {name: f'{name}("when")' for name in OF_TIME}
    formulas |= {name: f"{name}(open{', 1' * SERIES[name].lengths})" for name in ("lead", "steps_until")}
    formulas |= {"alike": "lag(alike(b), 3)", "relative": "relative(lag(a, 4))"}
    formulas |= {name: f"{name}(last_mean(a, 2))" for name in ("shift_by", "scale_by")}
    roles = {"target": "a", "time": "when", "series": "shop", "observed": "b", "horizon": 3, "country": "US"}
    return assemble_forecast(rows.head(58), formulas, **roles), rows.tail(6).drop("a", "b")


def spellings():
    """Every rule for reading a column, with a yes/no target. The new rows need the rules to be read rightly."""
    cells = {
        "comma": ("1,5", "2,25", "1,234"),
        "point": ("1.5", "2.25", "1.234"),
        "price": ("$1,200.50", "$3.25", "$1,234"),
        "level": ("7", "9", "-200"),
        "clock": ("09:30", "17:45", "06:15"),
        "day_first": ("25/03/2024", "14/01/2024", "01/02/2024"),
        "month_first": ("03.25.2024", "01.14.2024", "01.02.2024"),
        "pattern": ("2024|085", "2024|014", "2024|032"),
        "code": ("00123", "04567", "123"),
        "y": ("Yes", "No", "No"),
    }
    train = pl.DataFrame({name: texts[:2] * 30 for name, texts in cells.items()})
    typing = {"kinds": {"pattern": "datetime"}, "formats": {"pattern": "%Y|%j"}, "missing": [-200]}
    parts = assemble(train, (), "y", {"n_estimators": 2, "num_leaves": 2}, **typing)
    return parts, pl.DataFrame(cells).drop("y")


def spellings_of_truth():
    """A category with its own yes and no, which new rows give as booleans."""
    train = pl.DataFrame({"phone": ["Yes", "No", "No line"] * 20, "y": [1.0, 2.0, 3.0] * 20})
    return assemble(train, (), "y", {"n_estimators": 2, "num_leaves": 3}), pl.DataFrame(
        {"phone": [True, False]}
    )


def store(name, plugin, folder, scratch, server):
    frames = []
    # A blend holds several models, so few rows keep its file small.
    for rows, seed in ((40 if name == "blended_model" else 320, 0), (6, 2)):
        frame, y, targets = table(rows, seed)
        frame, y = targets.get(name, (frame, y))
        frames.append(frame.with_columns(y=pl.Series(y, dtype=pl.Float64)))
    train, new = frames
    if name in ("lightgbm", "linear", "blended_model"):
        train = train.with_columns(y=np.array(["low", "middle", "high"])[np.digitize(train["y"], [0, 1])])
    if name == "clustering":
        train = train.drop("y")
    train.write_parquet(scratch / "train.parquet")
    data = {"path": scratch / "train.parquet", "target": None if name == "clustering" else "y"}
    if name == "history":
        data["time"] = "when"
    if name == "forecast":
        data |= {"time": "when", "horizon": 6}
        new = new.with_columns(when=train["when"].tail(6) + timedelta(hours=30))
    if name == "related":
        shops = pl.DataFrame({"shop": [f"shop {s}" for s in range(16)], "size": np.sin(7 * np.arange(16))})
        shops.write_parquet(scratch / "shops.parquet")
        data["related"] = {"shops": {"path": scratch / "shops.parquet", "keys": ["shop"]}}
    params = dict(SMALL.get(name, {}))
    if name.startswith("llm"):
        params |= {"model": "openai/local", "api_base": server.url}
    fields = {"selectors": {}, "evaluator": {"lightgbm": {"n_estimators": 3, "num_leaves": 4}}}
    if name == "curves":
        fields["evaluator"] = {"linear": {}}
    if name != "lightgbm":
        fields[SECTIONS[plugin.role]] = {name: params | ({"k": 3} if plugin.role == "selector" else {})}
    search = {"trials": 2, "folds": 2, "jobs": 0, "require": [name]}
    result = run_in_folder(make_recipe({"data": data, "search": search, **fields}), scratch / name, Watcher())
    if plugin.role == "representation":
        assert name in [feature["plugin"] for feature in result.summary["features"]], f"{name} made no column"
    # A missing number and an unseen category are among the rows.
    first, second = (pl.int_range(6) == row for row in (0, 1))
    new = new.drop("y").with_columns(
        b=pl.when(~first).then("b"), shop=pl.when(second).then(pl.lit("new")).otherwise("shop")
    )
    keep(result.pipeline, new, folder / f"{name}.autofs", predicts=name != "clustering")


def store_run(folder, scratch):
    """A run's folder, with the rows and the output that its pipeline gave."""
    store("arithmetic", installed().find("arithmetic"), folder, scratch, None)
    shutil.copytree(
        scratch / "arithmetic", folder / "run", ignore=shutil.ignore_patterns(".lock", "report.html")
    )
    shutil.copy(scratch / "train.parquet", folder / "run")
    recipe = folder / "run/recipe.yaml"
    recipe.write_text(recipe.read_text().replace(f"{scratch}/", ""))


def main():
    if not (folder := HERE / f"format-{run_folder.FORMAT}").exists():
        folder.mkdir()
        with tempfile.TemporaryDirectory() as scratch:
            store_run(folder, Path(scratch))
    folder = HERE / f"format-{FORMAT}"
    folder.mkdir(exist_ok=True)
    for make in (
        language,
        language_of_strings,
        language_of_aggregates,
        language_of_series,
        spellings,
        spellings_of_truth,
    ):
        if not any(HERE.glob(f"format-*/{make.__name__}.autofs")):
            parts, new = make()
            keep(
                Pipeline(parts.to_bytes()),
                new,
                folder / f"{make.__name__}.autofs",
                predicts=parts.model is not None,
            )
    proposal = {"features": [{"name": "ratio", "reason": "A scripted reply.", "formula": "a / b"}]}
    scores = by_table({"a": 0.9, "b": 0.8, "open": 0.7}, 0.1)
    for name, plugin in installed().plugins.items():
        if plugin.package == "autofs" and not any(HERE.glob(f"format-*/{name}.autofs")):
            with (
                tempfile.TemporaryDirectory() as scratch,
                ModelServer(scores if name == "llm4fs" else proposal) as server,
            ):
                os.environ |= {"XDG_CACHE_HOME": scratch, "OPENAI_API_KEY": KEY}
                store(name, plugin, folder, Path(scratch), server)
                print(name)  # noqa: T201


if __name__ == "__main__":
    main()
