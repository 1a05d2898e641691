import json
import os

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from running import QUICK, autofs, autofs_apart, fit, houses, saved

import autofs as library

FULL_CARE = True

USE = ("--use", "arithmetic", "--use", "calendar", "--use", "target_stats")


@pytest.fixture(scope="module", params=["regression", "binary", "multiclass"])
def run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    table = saved(houses(task=request.param), folder / "houses.csv")
    ran = autofs("fit", table, "--target", "y", "--out", folder / "run", "--trials", 4, *USE, *QUICK)
    assert ran.code == 0, ran.err
    return request.param, folder / "run", ran


def test_a_run_finds_the_ratio_and_says_so(run):
    task, folder, ran = run
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["task"], summary["verdict"], summary["trials"]) == (task, "better", 4)
    assert summary["metric"] == ("rmse" if task == "regression" else "log_loss")
    holdout = summary["holdout"]
    assert holdout["gain"] == pytest.approx(1 - holdout["best"] / holdout["raw"])
    assert 0 < holdout["interval"][0] < holdout["gain"] < holdout["interval"][1]
    assert {"rooms / people"} <= {feature["formula"] for feature in summary["features"]}
    assert "Better: " in ran.out and "autofs predict" in ran.out.splitlines()[-1]


def test_the_folder_holds_every_row_and_trial(run):
    task, folder, _ = run
    features, table = pl.read_parquet(folder / "features.parquet"), houses(task=task)
    assert features["y"].to_list() == table["y"].to_list()
    np.testing.assert_allclose(features["rooms_per_people"], table["rooms"] / table["people"])
    board = pl.read_csv(folder / "leaderboard.csv")
    assert board.filter(trial=0)["pipeline"].item() == "raw" and board["chosen"].sum() == 1
    assert (folder / "report.html").stat().st_size > 0


def test_new_rows_get_predictions_in_the_targets_labels(run, tmp_path):
    task, folder, _ = run
    new = houses(200, task, seed=1)
    assert (
        autofs(
            "predict", folder, saved(new.drop("y"), tmp_path / "new.parquet"), "--out", tmp_path / "p.csv"
        ).code
        == 0
    )
    found = pl.read_csv(tmp_path / "p.csv")
    if task == "regression":
        assert found.columns == ["prediction"] and np.corrcoef(found["prediction"], new["y"])[0, 1] > 0.9
    else:
        assert found.columns[1:] == [f"probability_{label}" for label in sorted(set(new["y"]))]
        assert (found["prediction"] == new["y"]).mean() > 0.7
        np.testing.assert_allclose(found.drop("prediction").sum_horizontal(), 1)


def test_a_row_alone_gets_what_it_gets_in_a_batch(run):
    task, folder, _ = run
    pipeline, new = library.load(folder), houses(12, task, seed=2).drop("y")
    assert_frame_equal(
        pl.concat(pipeline.transform(new[i]) for i in range(12)), pipeline.transform(new), check_exact=True
    )
    assert [pipeline.predict(row) for row in new.to_dicts()] == pipeline.predict(new).to_list()


def test_column_order_extra_columns_blanks_and_new_values_are_fine(run, tmp_path):
    task, folder, _ = run
    new = houses(20, task, seed=3)
    plain = autofs("predict", folder, saved(new, tmp_path / "a.csv")).out
    shuffled = new.select(*reversed(new.columns), extra=1)
    assert autofs("predict", folder, saved(shuffled, tmp_path / "b.csv")).out == plain
    odd = new.with_columns(floors=pl.when(pl.col("rooms") > 5).then("floors"), town=pl.lit("new town"))
    found = pl.read_csv(autofs("predict", folder, saved(odd, tmp_path / "c.csv")).out.encode())
    assert found.height == 20 and not found["prediction"].has_nulls()


def test_a_missing_column_is_named(run, tmp_path):
    task, folder, _ = run
    ran = autofs(
        "predict",
        folder,
        saved(houses(5, task).drop("people"), tmp_path / "new.csv"),
        "--out",
        tmp_path / "p.csv",
    )
    assert ran.code == 2 and "'people'" in ran.err and not (tmp_path / "p.csv").exists()


def test_the_same_seed_gives_the_same_result_in_any_process(tmp_path):
    table = saved(houses(400), tmp_path / "houses.parquet")
    for name, hash_seed, jobs in (("a", "1", 2), ("b", "2", 0)):
        flags = (
            "--trials",
            8,
            *("--use", "text", "--use", "groups", "--use", "families"),
            "--seed",
            3,
            "--jobs",
            jobs,
            *USE,
            "--use",
            "tree_importance",
            "--set",
            "search.folds=2",
        )
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        ran = autofs_apart("fit", table, "--target", "y", "--out", tmp_path / name, *flags, env=environment)
        assert ran.code == 0, ran.err
    a, b = (pl.read_csv(tmp_path / name / "leaderboard.csv").drop("seconds", "finished") for name in "ab")
    assert_frame_equal(a, b, check_exact=True)
    assert (tmp_path / "a/features.parquet").read_bytes() == (tmp_path / "b/features.parquet").read_bytes()
    assert autofs_apart("predict", tmp_path / "a", table).out == autofs("predict", tmp_path / "b", table).out


def test_awkward_names_come_back_as_they_are(tmp_path):
    names = ["price ($)", "a:b", "a;b", "{x}", "größe", "a*b", "select"]
    x = np.random.default_rng(0).uniform(1, 9, (400, len(names)))
    table = pl.DataFrame({**dict(zip(names, x.T, strict=True)), "y": np.sin(3 * np.log(x[:, 0] / x[:, 5]))})
    path = saved(table, tmp_path / "t.parquet")
    summary = fit(path, tmp_path / "run", "--trials", 2, "--use", "arithmetic", *QUICK)
    assert '"price ($)" / "a*b"' in [feature["formula"] for feature in summary["features"]]
    assert library.load(tmp_path / "run").transform(table).columns[: len(names)] == names


def test_rows_without_a_target_are_counted_and_still_get_features(tmp_path):
    table = houses(300).with_columns(y=pl.when(pl.int_range(300) % 10 > 0).then("y"))
    summary = fit(
        saved(table, tmp_path / "t.csv"), tmp_path / "run", "--trials", 2, "--use", "arithmetic", *QUICK
    )
    assert summary["rows"] == 270 and any(
        "30 of 300 rows have no target" in w["message"] for w in summary["warnings"]
    )
    features = pl.read_parquet(tmp_path / "run/features.parquet")
    assert_frame_equal(features.select("rooms", "y"), table.select("rooms", "y"))


@pytest.mark.parametrize(
    ("task", "metric", "least"), [("binary", "auroc", 0.9), ("multiclass", "accuracy", 0.7)]
)
def test_a_metric_where_higher_is_better_is_shown_as_it_is(tmp_path, task, metric, least):
    table = saved(houses(task=task), tmp_path / "t.csv")
    summary = fit(table, tmp_path / "run", "--trials", 2, "--use", "arithmetic", "--metric", metric, *QUICK)
    holdout = summary["holdout"]
    assert (
        summary["metric"] == metric and holdout["best"] > max(least, holdout["raw"]) and holdout["gain"] > 0
    )


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_the_linear_evaluator_ranks_and_predicts(tmp_path, task):
    random = np.random.default_rng(0)
    x, kind = random.normal(size=300), random.integers(0, 3, 300)
    y = x + 3 * (kind == 1)
    table = pl.DataFrame(
        {
            "x": x,
            "kind": np.array(["a", "b", "c"])[kind],
            "y": y if task == "regression" else np.digitize(y, [0, 2]),
        }
    )
    metric = "mae" if task == "regression" else "accuracy"
    summary = fit(
        saved(table, tmp_path / "t.csv"),
        tmp_path / "run",
        "--trials",
        1,
        "--use",
        "linear",
        "--metric",
        metric,
        *QUICK,
    )
    assert summary["holdout"]["raw"] < 0.1 if task == "regression" else summary["holdout"]["raw"] > 0.85
    assert np.abs(library.load(tmp_path / "run").predict(table) - table["y"]).mean() < 0.15


def test_max_features_is_a_hard_cap(tmp_path):
    table = saved(houses(), tmp_path / "t.csv")
    summary = fit(table, tmp_path / "run", "--trials", 3, "--use", "arithmetic", "--max-features", 2, *QUICK)
    assert len(summary["features"]) == 2 and pl.read_parquet(tmp_path / "run/features.parquet").width == 3
    assert "rooms / people" in [feature["formula"] for feature in summary["features"]]


def test_a_table_of_35_rows_is_learned_from(tmp_path):
    x = np.linspace(0, 1, 35)
    table = pl.DataFrame({"x": np.random.default_rng(0).permutation(x)}).with_columns(y=pl.col("x") * 10)
    fit(saved(table, tmp_path / "t.csv"), tmp_path / "run", "--trials", 1, *QUICK)
    assert np.corrcoef(library.load(tmp_path / "run").predict(table), table["y"])[0, 1] > 0.9


def test_every_default_plugin_gets_through_a_mixed_table(tmp_path):
    table = houses(250, "binary").with_columns(
        note=pl.format("a quiet flat of {} rooms near {}", pl.col("rooms").round(3), "town"),
        lat=pl.col("rooms") + 40,
        lon=pl.when(pl.col("floors") > 1).then(pl.col("people") - 70),
        lift=pl.col("floors") > 2,
    )
    summary = fit(saved(table, tmp_path / "t.csv"), tmp_path / "run", "--trials", 18, *QUICK)
    assert "failed" not in pl.read_csv(tmp_path / "run/leaderboard.csv")["state"], summary["warnings"]
    assert not [warning for warning in summary["warnings"] if "did not load" in warning["message"]]
