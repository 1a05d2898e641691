import numpy as np
import polars as pl
import pytest
from running import autofs, houses, saved

from autofs import load
from autofs.cli import rows_to_score
from autofs.pipeline.drift import MAX_LABELS, Drift, profile_of
from autofs.problem.forecast_setting import ForecastSetting
from autofs.problem.settings import Setting

ROWS = houses(200, seed=5)


def test_predict_warns_of_unseen_categories_and_of_an_empty_column(house_file, caplog):
    pipeline = load(house_file)
    pipeline.predict(ROWS)
    assert not caplog.messages
    pipeline.predict(ROWS.with_columns(pl.col("town").str.to_uppercase(), people=None))
    empty, unseen = caplog.messages
    assert "'people' is empty in 100% of the new rows" in empty
    assert "'town' has unseen categories, such as 'TOWN" in unseen


@pytest.mark.parametrize("respell", [str.upper, "{}.".format])
def test_one_label_in_another_spelling_is_named(house_file, caplog, respell):
    town = ROWS["town"][0]
    load(house_file).predict(ROWS.with_columns(ROWS["town"].clone().scatter([0, 1], ["new", respell(town)])))
    [message] = caplog.messages
    assert f"has {respell(town)!r} where the training rows had {town!r}" in message


def test_a_few_rows_raise_no_alarm(house_file, caplog):
    pipeline, odd = load(house_file), ROWS.with_columns(town=pl.lit("new"), people=None)
    for rows in (odd.row(0, named=True), odd.head(1), odd.head(9)):
        pipeline.predict(rows)
    assert not caplog.messages


def test_a_file_is_judged_as_a_whole_and_warned_of_once(house_file, tmp_path, monkeypatch):
    monkeypatch.setattr(rows_to_score, "_ROWS_AT_ONCE", 20)
    first_batch_odd = ROWS.with_columns(ROWS["town"].clone().scatter(range(20), "new"))
    assert autofs("predict", house_file, saved(first_batch_odd, tmp_path / "rows.parquet")).err == ""
    ran = autofs(
        "predict", house_file, saved(ROWS.with_columns(town=pl.lit("new")), tmp_path / "rows.parquet")
    )
    assert ran.code == 0 and ran.err.count("Warning: Column 'town' has unseen categories") == 1


def drawn(random, rows):
    """Categories from a handful of labels to one for nearly every row, and a column that is mostly empty."""
    columns = {f"even {size}": random.integers(0, size, rows) for size in (3, 100, 1000, 9000, 10**6)}
    columns |= {f"skewed {power}": random.zipf(power, rows) for power in (1.05, 1.3, 2)}
    return (
        pl.DataFrame(columns)
        .cast(pl.String)
        .with_columns(
            sparse=pl.Series(np.where(random.random(rows) < 0.9, np.nan, 1), nan_to_null=True).cast(pl.String)
        )
    )


@pytest.mark.parametrize("trained", [60, 2000, 60_000])
def test_rows_like_the_training_ones_raise_no_alarm(trained):
    random = np.random.default_rng(trained)
    train = drawn(random, trained)
    profile = profile_of(train, dict.fromkeys(train.columns, "category"), Setting())
    assert max(len(column.labels) for column in profile.values()) <= MAX_LABELS
    for rows in [*[10, 30, 200] * 10, 30_000]:
        (drift := Drift(profile)).add(drawn(random, rows))
        assert not list(drift.notices())


def numbers(random, rows):
    normal = random.normal(size=rows)
    return pl.DataFrame(
        {
            "centred": normal,
            "income": np.exp(10 + normal),
            "heavy": np.exp(4 * normal),
            "count": random.poisson(2, rows),
            "mostly zero": (random.random(rows) < 0.08) * random.exponential(500, rows),
            "year": random.integers(1990, 2020, rows),
            "debt": -random.pareto(1.0, rows),
        }
    ).cast(pl.Float64)


@pytest.mark.parametrize("trained", [40, 300, 20_000])
def test_fresh_samples_of_numbers_raise_no_alarm(trained):
    random = np.random.default_rng(trained)
    train = numbers(random, trained)
    profile = profile_of(train, dict.fromkeys(train.columns, "number"), Setting())
    for rows in [10, 50, 300, 10_000] * 5:
        (drift := Drift(profile)).add(numbers(random, rows))
        assert not list(drift.notices())


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_any_number_in_another_unit_is_named(factor):
    random = np.random.default_rng(0)
    train, new = numbers(random, 3000), numbers(random, 500)
    profile = profile_of(train, dict.fromkeys(train.columns, "number"), Setting())
    for name in new.columns:
        (drift := Drift(profile)).add(new.with_columns(pl.col(name) * factor))
        (notice,) = drift.notices()
        assert notice.column == name and "another scale" in notice.message


def test_a_shifted_number_is_named_unless_it_is_the_time_or_in_a_forecast():
    random = np.random.default_rng(0)
    train, kinds = numbers(random, 3000), {"year": "number"}
    for options, expected in (
        ({}, 1),
        ({"placing": ["year"]}, 0),
        ({"setting": ForecastSetting(None, None)}, 0),
    ):
        drift = Drift(profile_of(train, kinds, **{"setting": Setting()} | options))
        drift.add(numbers(random, 100).with_columns(pl.col("year") + 30))
        messages = [notice.message for notice in drift.notices()]
        assert len(messages) == expected and all("100% of its values lie outside" in one for one in messages)


def test_a_saved_pipeline_names_a_wrong_unit_in_predict_and_transform(house_file, tmp_path, caplog):
    wrong = ROWS.with_columns(pl.col("rooms") * 1000)
    load(house_file).transform(wrong)
    assert ["'rooms' has another scale" in message for message in caplog.messages] == [True]
    for command in ("predict", "transform"):
        assert (
            "'rooms' has another scale"
            in autofs(command, house_file, saved(wrong, tmp_path / "rows.csv")).err
        )


def test_a_shift_is_noticed_in_a_column_of_many_labels_and_in_a_sparse_one():
    random = np.random.default_rng(0)
    train, new = drawn(random, 5000), drawn(random, 500)
    drift = Drift(profile_of(train, dict.fromkeys(train.columns, "category"), Setting()))
    drift.add(
        new.with_columns(
            pl.col("skewed 1.3") + "x", pl.col("even 1000") + "x", sparse=pl.lit(None, pl.String)
        )
    )
    assert [notice.column for notice in drift.notices()] == ["even 1000", "skewed 1.3", "sparse"]
