"""The selectors that need no labels, through the commands."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from running import autofs

SIGNAL = {f"c{j}" for j in range(10)}
QUICK = ["--set", "search.jobs=0", "--set", "search.folds=2", "--set", "search.budget=600"]
RECIPES = Path(__file__).parents[2] / "recipes"


def succeeds(*words):
    ran = autofs(*words)
    assert ran.code == 0, ran.err
    return ran.out


@pytest.fixture
def table(tmp_path):
    x = np.random.default_rng(0).normal(size=(160, 50))
    labels = np.arange(160) % 4
    x[:, :10] += 8 * np.column_stack([labels % 2, labels // 2]).repeat(5, axis=1)
    frame = pl.DataFrame(x, schema=[f"c{j}" for j in range(50)], orient="row")
    frame.with_columns(label=pl.Series(list("abcd") * 40)).write_csv(tmp_path / "labelled.csv")
    frame.write_csv(tmp_path / "table.csv")
    return tmp_path / "table.csv"


def test_select_needs_no_target_and_no_settings(table):
    assert set(succeeds("select", table, "--method", "dscofs", "--k", 10).split()) == SIGNAL


@pytest.mark.parametrize(
    ("data", "metric"),
    [
        ("{path: table.csv}", "neighbour_error"),
        ("{path: labelled.csv, target: label, task: clustering}", "acc"),
    ],
)
def test_a_run_prefers_structure_to_chance_and_transforms_new_rows(table, data, metric):
    recipe, run, out = (table.with_name(name) for name in ("recipe.yaml", "run", "out.csv"))
    recipe.write_text(
        f"data: {data}\nselectors: {{random: , graph_align: }}\nsearch: {{max_features: 2, trials: 3}}"
    )
    succeeds("run", recipe, "--out", run, *QUICK)
    assert json.loads((run / "summary.json").read_text())["metric"] == metric
    succeeds("transform", run, table, "--out", out)
    # One column from each of the two groups of five that carry the clusters.
    assert sorted(int(name[1:]) // 5 for name in pl.read_csv(out).columns) == [0, 1]


def test_the_shipped_recipe_keeps_four_columns(tmp_path):
    succeeds(
        "run", RECIPES / "unsupervised.yaml", "--out", tmp_path / "run", "--set", "search.trials=2", *QUICK
    )
    assert pl.read_parquet(tmp_path / "run" / "features.parquet").width == 4


def test_going_on_from_format_1_warns_of_its_other_score(tmp_path):
    def warnings(trials):
        flags = ("--out", tmp_path / "run", "--set", f"search.trials={trials}", *QUICK)
        return autofs("run", RECIPES / "unsupervised.yaml", *flags).err

    assert "estimate itself" not in warnings(1)
    saved = json.loads((file := tmp_path / "run/run.json").read_text())
    del saved["sizes"]["find_groups"]
    file.write_text(json.dumps(saved | {"format": 1}))
    assert "estimate itself" in warnings(2)
