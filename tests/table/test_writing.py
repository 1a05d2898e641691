"""Writing scores into each kind of database."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime

import duckdb
import polars as pl
import pytest

from autofs.errors import UserError
from autofs.table.io.databases import DatabaseTable, table_names
from autofs.table.io.writing import write_rows

NAME, KEY = 'it\'s "%s"; DROP TABLE mine --', 'the "key"'
# Dies once the old rows are deleted and the new ones are in, just before the commit.
KILLED = """
import contextlib, datetime, os, sys
import polars as pl
from autofs.table.io import writing

whole = writing._transaction

@contextlib.contextmanager
def dying(address):
    with whole(address) as opened:
        yield opened
        os.kill(os.getpid(), 9)

writing._transaction = dying
writing.write_rows(*sys.argv[1:], pl.DataFrame({"cutoff": [datetime.datetime(2024, 1, 1)], "new": 1}), "cutoff")
"""


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def address(request, tmp_path):
    if request.param == "postgres":
        server = request.getfixturevalue("postgres")
        server.execute("CREATE DATABASE written")
        address, driver = (
            f"postgresql:///written?user=autofs&host={server.info.host}",
            pytest.importorskip("psycopg"),
        )
    else:
        address, driver = str(tmp_path / "shop.db"), duckdb if request.param == "duckdb" else sqlite3
    with closing(driver.connect(address)) as connection:
        connection.execute("CREATE TABLE mine AS SELECT 7 AS x")
        connection.commit()
    return address


def scores(day, score, **more):
    return pl.DataFrame(
        {KEY: ["o'clock", "", None], "cutoff": datetime(2024, 1, day), "score": score, **more}
    )


def test_a_write_replaces_only_its_own_cutoff_and_only_if_it_ends(address):
    def stored():
        return DatabaseTable(address, NAME).read().sort("score", maintain_order=True)

    for rows in (scores(1, 0.1), scores(8, 0.2), scores(8, 0.3, reason='a "b", c\n')):
        write_rows(address, NAME, rows, "cutoff")
    assert stored()["score"].to_list() == [0.1] * 3 + [0.3] * 3
    assert stored()["reason"].to_list() == [None] * 3 + ['a "b", c\n'] * 3
    assert {*stored()[KEY]} == {"o'clock", "", None}
    before = stored()
    assert subprocess.run([sys.executable, "-c", KILLED, address, NAME]).returncode == -signal.SIGKILL
    assert stored().equals(before)
    with pytest.raises(UserError, match="'mine' that autofs did not make"):
        write_rows(address, "MINE", scores(1, 0.5), "cutoff")
    assert DatabaseTable(address, "mine").read().rows() == [(7,)] and table_names(address) == ["mine"]
    write_rows(address, NAME, scores(1, 0.5), None)
    assert stored().height == 3
