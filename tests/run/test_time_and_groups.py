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
from autofs.plugin import Column, FormulaTransformer, call
from autofs.recipe.flags import recipe_from_flags
from autofs.recipe.loading import load_recipe
from autofs.run.dataset import make_dataset, read_source
from autofs.run.problem_setup import Sizes, make_problem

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


def test_a_label_that_is_constant_in_each_group_is_at_chance_with_group_and_only_then():
    def auroc(rows, **params):
        fs = search(["target_stats"], {"search.require": ["target_stats"]}, metric="auroc", **params)
        return fs.fit(visits().head(rows).drop("day"), "ill").summary_["holdout"]["best"]

    assert auroc(480) > 0.95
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
    problem = make_problem(recipe, make_dataset(recipe.data, table), Sizes(1200, 4))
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
    problem = make_problem(recipe, make_dataset(recipe.data, visits()), Sizes(1200, 2))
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
    assert fs.transform(table)["paid_amount_latest"].to_list() == pytest.approx(amounts[0])


def test_the_flights_recipe_finds_its_tables():
    recipe = load_recipe(Path(__file__).parents[2] / "recipes/flights_related.yaml")
    data = make_dataset(recipe.data, read_source(recipe.data))
    for table in data.related.values():
        ((ours, theirs),) = table.keys.items()
        assert data.table.frame[ours].is_in(table.frame[theirs].implode()).mean() > 0.8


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
    assert list(fs.classes_) == ["low", "high"]
    assert any(name.startswith("sold_is_high") for name in fs.get_feature_names_out())
    assert ((fs.predict_proba(table)[:, 1] > 0.5) == (table["sold"] == "high").to_numpy()).mean() > 0.85
    with pytest.raises(UserError, match="no class 'hihg'"):
        search(["history"], {"data.positive": "hihg"}).fit(table, "sold")
