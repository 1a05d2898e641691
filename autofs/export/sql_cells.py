"""Reading labels, yes/no and numbers in DuckDB and PostgreSQL as ``autofs.table`` does, from a column of any type."""

from __future__ import annotations

import math
import re

from autofs.export.dialects.base import LARGEST
from autofs.export.dialects.parsing import ParsingDialect
from autofs.export.query import Query
from autofs.table import cells
from autofs.table.frames import clean_name
from autofs.table.kinds import numbers
from autofs.table.kinds.rules import ColumnRule

_ODD_SIGNS = "−–\xa0\u2009\u202f"
_OPEN = r"^[-+]?[1-9][0-9]{{0,2}}[{}][0-9]{{3}}$"
_PLAIN = r"^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$"


def parsing(query: Query) -> ParsingDialect:
    assert isinstance(query.dialect, ParsingDialect)
    return query.dialect


def source(query: Query, column: ColumnRule) -> str:
    return f"input.{query.dialect.name(clean_name(column.name))}"


def trimmed(query: Query, text: str) -> str:
    return f"trim({text}, {query.dialect.text(cells.BLANKS)})"


def cell_text(query: Query, column: ColumnRule, text: str) -> str:
    """``text``, which spells a cell, without blanks around it and with a whole float spelt as an integer."""
    sql, raw = query.dialect, source(query, column)
    value = sql.as_double(raw)
    return (
        f"CASE WHEN NOT {sql.has_type(raw, 'float', 'single')} THEN {trimmed(query, text)} "
        f"WHEN abs({value}) < 9.2e18 AND {value} = floor({value}) THEN CAST(CAST({value} AS BIGINT) AS TEXT) "
        f"WHEN abs({value}) <= {LARGEST} THEN {text} END"
    )


def without(query: Query, text: str, markers: frozenset[str] | tuple[str, ...]) -> str:
    return (
        query.let(f"CASE WHEN NOT {query.dialect.among(text, markers)} THEN {text} END") if markers else text
    )


def refusal(query: Query, column: ColumnRule, text: str, doubt: str, kind: str) -> str:
    """An expression that stops the query with a message. Only a failing cast does that in both engines."""
    message = query.dialect.text(f" in column {column.name!r} {doubt}")
    return f"CAST({text} || {message} AS {kind})"


def own_spelling(query: Query, column: ColumnRule, text: str) -> str:
    sql = query.dialect
    for word, own in column.truths.items():
        text = query.let(f"CASE WHEN {text} = {sql.text(word)} THEN {sql.text(own)} ELSE {text} END")
    if not (known := [*filter(sql.holds, column.known)]):
        return text
    # Only a label that is not known as it stands goes through the list.
    other = query.let(f"CASE WHEN NOT {sql.among(text, known)} THEN {sql.lower(text)} END")
    tests = "".join(f"WHEN {sql.among(other, cells.spellings(own))} THEN {sql.text(own)} " for own in known)
    return query.let(sql.interpreted(f"CASE WHEN {other} IS NULL THEN {text} {tests}ELSE {text} END"))


def read_label(query: Query, column: ColumnRule) -> str:
    sql = parsing(query)
    text = query.read(cell_text(query, column, f"CAST({source(query, column)} AS TEXT)"))
    text = sql.replace_all(f"replace({sql.normalized(text)}, chr(160), ' ')", "\r\n?", "\n")
    text = query.let(sql.replace(text, f"^{cells.WHOLE.pattern}$", r"\1"))
    text = without(query, text, cells.MARKERS | {*column.missing})
    text = own_spelling(query, column, text)
    if not column.digits:
        return text
    short = sql.matches(text, f"^[0-9]{{1,{column.digits}}}$")
    return query.let(f"CASE WHEN {short} THEN lpad({text}, {column.digits}, '0') ELSE {text} END")


def read_boolean(query: Query, column: ColumnRule) -> str:
    return truth(query, f"lower(translate({read_label(query, column)}, 'Í', 'í'))")


def truth(query: Query, lower_case: str) -> str:
    word = query.let(lower_case)
    yes, no = (
        query.dialect.among(word, (one for one, meaning in cells.TRUTH.items() if meaning is wanted))
        for wanted in (True, False)
    )
    return query.let(f"CASE WHEN {yes} THEN TRUE WHEN {no} THEN FALSE END")


def read_number(query: Query, column: ColumnRule) -> str:
    sql, raw = query.dialect, source(query, column)
    numeric = sql.has_type(raw, "float", "single", "integer", "decimal")
    # By way of text, a decimal gives the double that a CSV file would.
    decimal = f"WHEN {sql.has_type(raw, 'decimal')} THEN {sql.as_double(f'CAST({raw} AS TEXT)')}"
    if column.format == "duration":
        decimal += f" WHEN {sql.has_type(raw, 'interval')} THEN {parsing(query).as_seconds(raw)}"
    stored = query.read(f"CASE {decimal} WHEN {numeric} THEN {sql.as_double(raw)} END")
    text = query.read(f"CASE WHEN NOT {numeric} THEN {trimmed(query, f'CAST({raw} AS TEXT)')} END")
    text = without(query, text, column.missing)
    read = {"clock": _clock, "duration": _duration, "minutes": _duration}.get(column.format or "", _written)
    value = f"coalesce({stored}, {read(query, column, text)})"
    # NaN is larger than any number, in both engines.
    tests = [f"abs({value}) <= {LARGEST}"]
    tests += [
        f"{value} <> {sql.number(one)}" for one in numbers.sentinels(column.missing) if math.isfinite(one)
    ]
    return query.let(f"CASE WHEN {' AND '.join(tests)} THEN {value} END")


def _written(query: Query, column: ColumnRule, text: str) -> str:
    """Numbers with separators, an accountant's minus sign or the column's own unit."""
    sql = parsing(query)
    bare = f"translate({text}, {sql.text(_ODD_SIGNS)}, '--   ')"
    if column.unit:
        unit = (
            re.escape(
                column.unit if numbers.is_listed_unit(column.unit) else column.unit.removesuffix("s")
            ).replace("\\ ", " ")
            + "s?"
        )
        bare = f"translate({bare}, 'µ²³', 'μ23')"
        bare = sql.replace(sql.replace(bare, f"^([-+(]?){unit} *", r"\1"), f" *{unit}([-)]?)$", r"\1")
    bare = query.let(sql.replace(bare, r"^[(](.*)[)]$|^(.*[0-9])-$", r"-\1\2"))
    with_point, with_comma = f"translate({bare}, ', ''’', '')", f"translate({bare}, ',. ''’', '.')"
    # What 1,234 and 1.234 mean. Where the training rows showed one mark, the other is its opposite.
    point, comma = column.point_is_decimal, column.comma_is_decimal
    if comma is None and point is None:
        doubt = "may have a decimal comma or a thousands separator. Write it with neither"
        open_comma = refusal(query, column, text, doubt, sql.double) + "::TEXT"
    else:
        open_comma = with_comma if (not point if comma is None else comma) else with_point
    open_point = with_point if (not comma if point is None else point) else with_comma
    digits = query.let(
        f"CASE WHEN {sql.matches(bare, _OPEN.format(','))} THEN {open_comma} "
        + (f"WHEN {sql.matches(bare, _OPEN.format('.'))} THEN {open_point} " * (open_point != with_point))
        + f"WHEN {sql.matches(bare, numbers.WITH_POINT)} THEN {with_point} "
        f"WHEN {sql.matches(bare, numbers.WITH_COMMA)} THEN {with_comma} "
        f"WHEN lower({bare}) = 'true' THEN '1' WHEN lower({bare}) = 'false' THEN '0' END"
    )
    return query.let(f"CASE WHEN {sql.matches(digits, _PLAIN)} THEN {sql.read_double(digits)} END")


def _clock(query: Query, column: ColumnRule, text: str) -> str:
    """A time of day, in hours."""
    sql = parsing(query)
    groups = query.let(sql.groups(text, numbers.CLOCK))
    hour, minute, second, half = (sql.group(groups, position) for position in (1, 2, 3, 4))
    hour = query.let(hour_of_day(f"CAST({hour} AS INTEGER)", f"lower({half})"))
    seconds = f"{hour} * 3600 + CAST({minute} AS INTEGER) * 60 + coalesce(CAST({second} AS {sql.double}), 0)"
    return query.let(f"CASE WHEN {hour} <= 24 THEN ({seconds}) / 3600 END")


def _duration(query: Query, column: ColumnRule, text: str) -> str:
    """In seconds."""
    sql = parsing(query)
    for pattern, start in numbers.WITHOUT_HOURS if column.format == "minutes" else ():
        text = query.let(sql.replace(text, pattern, start + r"\1"))
    groups = query.let(sql.groups(text, numbers.DURATION))
    days, hour, minute, second = (f"CAST({sql.group(groups, at)} AS {sql.double})" for at in (1, 3, 4, 5))
    sign = f"CASE WHEN {sql.group(groups, 2)} = '-' THEN -1 ELSE 1 END"
    rest = query.let(f"({hour} * 3600 + {minute} * 60 + coalesce({second}, 0)) * {sign}")
    plain = f"CASE WHEN {sql.matches(text, _PLAIN)} THEN {sql.read_double(text)} END"
    return query.let(f"coalesce({days} * 86400 + {rest}, {rest}, {days} * 86400, {plain})")


def hour_of_day(hour: str, half: str) -> str:
    return f"CASE {half} WHEN 'am' THEN mod({hour}, 12) WHEN 'pm' THEN mod({hour}, 12) + 12 ELSE {hour} END"
