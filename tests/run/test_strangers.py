"""Other people's plugins, really installed."""

import json

import numpy as np
import polars as pl
import psutil
import pytest
from running import QUICK, autofs, fit, houses, saved

import autofs as library
from autofs.fitting.job_runner import JobRunner
from autofs.run.final_fits import FinalFits
from autofs.search.budget import Budget


@pytest.fixture
def sums(tmp_path):
    """The target follows the sum of the first two columns, which is what the unruly plugins compute."""
    x = np.random.default_rng(0).normal(size=(400, 4))
    table = pl.DataFrame(x, schema=list("abcd")).with_columns(y=np.sin(3 * (x[:, 0] + x[:, 1])))
    return saved(table, tmp_path / "sums.parquet")


def notes(folder):
    return " ".join(
        pl.read_csv(folder / "leaderboard.csv", schema_overrides={"note": pl.String})["note"].drop_nulls()
    )


def test_the_few_line_plugin_is_listed_searched_and_saved(stranger, sums, tmp_path):
    stranger("pca")
    listed = {entry["name"]: entry for entry in json.loads(autofs("plugins", "--json").out)}
    assert (listed["pca"]["kind"], listed["pca"]["package"]) == ("representation", "autofs-pca")
    fit(sums, tmp_path / "default", "--trials", 2, *QUICK)
    assert "raw + pca" in pl.read_csv(tmp_path / "default/leaderboard.csv")["pipeline"]
    fit(sums, tmp_path / "run", "--trials", 2, "--use", "pca", "--set", "search.require=[pca]", *QUICK)
    stored = pl.read_parquet(tmp_path / "run/features.parquet")
    np.testing.assert_allclose(
        library.load(tmp_path / "run").transform(pl.read_parquet(sums))["pca0"], stored["pca0"]
    )


def test_a_plugin_that_cannot_be_imported_breaks_no_command(stranger, sums, tmp_path):
    stranger("broken")
    listing = autofs("plugins").out
    assert "this plugin cannot be imported" in listing and "arithmetic" in listing
    summary = fit(sums, tmp_path / "run", "--trials", 2, "--use", "arithmetic", *QUICK)
    assert any("broken" in warning["message"] for warning in summary["warnings"])


def test_a_plugin_that_raises_is_named_and_left_out(stranger, sums, tmp_path):
    stranger("unruly")
    use = ("--use", "raises", "--use", "unimportable", "--use", "arithmetic")
    summary = fit(sums, tmp_path / "run", "--trials", 7, *use, *QUICK)
    warnings = " ".join(warning["message"] for warning in summary["warnings"])
    assert "raises: RuntimeError: a plugin's own fault" in warnings and "autofs_nowhere" in warnings
    assert summary["verdict"] == "better" and notes(tmp_path / "run").count("raises") == 1
    assert "a plugin's own fault" in summary["untested"]["raises"]
    assert 'autofs_unruly.py", line' in (tmp_path / "run/errors.log").read_text()


def test_a_required_plugin_that_raises_ends_the_run(stranger, sums, tmp_path):
    stranger("unruly")
    flags = ("--use", "raises", "--set", "search.require=raises", "--trials", 3, *QUICK)
    ran = autofs("fit", sums, "--target", "y", "--out", tmp_path / "run", *flags)
    assert ran.code == 2 and "a plugin's own fault" in ran.err


def test_a_winner_that_fails_at_the_refit_is_named_with_what_it_had_gained(stranger, sums, tmp_path):
    stranger("unruly")
    summary = fit(sums, tmp_path / "run", "--trials", 2, "--use", "fails_at_refit", *QUICK)
    assert summary["pipeline"] == "raw" and "refit" in [warning["kind"] for warning in summary["warnings"]]
    assert summary["unfinished"]["gain"] > 0.3 and "raw + fails_at_refit, gained" in summary["sentence"]
    assert "The best pipeline was not finished" in (tmp_path / "run/report.html").read_text()


def test_a_winner_that_hangs_gives_way_to_the_next_best_and_the_same_command_resumes_it(
    stranger, sums, tmp_path, monkeypatch
):
    stranger("unruly")
    monkeypatch.chdir(tmp_path)
    flags = (
        "--trials",
        3,
        "--use",
        "weak",
        "--use",
        "hangs_at_refit",
        "--jobs",
        1,
        "--set",
        "search.folds=2",
    )
    summary = fit(sums, tmp_path / "run", *flags, "--budget", 22)
    assert (summary["pipeline"], summary["verdict"]) == ("raw + weak", "better")
    assert summary["unfinished"]["pipeline"] == "raw + weak + hangs_at_refit"
    (tmp_path / "calm").touch()
    summary = fit(sums, tmp_path / "run", *flags, "--budget", 22)
    # `weak` is a blurred copy of the winner's column, so trimming drops it.
    assert (summary["pipeline"], summary["unfinished"]) == ("raw + hangs_at_refit", None)


def test_a_cheap_pipeline_is_fitted_first_so_a_winner_may_use_up_all_the_time(
    stranger, sums, tmp_path, monkeypatch
):
    stranger("unruly")
    estimate, run = Budget.final_seconds, FinalFits._run

    def dear(budget, trial, *folds):
        return {label: 200 if label == "fails_at_refit" else 1 for label in estimate(budget, trial, *folds)}

    def then_too_late(fits, trial, *rest):
        results = run(fits, trial, *rest)
        if "fails_at_refit" in trial.plan.labels:
            object.__setattr__(fits._loop.budget.clock, "started", -1e6)
        return results

    monkeypatch.setattr(Budget, "final_seconds", dear)
    monkeypatch.setattr(FinalFits, "_run", then_too_late)
    flags = ("--trials", 3, "--budget", 400, "--use", "weak", "--use", "fails_at_refit", *QUICK)
    summary = fit(sums, tmp_path / "run", *flags)
    assert (summary["pipeline"], summary["verdict"]) == ("raw + weak", "better")


@pytest.mark.parametrize("selector", [(), ("tree_importance",)])
def test_the_saved_features_are_the_scored_ones_fitted_again_on_all_rows(
    stranger, sums, monkeypatch, selector
):
    stranger("unruly")
    run, made = JobRunner.run, {}

    def watched(runner, job):
        result = run(runner, job)
        made.update({} if job.samples else {job.part: result})
        return result

    monkeypatch.setattr(JobRunner, "run", watched)
    use, table = ["fickle", "fickle_columns", *selector], pl.read_parquet(sums)
    settings = {"search.require": use, "search.folds": 2} | {f"selectors.{name}.k": 5 for name in selector}
    fs = library.AutoFS(trials=2, use=use, jobs=0, settings=settings).fit(table, "y")
    assert [feature.name for feature in made["holdout"].features] == list(fs.get_feature_names_out())
    if not selector:
        found = fs.transform(table)
        # 160 rows are a fold's.
        assert {"a_times_160", "b_160"} <= {*found.columns}
        assert (
            found["count_by_floor_a"].to_list()
            == table.select(pl.len().over(pl.col("a").floor()))["len"].to_list()
        )


def test_a_plugin_that_had_no_time_is_named_and_not_reported_as_beaten(stranger, sums, tmp_path):
    stranger("unruly")
    ran = autofs(
        "fit", sums, "--target", "y", "--out", tmp_path / "run", "--budget", 60, "--use", "dear", *QUICK
    )
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert "more of --budget" in summary["untested"]["dear"] and "no plugin was tried" in summary["sentence"]
    for text in (ran.out, (tmp_path / "run/report.html").read_text()):
        assert "Not tested: dear." in text.replace("</b>", "") and "othing beat" not in text


def test_a_budget_that_is_over_before_the_first_fit_still_gives_the_raw_pipeline(sums, tmp_path):
    summary = fit(sums, tmp_path / "run", "--budget", 0.01, "--jobs", 1)
    assert summary["pipeline"] == "raw" and "arithmetic" in summary["untested"]
    assert len(library.load(tmp_path / "run").predict(pl.read_parquet(sums))) == 400


@pytest.mark.parametrize("required", [False, True])
def test_on_worse_the_raw_columns_are_saved_unless_the_plugin_is_required(stranger, sums, tmp_path, required):
    stranger("unruly")
    flags = ("--use", "overfits", *(("--set", "search.require=overfits") * required))
    summary = fit(sums, tmp_path / "run", "--trials", 2, *flags, *QUICK)
    assert summary["verdict"] == "worse" and summary["holdout"]["interval"][1] < 0
    assert (library.load(tmp_path / "run").features == list("abcd")) != required


@pytest.mark.parametrize("beyond_luck", [False, True])
def test_a_chance_loss_on_the_holdout_undoes_only_a_lead_that_could_be_luck(
    stranger, sums, tmp_path, monkeypatch, beyond_luck
):
    stranger("unruly")
    if not beyond_luck:
        monkeypatch.setattr("autofs.scoring.verdict._BEYOND_LUCK", 1000)
    summary = fit(sums, tmp_path / "run", "--trials", 2, "--use", "fades", *QUICK)
    assert summary["verdict"] == "unclear" and summary["holdout"]["gain"] < 0
    assert summary["pipeline"] == ("raw + fades" if beyond_luck else "raw")
    assert summary["sentence"].endswith("saved all the same." if beyond_luck else "are saved instead.")


@pytest.mark.parametrize(
    ("selector", "note"), [("keeps_none", "kept no column"), ("keeps_all", "kept every column")]
)
def test_a_selector_that_keeps_all_or_none_gives_a_pipeline_and_a_note(
    stranger, sums, tmp_path, selector, note
):
    stranger("unruly")
    summary = fit(
        sums,
        tmp_path / "run",
        "--trials",
        2,
        "--use",
        selector,
        "--set",
        f"search.require={selector}",
        *QUICK,
    )
    assert len(summary["features"]) == 4 and any(
        note in warning["message"] for warning in summary["warnings"]
    )


def test_trials_never_see_the_holdout_and_make_each_block_once(stranger, tmp_path):
    stranger("unruly")
    table, log = houses(300), tmp_path / "seen.jsonl"
    flags = ("--use", "spy", "--use", "tree_importance", "--set", f"representations.spy.log={log}")
    fit(
        saved(table, tmp_path / "t.parquet"),
        tmp_path / "run",
        "--trials",
        5,
        *flags,
        "--set",
        "search.require=spy",
        *QUICK,
    )
    fits = [json.loads(line) for line in log.read_text().splitlines()]
    folds = [set(seen["rooms"]) for seen in fits if not seen["final"]]
    verdict, refit = sorted((set(seen["rooms"]) for seen in fits if seen["final"]), key=len)
    assert (len(folds), len(verdict), refit) == (2, 240, set(table["rooms"]))
    assert folds[0] | folds[1] == verdict and not folds[0] & folds[1]


def test_hanging_crashing_and_greedy_plugins_cost_one_trial_each(stranger, sums, tmp_path):
    stranger("unruly")
    pids = tmp_path / "pids"
    flags = ["--trials", 5, "--jobs", 1, "--use", "prints"]
    for setting in ("folds=2", "timeout=15", "memory=0.8"):
        flags += ["--set", f"search.{setting}"]
    for name in ("sleeps", "exits", "allocates"):
        flags += ["--use", name, "--set", f"representations.{name}.pids={pids}"]
    summary = fit(sums, tmp_path / "run", *flags)
    why = notes(tmp_path / "run")
    assert (
        "sleeps: it was stopped" in why
        and "exits: it crashed" in why
        and "allocates: it ran out of memory" in why
    )
    assert (
        summary["pipeline"] == "raw + prints"
        and len(library.load(tmp_path / "run").predict(pl.read_parquet(sums))) == 400
    )
    started = [psutil.Process(pid) for pid in map(int, pids.read_text().split()) if psutil.pid_exists(pid)]
    assert not [process for process in started if process.status() != psutil.STATUS_ZOMBIE]


def test_a_plugin_that_would_outlast_the_budget_is_stopped_and_the_run_goes_on(stranger, sums, tmp_path):
    stranger("unruly")
    flags = ("--budget", 26, "--jobs", 1, "--use", "prints", "--use", "sleeps", "--set", "search.folds=2")
    summary = fit(sums, tmp_path / "run", *flags)
    # The plugin would sleep for 200 seconds, and then succeed.
    assert "sleeps: " in notes(tmp_path / "run") and summary["pipeline"] == "raw + prints"
    assert "stopped" in pl.read_csv(tmp_path / "run/leaderboard.csv")["state"]


def test_a_required_plugin_that_is_too_slow_for_the_budget_names_it(stranger, sums, tmp_path):
    stranger("unruly")
    flags = ["--budget", 6, "--jobs", 1, "--use", "naps", "--set", "representations.naps.seconds=4"]
    flags += ["--set", "search.folds=20", "--set", "search.require=naps", "--use", "linear"]
    ran = autofs("fit", sums, "--target", "y", "--out", tmp_path / "run", *flags)
    assert ran.code == 2 and "--budget" in ran.err
    assert "refitted" not in ran.err, "the search went on past the budget"
