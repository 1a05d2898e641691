import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from autofs.table.cells import labels
from autofs.table.copies import duplicate_notices
from autofs.table.io.reading import read_file
from autofs.table.kinds.type_table import type_table
from autofs.table.leaks import Giveaway, find_leaks

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public tables in ../shared are not here")
ROWS = 600


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def found(columns, y, task="binary", **settings):
    notices = find_leaks(type_table(pl.DataFrame(columns)), y, task, **settings)
    return [(notice.kind, notice.column) for notice in notices]


@pytest.mark.parametrize("share", [0.5, 0.03])
def test_a_column_that_gives_the_class_away_is_named(rng, share):
    y = (rng.random(ROWS) < share).astype(int)
    columns = {
        "status": np.where(y, "left", "stayed"),
        "score": y + rng.random(ROWS),
        "refund": np.where(y, rng.random(ROWS), np.nan),
        "useful": y + rng.normal(size=ROWS),
    }
    assert sorted(found(columns, y)) == [("leak", "refund"), ("leak", "score"), ("leak", "status")]


def test_a_function_of_a_numeric_target_is_named(rng):
    y = rng.lognormal(size=ROWS)
    columns = {"tax": np.log(y) / 5, "useful": y * rng.lognormal(size=ROWS)}
    assert found(columns, y, "regression") == [("leak", "tax")]


@pytest.mark.parametrize("rows", [20, 40, 300])
@pytest.mark.parametrize("task", ["binary", "regression"])
def test_noise_raises_no_warning(rng, rows, task):
    columns = {f"x{at}": rng.normal(size=rows) for at in range(300)}
    columns |= {f"c{at}": rng.integers(2 + at, size=rows) for at in range(100)}
    y = rng.integers(2, size=rows) if task == "binary" else rng.normal(size=rows)
    assert found(columns, y, task) == []


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_a_leak_is_found_among_hundreds_of_columns(rng, task):
    y = rng.integers(3, size=200) if task == "multiclass" else rng.normal(size=200)
    columns = {f"x{at}": rng.normal(size=200) for at in range(300)} | {"copy": y + rng.random(200) / 100}
    assert found(columns, y, task) == [("leak", "copy")]


def test_copies_across_the_split_are_counted_but_coincidences_are_not(rng):
    holdout = np.arange(ROWS) >= 480
    copied = {name: np.tile(rng.random(ROWS // 2), 2) for name in "ab"}
    assert len(duplicate_notices(pl.DataFrame(copied).get_columns(), holdout)) == 1
    assert not duplicate_notices([pl.Series(rng.integers(3, size=ROWS)) for _ in "ab"], holdout)


def published(name):
    entry = next(one for one in json.loads((DATA / "catalog.json").read_text()) if one["name"] == name)
    return entry, read_file(DATA / entry["file"])


@needs_data
@pytest.mark.parametrize(
    ("name", "leaks"),
    [("hotel_bookings", ["reservation_status"]), ("titanic", ["boat"])]
    + [(name, []) for name in ("pima", "california", "phoneme", "credit_g")],
)
def test_the_known_leaks_of_public_tables(name, leaks):
    entry, frame = published(name)
    y = (labels(frame[entry["target"]]) if entry["task"] == "binary" else frame[entry["target"]]).rank(
        "dense"
    )
    notices = find_leaks(type_table(frame.drop(entry["target"])), y.to_numpy() - 1, entry["task"])
    assert [notice.column for notice in notices] == leaks
    assert all(isinstance(notice, Giveaway) for notice in notices)


@needs_data
@pytest.mark.parametrize(
    ("name", "shape", "numbers"),
    [
        ("AirQualityUCI.csv", (9357, 15), 14),
        ("SeoulBikeData.csv", (2999, 14), 10),
        ("Telco-Customer-Churn.csv", (2999, 21), 4),
        ("adult.data", (3000, 15), 6),
        ("adult.test", (2999, 15), 6),
        ("bank.csv", (4521, 17), 7),
        ("credit-g.arff", (1000, 21), 7),
        ("cs-training.csv", (2999, 12), 11),
        ("default of credit card clients.xlsx", (30000, 25), 24),
        ("winequality-red.csv", (1599, 12), 12),
    ],
)
def test_files_as_their_publishers_ship_them(name, shape, numbers):
    entry, frame = published(f"as_published/{name}")
    table = type_table(frame)
    assert (frame.shape, list(table.schema.kinds.values()).count("number")) == (shape, numbers)
    assert str(entry["target"]) in frame.columns
    assert table.schema.parse(frame).equals(table.frame)
