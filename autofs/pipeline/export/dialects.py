"""Where DuckDB's SQL and PostgreSQL's differ. In both, users' text is written so that it stays text."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import datetime
from typing import ClassVar, Literal

DOUBLE = "DOUBLE PRECISION"
Family = Literal["float", "single", "integer", "time"]


def number(value: float) -> str:
    """A literal with an exponent, which neither engine takes for an integer or rounds as a decimal."""
    return repr(value) if "e" in repr(value) else f"{value!r}e0"


class Dialect(ABC):
    title: ClassVar[str]
    # The most bytes in a name and columns in a row, where there is a limit.
    name_bytes: ClassVar[int | None] = None
    most_columns: ClassVar[int | None] = None
    # Ends a step, so that the planner does not copy its expressions into each later use of them.
    fence: ClassVar[str] = ""
    # Follows a text, so that it is ordered by its bytes.
    bytewise: ClassVar[str] = ""
    _types: ClassVar[dict[Family, tuple[str, ...]]]

    def literal(self, value: float | str | datetime | None) -> str:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, datetime):
            return f"TIMESTAMP '{value.isoformat(' ')}'"
        return "NULL" if value is None else number(value)

    def among(self, text: str, options: Iterable[str]) -> str:
        return f"{text} IN ({', '.join(map(self.text, sorted(options)))})"

    def replace(self, text: str, pattern: str, by: str, every: bool = False) -> str:
        flag = ", 'g'" * every
        return f"regexp_replace({text}, {self.text(pattern)}, {self.text(by)}{flag})"

    def name(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def has_type(self, column: str, *families: Family) -> str:
        return self.among(self.type_name(column), (name for one in families for name in self._types[one]))

    def holds(self, text: str) -> bool:
        """Whether a cell can hold this text."""
        return True

    @abstractmethod
    def identity(self, name: str) -> str:
        """Two columns are one to the engine if this is the same for their names."""

    @abstractmethod
    def text(self, value: str) -> str: ...

    @abstractmethod
    def type_name(self, column: str) -> str: ...

    @abstractmethod
    def as_double(self, column: str) -> str:
        """The value of a column of a numeric type. It must compile for a column of any type."""

    @abstractmethod
    def as_iso(self, column: str) -> str:
        """A column of any type as text, with times in ISO 8601."""

    @abstractmethod
    def read_double(self, digits: str) -> str:
        """Text that is a plain number as one, with null if it is too large."""

    @abstractmethod
    def normalized(self, text: str) -> str: ...

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str: ...

    @abstractmethod
    def first_match(self, text: str, pattern: str) -> str: ...

    @abstractmethod
    def groups(self, text: str, pattern: str) -> str: ...

    @abstractmethod
    def group(self, groups: str, position: int) -> str:
        """One of ``groups``, counted from 1, with null where it took no part in a match."""

    @abstractmethod
    def microseconds(self, start: str, end: str) -> str: ...

    @abstractmethod
    def interval(self, microseconds: str) -> str: ...

    @abstractmethod
    def same(self, a: str, b: str, filler: str) -> str:
        """Equality under which null equals null, in a form that the engine can hash. Any ``filler`` will do."""


class DuckDB(Dialect):
    title = "DuckDB"
    _types: ClassVar = {
        "float": ("DOUBLE",),
        "single": ("FLOAT",),
        "integer": ("TINYINT", "SMALLINT", "INTEGER", "BIGINT"),
        "time": ("DATE", "TIMESTAMP"),
    }

    def identity(self, name: str) -> str:
        return name.encode().lower().decode()

    def text(self, value: str) -> str:
        if value.isprintable():
            return "'" + value.replace("'", "''") + "'"
        # One flat call, since a chain of || has a limit to its length.
        marked = "".join(c if c.isprintable() and c != "%" else _percent_encoded(c) for c in value)
        return f"url_decode({self.text(marked)})"

    def type_name(self, column: str) -> str:
        return f"typeof({column})"

    def as_double(self, column: str) -> str:
        return f"TRY_CAST({column} AS DOUBLE)"

    def as_iso(self, column: str) -> str:
        return f"CAST({column} AS TEXT)"

    def read_double(self, digits: str) -> str:
        return f"TRY_CAST({digits} AS DOUBLE)"

    def normalized(self, text: str) -> str:
        return f"nfc_normalize({text})"

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {self.text(pattern)})"

    def first_match(self, text: str, pattern: str) -> str:
        return f"nullif(regexp_extract({text}, {self.text(pattern)}), '')"

    def groups(self, text: str, pattern: str) -> str:
        names = [f"g{position + 1}" for position in range(re.compile(pattern).groups)]
        return f"regexp_extract({text}, {self.text(pattern)}, {names})"

    def group(self, groups: str, position: int) -> str:
        return f"nullif({groups}['g{position}'], '')"

    def microseconds(self, start: str, end: str) -> str:
        return f"epoch_us({end}) - epoch_us({start})"

    def interval(self, microseconds: str) -> str:
        return f"to_microseconds({microseconds})"

    def same(self, a: str, b: str, filler: str) -> str:
        return f"{a} IS NOT DISTINCT FROM {b}"


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    name_bytes = 63
    most_columns = 1664
    fence = " OFFSET 0"
    bytewise = ' COLLATE "C"'
    _types: ClassVar = {
        "float": ("double precision",),
        "single": ("real",),
        "integer": ("smallint", "integer", "bigint"),
        "time": ("date", "timestamp without time zone"),
    }

    def identity(self, name: str) -> str:
        return name.encode()[: self.name_bytes].decode(errors="ignore")

    def holds(self, text: str) -> bool:
        return "\0" not in text

    def text(self, value: str) -> str:
        quoted = value.replace("\0", "").replace("'", "''")
        if quoted.isprintable() and "\\" not in quoted:
            return f"'{quoted}'"
        # A backslash in a plain literal means what the server's settings say. In this form it has one meaning.
        return (
            "E'" + "".join(c if c.isprintable() else _escaped(c) for c in quoted.replace("\\", "\\\\")) + "'"
        )

    def type_name(self, column: str) -> str:
        return f"pg_typeof({column})"

    def has_type(self, column: str, *families: Family) -> str:
        names = ",".join(name for family in families for name in self._types[family])
        return f"{self.type_name(column)} = ANY (CAST('{{{names}}}' AS regtype[]))"

    def as_double(self, column: str) -> str:
        text = f"CAST({column} AS TEXT)"
        single = f"WHEN {self.has_type(column, 'single')} THEN CAST({text} AS REAL)"
        return f"CASE {single} ELSE CAST({text} AS {DOUBLE}) END"

    def as_iso(self, column: str) -> str:
        # A cast would follow the session's DateStyle.
        return f"(to_jsonb({column}) #>> '{{}}')"

    def read_double(self, digits: str) -> str:
        # A cast that is out of range is an error, so the size is looked at first.
        size = f"abs(CAST({digits} AS NUMERIC))"
        return (
            f"CASE WHEN {digits} ~ '[eE][-+]?[0-9]{{5}}' THEN NULL WHEN {size} < 5e-324 THEN 0 "
            f"WHEN {size} <= 1.7976931348623157e308 THEN CAST({digits} AS {DOUBLE}) END"
        )

    def normalized(self, text: str) -> str:
        return f"normalize({text}, NFC)"

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} ~ {self.text(pattern)}"

    def first_match(self, text: str, pattern: str) -> str:
        return f"substring({text} FROM {self.text(pattern)})"

    def groups(self, text: str, pattern: str) -> str:
        return f"regexp_match({text}, {self.text(pattern)})"

    def group(self, groups: str, position: int) -> str:
        return f"{groups}[{position}]"

    def microseconds(self, start: str, end: str) -> str:
        return f"extract(epoch FROM {end} - {start}) * 1000000"

    def interval(self, microseconds: str) -> str:
        return f"{microseconds} * INTERVAL '1 microsecond'"

    def same(self, a: str, b: str, filler: str) -> str:
        # IS NOT DISTINCT FROM would compare every row with every key.
        return f"coalesce({a}, {filler}) = coalesce({b}, {filler}) AND ({a} IS NULL) = ({b} IS NULL)"


def _percent_encoded(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode())


def _escaped(character: str) -> str:
    code = ord(character)
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


DIALECTS: dict[str, Dialect] = {"duckdb": DuckDB(), "postgres": PostgreSQL()}
