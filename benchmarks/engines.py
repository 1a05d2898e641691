"""Running exported code for real: in DuckDB, SQLite, a throwaway PostgreSQL, a local Spark and Python."""

from __future__ import annotations

import os
import shutil
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import duckdb
import numpy as np
import polars as pl

_POSTGRES_TYPES = {
    pl.Float64: "double precision",
    pl.Float32: "real",
    pl.Int64: "bigint",
    pl.Int32: "integer",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Time: "time",
    pl.Decimal: "numeric",
    pl.Datetime: "timestamp",
}


def postgres_programs() -> Path | None:
    """The folder of PostgreSQL's server programs, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


@contextmanager
def postgres() -> Iterator[Any]:
    """A connection to a new server that listens only on a socket in a temporary folder."""
    import psycopg

    programs = postgres_programs()
    assert programs is not None, "PostgreSQL is not installed"
    # The server refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program: str, *arguments: str) -> None:
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "autofs", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-c listen_addresses='' -k {folder} -c fsync=off")
        try:
            with psycopg.connect(
                host=folder, user="autofs", dbname="postgres", autocommit=True
            ) as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "-w", "-m", "immediate")


def load_into_postgres(connection: Any, rows: pl.DataFrame, name: str = "input") -> None:
    from psycopg import sql

    def declared(name: str, dtype: Any) -> sql.Composed:
        kind = (
            "timestamptz"
            if getattr(dtype, "time_zone", None)
            else _POSTGRES_TYPES.get(dtype.base_type(), "text")
        )
        return sql.SQL("{} {}").format(sql.Identifier(name), sql.SQL(kind))

    columns = sql.SQL(", ").join(declared(*column) for column in rows.schema.items())
    view, table = sql.Identifier(name), sql.Identifier(f"loaded_{name}")
    connection.execute(
        sql.SQL("SET client_min_messages = warning; DROP TABLE IF EXISTS {} CASCADE").format(table)
    )
    connection.execute(sql.SQL("CREATE TABLE {} (loaded_row integer, {})").format(table, columns))
    with connection.cursor().copy(sql.SQL("COPY {} FROM STDIN").format(table)) as copy:
        for number, row in enumerate(rows.iter_rows()):
            copy.write_row((number, *row))
    # A table keeps its rows in no particular order.
    connection.execute(sql.SQL("CREATE VIEW {} AS SELECT * FROM {} ORDER BY loaded_row").format(view, table))


def in_postgres(
    connection: Any, query: str, rows: pl.DataFrame, related: Mapping[str, pl.DataFrame] = {}
) -> pl.DataFrame:
    for name, frame in {"input": rows, **related}.items():
        load_into_postgres(connection, frame, name)
    return _fetched(connection.execute(query))


def _fetched(cursor: Any) -> pl.DataFrame:
    names = [column[0] for column in cursor.description]
    return pl.DataFrame(cursor.fetchall(), schema=names, orient="row", infer_schema_length=None)


def in_duckdb(
    query: str, rows: pl.DataFrame | Path, related: Mapping[str, pl.DataFrame] = {}
) -> pl.DataFrame:
    """A file is loaded as DuckDB sees fit."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with duckdb.connect(config={**offline}) as connection, tempfile.TemporaryDirectory() as folder:
        if isinstance(rows, pl.DataFrame):
            rows.write_parquet(file := Path(folder, "rows.parquet"))
            rows = file
        reader = "read_csv" if rows.suffix == ".csv" else "read_parquet"
        connection.execute(f"CREATE TABLE input AS FROM {reader}(?)", [str(rows)])
        for name, frame in related.items():
            connection.register(name, frame.to_arrow())
        return _fetched(connection.execute(query))


def in_sqlite(query: str, rows: pl.DataFrame, related: Mapping[str, pl.DataFrame] = {}) -> pl.DataFrame:
    """Times go in as ISO text, and booleans as 1 and 0. They come out so too: see ``typed_like``."""
    with closing(sqlite3.connect(":memory:")) as connection:
        for name, frame in {"input": rows, **related}.items():
            table, *columns = ('"' + one.replace('"', '""') + '"' for one in (name, *frame.columns))
            connection.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            cells = (
                [cell if isinstance(cell, int | float | str | None) else str(cell) for cell in row]
                for row in frame.iter_rows()
            )
            connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", cells)
        return _fetched(connection.execute(query))


def typed_like(found: pl.DataFrame, expected: pl.DataFrame) -> pl.DataFrame:
    """SQLite's result, with its text as times and its integers as booleans where ``expected`` has those."""

    def typed(column: pl.Series, dtype: Any) -> pl.Series:
        if (column.dtype, dtype) == (pl.String, pl.Datetime):
            return column.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us")
        return column.cast(dtype) if (column.dtype, dtype) == (pl.Int64, pl.Boolean) else column

    return pl.DataFrame([typed(*pair) for pair in zip(found, expected.dtypes, strict=True)])


def has_java() -> bool:
    return bool(os.environ.get("JAVA_HOME") or shutil.which("java"))


@contextmanager
def spark(settings: Mapping[str, str] = {}) -> Iterator[Any]:
    """A new session on one core, which listens only on the loopback address."""
    from pyspark.sql import SparkSession

    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, SPARK_LOCAL_IP="127.0.0.1"):
        options = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.memory": "2g",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "OFF",
            "spark.local.dir": folder,
            "spark.sql.warehouse.dir": folder,
            "spark.sql.shuffle.partitions": "1",
        }
        session = SparkSession.builder.master("local[1]").config(map={**options, **settings}).getOrCreate()
        try:
            yield session
        finally:
            session.stop()


def in_spark(
    session: Any, query: str, rows: pl.DataFrame, related: Mapping[str, pl.DataFrame] = {}
) -> pl.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        for at, (name, frame) in enumerate({"input": rows, **related}.items()):
            # Spark reads no nanoseconds.
            times = pl.selectors.datetime().dt.cast_time_unit("us")
            frame.with_columns(times).write_parquet(file := Path(folder, f"{at}.parquet"))
            session.read.parquet(str(file)).createOrReplaceTempView(f"`{name}`")
        result = session.sql(query)
        cells = [tuple(row) for row in result.collect()]
    return pl.DataFrame(cells, schema=result.columns, orient="row", infer_schema_length=None)


def in_python(module: str, rows: Any) -> Any:
    names: dict[str, Any] = {"__name__": "features"}
    exec(compile(module.encode(), "features.py", "exec", dont_inherit=True), names)
    return names["transform"](rows)


def largest_difference(found: pl.DataFrame, expected: pl.DataFrame) -> float:
    """Between numbers, relative to those above 1. Any other difference raises, and names the place."""
    assert found.shape == expected.shape, f"the shape is {found.shape}, not {expected.shape}"
    largest = 0.0
    for ours, theirs in zip(found.get_columns(), expected.get_columns(), strict=True):
        assert ours.dtype in (theirs.dtype, pl.Null), f"{theirs.name!r} is {ours.dtype}, not {theirs.dtype}"
        ours = ours.cast(theirs.dtype)
        wrong = ours.ne_missing(theirs)
        if theirs.dtype == pl.Float64:
            wrong = (ours.is_null() != theirs.is_null()) | ~ours.is_finite().fill_null(True)
            a, b = ours.fill_null(0).to_numpy(), theirs.fill_null(0).to_numpy()
            gaps = np.abs(a - b) / np.maximum(1, np.abs(b))
            wrong, largest = wrong | pl.Series(gaps > 1e-6), max(largest, float(gaps.max()))
        for row in wrong.arg_true().head(1):
            raise AssertionError(f"{theirs.name!r} is {ours[row]!r} in row {row}, not {theirs[row]!r}")
    return largest
