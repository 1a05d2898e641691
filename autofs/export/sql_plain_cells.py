"""Reading columns in SQLite and Spark: typed values, and text in its plain spellings.

Those give what ``autofs.table`` gives. Any other spelling stops the query, since ``transform`` may find a value in it.
"""

from __future__ import annotations

import math
from datetime import datetime

from autofs.export.dialects.base import LARGEST
from autofs.export.dialects.plain import PlainDialect
from autofs.export.query import Query
from autofs.export.sql_cells import own_spelling, source, truth, without
from autofs.table import cells
from autofs.table.calendar.units import DAY, HOUR, MINUTE, SECOND
from autofs.table.kinds import dates, numbers
from autofs.table.kinds.rules import ColumnRule

# Each of these pairs is one character in Unicode's composed form, which neither engine can convert to.
_SEPARATE_ACCENT = "*[aeiouyAEIOUY][\u0300\u0301\u0302\u0303\u0308]*"
_MIDNIGHT = "00:00:00.000000"


class PlainReader:
    """The value of one column, by its kind."""

    def __init__(self, query: Query, sql: PlainDialect, column: ColumnRule) -> None:
        self._query, self._sql, self._column = query, sql, column
        self._raw = source(query, column)
        self._text = f"CAST({self._raw} AS {sql.string})"

    def value(self) -> str:
        readers = {"number": self._number, "boolean": self._boolean, "datetime": self._time}
        return readers.get(self._column.kind, self._label)()

    def _refusal(self, text: str, problem: str) -> str:
        after = self._sql.text(f" in column {self._column.name!r} {problem}")
        return self._sql.failure(f"'The cell ' || {text} || {after}")

    def _is_gap(self, text: str) -> str:
        gaps = self._sql.among(f"lower({text})", cells.GAPS | {"inf", "-inf", "infinity", "-infinity"})
        return f"{text} IS NULL OR {gaps}"

    def _cell_text(self) -> str:
        """Without blanks around it, and with a whole float spelt as an integer."""
        sql, value, text = self._sql, self._sql.as_double(self._raw), self._text
        # The engines write floats with too few digits, or with other exponents than polars.
        is_exact = f"NOT {sql.fits(text, '*[eE]*')} AND {sql.read_double(text)} = {value}"
        refusal = self._refusal(text, "is a fraction with more than one spelling. Store it as text")
        return self._query.read(
            f"CASE WHEN NOT {sql.has_type(self._raw, 'float', 'single')} THEN {sql.trimmed(text, cells.BLANKS)} "
            f"WHEN abs({value}) < 9.2e18 AND {value} = floor({value}) "
            f"THEN CAST(CAST({value} AS BIGINT) AS {sql.string}) "
            f"WHEN abs({value}) <= {LARGEST} THEN CASE WHEN {is_exact} THEN {text} ELSE {refusal} END END"
        )

    def _label(self) -> str:
        query, sql, column, text = self._query, self._sql, self._column, self._cell_text()
        spaced = text
        for old, new in (("\xa0", " "), ("\r\n", "\n"), ("\r", "\n")):
            spaced = f"replace({spaced}, {sql.text(old)}, {sql.text(new)})"
        refusal = self._refusal(text, "has an accent as a separate character. Normalize the text to NFC")
        text = query.let(f"CASE WHEN {sql.fits(text, _SEPARATE_ACCENT)} THEN {refusal} ELSE {spaced} END")
        text = without(query, query.let(sql.without_zero_fraction(text)), cells.MARKERS | {*column.missing})
        text = own_spelling(query, column, text)
        if not column.digits:
            return text
        is_short = f"length({text}) < {column.digits} AND NOT {sql.fits(text, '*[^0-9]*')}"
        padded = f"substr('{'0' * column.digits}' || {text}, -{column.digits})"
        return query.let(f"CASE WHEN {is_short} THEN {padded} ELSE {text} END")

    def _boolean(self) -> str:
        return truth(self._query, f"lower(replace({self._label()}, 'Í', 'í'))")

    def _number(self) -> str:
        query, sql, column = self._query, self._sql, self._column
        is_numeric = sql.has_type(self._raw, "float", "single", "integer")
        stored = query.read(f"CASE WHEN {is_numeric} THEN {sql.as_double(self._raw)} END")
        text = query.read(f"CASE WHEN NOT {is_numeric} THEN {sql.trimmed(self._text, cells.BLANKS)} END")
        text = without(query, text, column.missing)
        is_plain, readings = sql.is_number(text), ""
        if column.comma_is_decimal if column.point_is_decimal is None else not column.point_is_decimal:
            # In this column, 1.234 is over a thousand.
            is_plain += f" AND NOT {sql.fits(text, '*[0-9].[0-9][0-9][0-9]')}"
        if column.format != "clock":
            readings = (
                f"WHEN {is_plain} THEN {sql.read_double(text)} "
                f"WHEN lower({text}) = 'true' THEN 1e0 WHEN lower({text}) = 'false' THEN 0e0 "
            )
        refusal = self._refusal(text, "is no plain number. Store it as a number or as null")
        value = query.let(f"CASE WHEN {self._is_gap(text)} THEN {stored} {readings}ELSE {refusal} END")
        # In Spark, NaN is larger than any number.
        tests = [f"abs({value}) <= {LARGEST}"]
        marked = filter(math.isfinite, numbers.sentinels(column.missing))
        tests += [f"{value} <> {sql.number(one)}" for one in marked]
        return query.let(f"CASE WHEN {' AND '.join(tests)} THEN {value} END")

    def _time(self) -> str:
        query, sql, column = self._query, self._sql, self._column
        text = without(query, self._cell_text(), column.missing)
        readings = [query.read(stored)] if (stored := sql.stored_time(self._raw)) else []
        readings.append(self._iso(text if column.pattern else self._unpacked(text)))
        if not column.pattern:
            is_unix = f"{sql.fits(text, '[1-9]' + '[0-9]' * 8)} OR {sql.fits(text, '[1-4]' + '[0-9]' * 9)}"
            readings.append(f"CASE WHEN {is_unix} THEN CAST({text} AS BIGINT) * {SECOND} END")
        value = query.let(sql.across("coalesce", readings))
        refusal = self._refusal(text, "is no plain time. Write it as 2024-01-31 13:05:00 or as null")
        marked = [datetime.fromisoformat(marker) for marker in column.missing if dates.ISO.fullmatch(marker)]
        gaps = "".join(f"WHEN {value} = {sql.literal(one)} THEN NULL " for one in marked if not one.tzinfo)
        return query.let(
            f"CASE {gaps}WHEN {value} IS NOT NULL OR {self._is_gap(text)} THEN {value} ELSE {refusal} END"
        )

    def _unpacked(self, text: str) -> str:
        """20240131 and 20240131T130500, with the dashes and colons put in."""
        day = "[12][0-9][0-9][0-9][01][0-9][0-3][0-9]"
        date = f"substr({text}, 1, 4) || '-' || substr({text}, 5, 2) || '-' || substr({text}, 7, 2)"
        clock = f"substr({text}, 9, 3) || ':' || substr({text}, 12, 2) || ':' || substr({text}, 14)"
        return self._query.let(
            f"CASE WHEN {self._sql.fits(text, day)} THEN {date} "
            f"WHEN {self._sql.fits(text, day + 'T' + '[0-9]' * 6)} THEN {date} || {clock} ELSE {text} END"
        )

    def _iso(self, text: str) -> str:
        """A date, which a time of day and then a zone may follow."""
        query, sql = self._query, self._sql

        def digits(text: str, start: int, length: int = 2) -> str:
            return f"CAST(substr({text}, {start}, {length}) AS BIGINT)"

        zone = query.let(
            f"CASE WHEN {sql.fits(text, '*:*Z')} THEN 'Z' "
            f"WHEN {sql.fits(text, '*:*[-+][01][0-9]:[0-5][0-9]')} THEN substr({text}, -6) ELSE '' END"
        )
        written = query.let(f"substr(substr({text}, 1, length({text}) - length({zone})), 12)")
        clock = query.let(f"{written} || substr('{_MIDNIGHT}', length({written}) + 1)")
        is_iso = (
            f"{sql.fits(text, '[1-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*')} "
            f"AND (length({text}) = 10 OR substr({text}, 11, 1) IN ('T', ' ') "
            f"AND (length({written}) IN (5, 8) OR length({written}) > 9)) "
            f"AND {sql.fits(clock, '[0-2][0-9]:[0-5][0-9]:[0-5][0-9].*')} AND {clock} < '24' "
            f"AND NOT {sql.fits(clock, '*.*[^0-9]*')}"
        )
        east = (
            f"CASE WHEN length({zone}) = 6 THEN ({digits(zone, 2)} * 60 + {digits(zone, 5)}) "
            f"* CASE substr({zone}, 1, 1) WHEN '-' THEN -1 ELSE 1 END ELSE 0 END"
        )
        return query.let(
            f"CASE WHEN {is_iso} THEN {sql.read_date(f'substr({text}, 1, 10)')} * {DAY} "
            f"+ {digits(clock, 1)} * {HOUR} + ({digits(clock, 4)} - {east}) * {MINUTE} "
            f"+ {digits(clock, 7)} * {SECOND} + {digits(clock, 10, 6)} END"
        )
