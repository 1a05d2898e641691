import numpy as np
import polars as pl
import pytest
from running import autofs, houses, saved

from autofs import load
from autofs.cli import applying
from autofs.pipeline.drift import MAX_LABELS, Drift, profile_of

ROWS = houses(200, seed=5)


def test_predict_warns_of_unseen_categories_and_of_an_empty_column(house_file, caplog):
    pipeline = load(house_file)
    pipeline.predict(ROWS)
    assert not caplog.messages
    pipeline.predict(ROWS.with_columns(pl.col("town").str.to_uppercase(), people=None))
    empty, unseen = caplog.messages
    assert "'people' is empty in 100% of the new rows" in empty
    assert "'town' has unseen categories, such as 'TOWN" in unseen


def test_a_few_rows_raise_no_alarm(house_file, caplog):
    pipeline, odd = load(house_file), ROWS.with_columns(town=pl.lit("new"), people=None)
    for rows in (odd.row(0, named=True), odd.head(1), odd.head(9)):
        pipeline.predict(rows)
    assert not caplog.messages


def test_a_file_is_judged_as_a_whole_and_warned_of_once(house_file, tmp_path, monkeypatch):
    monkeypatch.setattr(applying, "_ROWS_AT_ONCE", 20)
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
    profile = profile_of(train, dict.fromkeys(train.columns, "category"))
    assert max(len(column.labels) for column in profile.values()) <= MAX_LABELS
    for rows in [*[10, 30, 200] * 10, 30_000]:
        (drift := Drift(profile)).add(drawn(random, rows))
        assert not list(drift.notices())


def test_a_shift_is_noticed_in_a_column_of_many_labels_and_in_a_sparse_one():
    random = np.random.default_rng(0)
    train, new = drawn(random, 5000), drawn(random, 500)
    drift = Drift(profile_of(train, dict.fromkeys(train.columns, "category")))
    drift.add(
        new.with_columns(
            pl.col("skewed 1.3") + "x", pl.col("even 1000") + "x", sparse=pl.lit(None, pl.String)
        )
    )
    assert [notice.column for notice in drift.notices()] == ["even 1000", "skewed 1.3", "sparse"]
