"""Databases as they are really kept are read, and lose no table."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta

import duckdb
import polars as pl

from autofs.problem.foreign_keys import with_foreign_keys
from autofs.recipe.schema import Data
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
