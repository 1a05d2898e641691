"""SQLite's SQL. It has no regular expressions, and its parser takes only about 20 levels of nesting."""

from __future__ import annotations

import json
from collections.abc import Sequence
from decimal import Decimal
from typing import ClassVar, Literal

from autofs.export.dialects.plain import PlainDialect, remainder
from autofs.language.functions.strings import cases_of
from autofs.table.calendar.units import SECOND

# A function takes at most 127.
_ARGUMENTS = 100
_FIELDS = {"year": "%Y", "month": "%m", "day": "%d", "doy": "%j"}


class SQLite(PlainDialect):
    key, title = "sqlite", "SQLite"
    double = "REAL"
    most_columns = 2000
    most_joins = 63
    materialized = "MATERIALIZED "
    # Otherwise it subtracts the values that leave the frame, and their rounding stays in the sum.
    whole_frame = " EXCLUDE NO OTHERS"
    _types: ClassVar = {"float": ("real",), "single": (), "integer": ("integer",), "time": ()}

    def number(self, value: float) -> str:
        # SQLite reads some of the shortest spellings as the next double. With 18 digits there is no doubt.
        return super().number(value) if Decimal(repr(value)) == Decimal(value) else f"{value:.17e}"

    def holds(self, text: str) -> bool:
        return "\0" not in text

    def text(self, value: str) -> str:
        if value.isprintable():
            return "'" + value.replace("'", "''") + "'"
        # One flat call, since a chain of || has a limit to its length.
        spelt = json.dumps(value.replace("\0", "")).replace("\x7f", "\\u007f")
        return f"json_extract({self.text(spelt)}, '$')"

    def values_column(self, position: int) -> str:
        return f"column{position}"

    def as_double(self, column: str) -> str:
        return f"CAST({column} AS REAL)"

    def read_double(self, digits: str) -> str:
        # Its own cast rounds twice. Up to 15 digits and a power of ten are exact, and so is their quotient.
        places = f"length({digits}) - instr({digits}, '.')"
        return (
            f"CASE WHEN length({digits}) <= 16 AND {digits} GLOB '*.*' AND {digits} NOT GLOB '*[eE]*' "
            f"THEN CAST(replace({digits}, '.', '') AS REAL) / power(10, {places}) ELSE CAST({digits} AS REAL) END"
        )

    def same(self, a: str, b: str, filler: str) -> str:
        return f"{a} IS {b}"

    def across(self, function: Literal["coalesce", "least", "greatest"], values: Sequence[str]) -> str:
        if len(values) > _ARGUMENTS:
            groups = (values[at : at + _ARGUMENTS] for at in range(0, len(values), _ARGUMENTS))
            return self.across(function, [self.across(function, group) for group in groups])
        if function == "coalesce" or len(values) == 1:
            return super().across(function, values)
        # Its min and max are null if any value is. 9e999 is infinity.
        own, filler = ("min", "9e999") if function == "least" else ("max", "-9e999")
        return f"nullif({own}({', '.join(f'coalesce({value}, {filler})' for value in values)}), {filler})"

    def read_date(self, text: str) -> str:
        return f"CASE WHEN date({text}, '+0 days') = {text} THEN unixepoch({text}) / 86400 END"

    def calendar_part(self, field: str, days: str) -> str:
        if field != "week":
            return f"strftime('{_FIELDS[field]}', {days} * 86400, 'unixepoch')"
        # An ISO week is counted in the year of its Thursday.
        return f"(strftime('%j', {days} * 86400, 'unixepoch', '-3 days', 'weekday 4') + 6) / 7"

    def shown_time(self, time: str) -> str:
        fraction = remainder(time, SECOND)
        return (
            f"datetime(({time} - {fraction}) / {SECOND}, 'unixepoch') "
            f"|| CASE WHEN {fraction} > 0 THEN printf('.%06d', {fraction}) ELSE '' END"
        )

    def lower(self, text: str) -> str:
        return f"lower({text})"

    def has_word(self, text: str, word: str) -> str:
        return self.fits(f"' ' || {text} || ' '", f"*[^a-z0-9]{word}[^a-z0-9]*")

    def has_text(self, text: str, phrase: str) -> str:
        pieces = (f"[{one}]" if one[1:] or one in "*?[" else one for one in map(cases_of, phrase))
        return self.fits(text, f"*{''.join(pieces)}*")

    def after_spaces(self, text: str) -> str:
        return f"ltrim({text})"

    def before_marks(self, number: str) -> str:
        return f"rtrim({number}, '.,')"

    def word_count(self, text: str) -> str:
        return _folded(f"' ' || {text}", "0", "so_far + (substr(whole, at, 2) GLOB ' [^ ]')")

    def first_run(self, text: str, characters: str) -> str:
        others = self.only(text, f"^{characters}")
        return (
            f"(SELECT nullif(substr(rest, 1, length(rest) - length(ltrim(rest, {self.only(text, characters)}))), '') "
            f"FROM (SELECT ltrim({text}, {others}) AS rest))"
        )

    def only(self, text: str, characters: str) -> str:
        kept = f"substr(whole, at, substr(whole, at, 1) GLOB '[{characters}]')"
        return _folded(text, "''", f"so_far || {kept}")

    def fits(self, text: str, pattern: str) -> str:
        return f"{text} GLOB {self.text(pattern)}"

    def is_number(self, text: str) -> str:
        # Beside a number, text is taken for one only if all of it is.
        return f"CAST({text} AS REAL) = {text}"

    def without_zero_fraction(self, text: str) -> str:
        stem = f"rtrim({text}, '0')"
        whole = f"substr({text}, 1, length({stem}) - 1)"
        return (
            f"CASE WHEN {text} GLOB '[-0-9]*0' AND {stem} GLOB '*[0-9][.,]' AND {whole} NOT GLOB '?*[^0-9]*' "
            f"AND length({text}) - length({stem}) <> 3 THEN {whole} ELSE {text} END"
        )

    def failure(self, message: str) -> str:
        # Only triggers can raise an error. That of a wrong JSON path quotes the path.
        return f"json_extract('{{}}', {message})"


def _folded(text: str, start: str, following: str) -> str:
    """A loop over a text's characters. ``following`` reads the text ``whole``, the position ``at`` and ``so_far``."""
    return (
        f"(WITH RECURSIVE scan(whole, at, so_far) AS (SELECT {text}, 1, {start} UNION ALL "
        f"SELECT whole, at + 1, {following} FROM scan WHERE at <= length(whole)) "
        "SELECT so_far FROM scan WHERE at > length(whole))"
    )
