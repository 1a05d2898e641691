"""Opening DuckDB and SQLite files and PostgreSQL servers, all read-only.

A folder of tables' files serves as a database too.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from autofs.errors import UserError
from autofs.table.io.addresses import TABLE_ENDINGS, check_address, is_url
from autofs.table.io.reading import read_batches
from autofs.table.io.sources import signature

# The connections that ``one_snapshot`` holds open, by address.
_held: ContextVar[Mapping[str, tuple[str, Any]]] = ContextVar("held")


@contextmanager
def connected(address: str) -> Iterator[tuple[str, Any]]:
    """The engine's name and a connection. Its errors become the user's."""
    check_address(address)
    driver: Any
    connect = None
    if is_url(address):
        try:
            import psycopg as driver
        except ImportError:
            raise UserError(
                'PostgreSQL needs its driver. Install it with pip install "psycopg[binary]".'
            ) from None
        engine, settings = "postgres", {"conninfo": address, "connect_timeout": 20}
    elif (path := Path(address).absolute()).is_dir():
        yield "folder", files_in(path)
        return
    elif not path.is_file():
        raise UserError(f"There is no database at {address}. Check the path.")
    else:
        if _engine_of(path) == "sqlite":
            engine, driver, settings = (
                "sqlite",
                sqlite3,
                {"database": f"{path.as_uri()}?mode=ro", "uri": True},
            )
        elif _engine_of(path) == "duckdb":
            import duckdb as driver

            engine, settings = "duckdb", {"path": path}
            connect = _duckdb_connection
        else:
            raise UserError(f"{address} is neither a DuckDB nor a SQLite file.")
    try:
        if held := _held.get({}).get(address):
            # In PostgreSQL, a statement that fails would otherwise end the whole snapshot.
            with held[1].transaction() if engine == "postgres" else nullcontext():
                yield held
            return
        with closing((connect or driver.connect)(**settings)) as connection:
            if engine == "postgres":
                connection.read_only, connection.isolation_level = True, driver.IsolationLevel.REPEATABLE_READ
                _read_times_plainly(connection)
            elif engine == "sqlite":
                connection.execute("BEGIN")
            yield engine, connection
    except driver.Error as error:
        advice = " The password is read from PGPASSWORD." * ("password" in str(error))
        raise UserError(
            f"The database {address} cannot be read: {' '.join(str(error).split())[:300]}.{advice}"
        ) from None


def _duckdb_connection(path: object) -> Any:
    import duckdb

    try:
        # A view in the file could otherwise read other files, or the network.
        return duckdb.connect(str(path), read_only=True, config={"enable_external_access": False})
    except duckdb.ConnectionException:
        # This process has it open, as a notebook may, and all its connections must have the same settings.
        try:
            connection = duckdb.connect(str(path), read_only=True)
        except duckdb.ConnectionException:
            connection = duckdb.connect(str(path))
    return connection.execute("BEGIN TRANSACTION READ ONLY")


def _engine_of(path: Path) -> str | None:
    start = signature(path)
    return "sqlite" if start.startswith(b"SQLite format 3") else "duckdb" if start[8:12] == b"DUCK" else None


def files_in(folder: Path) -> dict[str, Path]:
    """A folder's tables, each by its file's name. A subfolder of Parquet files is one table."""
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        is_table = (
            any(path.glob("*.parquet"))
            if path.is_dir()
            else not TABLE_ENDINGS.isdisjoint(map(str.lower, path.suffixes))
        )
        if is_table and not path.name.startswith((".", "~")):
            name = path.name.partition(".")[0]
            if name in files:
                raise UserError(f"{folder} has both {files[name].name} and {path.name}. Keep one.")
            files[name] = path
    return files


def is_database(path: Path) -> bool:
    """Whether it is a DuckDB or SQLite file, or a folder of tables that are not the parts of one."""
    if path.is_dir():
        files = [file for file in files_in(path).values() if "=" not in file.name]
        return (
            len(files) > 1
            and len({tuple(next(read_batches(file, rows=1)).columns) for file in files[:20]}) > 1
        )
    return path.is_file() and _engine_of(path) is not None


def _read_times_plainly(connection: Any) -> None:
    """Whatever styles the server writes them in, and with an infinite time as a missing one."""
    from psycopg.adapt import Loader
    from psycopg.pq import Format

    connection.execute("SET DateStyle = ISO; SET IntervalStyle = postgres")
    for name in ("date", "timestamp", "timestamptz"):
        usual = connection.adapters.get_loader(connection.adapters.types[name].oid, Format.TEXT)

        class Finite(Loader):
            def __init__(self, oid: int, context: Any = None, usual: Any = usual) -> None:
                super().__init__(oid, context)
                self._usual = usual(oid, context)

            def load(self, data: Any) -> Any:
                return None if bytes(data).endswith(b"infinity") else self._usual.load(data)

        connection.adapters.register_loader(name, Finite)


@contextmanager
def one_snapshot(address: str | None) -> Iterator[None]:
    """Within it, all tables are read as they were at one moment.

    Nobody can write to a DuckDB file that is being read.
    """
    with ExitStack() as stack:
        if address is not None and (opened := stack.enter_context(connected(address)))[0] != "duckdb":
            stack.callback(_held.reset, _held.set({address: opened}))
        yield
