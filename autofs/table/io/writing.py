"""Writing scores into a database. It is the only code that opens one for writing."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import polars as pl

from autofs.errors import UserError
from autofs.table.io.addresses import TABLE_ENDINGS
from autofs.table.io.connections import connected
from autofs.table.io.databases import MARK, own_tables, quoted_name, tables_in

_STAGED = "autofs_new_rows"
_POSTGRES_NAME_BYTES = 63
_TYPES = {pl.String: "TEXT", pl.Boolean: "BOOLEAN", pl.Date: "DATE", pl.Datetime: "TIMESTAMP"}


def write_rows(address: str, name: str, rows: pl.DataFrame, time: str | None) -> int:
    """In one transaction, in place of the table's rows that have any of these times. With no ``time``, of all.

    Gives the number of those.
    """
    with _transaction(address) as (engine, connection):
        table, is_new = _own_table(address, name, engine, connection)
        if engine == "postgres" and (
            long := [one for one in (*table, *rows.columns) if len(one.encode()) > _POSTGRES_NAME_BYTES]
        ):
            raise UserError(
                f"PostgreSQL would cut the name {long[0]!r} to {_POSTGRES_NAME_BYTES} bytes. Shorten it."
            )
        columns = {name: f"{quoted_name(name)} {_type(dtype)}" for name, dtype in rows.schema.items()}
        target, declared, names = (
            quoted_name(*table),
            ", ".join(columns.values()),
            ", ".join(map(quoted_name, columns)),
        )
        if is_new:
            connection.execute(f"CREATE TABLE {target} (/* {MARK} */ {declared})")
            if engine != "sqlite":
                connection.execute(f"COMMENT ON TABLE {target} IS '{MARK}'")
        elif engine == "postgres":
            # Two jobs at once would each miss the other's rows. Readers go on.
            connection.execute(f"LOCK TABLE {target} IN EXCLUSIVE MODE")
        same = str if engine == "postgres" else str.casefold
        present = {
            same(column[0]) for column in connection.execute(f"SELECT * FROM {target} LIMIT 0").description
        }
        for column in (column for name, column in columns.items() if same(name) not in present):
            connection.execute(f"ALTER TABLE {target} ADD COLUMN {column}")
        connection.execute(f"CREATE TEMPORARY TABLE {_STAGED} ({declared})")
        _stage(engine, connection, rows)
        replaced = (
            f" WHERE {quoted_name(time)} IN (SELECT {quoted_name(time)} FROM {_STAGED})" if time else ""
        )
        if time and rows.get_column(time).has_nulls():
            replaced += f" OR {quoted_name(time)} IS NULL"
        ((old,),) = connection.execute(f"SELECT count(*) FROM {target}{replaced}").fetchall()
        connection.execute(f"DELETE FROM {target}{replaced}")
        connection.execute(f"INSERT INTO {target} ({names}) SELECT {names} FROM {_STAGED}")
    return int(old)


def check_writable(address: str, name: str) -> None:
    """Before the rows are computed."""
    with connected(address) as (engine, connection):
        _own_table(address, name, engine, connection)


def _own_table(address: str, name: str, engine: str, connection: Any) -> tuple[list[str], bool]:
    """Its name in parts, and whether it has yet to be made."""
    if (
        engine == "folder"
        or not name.strip()
        or name.casefold() == _STAGED
        or name.lower().endswith((*TABLE_ENDINGS,))
    ):
        raise UserError(
            "--into takes the name of a table in DuckDB, SQLite or PostgreSQL. For a file, use --out."
        )
    tables, own = tables_in(engine, connection), own_tables(engine, connection)
    schema, _, rest = name.partition(".")
    query = "SELECT schema_name, schema_name = current_schema() FROM information_schema.schemata"
    schemas = {} if engine == "sqlite" else dict(connection.execute(query).fetchall())
    parts = [name] if not (rest and schema in schemas) else [rest] if schemas[schema] else [schema, rest]
    alike = [one for one in tables if one.casefold() in (name.casefold(), ".".join(parts).casefold())]
    for other in (one for one in alike if one not in own):
        raise UserError(f"{address} has a table {other!r} that autofs did not make. Name another for --into.")
    return (tables[alike[0]], False) if alike else (parts, True)


@contextmanager
def _transaction(address: str) -> Iterator[tuple[str, Any]]:
    with connected(address) as (engine, _):
        driver: Any = (
            sqlite3 if engine == "sqlite" else __import__("psycopg" if engine == "postgres" else "duckdb")
        )
    settings: dict[str, dict[str, Any]] = {
        "sqlite": {"isolation_level": None, "timeout": 30},
        "postgres": {"autocommit": True, "connect_timeout": 20},
    }
    try:
        with closing(driver.connect(address, **settings.get(engine, {}))) as connection:
            connection.execute("BEGIN IMMEDIATE" if engine == "sqlite" else "BEGIN")
            yield engine, connection
            connection.execute("COMMIT")
    except driver.Error as error:
        reason = " ".join(str(error).split())[:300]
        raise UserError(f"The database {address} cannot be written to, and is as it was: {reason}.") from None


def _type(dtype: Any) -> str:
    if getattr(dtype, "time_zone", None):
        return "TIMESTAMPTZ"
    if dtype.is_decimal():
        return f"DECIMAL({dtype.precision}, {dtype.scale})"
    return (
        "BIGINT"
        if dtype.is_integer()
        else "DOUBLE PRECISION"
        if dtype.is_float()
        else _TYPES.get(dtype.base_type(), "TEXT")
    )


def _stage(engine: str, connection: Any, rows: pl.DataFrame) -> None:
    rows = pl.DataFrame({str(at): column for at, column in enumerate(rows)})
    if engine == "duckdb":
        connection.from_arrow(rows.to_arrow()).insert_into(_STAGED)
    elif engine == "postgres":
        with connection.cursor().copy(f"COPY {_STAGED} FROM STDIN (FORMAT csv)") as copy:
            for some in rows.iter_slices(100_000):
                copy.write(some.write_csv(include_header=False))
    else:
        rows = rows.with_columns(
            pl.selectors.datetime().dt.to_string("%Y-%m-%d %H:%M:%S%.f"),
            (pl.selectors.date() | pl.selectors.decimal()).cast(pl.String),
        )
        connection.executemany(
            f"INSERT INTO {_STAGED} VALUES ({', '.join('?' * rows.width)})", rows.iter_rows()
        )
