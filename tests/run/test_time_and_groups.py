"""Whole runs with time, groups, related tables, weights and a positive class."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import autofs
from autofs.errors import UserError
from autofs.fitting.fold_context import FoldContext
from autofs.plugin import Column, Context, FormulaTransformer, Screen, call, formula
from autofs.problem.reading import make_dataset, read_source
from autofs.problem.setup import Sizes, make_problem
from autofs.recipe.flags import recipe_from_flags
from autofs.recipe.loading import load_recipe
from autofs.scoring.splits import Splitter
from autofs_plugins._keys import find_keys
from autofs_plugins.models.design import tuning_split

START = datetime(2024, 1, 1)


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """On tables this small, a second thread only waits."""
    monkeypatch.setattr("autofs.execution.pool_size.cores", lambda: 1)


def search(use, settings=(), trials=2, **params):
    return autofs.AutoFS(
        trials=trials, use=use, jobs=0, settings={"search.folds": 2, **dict(settings)}, **params
    )


def visits():
    """Each patient has a random label, and a height that gives the patient away."""
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(600), 6)
    return pl.DataFrame(
        {
            "patient": [f"p{number}" for number in patient],
            "height": random.normal(size=600)[patient],
            "day": patient + np.tile(np.arange(6), 600),
            "ill": random.integers(0, 2, 600)[patient],
        }
    )


def sales():
    """Each shop's sales wander from day to day. The rows are shuffled."""
    random = np.random.default_rng(0)
    day, shop = np.divmod(np.arange(1200), 6)
    columns = {
        "day": [START + timedelta(days=int(number)) for number in day],
        "shop": np.array(list("abcdef"))[shop],
        "sold": random.normal(size=(200, 6)).cumsum(axis=0).ravel(),
    }
    return pl.DataFrame(columns)[random.permutation(1200)]


def test_a_label_that_is_constant_in_each_group_is_at_chance_unless_the_split_is_random():
    def auroc(rows, split="auto", **params):
        fs = search(
            ["target_stats"],
            {"search.require": ["target_stats"], "data.split": split, "data.allow": "patient"},
            metric="auroc",
            **params,
        )
        # Two columns change from visit to visit, or the rows would be near-copies.
        pulse, dose = np.random.default_rng(1).integers(0, 9, (2, rows))
        table = visits().head(rows).drop("day").with_columns(pulse=pulse, dose=dose)
        return fs.fit(table, "ill").summary_["holdout"]["best"]

    assert auroc(480, "random") > 0.95 and auroc(480) < 0.8
    # The holdout has 120 patients, so chance has a standard error of 0.053.
    assert abs(auroc(3600, group="patient") - 0.5) < 0.15


def test_history_reads_a_groups_own_targets_only_when_asked_to():
    def run(rows, settings):
        settings = {"search.require": ["history"], **settings}
        return search(["history"], settings, metric="auroc", time="day", group="patient").fit(
            visits().head(rows), "ill"
        )

    summary = run(3600, {}).summary_
    assert abs(summary["holdout"]["best"] - 0.5) < 0.15
    assert any("representations.history.entity" in warning["message"] for warning in summary["warnings"])
    assert run(900, {"representations.history.entity": "patient"}).summary_["holdout"]["best"] > 0.9


def test_outer_and_inner_splits_obey_time_gap_and_group():
    table = visits()
    recipe = recipe_from_flags({"target": "ill", "time": "day", "gap": 3, "group": "patient"}, {})
    problem = make_problem(recipe, make_dataset(recipe.data, table), Sizes(1200, 4, False))
    for part in problem.splits:
        fold = FoldContext(problem, part, 1)
        pairs = [(fold.train[train], fold.train[test]) for train, test in fold.cv]
        assert pairs
        for train, test in pairs if part == "all" else [*pairs, (fold.train, fold.test)]:
            assert train["day"].max() + 3 < test["day"].min()
            assert not {*train["patient"]} & {*test["patient"]}


@pytest.mark.parametrize("rule", [{"time": "day", "gap": 3}, {"group": "patient"}])
def test_a_target_statistic_reads_neither_recent_rows_nor_the_rows_own_group(rule):
    class ByPatient(FormulaTransformer):
        def choose(self, screen):
            return [call("target_mean_by", Column("patient"))]

    recipe = recipe_from_flags({"target": "ill", **rule}, {})
    problem = make_problem(recipe, make_dataset(recipe.data, visits()), Sizes(1200, 2, False))
    fold = FoldContext(problem, "all", 1)
    day, patient = fold.train["day"].to_numpy(), fold.train["patient"].to_numpy()
    before = ByPatient(cv=fold.cv, context=problem.context).fit_transform(fold.train, fold.y)
    for row in (1200, 1805, 2500):
        hidden = day >= day[row] - 3 if "time" in rule else patient == patient[row]
        y = np.where(hidden, 1 - fold.y, fold.y)
        after = ByPatient(cv=fold.cv, context=problem.context).fit_transform(fold.train, y)
        assert before[row].item() is not None and after[row].item() == before[row].item()
        y = np.where(hidden, fold.y, 0)
        others = ByPatient(cv=fold.cv, context=problem.context).fit_transform(fold.train, y)
        assert others[row].item() != before[row].item()


def test_history_wins_under_a_gap_and_new_rows_extend_it(tmp_path, caplog):
    table, end = sales(), START + timedelta(days=180)
    fs = search(["history"], {"data.gap": "1d"}, time="day").fit(table.filter(pl.col("day") < end), "sold")
    assert fs.verdict_ == "better"
    fs.save(tmp_path / "saved")
    pipeline, new = autofs.load(tmp_path / "saved"), table.filter(pl.col("day") >= end).sort("day")
    caplog.clear()

    def error(rows):
        return (pipeline.predict(rows) - new["sold"]).abs().mean()

    informed = error(new)
    assert not caplog.records
    assert informed < error(new.drop("sold")) and "no known target" in caplog.text
    # The last two days' targets are within the gap of the last day.
    hidden = new.with_columns(sold=pl.when(pl.col("day") < START + timedelta(days=198)).then("sold"))
    assert_frame_equal(pipeline.transform(hidden), pipeline.transform(new))


def test_a_dropped_identifier_joins_a_related_table_which_the_pipeline_keeps(tmp_path):
    random = np.random.default_rng(0)
    ids, amounts = [f"c{number:04}" for number in range(600)], random.normal(size=(2, 600)) * [[3], [1]]
    events = {"customer": ids * 2, "at": [*range(600), *range(1, 601)], "amount": amounts.ravel()}
    pl.DataFrame(events).write_csv(tmp_path / "paid.csv")
    # The second payment comes at exactly the row's time.
    table = pl.DataFrame(
        {"id": ids, "t": range(1, 601), "x": random.normal(size=600), "y": amounts.sum(axis=0)}
    )
    related = {"paid": {"path": str(tmp_path / "paid.csv"), "keys": {"id": "customer"}, "time": "at"}}
    with pytest.raises(UserError, match="has a time, but the rows have none"):
        search(["related"], {"data.related": related}).fit(table, "y")
    with pytest.raises(UserError, match="must hold dates in 'at'"):
        dated = table.with_columns(t=START + pl.duration(days="t"))
        search(["related"], {"data.related": related}, time="t").fit(dated, "y")
    fs = search(["related"], {"data.related": related}, time="t", drop=["id"]).fit(table, "y")
    (tmp_path / "paid.csv").unlink()
    assert fs.verdict_ == "better" and fs.summary_["holdout"]["best"] > 0.9
    assert fs.transform(table)["paid_amount_mean_last_1"].to_list() == pytest.approx(amounts[0])


def test_the_flights_recipe_finds_its_tables():
    recipe = load_recipe(Path(__file__).parents[2] / "recipes/flights_related.yaml")
    data = make_dataset(recipe.data, read_source(recipe.data))
    assert [join.matched > 0.8 for join in data.joins] == [True, True]


def test_weights_decide_the_fit_and_the_score():
    random = np.random.default_rng(0)
    X, heavy = pl.DataFrame({"x": random.normal(size=1000)}), np.arange(1000) % 2 == 0
    y = np.where(heavy, 10, 0) + random.normal(size=1000) / 10
    fs = search(["calendar"], trials=1).fit(X, y, sample_weight=np.where(heavy, 99, 1))
    assert fs.predict(X).mean() == pytest.approx(9.9, abs=0.1)
    assert fs.summary_["holdout"]["raw"] == pytest.approx(1, abs=0.2)
    with pytest.raises(UserError, match="at least 0"):
        fs.fit(X, y, sample_weight=np.where(heavy, 1, -1))


def test_the_positive_class_comes_last_and_is_the_one_that_history_counts():
    table = sales().with_columns(
        sold=pl.when(pl.col("sold") > 0).then(pl.lit("high")).otherwise(pl.lit("low"))
    )
    settings = {"data.positive": "high", "search.require": ["history"]}
    fs = search(["history"], settings, time="day").fit(table, "sold")
    assert fs.summary_["classes"] == ["low", "high"]
    assert any(name.startswith("sold_is_high") for name in fs.get_feature_names_out())
    assert ((fs.predict_proba(table)[:, 0] > 0.5) == (table["sold"] == "high").to_numpy()).mean() > 0.85
    with pytest.raises(UserError, match="no class 'hihg'"):
        search(["history"], {"data.positive": "hihg"}).fit(table, "sold")


def test_long_lived_groups_get_a_verdict_on_the_whole_last_fifth():
    x, noise = np.random.default_rng(1).normal(size=(2, 1200))
    table = sales().with_columns(x=x, sold=x + noise / 2)
    holdout = search(["calendar"], trials=1, time="day", group="shop").fit(table, "sold").summary_["holdout"]
    assert holdout["rows"] == 240 and holdout["raw"] < 0.8 * holdout["chance"]


@pytest.mark.parametrize("gap", ["0d", "60d"])
def test_six_monthly_snapshots_get_their_features_and_a_clear_verdict(tmp_path, gap):
    random, (month, customer) = np.random.default_rng(0), np.divmod(np.arange(2400), 400)
    times, spent = [datetime(2024, 1 + number, 1) for number in month], random.normal(size=2400)
    events = {"customer": customer, "at": [time - timedelta(days=3) for time in times], "spent": spent}
    pl.DataFrame(events).write_parquet(tmp_path / "paid.parquet")
    table = pl.DataFrame({"customer": customer, "t": times, "churn": spent + random.normal(size=2400) < 0})
    related = {"paid": {"path": str(tmp_path / "paid.parquet"), "keys": ["customer"], "time": "at"}}
    settings = {"data.related": related, "data.gap": gap, "search.folds": None}
    summary = search(["related"], settings, metric="auroc", time="t").fit(table, "churn").summary_
    assert summary["verdict"] == "better" and summary["holdout"]["best"] > 0.75


def test_a_sampled_panel_with_a_long_gap_keeps_its_history():
    random, (week, series) = np.random.default_rng(0), np.divmod(np.arange(130 * 100), 100)
    level = random.normal(size=(130, 100)).cumsum(axis=0)
    table = pl.DataFrame({"week": week, "series": series, "sold": level.ravel()})
    settings = {"data.gap": 12, "search.rows": 4000, "search.require": ["history"]}
    fs = search(["history"], settings, time="week").fit(table, "sold")
    assert any(name.endswith("_by_series") for name in fs.get_feature_names_out())
    assert not [warning for warning in fs.summary_["warnings"] if warning["kind"] == "holdout"]


def test_a_key_that_later_rows_cannot_have_is_no_candidate():
    hours = np.arange(3000)
    frame = pl.DataFrame({"t": [START + timedelta(hours=int(hour)) for hour in hours], "n": hours // 50 / 1})
    cv, y = Splitter(0, times=hours / 1).inner(hours, 5), np.random.default_rng(0).normal(size=3000)

    def keys(time):
        context = Context("regression", {"t": "datetime", "n": "number"}, time=time)
        return {formula(key.node) for key in find_keys(Screen(frame, y, cv, context))}

    assert {"date(t)", "n", "hour(t)"} <= keys(None)
    assert keys("t") & {"date(t)", "n", "hour(t)"} == {"hour(t)"}


def test_networks_and_kernels_tune_on_later_rows_than_they_fit():
    rows = np.random.default_rng(0).permutation(600)
    cv = Splitter(0, times=np.arange(600.0)).inner(np.arange(600), 5)
    fit, check = tuning_split(Screen(pl.DataFrame(), None, cv, Context("regression", time="t")), rows, 0.1)
    assert fit.max() < check.min()


def test_near_copies_are_named_and_show_no_gain():
    random = np.random.default_rng(0)
    once = pl.DataFrame(random.normal(size=(500, 5)).round(2), schema=[*"abcd", "y"])
    table = pl.concat([once, once]).with_columns(noise=random.random(1000))
    summary = search(["target_stats"], {"search.require": ["target_stats"]}).fit(table, "y").summary_
    assert summary["verdict"] != "better" and summary["holdout"]["best"] > 0.97 * summary["holdout"]["chance"]
    (message,) = (warning["message"] for warning in summary["warnings"] if warning["kind"] == "duplicates")
    assert "500 of 1,000 rows repeat another row in all but 'noise'" in message
