"""From a question to scores in the database: the verdict's rules, the backtest, reasons and a refit."""

import json

import duckdb
import numpy as np
import polars as pl
import pytest
from running import QUICK, autofs, fit, houses, saved

from autofs import AutoFS, load
from autofs.table.io.databases import DatabaseTable
from benchmarks.questions import planted_cause

FAST = (*QUICK, "--trials", "2", "--use", "related", "--set", "representations.related.max_features=12")


def ran(*arguments):
    result = autofs(*arguments)
    assert result.code == 0, result.err
    return result


def effects_sum(rows):
    return rows.select(pl.sum_horizontal(pl.selectors.starts_with("effect_"))).to_series().to_numpy()


def test_a_question_becomes_a_backtested_job_with_reasons(tmp_path):
    planted_cause(address := tmp_path / "shop.duckdb", 250)
    run, question = tmp_path / "run", ["--entity", "customers", "--target", "count(orders, next 20d) = 0"]
    ran(
        "fit",
        address,
        *question,
        *FAST,
        "--set",
        "data.every=1mo",
        "--set",
        "data.baseline=customers.age",
        "--out",
        run,
    )
    summary, labels = json.loads((run / "summary.json").read_text()), pl.read_parquet(run / "labels.parquet")
    holdout, tenths = summary["holdout"], summary["in_use"]["tenths"]
    assert summary["verdict"] == "better" and holdout["best"] < holdout["rule"] < holdout["baseline"]
    assert "beats your baseline, customers.age" in summary["sentence"]
    assert "complaint" in summary["reasons"][0]["words"] and tenths[-1][1] > 2 * summary["in_use"]["mean"]
    assert labels[:, -1].to_list() == pl.read_parquet(run / "features.parquet")[summary["target"]].to_list()

    ran("backtest", run, "--cutoffs", "4", "--jobs", "0")
    backtest = pl.read_csv(run / "backtest.csv", try_parse_dates=True)
    assert (
        backtest["seen"].to_list() == [True, False, False, False]
        and (backtest["score"] < backtest["baseline"]).all()
    )
    assert backtest["trained_on"].to_list() == [
        (labels["cutoff"].dt.date() < one).sum() for one in backtest["cutoff"]
    ]
    page = (run / "report.html").read_text()
    assert (
        page.index("In the tenth of customers")
        < page.index("ahead of your baseline at 4 of 4")
        < page.index("The verdict")
    )

    # The database as it is now has a new customer, who has just complained.
    with duckdb.connect(address) as connection:
        connection.execute(
            "INSERT INTO customers VALUES (999, 30); INSERT INTO complaints VALUES (999, '2024-12-29', false)"
        )
    for _ in range(2):
        ran("predict", run, "--as-of", "2024-12-30", "--explain", "2", "--into", "scores")
    scores = DatabaseTable(str(address), "scores").read()
    assert sorted(scores["customer_id"]) == [*range(250), 999]
    assert effects_sum(scores) == pytest.approx(scores["probability_1"])
    assert "complaint" in scores.filter(customer_id=999)["reason_1"][0]
    ran("predict", run, "scores", "--out", tmp_path / "again.parquet")
    assert pl.read_parquet(tmp_path / "again.parquet")["probability_1"].equals(scores["probability_1"])
    # A file that spells the same cut-off as a day replaces its rows too.
    again = ran("predict", run, "--as-of", "2024-12-30", "--keep", "age", "--out", tmp_path / "rows.csv")
    assert pl.read_csv(tmp_path / "rows.csv").row(-1)[:3] == (999, "2024-12-30", 30), again.err
    assert "in place of 251" in ran("predict", run, tmp_path / "rows.csv", "--into", "scores").err
    assert "did not make" in autofs("predict", run, "--as-of", "2024-12-30", "--into", "orders").err

    ran("refit", run, "--as-of", "2024-09-25", "--jobs", "0", "--out", tmp_path / "refit")
    assert str(pl.read_parquet(tmp_path / "refit/labels.parquet")["cutoff"].max().date()) == "2024-09-01"
    assert "as_of" not in (tmp_path / "refit/features.yaml").read_text()


def test_the_model_starts_from_the_rule_and_never_predicts_below_zero(tmp_path):
    random = np.random.default_rng(0)
    size, customer = random.lognormal(0, 2, 120), random.integers(0, 120, 5000)
    days = np.datetime64("2024", "us") + random.integers(0, 24 * 300, 5000).astype("m8[h]")
    (folder := tmp_path / "shop").mkdir()
    saved(
        pl.DataFrame({"customer_id": range(120), "age": random.integers(18, 80, 120)}),
        folder / "customers.csv",
    )
    # All spend ever more, which trees cannot follow.
    total = size[customer] * np.exp((days - days.min()) / np.timedelta64(100, "D"))
    saved(pl.DataFrame({"customer_id": customer, "placed": days, "total": total}), folder / "orders.csv")
    question = ["--entity", "customers", "--target", "sum(orders.total, next 30d)"]
    ran(
        "fit",
        folder,
        *question,
        *QUICK,
        "--trials",
        "2",
        "--use",
        "rule_base",
        "--out",
        run := tmp_path / "run",
    )
    summary = json.loads((run / "summary.json").read_text())
    assert (
        summary["target_transform"]["base"] and summary["holdout"]["best"] < 0.7 * summary["holdout"]["raw"]
    )
    rows = pl.DataFrame({"customer_id": range(125), "cutoff": "2024-10-20"})
    found = load(run).explain(rows, 2)
    assert found["prediction"].min() >= 0 and effects_sum(found) == pytest.approx(found["prediction"])
    assert found["effect_rest"].abs().max() < 1e-6 * found["prediction"].max()
    # Long after the last order a simpler model predicts, in the target's own units.
    stale = load(run).explain(rows.with_columns(cutoff=pl.lit("2025-01-01")), 2)
    assert 0.2 < stale["prediction"].mean() / found["prediction"].mean() < 5


def test_a_pipeline_that_loses_to_the_users_rule_is_not_better(tmp_path):
    rows = houses().with_columns(today=pl.col("y") + 0.01)
    flags = [
        "--drop",
        "today",
        "--set",
        "data.baseline=today",
        "--use",
        "arithmetic",
        "--trials",
        "2",
        *QUICK,
    ]
    summary = fit(saved(rows, tmp_path / "rows.csv"), tmp_path / "run", *flags)
    assert summary["holdout"]["baseline"] == pytest.approx(0.01) and summary["holdout"]["interval"][0] > 0
    assert summary["verdict"] == "unclear" and summary["sentence"].startswith(
        "The pipeline does not beat your baseline"
    )
    assert "--time" in autofs("backtest", tmp_path / "run").err


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_a_tables_reasons_name_the_cause_once_and_add_up(task):
    random = np.random.default_rng(0)
    late, other = random.integers(0, 30, (2, 400)) * 1.0
    y = (late > 25) * 5.0 + random.random(400) * (other > 15)
    y = {"regression": y, "binary": y > 4, "multiclass": np.digitize(y, [0.3, 4])}[task]
    rows = pl.DataFrame({"days_late": late, "hours_late": 24 * late + random.random(400), "other": other})
    fs = AutoFS(trials=1, jobs=0, task=task, settings={"search.folds": 2, "data.allow": rows.columns}).fit(
        rows, y
    )
    found = fs.explain(rows, 4)
    chances = [name for name in found.columns if name.startswith("probability_")]
    score = found.select(
        pl.max_horizontal(chances) if task == "multiclass" else [*found.columns[:1], *chances][-1]
    )
    assert effects_sum(found) == pytest.approx(score.to_series()) and found["effect_rest"].abs().max() < 1e-3
    assert found["reason_1"].filter(late > 25).str.contains(r"^(days|hours)_late is \d+; usually \d+$").all()
    assert not found["reason_2"].filter(late > 25).str.contains("late").any()
    assert fs.explain(rows.row(7, named=True), 4) == pytest.approx(found.row(7, named=True))
    assert task != "regression" or fs.predict(rows).min() == 0


def test_a_column_that_a_model_made_passes_its_effect_back_to_its_inputs():
    x = np.random.default_rng(0).normal(size=(500, 8))
    rows, settings = pl.DataFrame(x, [*"abcdefgh"]), {"search.folds": 2, "search.require": "linear_model"}
    y = x.sum(axis=1) + np.random.default_rng(1).normal(size=500) / 2
    fs = AutoFS(trials=2, jobs=0, use=["linear_model"], settings=settings).fit(rows, y)
    assert "linear_model" in max(fs.summary_["features"], key=lambda one: one["importance"])["name"]
    found = fs.explain(pl.DataFrame(3 * np.eye(8), rows.columns), 2)
    assert [reason[:6] for reason in found["reason_1"]] == [f"{name} is 3" for name in rows.columns]
    assert effects_sum(found) == pytest.approx(found["prediction"]) and (found["effect_1"] > 1.5).all()


def test_a_forecast_is_explained_and_backtested_against_the_naive_one(tmp_path):
    day, shop = np.divmod(np.arange(600), 4)
    y = (1 + shop) * (10 + 5 * (day % 7 == 5)) + np.random.default_rng(0).normal(size=600)
    rows = pl.DataFrame(
        {"day": np.datetime64("2024-01-01") + day, "shop": [f"s{one}" for one in shop], "y": y}
    )
    flags = [
        "--time",
        "day",
        "--series",
        "shop",
        "--horizon",
        "7",
        "--use",
        "forecast",
        "--use",
        "theta",
        "--trials",
        "3",
    ]
    fit(saved(rows, tmp_path / "rows.csv"), run := tmp_path / "run", *flags, *QUICK)
    ran("forecast", run, "--explain", "2", "--out", tmp_path / "forecast.parquet")
    found = pl.read_parquet(tmp_path / "forecast.parquet")
    assert effects_sum(found) == pytest.approx(found["prediction"]) and found["reason_1"].null_count() == 0
    ran("backtest", run, "--cutoffs", "2", "--jobs", "0")
    backtest = pl.read_csv(run / "backtest.csv")
    assert backtest.select("cutoff", "rows", "baseline_is", "seen").rows() == [
        ("2024-05-16", 28, "naive", False),
        ("2024-05-23", 28, "naive", False),
    ]


def test_the_export_reads_any_table_and_as_a_dbt_model_keeps_labels_as_text(tmp_path):
    from jinja2 import Template

    rows = houses(300).with_columns(pl.col("town").replace("town 3", "{{ 1 }}{% raw %}{#"))
    flags = [
        "--set",
        "features.odd=town = '{{ 1 }}{% raw %}{#'",
        "--set",
        "search.require=odd",
    ]
    fit(
        saved(rows, tmp_path / "rows.csv"),
        tmp_path / "run",
        *flags,
        "--use",
        "calendar",
        "--trials",
        "2",
        *QUICK,
    )
    with duckdb.connect() as connection:
        connection.from_arrow(rows.to_arrow()).to_table("houses")
        connection.execute('CREATE VIEW "my ""rows" AS FROM houses')
        for source in ('my "rows', "{{ ref('houses') }}"):
            code = ran("export", tmp_path / "run", "--to", "sql", "--input", source).out
            code = f"FROM (\n{Template(code).render(ref=str)}\n)" if "ref" in source else code
            assert connection.sql(code).pl()["odd"].sum() == rows["town"].str.contains("raw").sum() > 0
