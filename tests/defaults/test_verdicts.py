"""Given only a target, a run judges its features as they will be used."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import pytest
from running import QUICK, autofs, fit, houses, saved

from autofs import AutoFS, UserError, load
from autofs.problem.from_evidence import settled
from autofs.problem.overlap import span_in_name
from autofs.problem.reading import dataset_of, read_source
from autofs.problem.setup import choose_sizes, make_problem
from autofs.recipe.loading import make_recipe
from autofs.scoring.intervals import Gain, across_periods, interval
from autofs.scoring.verdict import Verdict, is_refuted

DAY, START = np.timedelta64(1, "D"), np.datetime64("2022-01-01", "us")


def found(rows, **data):
    recipe = make_recipe({"data": {"target": "y", **data}})
    return settled(dataset_of(recipe, rows), recipe.data)


def quick(**options):
    settings = {"search.folds": 2, **options.pop("settings", {})}
    return AutoFS(**{"trials": 2, "jobs": 0, "settings": settings, **options})


def rmse(predicted, truth):
    return float(np.sqrt(np.mean((np.asarray(predicted) - np.asarray(truth)) ** 2)))


def wandering(random, size, memory=0.995):
    from scipy.signal import lfilter

    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=size + 1000))[1000:]


def sensors(size=3000, seed=0):
    """Columns and a target that each wander by themselves, so that neighbours tell all and the columns nothing."""
    random = np.random.default_rng(seed)
    return pl.DataFrame({name: wandering(random, size) for name in ("a", "b", "c", "y")})


def visits(patients=300, seed=0, first=0):
    random = np.random.default_rng(seed)
    who, (age, own) = np.repeat(np.arange(patients), 6), random.normal(size=(2, patients))
    dose = random.normal(size=len(who))
    y = own[who] + 0.5 * dose + random.normal(0, 0.3, len(who))
    return pl.DataFrame({"patient": who + first + 7, "age": age[who], "dose": dose, "y": y})


@pytest.mark.parametrize(
    ("change", "by", "column"),
    [
        (lambda rows: rows, "order", None),
        (
            lambda rows: rows.with_columns(at=START + np.arange(3000) * DAY).sample(
                fraction=1, shuffle=True, seed=0
            ),
            "time",
            "at",
        ),
        (lambda rows: rows.with_columns(date=np.arange(3000) // 10 / 300), "order", None),
    ],
)
def test_rows_that_follow_each_other_are_split_forward(change, by, column):
    split = found(change(sensors())).found_split
    assert (split.by, split.column) == (by, column) and split.strict > 1.5 * split.at_random


@pytest.mark.parametrize("order", ["y", "rooms", "town", "seen", None])
@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_independent_rows_keep_the_random_split_however_they_are_sorted(order, task):
    rows = houses(1500, task)
    assert found(rows.sort(order) if order else rows).found_split is None


@pytest.mark.parametrize(
    "columns",
    [
        {"last_updated": pl.col("at")},
        {"created_at": pl.col("at").dt.epoch("s")},
        {part: getattr(pl.col("at").dt, part)() for part in ("year", "month", "day")},
    ],
)
def test_a_time_is_found_in_shuffled_rows_however_it_is_written(columns):
    rows = sensors().with_columns(at=START + np.arange(3000) * DAY).with_columns(**columns).drop("at")
    assert found(rows.sample(fraction=1, shuffle=True, seed=0)).time == next(iter(columns))


def test_a_large_category_is_no_entity():
    random = np.random.default_rng(0)
    shop = random.integers(0, 200, 3000)
    rows = pl.DataFrame({"postcode": [f"p{one}" for one in shop], "y": random.normal(size=200)[shop]})
    assert found(rows.with_columns(x=random.normal(size=3000))).found_split is None


@pytest.mark.parametrize(
    ("name", "data"), [("patient", {}), ("case", {}), ("patient", {"drop": ["patient"]})]
)
def test_a_recurring_entity_is_found_by_its_name_or_its_rows(name, data):
    assert found(visits().rename({"patient": name}), **data).group == name


def test_the_user_can_insist_on_a_random_split():
    assert found(visits(), split="random").found_split is None


def test_the_verdict_is_for_new_patients_and_tells_of_known_ones_too():
    rows, new = visits(), visits(seed=1, first=1000)
    fs = quick(use=["target_stats"]).fit(rows, "y")
    holdout = fs.summary_["holdout"]
    real = rmse(fs.predict(new), new["y"])
    assert real == pytest.approx(holdout["best"], rel=0.25) and real < 1.03 * new["y"].std()
    assert holdout["known"]["raw"] < holdout["raw"] and "known ones" in fs.summary_["sentence"]


def test_a_found_time_reads_no_earlier_targets():
    rows = sensors(1500).with_columns(at=START + np.arange(1500) * DAY)
    summary = quick(use=["history", "calendar"]).fit(rows, "y").summary_
    assert summary["time"] == "at" and "--time" in summary["skipped"]["history"]
    assert "at" not in [one["name"] for one in summary["features"]]


def test_series_that_all_go_on_are_not_new_entities():
    random, (shop, day) = np.random.default_rng(0), np.divmod(np.arange(3000), 100)
    rows = pl.DataFrame({"shop_id": shop, "y": random.normal(size=30)[shop] + random.normal(0, 0.3, 3000)})
    assert found(rows).group == "shop_id" and found(rows.with_columns(at=START + day * DAY)).group is None


@pytest.mark.parametrize(("shops", "days", "span"), [(1, 900, 30), (20, 150, 7), (300, 30, 4)])
def test_overlapping_targets_set_the_gap(shops, days, span):
    random = np.random.default_rng(0)
    daily = random.poisson(20 + 6 * (np.arange(days + span) % 7 == 5), (shops, days + span))
    total = np.lib.stride_tricks.sliding_window_view(daily[:, 1:], span, axis=1).sum(axis=2)
    shop, day = np.divmod(np.arange(shops * days), days)
    rows = pl.DataFrame({"shop": shop, "at": START + day * DAY, "y": total.ravel() + 0.0})
    data = found(rows, time="at")
    assert data.splitter.gap == span * 86_400 and data.sources.past.gap == span * 86_400e6
    assert found(rows, time="at", allow=["y"]).splitter.gap == 0
    assert found(rows.with_columns(y=daily[:, :days].ravel() + 0.5), time="at").splitter.gap == 0
    assert found(rows.with_columns(y=wandering(random, shops * days)), time="at").splitter.gap == 0


@pytest.mark.parametrize(
    ("name", "days"),
    [
        ("sales_next_30d", 30),
        ("churnWithin90Days", 90),
        ("units 2w ahead", 14),
        ("next_month", 31),
        ("sales_30d", 0),
    ],
)
def test_a_targets_name_may_tell_its_span(name, days):
    assert (span_in_name(name) or 0) == days * 86_400


def test_m_is_minutes_among_rows_that_are_minutes_apart():
    assert span_in_name("return_next_15m", 300) == 900 and span_in_name("sales_next_3m") == 93 * 86_400


def test_a_sum_is_found_despite_slips_and_gaps():
    slip, gap = pl.int_range(600) == 7, pl.int_range(600) % 30 == 0
    rows = houses(600).with_columns(y=pl.col("rooms") + pl.col("people") + 50 * slip)
    with pytest.raises(UserError, match="exactly a sum"):
        quick().fit(rows.with_columns(rooms=pl.when(~gap).then("rooms")), "y")


def test_a_column_that_gives_the_target_away_stops_the_run(tmp_path):
    rows = houses(400, "binary")
    table = saved(rows.with_columns(status=pl.col("y").replace({"dear": "Canceled"})), tmp_path / "t.csv")
    ran = autofs("fit", table, "--target", "y", "--out", tmp_path / "run", "--trials", 1, *QUICK)
    assert ran.code == 2 and "--drop status" in ran.err and not (tmp_path / "run").exists()
    assert (
        fit(table, tmp_path / "run", "--trials", 1, *QUICK, "--set", "data.allow=[status]")["holdout"]["raw"]
        < 0.1
    )


@pytest.mark.parametrize(
    ("target", "words"),
    [
        (pl.col("rooms") + pl.col("people"), "exactly a sum of 'rooms', 'people'"),
        (1.19 * pl.col("rooms") * pl.col("people"), "exactly a product"),
        (pl.col("rooms") > pl.col("people"), "The formula .* gives the target away"),
    ],
)
def test_a_formula_that_gives_the_target_away_stops_the_run(target, words):
    with pytest.raises(UserError, match=words):
        quick(use=["arithmetic"]).fit(houses(600).with_columns(y=target), "y")


def test_an_honest_strong_column_does_not():
    random = np.random.default_rng(0)
    area = random.uniform(20, 200, 1000)
    rows = pl.DataFrame({"area": area, "y": 12 * area * random.normal(1, 0.05, 1000)})
    assert quick(trials=1).fit(rows, "y").summary_["holdout"]["raw"] < 100


def test_a_column_that_future_rows_lack_is_observed():
    random, day = np.random.default_rng(0), np.arange(207)
    visitors = 100 + 40 * (day % 7 > 4) + random.normal(0, 15, 207)
    rows = pl.DataFrame(
        {"at": START + day * DAY, "visitors": visitors, "y": 2 * visitors + random.normal(0, 9, 207)}
    )
    known = rows.with_columns(
        pl.when(pl.Series(day < 200)).then(pl.col(name)).alias(name) for name in ("visitors", "y")
    )
    fs = quick(time="at", horizon=7, use=["forecast"]).fit(known, "y")
    assert (
        "visitors" not in fs.get_feature_names_out()
        and rmse(fs.forecast()["prediction"], rows["y"][200:]) < 55
    )
    assert fs.refit(rows).summary_["holdout"]["raw"] > 20
    with pytest.raises(UserError, match="'visitors' is empty in every row to forecast"):
        quick(time="at", horizon=7, trials=1).fit(rows.head(200), "y").predict(known.tail(7))


@pytest.fixture(scope="module")
def hourly():
    random, hour = np.random.default_rng(0), np.arange(3000)
    y = 5 * np.sin(hour % 24 / 24 * 2 * np.pi) + wandering(random, 3000, 0.95) + random.normal(0, 0.1, 3000)
    rows = pl.DataFrame({"at": START + hour * np.timedelta64(1, "h"), "x": random.normal(size=3000), "y": y})
    settings = {"evaluator.lightgbm.n_estimators": 60}
    return quick(time="at", use=["history"], settings=settings).fit(rows.head(2500), "y"), rows


def test_rows_with_no_recent_targets_get_the_model_that_does_without(hourly):
    fs, later = hourly[0], hourly[1].tail(500)
    assert rmse(fs.predict(later), later["y"]) < 0.7
    without = fs.predict(later.drop("y"))
    assert rmse(without, later["y"]) < 1.5 and fs.predict(later.drop("y").row(99, named=True)) == without[99]


def test_sql_gives_such_rows_null(hourly, engine):
    fs, rows = (
        hourly[0],
        hourly[1].head(2510).with_columns(pl.when(pl.int_range(2510) < 2500).then("y").alias("y")),
    )
    found = engine.run(fs._pipeline._parts, rows, predict=True)["prediction"]
    assert found.is_null().arg_true().to_list() == [*range(2503, 2510)]
    assert found[:2503].to_numpy() == pytest.approx(fs.predict(rows)[:2503].to_numpy())


def test_training_rows_get_their_cross_fitted_features(tmp_path):
    random = np.random.default_rng(0)
    a, b = random.integers(0, 25, (2, 2000))
    X = pl.DataFrame({"a": a, "b": b, "x": random.normal(size=2000)})
    fs = quick(use=["target_stats"])
    own = fs.fit_transform(X, random.normal(size=(25, 25))[a, b] + random.normal(0, 0.5, 2000))
    fs.save(tmp_path / "p.autofs")
    some = random.permutation(2000)[:500]
    assert fs.transform(X).equals(own) and load(tmp_path / "p.autofs").transform(X[some]).equals(own[some])
    assert not fs.transform(X.with_columns(pl.col("x") + 1)).drop("x").equals(own.drop("x"))
    ran = autofs(
        "transform", tmp_path / "p.autofs", saved(X, tmp_path / "X.parquet"), "--out", tmp_path / "f.parquet"
    )
    assert ran.code == 0 and pl.read_parquet(tmp_path / "f.parquet").equals(own)


def test_training_rows_are_told_from_new_ones_that_equal_some_by_chance():
    random = np.random.default_rng(0)
    X, new = (
        pl.DataFrame(
            {
                "a": random.integers(0, 25, 2400),
                "b": random.integers(0, 25, 2400),
                "c": random.integers(0, 8, 2400),
            }
        )
        for _ in range(2)
    )
    fs = quick(use=["target_stats"])
    own = fs.fit_transform(X, random.normal(size=(25, 25))[X["a"], X["b"]] + random.normal(0, 0.5, 2400))
    assert fs.transform(X.head(1500)).equals(own.head(1500))
    assert fs.transform(new).rows(named=True)[:50] == [fs.transform(row) for row in new.head(50).to_dicts()]


def test_the_interval_holds_the_lasting_gain_of_a_few_periods():
    random = np.random.default_rng(0)
    for count in (2, 3, 5):
        runs = [
            (Gain(gains[0], 0.005, 40), list(gains[1:])) for gains in random.normal(0.1, 0.1, (400, count))
        ]
        held = [
            low <= 0.1 <= high
            for low, high in (across_periods(one, interval(one), rest) for one, rest in runs)
        ]
        assert np.mean(held) > 0.92


def test_a_search_and_its_refit_count_the_variance_between_periods():
    random, month = np.random.default_rng(0), np.arange(1600) // 400
    a, b = random.uniform(1, 9, (2, 1600))
    y = np.array([1, 1, 0.2, 1])[month] * np.sin(5 * np.log(a / b)) + random.normal(0, 0.3, 1600)
    rows = pl.DataFrame({"month": month, "a": a, "b": b, "y": y})
    fs = quick(time="month", use=["arithmetic"], settings={"search.require": ["arithmetic"]}).fit(rows, "y")
    for holdout in (fs.summary_["holdout"], fs.refit(rows).summary_["holdout"]):
        assert holdout["interval"][0] < 0 < 0.03 < holdout["gain"]


def test_a_learned_column_is_not_saved_without_evidence():
    unclear, narrow, wide = (
        Verdict("unclear", 1, 0.98, 0.019, (-0.03, 0.07), 1.2),
        Gain(0.02, 0.012, 40),
        Gain(0.05, 0.01, 40),
    )
    assert is_refuted(unclear, narrow, True)
    assert not is_refuted(unclear, narrow, False) and not is_refuted(unclear, wide, True)
    likely, fair = Verdict("unclear", 1, 0.92, 0.08, (-0.03, 0.2), 1.2), Gain(0.05, 0.02, 40)
    assert is_refuted(unclear, fair, True) and is_refuted(likely, narrow, True)
    assert not is_refuted(likely, fair, True)


def test_a_databases_holdout_does_not_depend_on_the_order_of_reading(tmp_path):
    rows, held_out = houses(300), []
    for number, table in enumerate((rows, rows.reverse())):
        with duckdb.connect(str(path := tmp_path / f"{number}.duckdb")) as connection:
            connection.from_arrow(table.to_arrow()).create("houses")
        recipe = make_recipe({"data": {"database": str(path), "table": "houses", "target": "y"}})
        data = dataset_of(recipe, read_source(recipe.data))
        splits = make_problem(recipe, data, choose_sizes(recipe, data)).splits
        held_out.append([sorted(data.y[splits[part][1]]) for part in ("holdout", 0)])
    assert held_out[0] == held_out[1]


def test_rows_in_a_write_ahead_log_are_other_data(tmp_path):
    (tmp_path / "r.yaml").write_text(
        "data: {database: d.sqlite, table: t, target: y}\nsearch: {trials: 1, jobs: 0}"
    )
    with closing(sqlite3.connect(tmp_path / "d.sqlite", isolation_level=None)) as connection:
        connection.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t(rooms, y)")
        for code in (0, 2):
            connection.execute("BEGIN")
            connection.executemany("INSERT INTO t VALUES (?, ?)", houses(60).select("rooms", "y").rows())
            connection.execute("COMMIT")
            ran = autofs("run", tmp_path / "r.yaml", "--out", tmp_path / "run")
            assert ran.code == code
    assert "other data" in ran.err
