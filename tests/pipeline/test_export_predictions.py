"""The model as SQL gives what predict gives, in each real engine."""

from dataclasses import replace
from functools import cache, partial

import lightgbm
import numpy as np
import polars as pl
import pytest
from running import autofs, houses

from autofs import AutoFS, UserError
from autofs.export.dialects import DIALECTS
from autofs.export.sql import to_sql
from autofs.problem.target_transform import TargetTransform
from benchmarks.assembling import assemble, assemble_related, assemble_sourced
from benchmarks.engines import in_duckdb, in_spark, largest_difference
from benchmarks.export import spoiled

TOWNS = [
    *("it's", 'a"; DROP TABLE input; --', "back\\", "${env:HOME}", "`x`", "line\nbreak"),
    *("{0} %s ?", "größe 😀", "v1", "/* --", "\x1b[31m", "NULL OR 1"),
]
TOWN = 'town\'s `name` "$x" --\\'
CLASSES = {"low": "it's", "middle": "${a}`\\", "high": 'a"; --'}
TREES = {"n_estimators": 8, "num_leaves": 8, "min_child_samples": 5, "learning_rate": 0.3}
HORIZON = 3


def awkward_houses(size, task, seed):
    """With users' text in a name, in categories and in classes. Only some columns have gaps."""
    rows, random = houses(size, task, seed), np.random.default_rng(seed)
    towns = pl.col("town").replace({f"town {i}": town for i, town in enumerate(TOWNS)})
    return rows.with_columns(
        pl.col("y").replace(CLASSES) if task == "multiclass" else "y",
        rooms=pl.when(pl.Series(random.random(size) > 0.1)).then("rooms"),
        town=pl.when(pl.Series(random.random(size) > 0.1)).then(towns),
        floors=pl.col("floors") - 2,
        lift=pl.Series(random.random(size) > 0.5),
    ).rename({"town": TOWN})


def table_case(task, formulas=("log(rooms / people)", "hour(seen)", "count_by(floors, lift)"), drop=()):
    rows = awkward_houses(900, task, 0).drop(drop)
    parts = assemble(rows, formulas, "y", TREES, kinds={TOWN: "category"})
    return parts, spoiled(awkward_houses(200, task, 1).drop("y", *drop), parts), {}


def with_model(parts, rows, y, scale=None):
    """The pipeline with LightGBM fitted on its features."""
    features = parts.features(rows)
    known = features.with_columns(y=scale.scaled(y, features) if scale else y)
    fitted = assemble(known, (), "y", TREES, kinds=dict.fromkeys(features.columns, "number"))
    return replace(parts, model=fitted.model, target=parts.target or fitted.target, target_transform=scale)


def sales():
    """Four shops over 60 days, and their orders."""
    random = np.random.default_rng(0)
    day, shop = np.divmod(np.arange(240), 4)
    rows = pl.DataFrame(
        {
            "shop": [TOWNS[one] for one in shop],
            "t": (np.datetime64("2024-01-01") + day).astype("M8[us]"),
            "y": random.poisson(3 * shop + day % 7) * 1.25,
        }
    )
    orders = rows.select("shop", at="t", size=pl.col("y") + random.integers(0, 4, 240)).sample(150, seed=0)
    return rows, orders, {"orders": {"path": orders, "keys": "shop", "time": "at"}}


def database_case():
    rows, orders, related = sales()
    formulas = ["count(orders, last 7d)", "mean(orders.size)", "time_since_last(orders)"]
    parts = assemble_related(rows.drop("y"), formulas, time="t", related=related)
    return with_model(parts, rows, rows["y"].to_numpy()), rows.drop("y"), {"orders": orders}


def forecast_case(scale):
    rows, orders, related = sales()
    past = rows.head(-4 * HORIZON)
    formulas = {"base": "lag(y, 7)", "level": "recent_mean(y, 4)", "orders": "count(orders, last 7d)"}
    roles = {"series": ["shop"], "horizon": HORIZON, "time": "t", "target": "y", "related": related}
    parts = with_model(assemble_sourced(past, formulas, **roles), past, past["y"].to_numpy(), scale)
    return parts, pl.concat([past, rows.tail(4 * HORIZON).drop("y")], how="diagonal"), {"orders": orders}


CASES = {
    **{task: partial(table_case, task) for task in ("regression", "binary", "multiclass")},
    "database": database_case,
    "forecast": partial(forecast_case, TargetTransform("base", "level", lowest=0.0)),
    "forecast of logarithms": partial(forecast_case, TargetTransform("base", log=True)),
}


@cache
def case(name):
    return CASES[name]()


def check(parts, rows, related, dialect, run):
    rows = rows.with_columns(pl.Series("row's id", np.arange(rows.height)[::-1]))
    found = run(to_sql(parts, DIALECTS[dialect], predict=True, keep=["row's id"]).code, rows, related)
    expected = rows.select("row's id").hstack(parts.predictions(rows))
    assert expected[:, -1].n_unique() > 10
    # Spark would fill in ${a}, even in a name.
    assert found.columns == [
        name.replace("${", "{") if dialect == "spark" else name for name in expected.columns
    ]
    assert largest_difference(found, expected) < 1e-9


@pytest.mark.parametrize("name", CASES)
def test_the_sql_gives_what_predict_gives(name, database):
    check(*case(name), *database)


def test_spark_gives_what_predict_gives(spark, subtests):
    """One test, so that parallel test processes start one session between them."""
    # Spark takes long to plan the reading of each column.
    cases = {
        "multiclass": table_case("multiclass", (), ("seen", "people", "floors")),
        "forecast": case("forecast"),
    }
    for name, given in cases.items():
        with subtests.test(name):
            check(*given, "spark", partial(in_spark, spark))


def test_the_cases_split_on_labels_times_and_formulas():
    model = case("multiclass")[0].model
    used = dict(zip(model.encoder.kinds, model.estimator.feature_importances_, strict=True))
    assert all(used[name] for name in (TOWN, "seen", "rooms", "floors", "= hour(seen)"))


@pytest.mark.parametrize("settings", [{"zero_as_missing": True}, {"use_missing": False}, {"objective": "l1"}])
def test_several_deep_boosters_with_other_settings(database, settings):
    parts, rows, _ = table_case("regression", ())
    training = awkward_houses(900, "regression", 0)
    x = parts.model.encoder.encode(parts.features(training))
    options = {"num_leaves": 150, "min_data_in_leaf": 2, "num_threads": 1, "verbose": -1, **settings}
    y, labels = training["y"].to_numpy(), [[*parts.model.encoder.kinds].index(TOWN)]
    halves = (lightgbm.Dataset(x[at::2], y[at::2], categorical_feature=labels) for at in (0, 1))
    parts.model.estimator.boosters_ = [lightgbm.train(options, half, 2) for half in halves]
    check(parts, rows, {}, *database)


@pytest.mark.parametrize("metric", ["f1", "rmsle", "poisson", "tweedie_1.3", "pinball_0.8", "mape"])
def test_a_metrics_threshold_scale_and_link_are_in_the_sql(metric, tmp_path):
    rows = houses(400).select("rooms", "people", "y")
    y = rows["y"] > rows["y"].quantile(0.9) if metric == "f1" else np.exp(rows["y"] / rows["y"].std())
    fs = AutoFS(trials=1, metric=metric, use=["arithmetic"], jobs=0).fit(rows.drop("y"), y)
    fs.save(tmp_path / "p.autofs")
    found = in_duckdb(autofs("export", tmp_path / "p.autofs", "--to", "sql", "--predict").out, rows)
    assert fs.summary_["threshold"] != 0.5
    assert found["prediction"].to_list() == pytest.approx(fs.predict(rows).to_list())


@pytest.mark.parametrize("classes", [(3, 10), (0.5, 2.0), (False, True)])
def test_classes_keep_their_type(database, classes):
    (dialect, run), (parts, rows, _) = database, case("binary")
    parts = replace(parts, target=replace(parts.target, classes=classes))
    found = run(to_sql(parts, DIALECTS[dialect], predict=True).code, rows)["prediction"]
    expected = parts.predictions(rows)["prediction"]
    # SQLite has only 1 and 0 for booleans.
    assert found.equals(expected.cast(int) if (dialect, classes[0]) == ("sqlite", False) else expected)


def test_a_model_with_no_split_gives_each_row_its_constant(database):
    (dialect, run), rows = database, houses(40)
    parts = assemble(rows, ["count_by(town)"], "y", {"min_child_samples": 40})
    found = run(to_sql(parts, DIALECTS[dialect], predict=True).code, rows)
    assert largest_difference(found, parts.predictions(rows)) < 1e-12


def test_a_row_past_the_horizon_has_no_prediction():
    parts, rows, related = case("forecast")
    rows = pl.concat([rows, rows.tail(1).with_columns(pl.col("t").dt.offset_by("1d"))])
    found = in_duckdb(to_sql(parts, DIALECTS["duckdb"], predict=True).code, rows, related)
    assert found["prediction"].is_null().arg_true().to_list() == [rows.height - 1]


def test_another_evaluator_or_none_is_refused(house_parts):
    model = replace(
        house_parts.model, estimator=object(), spec=replace(house_parts.model.spec, name="linear")
    )
    with pytest.raises(UserError, match=r"Only LightGBM's model .* evaluator is 'linear'"):
        to_sql(replace(house_parts, model=model), DIALECTS["duckdb"], predict=True)
    with pytest.raises(UserError, match="without a target"):
        to_sql(replace(house_parts, model=None), DIALECTS["duckdb"], predict=True)


def test_a_model_that_reads_what_the_dialect_cannot_is_refused():
    rows = houses(200).rename({"rooms": "x", "people": "X"})
    parts = assemble(rows, (), "y", TREES)
    assert not to_sql(parts, DIALECTS["postgres"], predict=True).notes
    with pytest.raises(UserError, match="It reads 'X', and SQLite cannot tell the column 'X' from 'x'"):
        to_sql(parts, DIALECTS["sqlite"], predict=True)


def test_the_command_puts_kept_columns_first(house_parts, house_file):
    rows = houses(20, seed=1).with_row_index("id").with_columns(pl.col("id").cast(int))
    flags = ("export", house_file, "--to", "sql", "--keep", "id", "--keep", "town")
    features, predictions = (in_duckdb(autofs(*flags, *more).out, rows) for more in ((), ("--predict",)))
    kept = rows.select("id", "town")
    assert largest_difference(predictions, kept.hstack(house_parts.predictions(rows))) < 1e-12
    assert largest_difference(features, kept.hstack(house_parts.features(rows).drop("town"))) < 1e-12


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--to", "python", "--predict"), "Only the SQL export takes --predict"),
        (("--to", "python", "--keep", "id"), "Only the SQL export takes --keep"),
        (("--to", "sql", "--predict", "--keep", "Prediction"), "so does a column of the output"),
        (("--to", "sql", "--dialect", "spark", "--keep", "${id}"), "Spark cannot name the column"),
    ],
)
def test_a_wrong_option_is_explained(house_file, flags, message):
    ran = autofs("export", house_file, *flags)
    assert (ran.code, ran.out) == (2, "") and message in ran.err
