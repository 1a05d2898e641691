"""PostgreSQL's SQL."""

from __future__ import annotations

from typing import ClassVar

from autofs.export.dialects.base import Family
from autofs.export.dialects.parsing import EPOCH, ParsingDialect


class PostgreSQL(ParsingDialect):
    key, title = "postgres", "PostgreSQL"
    sliding_type = "NUMERIC"
    name_bytes = 63
    most_columns = 1664
    fence = " OFFSET 0"
    position = "strpos"
    bytewise = ' COLLATE "C"'
    _types: ClassVar = {
        "float": ("double precision",),
        "single": ("real",),
        "integer": ("smallint", "integer", "bigint"),
        "decimal": ("numeric",),
        "time": ("date", "timestamp without time zone"),
        "interval": ("interval",),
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
        return f"CASE {single} ELSE CAST({text} AS {self.double}) END"

    def as_iso(self, column: str) -> str:
        # A cast would follow the session's DateStyle.
        return f"(to_jsonb({column}) #>> '{{}}')"

    def read_double(self, digits: str) -> str:
        # A cast that is out of range is an error, so the size is looked at first.
        size = f"abs(CAST({digits} AS NUMERIC))"
        return (
            f"CASE WHEN {digits} ~ '[eE][-+]?[0-9]{{5}}' THEN NULL WHEN {size} < 5e-324 THEN 0 "
            f"WHEN {size} <= 1.7976931348623157e308 THEN CAST({digits} AS {self.double}) END"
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

    def microseconds(self, start: str | None, end: str) -> str:
        return f"extract(epoch FROM {end} - {start or EPOCH}) * 1000000"

    def interval(self, microseconds: str) -> str:
        return f"{microseconds} * INTERVAL '1 microsecond'"

    def each_between(self, low: str, high: str) -> str:
        return f"generate_series({low}, {high})"

    def same(self, a: str, b: str, filler: str) -> str:
        # IS NOT DISTINCT FROM would compare every row with every key.
        return f"coalesce({a}, {filler}) = coalesce({b}, {filler}) AND ({a} IS NULL) = ({b} IS NULL)"


def _escaped(character: str) -> str:
    code = ord(character)
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"
