"""DuckDB's SQL."""

from __future__ import annotations

import re
from typing import ClassVar

from autofs.export.dialects.parsing import EPOCH, ParsingDialect


class DuckDB(ParsingDialect):
    key, title = "duckdb", "DuckDB"
    bounds_vary = True
    _types: ClassVar = {
        "float": ("DOUBLE",),
        "single": ("FLOAT",),
        "integer": ("TINYINT", "SMALLINT", "INTEGER", "BIGINT"),
        "decimal": ("DECIMAL",),
        "time": ("DATE", "TIMESTAMP"),
        "interval": ("INTERVAL",),
    }

    def text(self, value: str) -> str:
        if value.isprintable():
            return "'" + value.replace("'", "''") + "'"
        # One flat call, since a chain of || has a limit to its length.
        marked = "".join(c if c.isprintable() and c != "%" else _percent_encoded(c) for c in value)
        return f"url_decode({self.text(marked)})"

    def type_name(self, column: str) -> str:
        return f"split_part(typeof({column}), '(', 1)"

    def as_double(self, column: str) -> str:
        return f"TRY_CAST({column} AS DOUBLE)"

    def as_iso(self, column: str) -> str:
        return f"CAST({column} AS TEXT)"

    def as_timestamp(self, column: str) -> str:
        return f"TRY_CAST({column} AS TIMESTAMP)"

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

    def microseconds(self, start: str | None, end: str) -> str:
        return f"epoch_us({end}) - epoch_us({start or EPOCH})"

    def interval(self, microseconds: str) -> str:
        return f"to_microseconds({microseconds})"

    def each_between(self, low: str, high: str) -> str:
        return f"unnest(generate_series({low}, {high}))"

    def same(self, a: str, b: str, filler: str) -> str:
        return f"{a} IS NOT DISTINCT FROM {b}"


def _percent_encoded(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode())
