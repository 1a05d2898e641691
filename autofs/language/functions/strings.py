"""Words, phrases, lists, parts and numbers inside a text.

Nothing here asks an engine what a letter or its case is, since engines disagree outside ASCII.
"""

import re
from typing import TYPE_CHECKING

import polars as pl

from autofs.language.function import Function
from autofs.language.functions.numbers import as_float
from autofs.table.cells import ascii_lower

if TYPE_CHECKING:
    from autofs.export.query import Query

# In a list, these separate the items, and these are left out.
ITEM_SEPARATORS, AROUND_ITEMS = ",;|、，", " '\"[]{}"
PART_SEPARATORS = "-_/.,:;#@|()"
MOST_NUMBER_CHARACTERS = 15
_NUMBER_RUN = "[0-9][0-9.,]*"
_DECIMAL_COMMA = r"^0,|^[^,]*\..*,"
_AS_ITEMS = str.maketrans(dict.fromkeys(AROUND_ITEMS, "") | dict.fromkeys(ITEM_SEPARATORS, " "))
_WORD = "[a-z0-9]+"
_ASCII_UPPER = [chr(code) for code in range(65, 91)]
# SQLite's parser takes little nesting.
_REPLACED_AT_ONCE = 6
_CODE_PART = f"[^ {PART_SEPARATORS.removeprefix('-')}-]+"


def cases_of(character: str) -> str:
    return "".join(
        sorted({one for one in (character, character.lower(), character.upper()) if len(one) == 1})
    )


def phrase_pattern(phrase: str) -> str:
    """A regular expression for the phrase in any letter case, which every engine reads alike."""
    pieces = map(cases_of, phrase)
    return "".join(f"[{one}]" if one[1:] else "\\" * (one in r"\.^$*+?()[]{}|") + one for one in pieces)


def spaced_items(text: str) -> str:
    """A list with spaces around its items, and none inside them."""
    return f" {text.translate(_AS_ITEMS)} "


def spaced_items_column(text: pl.Expr) -> pl.Expr:
    changes = {chr(code): new for code, new in _AS_ITEMS.items()}
    return " " + text.str.replace_many(changes) + " "


def part_column(text: pl.Expr, place: float) -> pl.Expr:
    return text.str.extract_all(_CODE_PART).list.get(int(place) - 1, null_on_oob=True)


def _joined(*values: pl.Expr) -> pl.Expr:
    """It has no |, so that it is one item of a list."""
    texts = (value.cast(pl.String).fill_null("") for value in values)
    return "(" + pl.concat_str(*texts, separator=",").str.replace_all("|", "+", literal=True) + ")"


def part_value(text: str, place: float) -> str | None:
    return next(iter(re.findall(_CODE_PART, text)[int(place) - 1 :]), None)


def number_column(text: pl.Expr, place: float) -> pl.Expr:
    run = (
        text.str.extract_all(_NUMBER_RUN).list.get(int(place) - 1, null_on_oob=True).str.strip_chars_end(".,")
    )
    run = (
        pl.when(run.str.contains(_DECIMAL_COMMA))
        .then(run.str.replace_many({".": "", ",": "."}))
        .otherwise(run)
    )
    plain = (
        pl.when(run.str.contains(r"\.|,...$"))
        .then(run.str.replace_all(",", ""))
        .otherwise(run.str.replace_all(",", "."))
    )
    return pl.when(plain.str.len_chars() <= MOST_NUMBER_CHARACTERS).then(plain.cast(pl.Float64, strict=False))


def number_value(text: str, place: float) -> float | None:
    run = next(iter(re.findall(_NUMBER_RUN, text)[int(place) - 1 :]), "").rstrip(".,")
    run = run.replace(".", "").replace(",", ".") if re.match(_DECIMAL_COMMA, run) else run
    plain = run.replace(",", "" if re.search(r"\.|,...$", run) else ".")
    return float(plain) if 0 < len(plain) <= MOST_NUMBER_CHARACTERS and plain.count(".") <= 1 else None


def _lower(text: pl.Expr) -> pl.Expr:
    return text.str.replace_many(_ASCII_UPPER, [letter.lower() for letter in _ASCII_UPPER])


def _words(text: str) -> list[str]:
    return re.findall(_WORD, ascii_lower(text))


def _has_text_column(text: pl.Expr, phrase: str) -> pl.Expr:
    return as_float(text.str.contains(phrase_pattern(phrase)))


def _has_text(text: str, phrase: str) -> float:
    return float(bool(re.search(phrase_pattern(phrase), text)))


def _has_text_sql(query: "Query", text: str, phrase: str) -> str:
    return query.as_double(f"CAST({query.dialect.has_text(text, phrase)} AS INTEGER)")


def _replaced(query: "Query", text: str, characters: str, by: str) -> str:
    for number, character in enumerate(characters, 1):
        text = f"replace({text}, {query.dialect.text(character)}, '{by}')"
        text = text if number % _REPLACED_AT_ONCE else query.let(text)
    return query.let(text)


def _spaced_items_sql(query: "Query", text: str) -> str:
    items = _replaced(query, _replaced(query, text, AROUND_ITEMS, ""), ITEM_SEPARATORS, " ")
    return query.let(f"' ' || {items} || ' '")


def _part_sql(query: "Query", text: str, place: float) -> str:
    sql = query.dialect
    rest = query.let(f"{sql.after_spaces(_replaced(query, text, PART_SEPARATORS, ' '))} || ' '")
    for _ in range(int(place) - 1):
        rest = query.let(sql.after_spaces(f"substr({rest}, {sql.position}({rest}, ' ') + 1)"))
    return f"nullif(replace(substr({rest}, 1, {sql.position}({rest}, ' ')), ' ', ''), '')"


def _number_sql(query: "Query", text: str, place: float) -> str:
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
        f"length({plain}) <= {MOST_NUMBER_CHARACTERS} "
        f"AND length({plain}) <= length(replace({plain}, '.', '')) + 1"
    )
    return sql.read_double(query.let(f"CASE WHEN {is_number} THEN {plain} END"))


_TEXT = ("text",)
STRINGS = [
    Function(
        "length",
        _TEXT,
        "the characters in {0}",
        "length(s)",
        named="{0}_length",
        polars=lambda s: as_float(s.str.len_chars()),
        value=lambda s: float(len(s)),
        sql="CAST(length({0}) AS {double})",
    ),
    Function(
        "word_count",
        _TEXT,
        "the runs of characters between spaces in {0}",
        "word_count(s)",
        named="{0}_words",
        polars=lambda s: as_float(s.str.count_matches("[^ ]+")),
        value=lambda s: float(len(re.findall("[^ ]+", s))),
        sql=lambda query, s: query.as_double(query.dialect.word_count(s)),
    ),
    Function(
        "has_word",
        ("text", "word"),
        "whether {0} has the word {1}: a run of ASCII letters and digits, in any case",
        "has_word(s, 'b')",
        named="{0}_has_{1}",
        polars=lambda s, word: as_float(_lower(s).str.contains(f"(^|[^a-z0-9]){word}([^a-z0-9]|$)")),
        value=lambda s, word: float(word in _words(s)),
        sql=lambda query, s, word: query.as_double(
            f"CAST({query.dialect.has_word(query.dialect.lower(s), word)} AS INTEGER)"
        ),
    ),
    Function(
        "first_word",
        _TEXT,
        "the first word of {0}, in lower case",
        "first_word(s)",
        named="{0}_first_word",
        result="text",
        polars=lambda s: _lower(s).str.extract(_WORD, 0),
        value=lambda s: next(iter(_words(s)), None),
        sql=lambda query, s: query.dialect.first_run(query.dialect.lower(s), "a-z0-9"),
    ),
    Function(
        "simplify",
        _TEXT,
        "the words of {0}, in lower case and joined",
        "simplify(s)",
        named="{0}_simplified",
        result="text",
        polars=lambda s: _lower(s).str.replace_all("[^a-z0-9]+", ""),
        value=lambda s: "".join(_words(s)),
        sql=lambda query, s: query.dialect.only(query.dialect.lower(s), "a-z0-9"),
    ),
    Function(
        "first_number",
        _TEXT,
        "the first run of up to 15 digits in {0}",
        "first_number(s)",
        named="{0}_number",
        polars=lambda s: as_float(s.str.extract("[0-9]{1,15}", 0)),
        value=lambda s: next(map(float, re.findall("[0-9]{1,15}", s)), None),
        sql=lambda query, s: query.as_double(f"substr({query.dialect.first_run(s, '0-9')}, 1, 15)"),
    ),
    Function(
        "prefix",
        ("text", "count"),
        "the first {1} characters of {0}",
        "prefix(s, 2)",
        named="{0}_first_{1}",
        result="text",
        polars=lambda s, n: s.str.slice(0, int(n)),
        value=lambda s, n: s[: int(n)],
        sql="substr({0}, 1, {1})",
    ),
    Function(
        "suffix",
        ("text", "count"),
        "the last {1} characters of {0}",
        "suffix(s, 2)",
        named="{0}_last_{1}",
        result="text",
        polars=lambda s, n: s.str.tail(int(n)),
        value=lambda s, n: s[-int(n) :],
        sql="CASE WHEN length({0}) > {1} THEN substr({0}, length({0}) - {1} + 1) ELSE {0} END",
    ),
    Function(
        "part",
        ("text", "place"),
        "piece {1} of {0}, up to the ninth, between spaces, bars and any of -_/.,:;#@()",
        "part(s, 2)",
        named="{0}_part_{1}",
        result="text",
        polars=part_column,
        value=part_value,
        sql=_part_sql,
    ),
    Function(
        "number_in",
        ("text", "place"),
        "number {1} in {0}, with a comma as decimal mark but for 1,234 and 1,234.5",
        "number_in(s, 2)",
        named="{0}_number_{1}",
        polars=number_column,
        value=number_value,
        sql=_number_sql,
    ),
    Function(
        "has_text",
        ("text", "phrase"),
        "whether {0} holds {1}, of any script and in any case",
        "has_text(s, 'b')",
        named="{0}_contains_{1}",
        polars=_has_text_column,
        value=_has_text,
        sql=_has_text_sql,
    ),
    Function(
        "has_item",
        ("text", "phrase"),
        "whether {0} lists {1}, whatever its case, spaces, quotes and brackets",
        "has_item(s, 'b')",
        named="{0}_lists_{1}",
        polars=lambda s, item: _has_text_column(spaced_items_column(s), spaced_items(item)),
        value=lambda s, item: _has_text(spaced_items(s), spaced_items(item)),
        sql=lambda query, s, item: _has_text_sql(query, _spaced_items_sql(query, s), spaced_items(item)),
    ),
    Function(
        "item_count",
        _TEXT,
        "the items of {0}, between commas, semicolons or bars",
        "item_count(s)",
        named="{0}_items",
        polars=lambda s: as_float(spaced_items_column(s).str.count_matches("[^ ]+")),
        value=lambda s: float(len(re.findall("[^ ]+", spaced_items(s)))),
        sql=lambda query, s: query.apply("word_count", _spaced_items_sql(query, s)),
    ),
    Function(
        "joined",
        ("number|text",),
        "{0} and the other values as one text, in brackets",
        "joined(s, a)",
        result="text",
        repeats=True,
        strict=False,
        named="{all}",
        polars=_joined,
    ),
]
