"""The rows and labels that a question gives, beside plain SQL."""

from datetime import datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from running import autofs

from autofs.errors import UserError
from autofs.language.parsing import parse_untyped
from autofs.problem.reading import make_dataset
from autofs.problem.source import read_rows
from autofs.recipe.loading import read_data

TARGETS = [
    ("count(orders, next {}) = 0", "(count(o.id) = 0)::int"),
    ("sum(lines.price where lines.price > 2, next {})", "coalesce(sum(price) FILTER (price > 2), 0)"),
    ("max(lines.price, next {})", "max(price)"),
    ("count(orders, next {})", "count(DISTINCT o.id)"),
]


def shop(path, seed=0, zone=None, kind="TIMESTAMP", strays=()):
    """Orders fall on whole hours, so that many lie on the very edge of a window. Some customers never order."""
    random = np.random.default_rng(seed)
    hours = random.integers(0, 24 * 120, 900) // 6 * 6
    placed = [datetime(2024, 2, 1) + timedelta(hours=int(hour)) for hour in hours]
    placed[: len(strays)] = strays
    customer = np.minimum(random.integers(0, 60, 900), hours // 30)
    orders = pl.DataFrame({"id": range(900), "customer": customer, "placed": placed})
    orders = orders.with_columns(pl.col("placed").dt.replace_time_zone(zone))
    lines = pl.DataFrame(
        {"order_id": random.integers(0, 900, 1500), "price": random.integers(1, 9, 1500) / 2}
    )
    with duckdb.connect(path) as connection:
        connection.execute(
            f"""CREATE TABLE customers (id int PRIMARY KEY, town text);
            CREATE TABLE orders (id int PRIMARY KEY, customer int REFERENCES customers, placed {kind});
            CREATE TABLE lines (order_id int REFERENCES orders, price double);
            INSERT INTO customers SELECT i, ['Ayr', 'Ely'][1 + i % 2] FROM range(70) t(i)"""
        )
        connection.from_arrow(orders.to_arrow()).insert_into("orders")
        connection.from_arrow(lines.to_arrow()).insert_into("lines")
    return str(path)


def asked(address, target="count(orders, next 7d) = 0", **fields):
    return read_rows(read_data({"database": address, "entity": "customers", "target": target, **fields}, ()))


@pytest.mark.parametrize(
    ("seed", "zone", "kind"),
    [
        (0, None, "TIMESTAMP"),
        (1, "Europe/Berlin", "TIMESTAMPTZ"),
        (2, None, "DATE"),
        (3, "America/New_York", "TIMESTAMPTZ"),
        (4, "UTC", "TIMESTAMPTZ"),
    ],
)
def test_the_labels_are_those_of_plain_sql_and_share_no_event_with_the_features(seed, zone, kind, tmp_path):
    address, random = shop(tmp_path / "shop.duckdb", seed, zone, kind), np.random.default_rng(seed)
    hours = int(random.integers(2, 20)) * (24 if seed % 3 or kind == "DATE" else 6)
    target, sql = TARGETS[seed % len(TARGETS)]
    fields = {"where": "town = 'Ayr' or count(orders, last 9d) > 0", "zone": None if zone == "UTC" else zone}
    data, rows = asked(
        address, target.format(f"{hours // 24}d" if hours % 24 == 0 else f"{hours}h"), **fields
    )
    local = f"timezone('{zone}', placed)" if zone else "placed::timestamp"
    with duckdb.connect(address, read_only=True) as connection:
        connection.register("cutoffs", rows.select("cutoff").unique().to_arrow())
        expected = connection.sql(
            f"""WITH o AS (SELECT id, customer, {local} AS t FROM orders),
            asked AS (SELECT c.id, cutoff FROM customers c JOIN o ON customer = c.id JOIN cutoffs ON t < cutoff
                GROUP BY c.id, cutoff, town HAVING town = 'Ayr' OR max(t) >= cutoff - INTERVAL 9 DAY)
            SELECT asked.id, cutoff, ({sql})::double AS y,
                (SELECT count(*) FROM o WHERE customer = asked.id AND t < cutoff)::double AS before
            FROM asked LEFT JOIN o ON customer = asked.id AND t >= cutoff AND t < cutoff + INTERVAL {hours} HOUR
            LEFT JOIN lines ON order_id = o.id GROUP BY 1, 2 ORDER BY 2, 1"""
        ).pl()
        ((last,),) = connection.sql(f"SELECT max({local}) FROM orders").fetchall()
    dataset, counted = make_dataset(data, rows), parse_untyped("count(orders)")
    found = rows.rename({data.target: "y"}).with_columns(
        before=dataset.sources.values(dataset.table.frame, [counted])[counted]
    )
    assert_frame_equal(found, expected, check_dtypes=False)
    assert rows["cutoff"].n_unique() > 4 and rows["cutoff"].max() + timedelta(hours=hours) <= last
    assert dataset.splitter.gap == hours * 3600


def test_mistyped_times_do_not_make_unfinished_windows_look_finished(tmp_path):
    strays = [datetime(1970, 1, 1), datetime(2025, 5, 1), datetime(9999, 12, 31)]
    cutoffs = asked(shop(tmp_path / "shop.duckdb", strays=strays), every="1w")[1]["cutoff"]
    assert (cutoffs.min(), cutoffs.max()) == (datetime(2024, 2, 12), datetime(2024, 5, 20))
    earlier = asked(str(tmp_path / "shop.duckdb"), every="1w", as_of="2024-04-14")[1]["cutoff"]
    assert earlier.max() == datetime(2024, 4, 1)


def test_an_entity_with_a_time_of_its_own_is_asked_about_from_then_on(tmp_path):
    with duckdb.connect(address := shop(tmp_path / "shop.duckdb")) as connection:
        connection.execute("ALTER TABLE customers ADD COLUMN joined TIMESTAMP DEFAULT '2024-01-01 12:00'")
        connection.execute("UPDATE customers SET joined = '2024-04-02 12:00' WHERE id = 69")
    first = asked(address, every="1w")[1].group_by("id").agg(pl.col("cutoff").min())
    assert dict(first.filter(pl.col("id") >= 68).rows()) == {
        68: datetime(2024, 2, 12),
        69: datetime(2024, 4, 8),
    }


def test_columns_that_sum_up_the_events_of_today_are_not_read(tmp_path, caplog):
    with duckdb.connect(address := shop(tmp_path / "shop.duckdb")) as connection:
        own = "FROM orders WHERE customer = customers.id"
        connection.execute(
            f"""ALTER TABLE customers ADD COLUMN bought int; ALTER TABLE customers ADD COLUMN status text;
            UPDATE customers SET bought = (SELECT count(*) {own}),
            status = (SELECT if(max(placed) > '2024-05-25', 'active', 'gone') {own})"""
        )
    assert asked(address)[0].tables["customers"].drop == ["bought", "status"] and "'bought'" in caplog.text
    assert asked(address, allow=["customers.status"])[0].tables["customers"].drop == ["bought"]


def test_where_most_entities_have_no_event_all_are_asked_about(tmp_path):
    with duckdb.connect(address := shop(tmp_path / "shop.duckdb")) as connection:
        connection.execute("INSERT INTO customers SELECT i, 'Ayr' FROM range(70, 200) t(i)")
    assert {*asked(address, every="1w")[1]["cutoff"].value_counts()["count"]} == {200}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    return shop(tmp_path_factory.mktemp("asked") / "shop.duckdb")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"target": "count(orders, last 7d) = 0"}, "has no next"),
        ({"where": "count(orders, next 7d) > 0"}, "where has a next"),
        (
            {"target": "count(orders, next 200d) = 0"},
            "200d is longer than the data, which runs from 2024-02-01",
        ),
        ({"target": "count(orders, next 70d) = 0"}, "must be finished before"),
        ({"target": "count(orders, next 3)"}, "one length of time"),
        ({"target": "count(orders, next 1mo)"}, "one length of time"),
        ({"target": "time_since_first(orders, next 7d)"}, "time_since_first looks back"),
        ({"target": "count(orders where age(orders) < 3, next 7d)"}, "age looks back"),
        ({"target": "max(count(lines, next 2d))"}, "stands in no other"),
        ({"target": "count(order, next 7d)"}, "no related table 'order'.*orders"),
        ({"target": "count(orders, next 7d) < 0"}, "the same in all"),
        ({"where": "town = 'Rome'"}, "No row of 'customers' meets"),
        ({"entity": "customer"}, "no table 'customer'.*customers"),
        ({"every": "1s"}, "the limit is"),
        ({"every": "soon"}, "write it as"),
        ({"as_of": "3/10/2024"}, "Write it as 2011-10-03"),
    ],
)
def test_a_question_that_cannot_be_asked_gets_one_message(address, fields, message):
    with pytest.raises(UserError, match=message):
        asked(address, **fields)


def test_inspect_shows_each_cutoff_and_no_feature_may_look_ahead(address, tmp_path):
    question = ["--entity", "customers", "--target", "count(orders, next 7d) = 0", "--set", "data.every=2w"]
    rows = asked(address, every="2w")[1]
    first = rows.filter(pl.col("cutoff") == pl.col("cutoff").min())
    line = f"{first['cutoff'][0].date()} {first.height} {first[:, -1].mean():.1%}"
    assert line in " ".join(autofs("inspect", address, *question).out.split())
    leak = autofs("fit", address, *question, "--set", "features.x=count(orders, next 1d)", "--out", tmp_path)
    assert leak.code == 2 and "next reads the future" in leak.err
    assert "--entity" in autofs("fit", address, "--target", "count(orders, next 7d)").err
