"""Spark's SQL, in a form that means the same with ANSI mode on or off, and in any time zone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import ClassVar

from autofs.export.dialects.base import Family, RegexDialect
from autofs.export.dialects.plain import PlainDialect

_FIELDS = {"year": "year", "month": "month", "day": "dayofmonth", "week": "weekofyear", "doy": "dayofyear"}
# Java's $ would also match before a line end.
_END = "(?!.)"


class Spark(PlainDialect, RegexDialect):
    key, title = "spark", "Spark"
    double = "DOUBLE"
    string = "STRING"
    row_number = "monotonically_increasing_id()"
    _types: ClassVar = {
        "float": ("double", "decimal"),
        "single": ("float",),
        "integer": ("tinyint", "smallint", "int", "bigint"),
        "time": ("timestamp", "timestamp_ntz"),
    }

    def text(self, value: str) -> str:
        # What a backslash or a doubled quote means depends on settings, and ${...} is replaced before parsing.
        if value.isprintable() and not re.search(r"['\\]|\$\{", value):
            return f"'{value}'"
        return f"CAST(X'{value.encode().hex()}' AS STRING)"

    def comment(self, lines: Sequence[str], indent: str = "") -> str:
        # After a backslash, a comment would go on in the next line.
        return super().comment(lines, indent).replace("${", "$ {").replace("\\\n", "\\.\n")

    def name(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def nameable(self, name: str) -> str:
        return re.sub(r"\$+\{", "{", super().nameable(name))

    def identity(self, name: str) -> str:
        return name.lower()

    def values_column(self, position: int) -> str:
        return f"col{position}"

    def has_type(self, column: str, *families: Family) -> str:
        names = (name for family in families for name in self._types[family])
        return self.among(f"substring_index(typeof({column}), '(', 1)", names)

    def as_double(self, column: str) -> str:
        text = f"CAST({column} AS STRING)"
        single = f"WHEN typeof({column}) = 'float' THEN try_cast({text} AS FLOAT)"
        return f"CASE {single} ELSE try_cast({text} AS DOUBLE) END"

    def read_double(self, digits: str) -> str:
        return f"try_cast({digits} AS DOUBLE)"

    def each_between(self, low: str, high: str) -> str:
        return f"explode(sequence({low}, {high}))"

    def same(self, a: str, b: str, filler: str) -> str:
        return f"{a} <=> {b}"

    def floor(self, value: str) -> str:
        # Its own gives a 64-bit integer. Doubles of this size are whole already.
        return f"CASE WHEN abs({value}) < 1e18 THEN CAST(floor({value}) AS DOUBLE) ELSE {value} END"

    def interpreted(self, value: str) -> str:
        # Spark generates no Java for zip_with, as it does for transform. That of 350 trees overflows a 2 GB heap.
        return f"zip_with(array(0), array(0), (unused_a, unused_b) -> {value})[0]"

    def stored_time(self, column: str) -> str:
        return (
            f"CASE WHEN typeof({column}) = 'timestamp' THEN unix_micros(try_cast({column} AS TIMESTAMP)) END"
        )

    def read_date(self, text: str) -> str:
        return f"unix_date(try_cast({text} AS DATE))"

    def calendar_part(self, field: str, days: str) -> str:
        return f"{_FIELDS[field]}(date_from_unix_date({days}))"

    def shown_time(self, time: str) -> str:
        return f"TIMESTAMP_NTZ '1970-01-01 00:00:00' + {time} * INTERVAL '0.000001' SECOND"

    def trimmed(self, text: str, characters: str) -> str:
        return f"btrim({text}, {self.text(characters)})"

    def matches(self, text: str, pattern: str) -> str:
        return f"rlike({text}, {self.text(pattern)})"

    def first_match(self, text: str, pattern: str) -> str:
        return f"nullif(regexp_extract({text}, {self.text(pattern)}, 0), '')"

    def replace_all(self, text: str, pattern: str, by: str) -> str:
        return f"regexp_replace({text}, {self.text(pattern)}, {self.text(by)})"

    def fits(self, text: str, pattern: str) -> str:
        wild = {"*": ".*", "?": ".", ".": "[.]"}
        regex = re.sub(r"\[.*?\]|.", lambda piece: wild.get(piece[0], piece[0]), pattern)
        return self.matches(text, f"(?s)^{regex}{_END}")

    def is_number(self, text: str) -> str:
        return self.matches(text, f"(?s)^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?{_END}")

    def without_zero_fraction(self, text: str) -> str:
        return f"regexp_replace({text}, '(?s)^(-?[0-9]+)[.,](00?|0{{4,}}){_END}', '$1')"

    def failure(self, message: str) -> str:
        return f"raise_error({message})"
