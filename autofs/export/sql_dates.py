"""Reading times in DuckDB and PostgreSQL as ``autofs.table.kinds.dates`` does, from a column of any type.

Text is taken apart by the same regular expression, since the engines' own casts know few spellings, follow the
session's settings, and stop at a cell that is no date.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import datetime

from autofs.export.query import Query
from autofs.export.sql_cells import cell_text, hour_of_day, parsing, refusal, source, without
from autofs.table.calendar.periods import period_of
from autofs.table.calendar.units import DAY
from autofs.table.kinds import dates
from autofs.table.kinds.rules import ColumnRule

# Cells that a cast cannot fail on, which is many times quicker than taking them apart.
_SURELY_ISO = (
    "^[1-9][0-9]{3}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    "([T ]([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,6})?Z?)?$"
)
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", ".%f": "%.f"}
_DIRECTIVES = {
    "%Y": "(?P<year>[0-9]{4})",
    "%y": "(?P<short_year>[0-9]{2})",
    "%j": "(?P<day_of_year>[0-9]{1,3})",
    "%m": "(?P<month>[0-9]{1,2})",
    "%G": "(?P<year>[0-9]{4})",
    "%V": "(?P<week>[0-9]{1,2})",
    "%q": "(?P<quarter>[0-9]{1,2})",
    **dict.fromkeys(("%b", "%B", "%h"), "(?P<month_name>[a-z]{3,9})"),
    **dict.fromkeys(("%d", "%e"), " ?(?P<day>[0-9]{1,2})"),
    **dict.fromkeys(("%H", "%I", "%k", "%l"), " ?(?P<hour>[0-9]{1,2})"),
    "%M": "(?P<minute>[0-9]{1,2})",
    "%S": "(?P<second>[0-9]{1,2})",
    "%.f": "(?:[.](?P<fraction>[0-9]+))?",
    **dict.fromkeys(("%p", "%P"), "(?P<half>[ap]m)"),
    **dict.fromkeys(("%z", "%:z"), "(?P<east>[-+][0-9]{2}):?(?P<extra>[0-9]{2})"),
    **dict.fromkeys(("%a", "%A"), "[a-z]{3,9}"),
    "%%": "%",
    " ": " *",
}


def pattern_regex(pattern: str) -> str | None:
    """A date pattern as a regular expression over lower-case text, or None if it has a rare directive."""
    for short, long in _SHORTHANDS.items():
        pattern = pattern.replace(short, long)
    if re.search("%[GVq]", pattern) and not period_of(pattern):
        return None
    pieces = re.findall(r"%[.:]?.|.", re.sub("%-", "%", pattern), re.DOTALL)
    if any(piece.startswith("%") and piece not in _DIRECTIVES for piece in pieces):
        return None
    regex = "^" + "".join(_DIRECTIVES.get(piece) or re.escape(piece.lower()) for piece in pieces) + "$"
    fields = re.findall(r"\(\?P<(\w+)>", regex)
    return regex if fields and len(set(fields)) == len(fields) else None


def read_time(query: Query, column: ColumnRule) -> str:
    sql, raw = parsing(query), source(query, column)
    typed, iso = sql.has_type(raw, "time"), sql.as_iso(raw)
    stored = query.read(f"CASE WHEN {typed} THEN {sql.as_timestamp(raw)} END")
    marked = [datetime.fromisoformat(marker) for marker in column.missing if dates.ISO.fullmatch(marker)]
    tests = [f"isfinite({stored})", *(f"{stored} <> {sql.literal(marker)}" for marker in marked)]
    readings = [f"CASE WHEN {' AND '.join(tests)} THEN {stored} END"]
    text = query.read(f"CASE WHEN NOT {typed} THEN {cell_text(query, column, iso)} END")
    text = without(query, text, column.missing)
    if not column.pattern:
        sure = query.let(sql.matches(text, _SURELY_ISO))
        readings.append(query.let(f"CASE WHEN {sure} THEN CAST({text} AS TIMESTAMP) END"))
        text = query.let(f"CASE WHEN NOT {sure} THEN {text} END")
    spaced = sql.replace_all(f"translate({text}, {sql.text(chr(0xA0) + chr(0x202F))}, '  ')", r"\s{2,}", " ")
    text = query.let(f"lower(translate({spaced}, 'ÄÉÛ', 'äéû'))")
    if column.pattern and (regex := pattern_regex(column.pattern)):
        readings.append(_by_pattern(query, column, text, regex))
        text = query.let(f"CASE WHEN {readings[-1]} IS NULL THEN {text} END")
    readings += [_spelt(query, column, text), _serial(query, text)]
    return query.let(f"coalesce({', '.join(readings)})")


class _Fields:
    """The named groups of a match. One that the expression lacks is null."""

    def __init__(self, query: Query, text: str, regex: str) -> None:
        self._query, self._positions = query, re.compile(regex).groupindex
        self._groups = query.let(parsing(query).groups(text, re.sub(r"\?P<\w+>", "", regex)))

    def text(self, name: str) -> str:
        if name not in self._positions:
            return "CAST(NULL AS TEXT)"
        return parsing(self._query).group(self._groups, self._positions[name])

    def number(self, name: str) -> str:
        return f"CAST({self.text(name)} AS INTEGER)"

    def number_or_word(self, name: str) -> tuple[str, str]:
        """A part that may be a number or a month's name, as each."""
        text = self.text(name)
        digits = parsing(self._query).matches(text, "^[0-9]")
        return self._query.let(f"CASE WHEN {digits} THEN {self.number(name)} END"), self.coded(
            name, dates.MONTHS
        )

    def coded(self, name: str, codes: Mapping[str, int]) -> str:
        words, values = ", ".join(f"'{word}'" for word in codes), ", ".join(map(str, codes.values()))
        return self._query.let(f"(ARRAY[{values}])[array_position(ARRAY[{words}], {self.text(name)})]")

    def clock(self) -> str:
        """Microseconds from the date's midnight in UTC, or null where the fields are no time of day."""
        hour = hour_of_day(f"coalesce({self.number('hour')}, 0)", self.text("half"))
        minute, second, extra = (
            f"coalesce({self.number(name)}, 0)" for name in ("minute", "second", "extra")
        )
        seconds = self._query.let(f"CAST({hour} AS BIGINT) * 3600 + {minute} * 60 + {second}")
        east = self.text("east")
        offset = (
            f"{self.number('east')} * 60 + {extra} * CASE WHEN substr({east}, 1, 1) = '-' THEN -1 ELSE 1 END"
        )
        offset = f"coalesce({offset}, {self.coded('zone', dates.ZONES)} * 60, 0)"
        micros = f"coalesce(CAST(rpad(substr({self.text('fraction')}, 1, 6), 6, '0') AS INTEGER), 0)"
        return self._query.let(
            f"CASE WHEN {seconds} <= 86400 AND {minute} < 60 AND {second} <= 60 "
            f"AND ({east} IS NULL OR {self.text('hour')} IS NOT NULL) "
            f"THEN ({seconds} - {offset} * 60) * 1000000 + {micros} END"
        )


def _century(short: str, column: ColumnRule) -> str:
    return f"{short} + CASE WHEN {short} < {column.century_turn:d} THEN 2000 ELSE 1900 END"


def _moment(query: Query, year: str, month: str, day: str, clock: str, within: str = "day") -> str:
    """Counted from the first of the month, since ``make_date`` stops at 30 February."""
    year, month, day = map(query.let, (year, month, day))
    valid = f"{year} BETWEEN 1000 AND 9999 AND {month} BETWEEN 1 AND 12"
    date = query.let(f"CASE WHEN {valid} THEN make_date({year}, {month}, 1) + CAST({day} - 1 AS INTEGER) END")
    moment = f"CAST({date} AS TIMESTAMP) + {parsing(query).interval(clock)}"
    return query.let(f"CASE WHEN extract({within} FROM {date}) = {day} THEN {moment} END")


def _by_pattern(query: Query, column: ColumnRule, text: str, regex: str) -> str:
    fields = _Fields(query, text, regex)
    year = f"coalesce({fields.number('year')}, {_century(fields.number('short_year'), column)})"
    if "<day_of_year>" in regex:
        return _moment(query, year, "1", fields.number("day_of_year"), fields.clock(), "doy")
    if "<quarter>" in regex:
        return _moment(query, year, f"3 * {fields.number('quarter')} - 2", "1", fields.clock())
    if "<week>" in regex:
        # 4 January lies in the first week.
        sql, week = parsing(query), query.let(fields.number("week"))
        fourth = _moment(query, year, "1", "4", fields.clock())
        days = f"CAST(7 * {week} - 6 - {sql.part('isodow', fourth)} AS BIGINT)"
        monday = query.let(sql.later(fourth, f"({days} * {DAY})"))
        return query.let(f"CASE WHEN {sql.part('week', monday)} = {week} THEN {monday} END")
    month = fields.coded("month_name", dates.MONTHS) if "<month_name>" in regex else fields.number("month")
    return _moment(query, year, month, f"coalesce({fields.number('day')}, 1)", fields.clock())


def _spelt(query: Query, column: ColumnRule, text: str) -> str:
    sql = parsing(query)
    first_day = text
    for period, by in dates.PERIODS:
        first_day = sql.replace(first_day, period, by)
    text = query.let(f"CASE WHEN {sql.matches(text, 'q|/[0-9]{4}-')} THEN {first_day} ELSE {text} END")
    unpacked = sql.replace(text, dates.PACKED_TIME, r"\1-\2-\3t\4:\5:\6")
    fields = _Fields(query, sql.replace(unpacked, dates.PACKED_DATE, r"\1-\2-\3"), dates.SPELLING)
    (a, named_a), (b, named_b), c = fields.number_or_word("a"), fields.number_or_word("b"), fields.number("c")
    size_a, size_b, size_c = (f"length({fields.text(part)})" for part in "abc")
    year_first, no_day = f"({size_a} = 4 AND {a} IS NOT NULL)", f"{fields.text('c')} IS NULL"
    dotted = f"({fields.text('mark')} = '.')"
    year = (
        f"CASE WHEN {year_first} THEN CASE WHEN NOT {no_day} OR (NOT {dotted} AND {size_b} >= 2) THEN {a} END "
        f"WHEN {no_day} THEN CASE WHEN {size_b} = 4 AND NOT {dotted} AND {size_a} >= 2 THEN {b} END "
        f"WHEN {size_c} = 4 THEN {c} "
        f"WHEN {size_c} = 2 AND (NOT {dotted} OR ({size_a} >= 2 AND {size_b} >= 2)) THEN {_century(c, column)} END"
    )
    sure_month = query.let(
        f"coalesce({named_a}, {named_b}, CASE WHEN {year_first} THEN {b} WHEN {no_day} THEN {a} END)"
    )
    sure_day = query.let(f"CASE WHEN {no_day} THEN 1 WHEN {year_first} THEN {c} ELSE coalesce({a}, {b}) END")
    day_first, month_first = (
        _moment(
            query,
            year,
            f"coalesce({sure_month}, {month})",
            f"CASE WHEN {sure_month} IS NULL THEN {day} ELSE {sure_day} END",
            fields.clock(),
        )
        for month, day in ((b, a), (a, b))
    )
    if not column.month_dots:
        month_first = query.let(f"coalesce(CASE WHEN {dotted} THEN {day_first} END, {month_first})")
    if column.format == "month_first":
        return f"{month_first}, {day_first}"
    if column.format == "day_first":
        return f"{day_first}, {month_first}"
    doubt = refusal(
        query, column, text, "may have the day or the month first. Write it as year-month-day", "TIMESTAMP"
    )
    return f"CASE WHEN {day_first} <> {month_first} THEN {doubt} END, {day_first}, {month_first}"


def _serial(query: Query, text: str) -> str:
    """Spreadsheet day numbers and Unix times."""
    plain = parsing(query).matches(text, "^[0-9]{5,13}([.,][0-9]*)?$")
    value = query.let(f"CASE WHEN {plain} THEN CAST(replace({text}, ',', '.') AS {query.dialect.double}) END")
    micros = (
        f"CASE WHEN {value} BETWEEN 10000 AND 80000 THEN round(({value} - 25569) * 86400000) * 1000 "
        f"WHEN {value} BETWEEN 1e8 AND 5e9 THEN {value} * 1e6 WHEN {value} BETWEEN 1e11 AND 5e12 THEN {value} * 1e3 END"
    )
    return parsing(query).from_microseconds(f"CAST({micros} AS BIGINT)")
