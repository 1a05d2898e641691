"""The functions of ``autofs.language.strings`` in SQL."""

from __future__ import annotations

from autofs.export.query import Query
from autofs.language import strings

# SQLite's parser takes little nesting.
_REPLACED_AT_ONCE = 6


def _replaced(query: Query, text: str, characters: str, by: str) -> str:
    for number, character in enumerate(characters, 1):
        text = f"replace({text}, {query.dialect.text(character)}, '{by}')"
        text = text if number % _REPLACED_AT_ONCE else query.let(text)
    return query.let(text)


def spaced_items(query: Query, text: str) -> str:
    items = _replaced(query, _replaced(query, text, strings.AROUND_ITEMS, ""), strings.ITEM_SEPARATORS, " ")
    return query.let(f"' ' || {items} || ' '")


def part(query: Query, text: str, place: str) -> str:
    sql = query.dialect
    rest = query.let(f"{sql.after_spaces(_replaced(query, text, strings.PART_SEPARATORS, ' '))} || ' '")
    for _ in range(int(place) - 1):
        rest = query.let(sql.after_spaces(f"substr({rest}, {sql.position}({rest}, ' ') + 1)"))
    return f"nullif(replace(substr({rest}, 1, {sql.position}({rest}, ' ')), ' ', ''), '')"


def number_in(query: Query, text: str, place: str) -> str:
    sql = query.dialect
    for _ in range(int(place)):
        digits = query.let(sql.first_run(text, "0-9"))
        rest = query.let(f"substr({text}, {sql.position}({text}, {digits}))")
        run = query.let(sql.first_run(rest, "0-9.,"))
        text = query.let(f"substr({rest}, length({run}) + 1)")
    run = query.let(sql.before_marks(run))
    point, comma = (f"{sql.position}({run}, '{mark}')" for mark in ".,")
    has_comma = f"substr({run}, 1, 2) = '0,' OR {point} BETWEEN 1 AND {comma}"
    run = query.let(f"CASE WHEN {has_comma} THEN replace(replace({run}, '.', ''), ',', '.') ELSE {run} END")
    is_grouped = f"{sql.position}({run}, '.') > 0 OR substr('000' || {run}, length({run}), 1) = ','"
    plain = query.let(f"replace({run}, ',', CASE WHEN {is_grouped} THEN '' ELSE '.' END)")
    is_number = (
        f"length({plain}) <= {strings.MOST_NUMBER_CHARACTERS} "
        f"AND length({plain}) <= length(replace({plain}, '.', '')) + 1"
    )
    return sql.read_double(query.let(f"CASE WHEN {is_number} THEN {plain} END"))
