"""Related tables get their times without being told, and show no row its future."""

import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from autofs import AutoFS, UserError
from autofs.language.parsing import parse
from autofs.problem.foreign_keys import with_foreign_keys
from autofs.problem.reading import dataset_of
from autofs.recipe.loading import make_recipe
from autofs.sources.staleness import STALE_PAUSES, long_pause
from autofs.table.calendar.units import DAY as MICROSECONDS_A_DAY
from autofs.table.io.connections import one_snapshot
from autofs.table.io.databases import DatabaseTable

DAY, START = np.timedelta64(1, "D"), np.datetime64("2023-01-01", "us")
RANDOM = np.random.default_rng(0)
WHO, WHEN = RANDOM.integers(0, 60, 2000), START + RANDOM.integers(0, 300 * 24, 2000) * np.timedelta64(1, "h")
ORDERS = pl.DataFrame({"customer": WHO, "placed": WHEN, "amount": RANDOM.uniform(1, 9, 2000)})
CUSTOMERS = ORDERS.group_by("customer").agg(
    created_at=pl.col("placed").min(), last_order_at=pl.col("placed").max()
)
LABELS = pl.DataFrame(
    {
        "customer": np.arange(300) % 60,
        "at": START + (100 + np.arange(300) // 60 * 30) * DAY,
        "y": RANDOM.normal(size=300),
    }
)


def read(related, labels=LABELS, **data):
    recipe = make_recipe({"data": {"target": "y", "related": related, **data}})
    recipe.data = with_foreign_keys(recipe.data, labels)
    return dataset_of(recipe, labels)


def values(data, text):
    node = parse(text, data.table.schema.kinds, data.sources.kinds)
    return data.sources.values(data.table.frame, [node])[node].to_list()


def database(path, **tables):
    with closing(sqlite3.connect(path)) as connection, connection:
        for name, rows in tables.items():
            key = "customer PRIMARY KEY" if name == "customers" else "customer REFERENCES customers(customer)"
            connection.execute(f"CREATE TABLE {name}({key}, {', '.join(rows.columns[1:])})")
            cells = rows.with_columns(pl.selectors.datetime().dt.to_string("%F %T")).rows()
            connection.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * rows.width)})", cells)
    return str(path)


COUNTS = [ORDERS.filter(pl.col("placed") < at, customer=who).height for who, at, _ in LABELS.rows()]


@pytest.mark.parametrize("time", ["at", None])
@pytest.mark.parametrize(
    "placed", [pl.col("placed"), pl.col("placed").dt.epoch("s"), pl.col("placed").dt.epoch("ms")]
)
@pytest.mark.parametrize("is_auto", [False, True])
def test_the_only_date_is_the_time(tmp_path, time, placed, is_auto):
    orders = ORDERS.with_columns(placed)
    if is_auto:
        data = read("auto", time=time, database=database(tmp_path / "d", customers=CUSTOMERS, orders=orders))
    else:
        data = read({"orders": {"path": orders, "keys": "customer"}}, time=time)
    assert data.time == "at" and values(data, "count(orders)") == COUNTS


@pytest.mark.parametrize("time", ["at", None])
def test_times_that_are_numbers_on_both_sides_are_matched(time):
    orders = ORDERS.with_columns(pl.col("placed").dt.epoch("s"))
    orders = pl.concat([orders, orders.head(1).with_columns(pl.col("placed") * 0)])
    data = read(
        {"orders": {"path": orders, "keys": "customer"}},
        LABELS.with_columns(pl.col("at").dt.epoch("s")),
        time=time,
    )
    assert values(data, "count(orders)") == COUNTS


def test_a_date_that_is_written_as_one_number_is_the_time():
    orders = ORDERS.with_columns(pl.col("placed").dt.to_string("%Y%m%d").cast(int))
    assert (
        values(read({"orders": {"path": orders, "keys": "customer"}}, time="at"), "count(orders)") == COUNTS
    )


def test_auto_takes_no_time_that_is_updated_often_empty_or_far_ahead(tmp_path):
    shipped = pl.when(pl.col("amount") > 3).then(pl.col("placed") + pl.duration(days=3))
    orders = ORDERS.with_columns(warranty=pl.col("placed") + pl.duration(days=730), shipped=shipped)
    customers = CUSTOMERS.drop("created_at").with_columns(size=pl.col("customer") % 7)
    data = read("auto", time="at", database=database(tmp_path / "d", customers=customers, orders=orders))
    assert values(data, "count(orders)") == COUNTS and None not in values(data, "customers.size")
    assert not {"warranty", "shipped", "last_order_at"} & {
        *data.sources.kinds["orders"],
        *data.sources.kinds["customers"],
    }


def test_of_several_dates_the_run_asks():
    orders = {"path": ORDERS.with_columns(paid=pl.col("placed") + pl.duration(days=3)), "keys": "customer"}
    with pytest.raises(UserError, match=r"'placed', 'paid'.*data.related.orders.time"):
        read({"orders": orders}, time="at")
    with pytest.raises(UserError, match=r"'at', 'seen'.*--time"):
        read({"orders": orders}, LABELS.with_columns(seen=pl.col("at") - pl.duration(days=3)))
    assert "paid" not in read({"orders": orders | {"time": "placed"}}, time="at").sources.kinds["orders"]


@pytest.mark.parametrize("is_auto", [False, True])
def test_a_parent_is_there_from_its_creation_and_its_later_dates_are_not_read(tmp_path, is_auto):
    customers = CUSTOMERS.with_columns(size=pl.col("customer") % 7)
    related = "auto" if is_auto else {"customers": {"path": customers, "keys": "customer"}}
    more = {"database": database(tmp_path / "d", customers=customers, orders=ORDERS)} if is_auto else {}
    data = read(related, time="at", **more)
    assert values(data, "customers.size") == (LABELS["customer"] % 7).to_list()
    assert "last_order_at" not in data.sources.kinds["customers"]
    allowed = read(related, time="at", allow=["customers.last_order_at"], **more)
    assert "last_order_at" in allowed.sources.kinds["customers"]


def test_a_row_that_only_comes_later_is_not_seen():
    left = pl.DataFrame(
        {
            "customer": np.arange(30),
            "cancelled": START + (161 + np.arange(30)) * DAY,
            "fee": np.arange(30) + 0.5,
        }
    )
    fees = values(read({"left": {"path": left, "keys": "customer"}}, time="at"), '"left".fee')
    assert set(fees[:180]) == {None} and fees[240:270] == left["fee"].to_list()


@pytest.mark.parametrize("names", [("valid_from", "valid_to"), ("opened", "closed")])
def test_the_row_in_force_is_read(tmp_path, names):
    who, turn = np.divmod(np.arange(360), 6)
    start = START + (turn * 50 + who % 9 + 1) * DAY + np.timedelta64(5, "h")
    ratings = pl.DataFrame({"customer": who, names[0]: start, "score": turn + 0.5})
    ratings = ratings.with_columns(pl.col(names[0]).shift(-1).over("customer").alias(names[1]))
    data = read("auto", time="at", database=database(tmp_path / "d", customers=CUSTOMERS, ratings=ratings))
    wanted = [
        ratings.filter(pl.col(names[0]) < at, customer=one)["score"][-1] for one, at, _ in LABELS.rows()
    ]
    assert values(data, "latest(ratings.score)") == wanted and names[1] not in data.sources.kinds["ratings"]


def test_stale_events_give_way_to_a_model_without_them(caplog, engine):
    recent = pl.Series(
        [
            ORDERS.filter(pl.col("placed").is_between(at - pl.duration(days=30), at), customer=who).height
            for who, at, _ in LABELS.rows()
        ]
    )
    settings = {"data.related": {"orders": {"path": ORDERS, "keys": "customer"}}, "search.folds": 2}
    labels = LABELS.with_columns(y=recent + pl.col("y") / 4)
    fs = AutoFS(trials=2, use=["related"], jobs=0, settings=settings).fit(labels, "y")
    fresh, stale = (
        fs.predict(LABELS.head(60).with_columns(at=pl.lit(START + day * DAY))) for day in (303, 345)
    )
    assert fresh.std() > 1 and abs(stale.mean() - labels["y"].mean()) < 0.5
    assert sum("past the last event of 'orders'" in message for message in caplog.messages) == 1
    rows = LABELS.head(2).with_columns(at=START + np.array([303, 345]) * DAY)
    assert engine.run(fs._pipeline._parts, rows, {"orders": ORDERS}, True)["prediction"].to_list() == [
        pytest.approx(fresh[0]),
        None,
    ]


def test_a_weekend_is_no_staleness():
    minutes = np.arange(0, 120 * 1440, 7)
    open_hours = minutes[(minutes // 1440 % 7 < 5) & (abs(minutes % 1440 - 780) < 240)] * 60e6
    limit = STALE_PAUSES * long_pause(open_hours, True, open_hours[-1])
    assert 4 * MICROSECONDS_A_DAY < limit < 30 * MICROSECONDS_A_DAY


def test_all_tables_are_read_at_one_moment(postgres):
    address = f"postgresql:///postgres?user=autofs&host={postgres.info.host}"
    postgres.execute("CREATE TABLE moments AS SELECT 1 AS a")
    with one_snapshot(address):
        before = DatabaseTable(address, "moments").read().height
        postgres.execute("INSERT INTO moments VALUES (2)")
        assert DatabaseTable(address, "moments").read().height == before == 1
    assert DatabaseTable(address, "moments").read().height == 2
