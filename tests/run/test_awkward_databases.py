"""Databases as they are really kept are read, and lose no table."""

import json
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from running import QUICK, autofs, fit

from autofs.problem.database_keys import keys_of
from autofs.problem.foreign_keys import with_foreign_keys
from autofs.recipe.schema import Data
from autofs.table.io.connections import one_snapshot
from autofs.table.io.databases import DatabaseTable


def related(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    data = Data(database=str(path), table="labels", target="y", related="auto")
    return with_foreign_keys(data, DatabaseTable(str(path), "labels").read()).tables


def test_each_of_three_keys_to_one_table_has_its_path_under_a_plain_name(tmp_path):
    script = """
        CREATE TABLE people(id PRIMARY KEY, age); INSERT INTO people VALUES (1, 30);
        CREATE TABLE calls(person REFERENCES people, length); INSERT INTO calls VALUES (1, 5);
        CREATE TABLE labels(buyer REFERENCES people, seller REFERENCES people, agent REFERENCES people, y);
        INSERT INTO labels VALUES (1, 1, 1, 0);
    """
    tables = related(tmp_path / "d", script)
    calls = {name: one.keys for name, one in tables.items() if one.table == "calls"}
    assert calls == {f"calls_by_person_of_{role}": {role: "person"} for role in ("buyer", "seller", "agent")}


def test_a_key_in_another_letter_case_and_a_broken_view_do_no_harm(tmp_path):
    script = """
        CREATE TABLE customers(id PRIMARY KEY, age); INSERT INTO customers VALUES (1, 30);
        CREATE TABLE labels(customer REFERENCES Customers(ID), y); INSERT INTO labels VALUES (1, 0);
        CREATE TABLE gone(a); CREATE VIEW broken AS SELECT a FROM gone; DROP TABLE gone;
    """
    assert related(tmp_path / "d", script)["customers"].keys == {"customer": "id"}


def test_duckdbs_types_that_polars_lacks_are_text(tmp_path):
    with duckdb.connect(path := str(tmp_path / "d.duckdb")) as connection:
        connection.execute(
            "CREATE TABLE t AS SELECT [INTERVAL 1 DAY] AS spans, union_value(number := 2) AS either"
        )
    assert DatabaseTable(path, "t").read().row(0) == ("[1 day]", "2")


def test_infinite_dates_are_missing_and_styles_do_not_matter(postgres):
    postgres.execute("""
        CREATE TABLE styled AS
        SELECT * FROM (VALUES (DATE '2024-03-01', INTERVAL '2 days'), ('infinity', NULL)) t(a, b);
        CREATE ROLE stylish LOGIN SUPERUSER; ALTER ROLE stylish SET IntervalStyle = iso_8601;
        ALTER ROLE stylish SET DateStyle = German
    """)
    rows = DatabaseTable(f"postgresql:///postgres?user=stylish&host={postgres.info.host}", "styled").read()
    assert rows.equals(pl.DataFrame({"a": [date(2024, 3, 1), None], "b": [timedelta(days=2), None]}))


def test_a_table_that_the_user_may_not_read_is_left_out_and_named(postgres, caplog):
    postgres.execute("""
        CREATE SCHEMA firm; CREATE ROLE clerk LOGIN; GRANT USAGE ON SCHEMA firm TO clerk;
        CREATE TABLE firm.people(id int PRIMARY KEY); CREATE TABLE firm.pay(person int REFERENCES firm.people);
        CREATE TABLE firm.visits(person int REFERENCES firm.people);
        CREATE TABLE firm.labels(person int REFERENCES firm.people, y int);
        INSERT INTO firm.people VALUES (1); INSERT INTO firm.pay VALUES (1); INSERT INTO firm.visits VALUES (1);
        INSERT INTO firm.labels VALUES (1, 0); GRANT SELECT ON firm.people, firm.visits, firm.labels TO clerk
    """)
    address = f"postgresql:///postgres?user=clerk&host={postgres.info.host}"
    data = Data(database=address, table="firm.labels", target="y", related="auto")
    with one_snapshot(address):
        tables = with_foreign_keys(data, DatabaseTable(address, "firm.labels").read()).tables
    assert sorted(tables) == ["people", "visits"] and "'firm.pay' is left out" in caplog.text


@pytest.mark.parametrize("read_only", [False, True])
def test_a_duckdb_file_that_this_process_has_open_is_read(tmp_path, read_only):
    with duckdb.connect(path := str(tmp_path / "d.duckdb")) as connection:
        connection.execute("CREATE TABLE t AS SELECT 7 AS a")
    with duckdb.connect(path, read_only=read_only) as notebook:
        assert DatabaseTable(path, "t").read().rows() == notebook.execute("FROM t").fetchall() == [(7,)]


def test_a_table_six_steps_away_is_joined(tmp_path):
    chain = "".join(
        f"CREATE TABLE t{n}(id PRIMARY KEY, up REFERENCES t{n + 1}); INSERT INTO t{n} VALUES (1, 1);"
        for n in range(6)
    )
    script = f"{chain} CREATE TABLE labels(first REFERENCES t0, y); INSERT INTO labels VALUES (1, 0);"
    assert related(tmp_path / "d", script)["t5"].to == "t4"


@pytest.fixture
def folder(tmp_path):
    """Files with no keys. Only values tell what a host and a buyer are. Words and weeks refer to nothing."""
    random, place = np.random.default_rng(0), tmp_path / "tables"
    place.mkdir()
    size, who = random.normal(size=300), random.integers(0, 300, 900)
    companies = pl.DataFrame(
        {"id": range(300), "size": size, "country": random.choice(["de", "fr", "it"], 300)}
    )
    companies.write_csv(place / "Companies.csv", separator=";")
    pl.DataFrame({"code": ["de", "fr", "it"], "tax": [19, 20, 22]}).write_parquet(place / "countries.parquet")
    deals = {
        "deal_id": range(900),
        "companyId": who,
        "host_id": who[::-1],
        "word_id": who % 40,
        "week_no": who % 30,
        "buyer": who,
    }
    pl.DataFrame(deals).write_csv(place / "deals.csv")
    pl.DataFrame({"company_id": range(300), "y": size + 0.2 * random.normal(size=300)}).write_csv(
        place / "labels.csv"
    )
    (place / "README.md").write_text("No table.")
    return place


def test_joins_are_proposed_from_names_and_values_and_inspect_shows_them(folder):
    found = {(key.table, *key.columns, key.parent, *key.theirs) for key in keys_of(str(folder))}
    assert found == {
        ("Companies", "country", "countries", "code"),
        ("deals", "companyId", "Companies", "id"),
        ("deals", "host_id", "Companies", "id"),
        ("deals", "buyer", "Companies", "id"),
        ("labels", "company_id", "Companies", "id"),
    }
    shown = autofs("inspect", folder).out
    assert shown.count("proposed") == 5 and "900" in shown


def test_a_folder_serves_as_a_database(folder, tmp_path):
    flags = [
        "--set",
        f"data.database={folder}",
        "--set",
        "data.related=auto",
        "--use",
        "related",
        "--trials",
        "2",
    ]
    summary = fit(
        folder / "labels.csv",
        tmp_path / "run",
        *flags,
        *QUICK,
        "--set",
        "representations.related.max_features=5",
    )
    assert summary["verdict"] == "better" and "Companies.size" in [
        one["formula"] for one in summary["features"]
    ]
    assert not any("labels" in one["formula"] for one in summary["features"])
    ran = autofs(
        "predict", tmp_path / "run", folder / "labels.csv", "--database", folder, "--out", tmp_path / "p.csv"
    )
    assert ran.code == 0, ran.err


def test_inspect_shows_a_databases_tables_and_keys(tmp_path):
    with duckdb.connect(path := str(tmp_path / "shop.duckdb")) as connection:
        connection.execute(
            "CREATE TABLE a(id INT PRIMARY KEY); INSERT INTO a VALUES (1); CREATE TABLE b(x INT REFERENCES a)"
        )
    found = json.loads(autofs("inspect", path, "--json").out)
    assert found["tables"][0] == {"name": "a", "rows": 1, "columns": ["id"], "key": ["id"]}
    assert found["joins"] == [
        {"table": "b", "columns": ["x"], "parent": "a", "theirs": ["id"], "declared": True}
    ]


def test_keys_that_suit_two_tables_are_not_guessed_and_initials_do_not_hide_a_name(tmp_path, caplog):
    ids = np.arange(1, 21)
    tables = {
        "teams": {"id": ids},
        "halls": {"id": ids},
        "games": {"home_id": np.tile(ids, 2)},
        "customer": {"c_custkey": ids + 100},
        "orders": {"o_orderkey": ids + 200, "o_custkey": ids // 2 + 101, "parent_id": ids // 2 + 201},
    }
    for name, columns in tables.items():
        pl.DataFrame(columns).write_parquet(tmp_path / f"{name}.parquet")
    found = {(key.table, *key.columns, key.parent) for key in keys_of(str(tmp_path))}
    assert found == {("orders", "o_custkey", "customer"), ("orders", "parent_id", "orders")}
    assert "'home_id' may refer to" in caplog.text
