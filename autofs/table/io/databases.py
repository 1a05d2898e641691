"""The tables of a database: their names, rows and keys."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple
from uuid import uuid4

import polars as pl

from autofs.errors import UserError, nearest
from autofs.table.frames import to_frame
from autofs.table.io.connections import connected
from autofs.table.io.reading import read_batches, stacked

# Python's drivers give an object for each cell, so they are asked for few rows at a time.
_FETCHED_ROWS = 50_000
# PostgreSQL's numbers for these types.
_REAL, _JSON = 700, (114, 3802)
_POSTGRES_NAMES = """array(SELECT attname::text FROM unnest({0}) WITH ORDINALITY k(number, place)
    JOIN pg_attribute ON attrelid = {1} AND attnum = number ORDER BY place)"""
# For each engine: the schema and name of every table and view, and its foreign and primary keys.
_TABLES = {
    "duckdb": "SELECT nullif(table_schema, 'main'), table_name FROM information_schema.tables",
    "sqlite": "SELECT NULL, name FROM sqlite_master WHERE type IN ('table', 'view')",
    "postgres": """SELECT CASE WHEN NOT pg_table_is_visible(c.oid) THEN nspname END, relname
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'v', 'm', 'p', 'f') AND nspname NOT IN ('pg_catalog', 'information_schema')""",
}
# What a table that --into made carries as its comment.
MARK = "Scores written by autofs, which may replace these rows"
_OWN = {
    "duckdb": f"SELECT nullif(schema_name, 'main'), table_name FROM duckdb_tables() WHERE comment = '{MARK}'",
    "sqlite": f"{_TABLES['sqlite']} AND type = 'table' AND instr(sql, '(/* {MARK} */')",
    "postgres": f"{_TABLES['postgres']} AND obj_description(c.oid, 'pg_class') = '{MARK}'",
}
_KEYS = {
    "duckdb": """SELECT concat_ws('.', nullif(schema_name, 'main'), table_name), constraint_column_names,
        nullif(concat_ws('.', nullif(schema_name, 'main'), referenced_table), nullif(schema_name, 'main')),
        referenced_column_names FROM duckdb_constraints() WHERE constraint_type IN ('FOREIGN KEY', 'PRIMARY KEY')""",
    "postgres": f"""SELECT replace(conrelid::regclass::text, '"', ''), {_POSTGRES_NAMES.format("conkey", "conrelid")},
        CASE WHEN contype = 'f' THEN replace(confrelid::regclass::text, '"', '') END,
        {_POSTGRES_NAMES.format("confkey", "confrelid")} FROM pg_constraint
        WHERE contype IN ('f', 'p') AND conparentid = 0 AND connamespace <> 'pg_catalog'::regnamespace""",
}


class Key(NamedTuple):
    """A table's foreign key to the columns ``theirs`` of ``parent`` or, with no parent, its primary key."""

    table: str
    columns: tuple[str, ...]
    parent: str | None
    theirs: tuple[str, ...]


def table_names(address: str) -> list[str]:
    """Without those that hold a run's scores, which no feature may read."""
    with connected(address) as (engine, connection):
        return sorted(tables_in(engine, connection).keys() - own_tables(engine, connection))


def quoted_name(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def tables_in(engine: str, connection: Any, queries: Mapping[str, str] = _TABLES) -> dict[str, list[str]]:
    """Each table's name as a recipe gives it, and in parts."""
    if engine == "folder":
        return {name: [name] for name in connection}
    rows = ([part for part in row if part] for row in connection.execute(queries[engine]).fetchall())
    return {".".join(row): row for row in rows}


def own_tables(engine: str, connection: Any) -> set[str]:
    return set() if engine == "folder" else {*tables_in(engine, connection, _OWN)}


@dataclass(frozen=True)
class DatabaseTable:
    address: str
    name: str

    @contextmanager
    def _opened(self) -> Iterator[tuple[str, Any, list[str]]]:
        with connected(self.address) as (engine, connection):
            tables = tables_in(engine, connection)
            alike = [name for name in tables if name.casefold() == self.name.casefold()]
            if self.name not in tables and len(alike) != 1:
                raise UserError(f"{self.address} has no table {self.name!r}. {nearest(self.name, tables)}")
            yield engine, connection, tables.get(self.name) or tables[alike[0]]

    def batches(self, rows: int) -> Generator[pl.DataFrame, None, None]:
        """At least one batch, each of about ``rows`` rows."""
        with self._opened() as (engine, connection, parts):
            table = quoted_name(*parts)
            if engine == "folder":
                yield from read_batches(connection[parts[0]], rows=rows)
                return
            if engine == "duckdb":
                kinds = [row[:2] for row in connection.execute(f"DESCRIBE {table}").fetchall()]
                columns = (_for_arrow(*kind) for kind in kinds)
                spans = pl.nth([at for at, (_, kind) in enumerate(kinds) if kind == "INTERVAL"]).cast(
                    pl.Duration("us")
                )
                reader = connection.sql(f"SELECT {', '.join(columns)} FROM {table}").to_arrow_reader(rows)
                empty = to_frame(reader.schema.empty_table())
                frames: Iterator[pl.DataFrame] = (
                    _in_utc(to_frame(pl.DataFrame(batch)).with_columns(spans)) for batch in reader
                )
            else:
                # A named cursor leaves the rows on the server until they are fetched.
                with closing(
                    connection.cursor(*[f"autofs_{uuid4().hex}"] * (engine == "postgres"))
                ) as cursor:
                    cursor.execute(f"SELECT * FROM {table}")
                    yield from _fetched(cursor, rows)
                return
            yield next(frames, empty)
            yield from frames

    def read(self) -> pl.DataFrame:
        return stacked(list(self.batches(10**6)))

    def parts(self) -> list[str]:
        """The schema, unless it is the default one, and the name, as the database spells them."""
        with self._opened() as (_, _, parts):
            return parts

    def height(self) -> int:
        with self._opened() as (engine, connection, table):
            if engine == "folder":
                return sum(map(len, read_batches(connection[table[0]])))
            return int(connection.execute(f"SELECT count(*) FROM {quoted_name(*table)}").fetchone()[0])

    def digest(self) -> str:
        """What changes when a server's table does."""
        with self._opened() as (_, connection, table):
            query = f"SELECT count(*), sum(hashtextextended(CAST(ROW(t.*) AS text), 0)) FROM {quoted_name(*table)} AS t"
            return " ".join(map(str, connection.execute(query).fetchone()))


def _for_arrow(name: str, kind: str) -> str:
    """polars has no type for DuckDB's intervals, which travel as microseconds, nor for its infinite times.

    Unions, variants and whatever holds intervals travel as text.
    """
    column = quoted_name(name)
    if kind == "INTERVAL":
        return f"CAST(epoch({column}) * 1e6 AS BIGINT) AS {column}"
    if kind == "VARIANT" or any(part in kind for part in ("INTERVAL", "UNION(")):
        return f"CAST({column} AS TEXT) AS {column}"
    is_time = kind.startswith(("TIMESTAMP", "DATE")) and not kind.endswith("]")
    return f"CASE WHEN isfinite({column}) THEN {column} END AS {column}" if is_time else column


def _in_utc(frame: pl.DataFrame) -> pl.DataFrame:
    """A database keeps no zone with a time. The one that it gives is only a setting of the session."""
    return frame.with_columns(pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC"))


def _typed_cells(column: Sequence[Any], cells: list[Any]) -> list[Any] | pl.Series:
    """A driver gives PostgreSQL's ``real`` as the nearest short decimal, and its arrays and JSON as objects."""
    if column[1] == _REAL:
        return pl.Series(cells, dtype=pl.Float32)
    if column[1] in _JSON or isinstance(next((cell for cell in cells if cell is not None), None), list):
        return pl.Series([None if cell is None else [str(cell)] for cell in cells], dtype=pl.List(pl.String))
    return cells


def _fetched(cursor: Any, rows: int) -> Iterator[pl.DataFrame]:
    names = [column[0] for column in cursor.description]
    waiting, is_first = [pl.DataFrame(schema=names)], True
    while some := cursor.fetchmany(min(rows, _FETCHED_ROWS)):
        columns = map(_typed_cells, cursor.description, map(list, zip(*some, strict=True)))
        waiting.append(_in_utc(to_frame(dict(zip(names, columns, strict=True)))))
        if sum(map(len, waiting)) >= rows:
            yield stacked(waiting)
            waiting, is_first = waiting[:1], False
    if is_first or len(waiting) > 1:
        yield stacked(waiting)


def read_keys(address: str) -> list[Key]:
    with connected(address) as (engine, connection):
        if engine == "folder":
            return []
        if engine != "sqlite":
            rows = connection.execute(_KEYS[engine]).fetchall()
            return sorted((Key(a, tuple(b), c or None, tuple(d or ())) for a, b, c, d in rows), key=str)
        # SQLite keeps a parent's name as it was typed, and leaves out its columns if they are its primary key.
        # Views have no keys, and a broken one would raise.
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        tables = {name.casefold(): name for (name,) in names}
        query = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
        primary = {
            table: tuple(row[0] for row in connection.execute(query, [table])) for table in tables.values()
        }
        keys = [Key(table, columns, None, ()) for table, columns in primary.items() if columns]
        for table in tables.values():
            query = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq'
            for _, group in groupby(connection.execute(query, [table]), lambda row: row[0]):
                _, parents, own, theirs = zip(*group, strict=True)
                if parent := tables.get(parents[0].casefold()):
                    columns = connection.execute("SELECT name FROM pragma_table_info(?)", [parent])
                    spelt = {name.casefold(): name for (name,) in columns}
                    named = tuple(spelt.get(name.casefold(), name) for name in theirs if name)
                    keys.append(Key(table, own, parent, named or primary[parent]))
        return sorted(keys, key=str)
