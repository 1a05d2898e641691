"""Forecasts from the command line and from Python."""

import io
import json
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from running import autofs, fit, saved
from shop_sales import DAYS, ROLES, SHORT, START, sales, until, week

import autofs as package
from autofs import AutoFS, UserError
from autofs.fitting.fold_context import FoldContext
from autofs.problem import forecast_setting
from autofs.problem import setup as problem_setup
from autofs.problem.naive import NaiveComparison
from autofs.problem.reading import make_dataset
from autofs.recipe.loading import make_recipe
from autofs.scoring.metrics import BUNDLED, Score
from autofs.sources.series.panel import ORIGIN
from autofs.table.frames import to_frame


def quick(**parameters):
    return AutoFS(**{"trials": 2, "use": ["forecast"], "jobs": 0, "time": "day", "horizon": 7} | parameters)


def problem_of(rows, **data):
    recipe = make_recipe({"data": {"target": "y", "time": "day", "horizon": 7, **data}})
    dataset = make_dataset(recipe.data, to_frame(rows))
    return problem_setup.make_problem(recipe, dataset, problem_setup.choose_sizes(recipe, dataset))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecast")
    table = saved(until(sales(), DAYS), folder / "sales.csv")
    # A required plugin keeps all of its features, idle ones too.
    changes = ("--set", "data.observed=visits", "--set", "search.require=forecast")
    fit(table, folder / "run", *ROLES, *changes, "--trials", "2", "--use", "forecast")
    return folder / "run"


def test_a_forecast_beats_the_naive_one_on_the_holdout_and_after_it(run, tmp_path):
    summary, truth = json.loads((run / "summary.json").read_text()), week(sales(), DAYS)
    assert summary["holdout"]["best"] < summary["holdout"]["naive"] / 2
    assert summary["sentence"].startswith("Better") and "It beats the best naive" in summary["sentence"]
    assert summary["forecast"]["by_step"]["step"] == [*range(1, 8)]
    assert (
        summary["forecast"]["series_ahead"]
        == summary["forecast"]["series_tested"]
        == truth["shop"].n_unique()
    )
    assert not {"visits", "day"} & {feature["name"] for feature in summary["features"]}
    assert "MASE by steps ahead" in (run / "report.html").read_text()
    ran = autofs("predict", run, saved(truth.select("day", "shop", "promotion"), tmp_path / "new.csv"))
    assert (pl.read_csv(ran.out.encode())["prediction"] / truth["y"] - 1).abs().mean() < 0.06


def test_the_features_file_has_every_row_and_gives_the_scaled_target(run):
    table = pl.read_parquet(run / "features.parquet")
    assert table["y"].to_list() == pytest.approx(until(sales(), DAYS)["y"].to_list())
    assert ((table["y"] - table["target_base"]) / table["target_level"]).abs().median() < 0.3
    assert set(table["steps_ahead"]) == {*range(1, 8)}


def test_newer_targets_move_the_origin_with_no_new_fit(run, tmp_path):
    pipeline, rows = package.load(run), sales()
    newer, truth = week(rows, DAYS), week(rows, DAYS + 7)
    new = truth.with_columns(visits=None, y=None)
    with pytest.raises(
        UserError, match=r"shop 'shop 0', day 2023-08-07 is past the horizon.*7 days after.*2023-07-30"
    ):
        pipeline.predict(new)
    predicted = pipeline.predict(new, history=newer)
    assert (predicted / truth["y"] - 1).abs().mean() < 0.06
    together = pipeline.predict(pl.concat([newer, new], how="vertical_relaxed")).tail(new.height)
    assert together.to_list() == predicted.to_list()
    files = saved(new, tmp_path / "new.csv"), saved(newer, tmp_path / "newer.csv")
    ran = autofs("predict", run, files[0], "--history", files[1])
    assert pl.read_csv(ran.out.encode())["prediction"].to_list() == pytest.approx(predicted.to_list())


def test_forecast_makes_its_rows_from_what_is_known_ahead(run, tmp_path):
    ran = autofs("forecast", run)
    assert ran.code and "lack 'promotion'" in ran.err and "known ahead" in ran.err
    planned = week(sales(), DAYS).with_columns(visits=None, y=None)
    ran = autofs("forecast", run, "--history", saved(planned, tmp_path / "planned.csv"))
    made = pl.read_csv(ran.out.encode(), try_parse_dates=True).sort("day", "shop")
    assert made.columns == ["shop", "day", "prediction"] and made["day"].equals(planned["day"])
    assert made["prediction"].to_list() == pytest.approx(package.load(run).predict(planned).to_list())


def test_a_repeated_row_is_named_when_predicting(run):
    with pytest.raises(UserError, match="Two rows have shop 'shop 0', day 2023-07-31"):
        package.load(run).predict(week(sales(), DAYS)[[0, 1, 0]])


def test_new_short_ended_and_mostly_zero_series_get_sensible_forecasts(caplog):
    rows, day = until(sales(), DAYS).select("day", "shop", "y"), (pl.col("day") - START).dt.total_days()
    is_cut = ((pl.col("shop") == "shop 4") & (day < DAYS - 3)) | ((pl.col("shop") == "shop 3") & (day > 150))
    sparse = pl.when(pl.col("shop") == "shop 0").then((day % 23 == 0) * 1.0).otherwise("y")
    fs = quick(series=["shop"]).fit(rows.filter(~is_cut).with_columns(y=sparse), "y")
    made = fs.forecast()
    means = dict(made.group_by("shop").agg(pl.col("prediction").mean()).iter_rows())
    assert made.height == 56 and made["prediction"].min() >= 0 and "1 of 8 series end before" in caplog.text
    assert means["shop 0"] < 1 and 350 < means["shop 4"] < 900 and 150 < means["shop 3"] < 350
    new = fs.predict({"day": START + timedelta(DAYS), "shop": "opened today"})
    assert rows["y"].min() < new < rows["y"].max()


def test_a_random_walk_shows_no_gain_over_its_last_value():
    day, shop = np.divmod(np.arange(2400), 4)
    y = np.random.default_rng(0).normal(size=(600, 4)).cumsum(axis=0).ravel()
    summary = quick(series=["shop"], trials=5).fit({"day": day, "shop": shop, "y": y}, "y").summary_
    assert summary["forecast"]["naive"] == "the last value" and summary["forecast"]["gain"] < 0.02
    assert summary["sentence"].startswith("The pipeline does not")


def test_no_training_or_tested_row_reads_a_target_after_its_origin():
    rows, cut = until(sales(), DAYS), datetime(2023, 6, 25)
    changed = rows.with_columns(
        pl.when(pl.col("day") > cut).then(-pl.col(n)).otherwise(n).alias(n) for n in ("y", "visits")
    )
    nodes = [
        package.plugin.call(op, package.plugin.Column(name), 1)
        for op in ("lag", "last_mean")
        for name in ("y", "visits")
    ]
    for part in ("holdout", "all"):
        before, after = (
            FoldContext(problem_of(one, series="shop", observed="visits"), part, 1) for one in (rows, changed)
        )
        frame = before.test if part == "holdout" else before.train
        old, new = (
            pl.DataFrame([*fold.related(frame, nodes).values()], schema=[*"abcd"]) for fold in (before, after)
        )
        early = frame[ORIGIN] <= cut
        assert (frame["day"].filter(early) > cut).any() and not old.equals(new)
        assert_frame_equal(old.filter(early), new.filter(early))


def test_every_split_tests_whole_horizons_after_its_training_rows():
    problem = problem_of(sales(shops=3), series="shop", observed="visits")
    steps, splitter = problem.data.splitter.times, problem.data.splitter
    assert problem.folds > 2
    for part in ("holdout", *range(problem.folds)):
        train, test = problem.splits[part]
        ahead = steps[test] - splitter.origins(test)
        assert steps[train].max() == splitter.origins(test).min()
        assert len(set(np.bincount(ahead.astype(int))[1:])) == 1 and ahead.max() == 7


@pytest.mark.parametrize("jobs", ["0", "1"])
def test_a_large_panel_is_sampled_by_series_and_still_writes_every_row(tmp_path, monkeypatch, jobs):
    monkeypatch.setattr(forecast_setting, "_REFIT_TIMES", 1)
    rows = sales(60, 100).select("day", "shop", pl.col("y").log())
    table = saved(rows, tmp_path / "sales.parquet")
    summary = fit(table, tmp_path / "run", *ROLES, *SHORT, "--jobs", jobs, "--set", "search.rows=2500")
    features = pl.read_parquet(tmp_path / "run/features.parquet")
    assert summary["holdout"]["rows"] == 700 and features["y"].equals(rows["y"])
    assert (features["target_base"] - features["y"]).tail(3000).abs().max() < 1
    problem = problem_of(rows, series="shop")
    assert set(
        np.bincount(problem.data.splitter.series[problem.data.splitter.sample(problem.data.rows, 2500)])
    ) == {0, 59}


@pytest.mark.parametrize(
    ("times", "horizon", "steps", "following"),
    [
        (pd.period_range("2001-01", periods=96, freq="M"), "1y", 12, "2009-01"),
        (pd.period_range("2001Q1", periods=96, freq="Q"), "2 Quarters", 2, "2025Q1"),
        (pd.period_range("2001-01-01", periods=96, freq="W"), "3w", 3, date(2002, 11, 4)),
        ([f"Q{i % 4 + 1} {2001 + i // 4}" for i in range(96)], 3, 3, "Q1 2025"),
        (pd.date_range("2001-02-28", periods=96, freq="ME"), "2mo", 2, date(2009, 2, 28)),
        (pd.date_range("2001-01-01", periods=95, freq="B"), "1w", 5, date(2001, 5, 14)),
        (np.arange(1900, 1996), "4", 4, 1996),
    ],
)
def test_months_quarters_and_periods_are_times(times, horizon, steps, following, tmp_path):
    rows = pd.DataFrame({"day": times, "y": np.arange(len(times)) + np.sin(np.arange(len(times)))})
    made = quick(horizon=horizon, settings={"search.folds": 2}).fit(rows, "y").forecast()
    first = made["day"][0]
    assert len(made) == steps and (first.date() if isinstance(following, date) else first) == following
    assert abs(made["prediction"][0] - len(times)) < 6
    rows.to_parquet(tmp_path / "rows.parquet")
    assert_frame_equal(
        package.read_table(tmp_path / "rows.parquet"), package.read_table(saved_csv(rows, tmp_path))
    )


def saved_csv(rows, folder):
    rows.to_csv(folder / "rows.csv", index=False)
    return folder / "rows.csv"


def test_a_season_is_found_where_time_is_a_number():
    step, random = np.arange(400), np.random.default_rng(0)
    noise = random.normal(size=400)
    seasons = [
        problem_of({"day": step, "y": y}).data.setting.periods
        for y in (noise + 4 * (step % 11), noise.cumsum())
    ]
    assert seasons == [(11,), ()]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (ROLES[:2] + ROLES[4:], "Two rows have day 2023-01-02"),
        (ROLES[:4], "data.series belongs to a forecast"),
        (ROLES[2:], "needs a time column"),
        ((*ROLES, "--horizon", "soon"), "write a horizon as"),
        ((*ROLES, "--horizon", "0"), "at least one step"),
        ((*ROLES, "--horizon", "3h"), "shorter than one step of 'day', which is 1 day"),
        ((*ROLES, "--horizon", "1y"), "more than two horizons"),
        ((*ROLES, "--series", "shp"), "Did you mean 'shop'"),
        ((*ROLES, "--series", "y"), "'y' is named twice"),
        ((*ROLES, "--group", "region"), "takes no data.group"),
        ((*ROLES, "--task", "binary"), "predicts numbers"),
        ((*ROLES, "--set", "data.country=Narnia"), "no holidays for the country 'Narnia'"),
    ],
)
def test_a_mistake_is_named(flags, message, tmp_path):
    ran = autofs(
        "fit", saved(sales(), tmp_path / "sales.csv"), "--target", "y", "--out", tmp_path / "run", *flags
    )
    assert ran.code and message in ran.err and not (tmp_path / "run").exists()


def test_a_panel_without_a_horizon_gets_one_warning_and_a_leak_gets_the_way_out(tmp_path):
    def warnings(rows, *flags):
        ran = autofs("inspect", saved(rows, tmp_path / "sales.csv"), "--target", "y", "--json", *flags)
        return {one["kind"]: one["message"] for one in json.load(io.StringIO(ran.out))["warnings"]}

    assert "--series shop --horizon" in warnings(sales(), "--time", "day")["panel"]
    assert "panel" not in warnings(sales().sample(fraction=2, with_replacement=True, seed=0), "--time", "day")
    found = warnings(sales(), *ROLES)
    assert found.keys() == {"leak"} and "'visits'" in found["leak"] and "data.observed" in found["leak"]


def test_the_cap_on_columns_counts_the_targets_scale():
    fs = quick(series=["shop"], drop=["visits"], max_features=5).fit(sales(), "y")
    assert len(names := fs.get_feature_names_out()) == 5 and {"target_base", "target_level"} < {*names}


def test_a_pipeline_that_is_no_forecast_says_so():
    fs = AutoFS(trials=1, jobs=0).fit(sales(20).select("shop", "y"), "y")
    with pytest.raises(UserError, match="is no forecast"):
        fs.forecast()


@pytest.mark.parametrize("months", [36, 37, 42, 48])
def test_a_few_years_of_months_are_forecast_about_as_well_as_by_last_year(months):
    random, step = np.random.default_rng(months), np.arange(months + 12)
    y = 100 + step / 2 + random.normal(0, 20, 12)[step % 12] + random.normal(0, 2, len(step))
    rows = pl.DataFrame({"month": (np.datetime64("2020-01") + step).astype("M8[D]"), "y": y})
    fs = AutoFS(trials=5, time="month", horizon=12, metric="mae", jobs=0).fit(rows[:months], "y")
    assert "failed" not in fs.leaderboard_["state"]
    error, naive = (
        np.abs(one - y[months:]).mean() for one in (fs.forecast()["prediction"].to_numpy(), y[-24:-12])
    )
    assert error < 1.2 * naive


def test_the_time_of_a_trend_is_no_leak():
    step = np.arange(400)
    rows = pl.DataFrame({"day": np.datetime64("2020-01-01") + step, "y": step + np.sin(step)})
    assert quick(trials=1).fit(rows, "y").summary_["warnings"] == []


@pytest.mark.parametrize(("metric", "power"), [("mase", 1), ("rmsse", 2)])
def test_a_scaled_metric_gives_every_series_the_same_say(metric, power):
    random, (day, shop) = np.random.default_rng(0), np.divmod(np.arange(70 * 3), 3)
    y = (random.normal(size=(70, 3)) + 5 * (np.arange(70) % 7 == 0)[:, None]) * [1, 10, 1000]
    rows = pl.DataFrame({"day": np.datetime64("2024-01-01") + day, "shop": shop, "y": y.ravel()})
    summary = quick(trials=1, series="shop", metric=metric).fit(rows, "y").summary_
    scales = (np.abs(y[7:63] - y[:56]) ** power).mean(axis=0)
    expected = (np.abs(y[63:] - y[56:63]) ** power / scales).mean() ** (1 / power)
    assert summary["holdout"]["naive"] == pytest.approx(expected)
    with pytest.raises(UserError, match="belongs to a forecast"):
        AutoFS(trials=1, jobs=0, metric=metric).fit(rows, "y")


@pytest.mark.parametrize(
    ("loss", "ahead", "verdict"), [(1, 15, "better"), (1, 5, "unclear"), (3, 15, "unclear")]
)
def test_a_forecast_that_loses_to_the_naive_one_overall_or_on_most_series_is_not_better(loss, ahead, verdict):
    section = {"naive": "the last value", "gain": 1 - loss / 2}
    section |= {"series_tested": 20, "series_ahead": ahead, "series_behind": 20 - ahead}
    comparison = NaiveComparison(Score(2, [2] * 40, 20), Score(loss, [loss] * 40, 20), section, [])
    summary = comparison.added_to(
        {"verdict": "better", "sentence": "Better: so.", "holdout": {}}, BUNDLED["mae"]
    )
    assert summary["verdict"] == verdict and ("Better" in summary["sentence"]) == (verdict == "better")
    assert f"on {ahead / 20:.0%} of 20 series" in summary["sentence"]
