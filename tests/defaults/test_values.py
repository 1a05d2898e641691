"""Cells, targets and metrics mean what their users meant."""

from datetime import datetime
from functools import partial

import duckdb
import numpy as np
import polars as pl
import pytest
from running import houses
from sklearn import metrics
from sklearn.model_selection import cross_val_score

from autofs import AutoFS, UserError, read_table
from autofs.export.dialects import DIALECTS
from autofs.export.sql import to_sql
from autofs.scoring.objectives import Objective
from autofs.scoring.scorers import user_metric
from autofs.table.io.databases import DatabaseTable
from autofs.table.kinds.target import read_target
from autofs.table.kinds.type_table import type_table
from benchmarks.assembling import assemble, assemble_sourced

RANDOM = np.random.default_rng(0)
QUICK = {"trials": 1, "jobs": 0, "settings": {"search.folds": 2}}


def written(tmp_path, lines):
    (path := tmp_path / "table.csv").write_text("\n".join(lines) + "\n")
    return read_table(path)


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("claims", RANDOM.poisson(0.3, 3000), "regression"),
        ("y", RANDOM.poisson(2.5, 3000), "regression"),
        ("visits", RANDOM.poisson(2, 3000).clip(max=3), "regression"),
        ("number", RANDOM.integers(0, 10, 3000), "multiclass"),
        ("num_children", RANDOM.integers(1, 4, 300), "regression"),
        ("y", RANDOM.integers(0, 5, 3000), "multiclass"),
        ("class", RANDOM.poisson(0.3, 3000), "multiclass"),
    ],
)
def test_a_count_is_a_number_to_predict(name, values, task):
    assert read_target(pl.Series(name, values))[0].task == task


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["850", "1.250", "990", "2.100"], [850, 1250, 990, 2100]),
        (["1", "1.250", "2.5", "2.125"], [1, 1.25, 2.5, 2.125]),
    ],
)
def test_a_point_beside_hundreds_parts_thousands(tmp_path, cells, wanted):
    assert (
        written(tmp_path, ["town;rent", *(f"t{at};{cell}" for at, cell in enumerate(cells))])[
            "rent"
        ].to_list()
        == wanted
    )


def test_a_point_that_nothing_settles_is_named(tmp_path):
    with pytest.raises(UserError, match=r"'1\.250' in column 'rent' \(row 1\) may be 1\.25 or 1250"):
        written(tmp_path, ["town;rent", "a;1.250", "b;2.100"])


@pytest.mark.parametrize("label", ["All", "", "Alle Filialen"])
def test_a_last_row_of_sums_is_left_out(tmp_path, label):
    rows = [(f"shop {at}", at % 7 + 1, 10.5 * at) for at in range(40)]
    lines = ["shop,staff,sales", *(",".join(map(str, row)) for row in rows)]
    sums = [sum(row[at] for row in rows) for at in (1, 2)]
    assert written(tmp_path, [*lines, f"{label},{sums[0]},{sums[1]}"]).height == 40
    total = f"Total,{sums[0]},{sums[1]}"
    assert written(tmp_path, [*lines, total, "Average,4,200"]).height == 40
    assert written(tmp_path, [lines[0], total, *lines[1:]]).height == 40
    assert written(tmp_path, [*lines, f"big,{sums[0] + 20},{2 * sums[1]}"]).height == 41


def test_a_targets_censored_cells_are_named():
    with pytest.raises(UserError, match=r"4 cell\(s\) that are no numbers, such as '>200', first in row 97"):
        read_target(pl.Series("y", [*map(str, range(96)), *[">200"] * 4]))


def test_a_targets_marker_is_missing_and_named():
    column = pl.Series("y", [*RANDOM.normal(14, 2, 97), *[-999.0] * 3])
    target, (notice,) = read_target(column)
    assert (
        np.nanmean(target.encode(column)) == pytest.approx(14, abs=1) and "-999 in 3 rows" in notice.message
    )
    assert read_target(column, is_allowed=True)[0].encode(column).min() == -999


RACE = pl.DataFrame(
    {"took": ["40:06", "1:18:13", "59:59", "9:05"], "born": ["3/14/55", "12/30/99", "1/20/04", "6/15/68"]}
)


def test_race_times_and_births_are_read_as_meant(exported):
    parts = assemble(RACE)
    typed = parts.features(RACE)
    assert typed["took"].to_list() == [2406, 4693, 3599, 545] and typed["born"].dt.year().to_list() == [
        1955,
        1999,
        2004,
        1968,
    ]
    if exported.engine not in ("sqlite", "spark"):
        assert exported(parts, RACE).rows() == typed.rows()


def test_times_of_day_and_future_dates_stay_what_they_are():
    typed = type_table(
        pl.DataFrame({"at": ["9:30", "17:45:10", "12:00"], "expires": ["3/14/35", "1/20/31", "6/15/29"]})
    ).frame
    assert typed["at"][0] == 9.5 and typed["expires"][0] == datetime(2035, 3, 14)


@pytest.mark.parametrize("second", ['{0},part {0}",{0}', '{0},"part {0},{0}'])
def test_two_stray_quotes_are_refused_by_their_lines(tmp_path, second):
    lines = ["a,name,y", *(f"{at},part {at},{at}" for at in range(1000))]
    lines[100], lines[801] = '99,"5 inch,99', second.format(800)
    lines[400] = "399,short"
    with pytest.raises(UserError, match=r"line 101.*line 802"):
        written(tmp_path, lines)


def test_na_among_codes_is_a_class():
    assert read_target(pl.Series("y", ["NA", "EU", "APAC"] * 9))[0].classes == ("APAC", "EU", "NA")
    assert read_target(pl.Series("y", ["NA", "Europe", "Other"] * 9))[0].classes == ("Europe", "NA", "Other")
    assert read_target(pl.Series("y", ["NA", "YES", "NO"] * 9))[0].classes == ("NO", "YES")


@pytest.mark.parametrize("units", ["-,-,-", "---,---,---", "-,kg,-"])
def test_a_row_of_units_is_left_out(tmp_path, units):
    lines = ["part,weight,count", units, *(f"{at},{at / 2},{at % 3}" for at in range(30))]
    assert written(tmp_path, lines).height == 30
    main = pl.DataFrame({"part": np.arange(30) % 20, "y": RANDOM.normal(size=30)})
    related = {"parts": {"path": tmp_path / "table.csv", "keys": "part"}}
    parts = assemble_sourced(main, {"weight": "parts.weight"}, target="y", related=related)
    assert parts.features(main)["weight"].to_list() == (main["part"] / 2).to_list()


def test_history_is_read_as_the_training_table_is(caplog):
    shop, day = np.divmod(np.arange(80), 40)
    rows = pl.DataFrame({"shop": np.array(["North", "South"])[shop], "day": day, "y": day + 100.0 * shop})
    parts = assemble_sourced(rows, {"last": "lag(y, 1)"}, target="y", time="day", series=["shop"], horizon=1)
    newer = pl.DataFrame({"shop": ["NORTH", "South"], "day": [40, 40], "y": ["7.5", "#REF!"]})
    assert (
        parts.with_history(newer).features(pl.DataFrame({"shop": ["North"], "day": [41]}))["last"][0] == 7.5
    )
    assert "'#REF!'" in caplog.text and "'NORTH'" in caplog.text


TYPED = """CREATE TABLE typed AS SELECT CAST(n + 0.841 AS numeric(9, 3)) AS price,
    CAST(n AS text) || ',5' AS spelt,
    n * INTERVAL '31 hours' + INTERVAL '1 month' AS took, CAST(n % 5 / 10.0 AS real) AS size, ARRAY[n % 3, 2] AS tags,
    CAST('{"a": ' || n % 2 || '}' AS JSON) AS more, CAST(n % 5 AS double precision) AS y
    FROM generate_series(2, 41) AS t(n)"""


@pytest.fixture(params=["duckdb", "postgres"])
def typed_table(request, tmp_path):
    """A table as autofs reads it, and a function that runs a pipeline's SQL on it."""
    if request.param == "postgres":
        connection = request.getfixturevalue("postgres")
        address = f"postgresql:///postgres?user=autofs&host={connection.info.host}"
        connection.execute("DROP TABLE IF EXISTS typed; " + TYPED.replace("JSON", "jsonb"))
    else:
        with duckdb.connect(address := str(tmp_path / "d.duckdb")) as connection:
            connection.execute(TYPED)
    rows = DatabaseTable(address, "typed").read()
    connection = connection if request.param == "postgres" else duckdb.connect(address)

    def run(parts):
        query = to_sql(parts, DIALECTS[request.param], predict=True).code.replace(
            "FROM input", "FROM typed AS input"
        )
        return [row[0] for row in connection.execute(query).fetchall()]

    return rows, run


def test_a_databases_types_stay_what_they_are(typed_table):
    rows, run = typed_table
    assert type_table(rows).frame["price"][0] == 2.841
    for name, formulas in (("price", []), ("took", []), ("size", ["target_mean_by(size)"])):
        parts = assemble(rows.select(name, "y"), formulas, "y", {"n_estimators": 30, "min_child_samples": 2})
        wanted = parts.scores(rows)
        assert run(parts) == pytest.approx(wanted) and np.ptp(wanted) > 0
    with pytest.raises(UserError, match="'tags' holds arrays or JSON"):
        parts = assemble(rows.select("tags", y=pl.int_range(40) % 3 + 0.5), [], "y", {"min_child_samples": 2})
        run(parts)


@pytest.mark.parametrize(
    ("labels", "positive"), [(("ja", "nein"), None), (("10", "9"), None), (("a", "b"), "a")]
)
def test_classes_are_sorted_for_scikit_learn(labels, positive):
    x = RANDOM.normal(size=(300, 1))
    y = np.where(x[:, 0] + RANDOM.normal(0, 0.4, 300) > 0, *labels)
    options = QUICK | {"settings": {"data.positive": positive, "search.folds": 2}}
    assert cross_val_score(AutoFS(**options), x, y, cv=2, scoring="roc_auc").min() > 0.85
    fs = AutoFS(metric=metrics.roc_auc_score, **options).fit(x, y)
    assert [*fs.classes_] == sorted(labels) and fs.summary_["holdout"]["raw"] > 0.85
    assert (fs.classes_[fs.predict_proba(x).argmax(axis=1)] == fs.predict(x)).all()


@pytest.mark.parametrize(
    ("function", "objective"),
    [
        (partial(metrics.mean_pinball_loss, alpha=0.9), Objective("quantile", 0.9)),
        (partial(metrics.mean_tweedie_deviance, power=1), Objective("poisson", 1)),
        (
            metrics.make_scorer(partial(metrics.mean_tweedie_deviance, power=1.5), greater_is_better=False),
            Objective("tweedie", 1.5),
        ),
    ],
)
def test_a_metric_gets_its_own_objective(function, objective):
    y = RANDOM.poisson(1, 50).astype(float)
    assert user_metric("mine", function, "regression", (), y, pl.DataFrame({"y": y})).objective == objective


def weighted_error(y_true, y_pred, sample_weight):
    return np.average(np.abs(y_true - y_pred), weights=sample_weight)


@pytest.mark.parametrize(
    ("metric", "bundled", "task"),
    [
        (weighted_error, None, "regression"),
        (metrics.log_loss, "log_loss", "multiclass"),
        ("neg_mean_poisson_deviance", "poisson", "regression"),
    ],
)
def test_usual_metrics_work(metric, bundled, task):
    rows = houses(300, task)
    rows = rows.with_columns(pl.col("y").clip(0)) if task == "regression" else rows
    own = abs(AutoFS(metric=metric, **QUICK).fit(rows, "y").summary_["holdout"]["raw"])
    assert 0 < own < 2
    if bundled:
        assert own == pytest.approx(
            AutoFS(metric=bundled, **QUICK).fit(rows, "y").summary_["holdout"]["raw"], rel=1e-4
        )
