"""``features.yaml`` and ``autofs refit``: the same features on other rows, edited by hand, and with mistakes."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import shop_database as databases
import shop_sales as forecasts
from polars.testing import assert_frame_equal
from ruamel.yaml import YAML
from running import QUICK, autofs, fit, houses, saved

import autofs as package
from autofs.search.budget import Allowance, Budget

STORED = Path(__file__).parent.parent / "stored"


def refit(source, table, out, *flags):
    ran = autofs("refit", source, table, "--out", out, "--jobs", "0", *flags)
    assert ran.code == 0, ran.err
    return json.loads((out / "summary.json").read_text())


def formulas(summary):
    return [(one["name"], one["formula"]) for one in summary["features"]]


def assert_same(first, second, rows):
    first, second = package.load(first), package.load(second)
    assert_frame_equal(first.transform(rows), second.transform(rows), check_exact=True)
    assert first.predict(rows).equals(second.predict(rows))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("houses")
    uses = ("--use", "arithmetic", "--use", "calendar", "--set", "search.require=[arithmetic, calendar]")
    fit(saved(houses(), folder / "houses.csv"), folder / "run", "--trials", "2", *uses, *QUICK)
    return folder / "run"


@pytest.fixture
def edited(run, tmp_path):
    def write(**features):
        fields = YAML(typ="safe").load(run / "features.yaml")
        lines = [f"  {name}: {text}" for name, text in features.items()]
        rest = json.dumps({"data": fields["data"], "evaluator": fields["evaluator"]})[1:-1]
        text = "\n".join(["features:", *lines, rest.replace(', "evaluator"', '\n"evaluator"')])
        (tmp_path / "features.yaml").write_text(text)
        return tmp_path / "features.yaml", run.parent / "houses.csv", tmp_path / "out"

    return write


def test_the_runs_own_table_gives_the_same_features_and_predictions(run, tmp_path):
    summary = refit(run, run.parent / "houses.csv", tmp_path / "again")
    assert_same(run, tmp_path / "again", houses(50, seed=1))
    assert summary["holdout"]["best"] == json.loads((run / "summary.json").read_text())["holdout"]["best"]
    for name in ("features.parquet", "report.html", "features.yaml", "recipe.yaml"):
        assert (tmp_path / "again" / name).stat().st_size
    assert (
        "Nothing was redone"
        in autofs("refit", run, run.parent / "houses.csv", "--out", tmp_path / "again").err
    )


def test_other_rows_keep_every_formula_and_get_a_verdict_of_their_own(run, tmp_path):
    first = json.loads((run / "summary.json").read_text())
    rows = houses(seed=1).with_columns(extra=1.5 * pl.col("y"))
    later = refit(run / "features.yaml", saved(rows, tmp_path / "later.parquet"), tmp_path / "later")
    assert formulas(later) == formulas(first) and later["verdict"] == "better"
    assert "'extra'" in str(later["warnings"])
    noise = saved(houses(seed=1).with_columns(pl.col("y").shuffle(0)), tmp_path / "noise.csv")
    stale = refit(run, noise, tmp_path / "noise")
    assert formulas(stale) == formulas(first) and stale["verdict"] != "better"


def test_a_feature_is_left_out_by_name(run, tmp_path):
    first, table = json.loads((run / "summary.json").read_text()), run.parent / "houses.csv"
    name = next(one["name"] for one in first["features"] if one["plugin"] == "arithmetic")
    summary = refit(run, table, tmp_path / "fewer", "--without", name, "--without", "town")
    assert formulas(summary) == [one for one in formulas(first) if one[0] not in (name, "town")]
    ran = autofs("refit", run, table, "--out", tmp_path / "fewer")
    assert ran.code == 2 and "other features" in ran.err
    ran = autofs("refit", run, table, "--out", tmp_path / "none", "--without", "rooms_")
    assert ran.code == 2 and "'rooms'" in ran.err and not (tmp_path / "none").exists()


def test_edited_formulas_may_read_each_other_and_get_their_gains(edited):
    source, table, out = edited(
        wave="sin(5 * crowd)", crowd="log(rooms / people)", usual="target_mean_by(town)", floors=""
    )
    features = {one["name"]: one for one in refit(source, table, out)["features"]}
    assert [*features] == ["wave", "crowd", "usual", "floors"]
    assert (
        features["wave"]["formula"] == "sin(5 * log(rooms / people))" and features["wave"]["interval"][0] > 0
    )
    row = package.load(out).transform({"rooms": 4, "people": 2, "town": "town 1", "floors": 1})
    assert row["wave"] == pytest.approx(np.sin(5 * np.log(2)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rooms / peple", "no column 'peple'. Did you mean 'people'"),
        ("rooms /", "rooms /"),
        ("lg(rooms)", "'log'"),
        ("town * 2", "takes a number"),
        ("y + 1", "the target"),
        ("mine + 1", "reads itself"),
        ("{plugin: nothing, column: 0}", "'nothing'"),
    ],
)
def test_a_wrong_formula_is_named_with_its_line(edited, text, message):
    source, table, out = edited(rooms="rooms", mine=text)
    ran = autofs("refit", source, table, "--out", out)
    assert ran.code == 2 and "features.yaml, line 3" in ran.err and message in ran.err and not out.exists()


def test_a_missing_column_is_named_with_the_line_that_reads_it(run, tmp_path):
    ran = autofs("refit", run, saved(houses().drop("people"), tmp_path / "t.csv"), "--out", tmp_path / "out")
    line = (run / "features.yaml").read_text().splitlines().index("  people: people") + 1
    assert ran.code == 2 and f"line {line}" in ran.err and "no column 'people'" in ran.err


def test_a_resumed_run_keeps_a_feature_list_that_was_edited(run, tmp_path):
    out = Path(shutil.copytree(run, tmp_path / "run"))
    (out / "features.yaml").write_text(mine := (out / "features.yaml").read_text() + "# mine\n")
    ran = autofs("run", out / "recipe.yaml", "--out", out, "--set", "search.trials=3")
    assert "was edited" in ran.err and (out / "features.yaml").read_text() == mine
    assert (out / "features.new.yaml").exists()


@pytest.mark.parametrize("folder", ["format-1", "format-2"])
def test_a_stored_run_is_refitted(folder, tmp_path):
    run = STORED / folder / "run"
    summary = refit(run, run / "train.parquet", tmp_path / "out")
    assert formulas(summary) == formulas(json.loads((run / "summary.json").read_text()))
    rows = pl.read_parquet(run / "train.parquet")
    assert_frame_equal(package.load(run).transform(rows), package.load(tmp_path / "out").transform(rows))


@pytest.mark.parametrize(
    ("use", "time"), [(["linear_model", "neighbours"], None), (["history", "arithmetic"], "seen")]
)
def test_columns_that_only_a_plugin_can_make_are_refitted_from_python(use, time, tmp_path):
    rows, new = houses(task="regression" if time else "multiclass"), houses(40, seed=1).drop("y")
    if time:
        rows = rows.sort("seen").with_columns(pl.col("y") + pl.col("y").reverse().cum_sum().over("town"))
    settings = {"search.folds": 2, "search.require": use}
    fs = package.AutoFS(trials=2, use=use, time=time, jobs=0, settings=settings).fit(rows, "y")
    assert use[0] in {one["plugin"] for one in fs.summary_["features"]}
    features, prediction = fs.transform(new), fs.predict(new)
    assert_frame_equal(fs.refit(rows).transform(new), features, check_exact=True)
    assert fs.predict(new).equals(prediction)
    fs.refit(rows.drop("y")[:400], rows["y"].to_numpy()[:400], without=features.columns[:1])
    assert fs.transform(new).columns == features.columns[1:]
    fs.report(tmp_path / "page.html")
    assert "What each feature adds" in (tmp_path / "page.html").read_text()


def test_a_network_that_the_time_cut_short_is_refitted_with_as_many_steps(monkeypatch):
    final = Budget.for_final
    monkeypatch.setattr(Budget, "for_final", lambda *args: replace(final(*args), seconds={"switchtab": 2.0}))
    settings = {"search.require": "switchtab", "representations.switchtab.max_epochs": 3}
    settings |= {"representations.switchtab.repeats": 60, "search.folds": 2}
    rows, fs = houses(), package.AutoFS(trials=2, use=["switchtab"], jobs=0, settings=settings)
    monkeypatch.setattr(Budget, "for_trial", lambda *_, **__: Allowance({"switchtab": 0.5}))
    features = fs.fit(rows, "y").transform(rows)
    assert "pace" in fs._feature_list
    assert_frame_equal(fs.refit(rows).transform(rows), features, check_exact=True)


def test_a_model_that_the_time_cut_short_is_refitted_with_as_many_trees(monkeypatch):
    final = Budget.for_final
    monkeypatch.setattr(Budget, "for_final", lambda *args: replace(final(*args), seconds={"lightgbm": 1e-6}))
    rows, fs = houses(), package.AutoFS(trials=2, use=["arithmetic"], jobs=0, cv=2)
    prediction = fs.fit(rows, "y").predict(rows)
    assert "n_estimators: 11" in fs._feature_list
    assert fs.refit(rows).predict(rows).equals(prediction)


def test_a_database_is_refitted_with_its_own_tables_or_newer_ones():
    tables = databases.shop()
    fs, rows = databases.fit(tables), tables["labels"]
    first, features, prediction = formulas(fs.summary_), fs.transform(rows), fs.predict(rows)
    assert_frame_equal(fs.refit(rows).transform(rows), features, check_exact=True)
    assert fs.predict(rows).equals(prediction)
    shuffled = tables["products"].with_columns(pl.col("price").shuffle(0))
    gain = fs.summary_["holdout"]["gain"]
    fs.refit(rows, related={"products": shuffled})
    assert formulas(fs.summary_) == first and fs.summary_["holdout"]["gain"] < gain / 2


def test_a_forecast_is_refitted_and_moves_on_with_its_rows(tmp_path):
    table = saved(forecasts.until(forecasts.sales(), forecasts.DAYS), tmp_path / "sales.csv")
    first = fit(table, tmp_path / "run", *forecasts.ROLES, "--set", "data.observed=visits", *forecasts.SHORT)
    refit(tmp_path / "run", table, tmp_path / "again")
    assert_same(tmp_path / "run", tmp_path / "again", forecasts.week(forecasts.sales(), forecasts.DAYS))
    later = refit(tmp_path / "run", saved(forecasts.sales(), tmp_path / "later.csv"), tmp_path / "later")
    assert formulas(later) == formulas(first) and later["holdout"]["best"] < later["holdout"]["naive"]
    ahead = forecasts.week(forecasts.sales(forecasts.DAYS + 21), forecasts.DAYS + 14)
    assert (
        package.load(tmp_path / "later").predict(ahead.drop("y", "visits")) / ahead["y"] - 1
    ).abs().mean() < 0.1
