"""The manual's plugin that adds an aggregate, wherever formulas are used."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from running import autofs as command
from running import autofs_apart

import autofs
from autofs.recipe.plugin_files import supplied
from benchmarks import engines

MANUAL = (Path(__file__).parents[2] / "docs/plugins.md").read_text(encoding="utf-8")
PLUGIN = re.search(r"```python\n(# spread\.py\n.*?)```", MANUAL, re.DOTALL)[1]


def shop(seed):
    """The target is the distance between a customer's dearest and cheapest earlier order."""
    random = np.random.default_rng(seed)
    customer = np.repeat(np.arange(500), 8)
    amount = random.uniform(0, 900, 500)[customer] + random.uniform(0, 60, 500)[customer] * random.random(
        4000
    )
    orders = pl.DataFrame(
        {"customer": customer, "day": random.integers(0, 50, 4000), "amount": amount.round(2)}
    )
    labels = pl.DataFrame({"customer": np.arange(500), "day": random.integers(30, 90, 500)})
    seen = labels.join(orders, "customer").filter(pl.col("day_right") < pl.col("day"))
    spread = seen.group_by("customer").agg(y=pl.col("amount").max() - pl.col("amount").min())
    return labels.join(spread, "customer").sort("customer"), orders


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, (labels, orders) = tmp_path_factory.mktemp("spread"), shop(0)
    (folder / "spread.py").write_text(PLUGIN)
    labels.write_csv(folder / "labels.csv"), orders.write_csv(folder / "orders.csv")
    related = {"orders": {"path": "orders.csv", "keys": ["customer"], "time": "day"}}
    recipe = {
        "plugins": ["spread.py"],
        "data": {"path": "labels.csv", "target": "y", "time": "day", "related": related},
        "representations": {"related": {"max_features": 5}},
        "selectors": {},
        "search": {"trials": 2, "folds": 2, "jobs": 1},
    }
    (folder / "recipe.yaml").write_text(json.dumps(recipe))
    ran = command("run", folder / "recipe.yaml", "--out", folder / "run")
    assert ran.code == 0, ran.err
    return folder / "run"


def test_the_plugin_is_short_and_a_search_in_a_worker_finds_its_aggregate(run):
    best = max(json.loads((run / "summary.json").read_text())["features"], key=lambda one: one["importance"])
    assert len(PLUGIN.splitlines()) <= 25 and best["formula"].startswith("spread(orders.amount")


def test_it_is_computed_on_newer_events_and_in_sql(run, postgres):
    (labels, orders), file = shop(1), run.parent / "spread.py"
    found = autofs.load(run, plugins=[file]).transform(labels, related={"orders": orders})
    assert found["orders_amount_spread"].to_list() == pytest.approx(labels["y"].to_list())
    for dialect, engine in (
        ("duckdb", engines.in_duckdb),
        ("postgres", lambda *rest: engines.in_postgres(postgres, *rest)),
    ):
        query = command("export", run, "--to", "sql", "--dialect", dialect, "--plugins", file).out
        assert engines.largest_difference(engine(query, labels, {"orders": orders}), found) < 1e-9


def test_it_can_be_written_into_the_feature_list(run, tmp_path):
    text = (run / "features.yaml").read_text()
    line = "  swing: spread(past.y, last 5)\n"
    (edited := run.parent / "features.yaml").write_text(text.replace("\nfeatures:\n", "\nfeatures:\n" + line))
    ran = command("refit", edited, run.parent / "labels.csv", "--out", tmp_path / "again", "--jobs", "0")
    assert ran.code == 0, ran.err
    assert pl.read_parquet(tmp_path / "again/features.parquet")["swing"].max() > 10


def test_a_saved_pipeline_names_the_plugin_that_it_needs(run):
    ran = autofs_apart("predict", run, run.parent / "labels.csv")
    assert ran.code == 2 and "call spread, which comes from the plugin 'spread.py'" in ran.err


def test_a_run_without_the_plugin_does_not_have_its_function(run):
    with pytest.raises(autofs.UserError, match="no function 'spread'"):
        autofs.AutoFS(time="day", trials=2, settings={"features.x": "spread(past.y)"}).fit(shop(0)[0], "y")


def test_a_name_of_the_language_cannot_be_taken(tmp_path):
    (tmp_path / "clash.py").write_text(PLUGIN.replace('"spread"', '"median"'))
    with pytest.raises(autofs.UserError, match="has 'median' already"):
        supplied(tmp_path / "clash.py")


def test_a_function_of_one_row_and_an_aggregate_of_ages_work_in_memory_and_in_sql(tmp_path):
    (file := tmp_path / "more.py").write_text(
        "from autofs.plugin import Function, hookimpl\n"
        "@hookimpl\n"
        "def functions():\n"
        "    return [\n"
        "        Function('cube', ['number'], '{0} cubed', 'cube(x)', polars=lambda x: x**3, sql='power({0}, 3)'),\n"
        "        Function('aged', ['number'], 'x by age', 'aged(t.x)', role='aggregate', timed=True,\n"
        "                 polars=lambda x, age: (x * age).sum(), sql='sum({0} * {age})'),\n"
        "    ]\n"
    )
    labels, features = shop(0)[0], {"a": "cube(day)", "b": "aged(past.y, last 3)"}
    settings = {"plugins": [str(file)], "features": features, "search.require": ["a", "b"]}
    fitted = autofs.AutoFS(time="day", trials=2, jobs=0, use=["calendar"], settings=settings).fit(labels, "y")
    fitted.save(saved := tmp_path / "pipeline.autofs")
    query = command("export", saved, "--to", "sql", "--plugins", file).out
    assert engines.largest_difference(engines.in_duckdb(query, labels), fitted.transform(labels)) < 1e-9
    assert fitted.transform({"customer": 1, "day": 95})["a"] == 95**3
