"""Add a saved pipeline, with its expected output, for each plugin that has none.

    PYTHONPATH=.:tests python tests/stored/make.py

Another pins the functions of the expression language that no stored pipeline has yet.
Existing files stand for what users have stored, so they are never made again.
"""

import json
import os
import shutil
import tempfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
from league import League
from model_server import KEY, ModelServer, by_table

from autofs.recipe.loading import make_recipe
from autofs.recipe.options import SECTIONS
from autofs.registry import installed
from autofs.run.searching import run_in_folder
from autofs.run.watcher import Watcher
from autofs.storage import run_folder
from autofs.storage.archive import FORMAT
from benchmarks.assembling import assemble, assemble_sourced, saved_and_loaded

HERE = Path(__file__).parent
SMALL = {
    "catboost": {"n_estimators": 3, "depth": 2},
    "xgboost": {"n_estimators": 3, "max_depth": 2},
    "chronos": {"model": "amazon/chronos-bolt-tiny"},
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
        **dict.fromkeys(
            (name for name, one in installed().plugins.items() if one.spec.needs_horizon),
            (frame.drop("open", "note"), np.sin(hours / 40)),
        ),
        **dict.fromkeys(("related", "earlier_labels", "bags"), (frame.drop("open"), np.sin(7 * shop))),
        "rule_base": (frame.drop("open"), 2 + np.sin(7 * shop)),
    }
    return frame, np.sin(2 * np.log(a / b)) + word, targets


def keep(pipeline, new, path, predicts):
    rows = json.loads(new.write_json())
    expected = {"rows": rows, "features": json.loads(pipeline.transform(rows).write_json())}
    if predicts:
        expected["predictions"] = pipeline.predict(rows).to_list()
    pipeline.save(path)
    path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


def language_of_windows():
    """The windows and functions of format 3, over a table's own past on a zone's clocks and over stored events."""
    rows = table(70, 0)[0].select("a", "open", pl.col("when").dt.replace_time_zone("Europe/Berlin"), y="b")
    paid = rows.select("open", "a", pl.col("when").dt.date())
    formulas = {
        "median": "median(past.y, by open, last 3 values, skip 1)",
        "quantile": "quantile(past.y, 0.9, last 2d)",
        "faded_sum": "faded_sum(paid.a, 1d)",
        "faded_mean": "faded_mean(past.a, 12h)",
        "age": "mean(age(paid), last 3)",
        "unix_time": 'unix_time("when")',
        "month_end": 'days_to_month_end("when")',
        "quarter_end": 'days_to_quarter_end("when")',
        "ago": "mean(past.y, within 3h, 1d ago)",
    }
    related = {"paid": {"path": paid, "keys": "open", "time": "when"}}
    parts = assemble_sourced(rows.head(62), formulas, target="y", time="when", gap="6h", related=related)
    return parts, rows.tail(8)


def language_of_working_days():
    """A forecast whose steps skip the weekends."""
    days = np.busday_offset("2024-01-01", np.arange(43))
    rows = pl.DataFrame({"day": days, "y": table(43, 0)[0]["a"]})
    formulas = {"lag": "lag(y, 3)", "window": "median(past.y, last 7d)"}
    return assemble_sourced(rows.head(40), formulas, target="y", time="day", horizon=3), rows.tail(3).drop(
        "y"
    )


def language_of_paths():
    """Both sides of a table, a rating, an inner aggregate, a second key, earlier labels and a list."""
    league = League(0)
    formulas = {
        "rating": "mean(rating(home_games.own_goals, home_games.own_id, home_games.other_id, 0.1), last 1)",
        "inner": "mean(mean(home_games__other_games.own_goals, last 3), last 5)",
        "matched": "sum(home_games.own_goals, by home_games.other_id = away)",
        "labels": "mean(home_labels_by_home.y)",
        "list": "listed(joined(home_games.side, home_games.own_goals), last 2)",
    }
    return league.parts(formulas), league.labels.tail(8).drop("y")


def language_of_cells():
    """Minutes beside hours, births with years of two digits, and arrays."""
    columns = {
        "took": ["40:06", "1:18:13", "59:59"],
        "born": ["3/14/55", "12/30/99", "1/20/04"],
        "tags": [[1], [2], [1]],
    }
    return assemble(rows := pl.DataFrame(columns), {"year": "year(born)"}), rows.with_columns(
        tags=pl.lit("[1]")
    )


def language_of_cases():
    """Labels that new rows have in another letter case."""
    rows = pl.DataFrame({"town": ["München", "New York"] * 2})
    return assemble_sourced(rows, {"is_munich": "town = 'München'"}), pl.DataFrame(
        {"town": ["MÜNCHEN", "new york", "Munich"]}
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
    if plugin.spec.stage == "member":
        # Few columns keep a model's file small.
        train = train.select("when", "b", "y")
    train.write_parquet(scratch / "train.parquet")
    data = {"path": scratch / "train.parquet", "target": None if name == "clustering" else "y"}
    if name == "history":
        data["time"] = "when"
    if plugin.spec.needs_horizon:
        data |= {"time": "when", "horizon": 6}
        new = new.with_columns(when=train["when"].tail(6) + timedelta(hours=30))
    if name == "earlier_labels":
        data["time"] = "when"
    if plugin.spec.needs_related:
        data["allow"] = ["shop", "shops.size"]
    if name == "bags":
        stock = pl.DataFrame(
            {"shop": [f"shop {s % 16}" for s in range(48)], "item": [f"item {s % 16}" for s in range(48)]}
        )
        stock.write_parquet(scratch / "stock.parquet")
        data["related"] = {"stock": {"path": scratch / "stock.parquet", "keys": ["shop"]}}
    if name == "rule_base":
        sales = pl.DataFrame(
            {"shop": [f"shop {s % 16}" for s in range(32)], "total": 2 + np.sin(7 * (np.arange(32) % 16))}
        )
        sales.write_parquet(scratch / "sales.parquet")
        data["related"] = {"sales": {"path": scratch / "sales.parquet", "keys": ["shop"]}}
    if name in ("related", "earlier_labels"):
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
    if plugin.spec.stage == "member":
        assert name in result.summary["average"], f"{name} got no weight"
    elif plugin.role == "representation":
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
        language_of_windows,
        language_of_working_days,
        language_of_cells,
        language_of_paths,
        language_of_cases,
    ):
        if not any(HERE.glob(f"format-*/{make.__name__}.autofs")):
            parts, new = make()
            keep(
                saved_and_loaded(parts),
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
