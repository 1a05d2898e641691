"""The nearest valid formula to one with slips, or with the habits of Python and SQL."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches

from autofs.errors import UserError
from autofs.language.checking import Tables
from autofs.language.functions import FUNCTIONS, RESERVED
from autofs.language.parsing import not_too_long, parse_untyped
from autofs.language.printing import KEYWORDS, formula
from autofs.language.tree import Column, Expression
from autofs.table.calendar.units import SPAN_UNITS

# Longer texts are not worth guessing at, and the patterns below would be slow on them.
_LONGEST = 1000
_TEXT, _NAME = r"'(?:[^']|'')*'", r'"(?:[^"]|"")*"|[^\W\d]\w*'
_OPERAND = rf"(?:(?:{_NAME})?\((?:[^()\"]|\"[^\"]*\")*\)|(?:{_NAME})(?:\.(?:{_NAME}))?|-?[\d.]+)"
_INDEXED = r"""\b(?:df|row|data)\[['"]([^'"]*)['"]\]|`([^`]*)`"""
_SPELLINGS = (
    (r"\b(?:np|numpy|math|df)\.", ""),
    (rf"({_OPERAND})\s*(?:\*\*|\^)\s*({_OPERAND})", r"power(\1, \2)"),
    (r"&&?", " and "),
    (r"\|\|?", " or "),
    ("[×·]", "*"),
    ("÷", "/"),
    ("[−–]", "-"),
    (r"(?i)\b(\d+)[ _]?(h|d|w|min)(?:ours?|ays?|eeks?|utes?)\b", r"\1\2"),
    (r"(?i)\b(last|next)[_=](?=\d)", r"\1 "),
    (r"[-+*/,\s]+$", ""),
)
_SYNONYMS = {
    "avg": "mean",
    "average": "mean",
    "stddev": "std",
    "nunique": "distinct",
    "count_distinct": "distinct",
}
_SYNONYMS |= {"len": "length", "isnull": "is_missing", "isna": "is_missing", "dayofweek": "weekday"}
_WORDS = {*map(str.lower, KEYWORDS), *RESERVED, *SPAN_UNITS, "values"}


def checked(
    text: str, columns: Collection[str], tables: Tables, check: Callable[[Expression], object]
) -> Expression:
    """The formula's tree. If ``check`` refuses it, the error offers the nearest formula that it does not."""
    try:
        check(node := parse_untyped(not_too_long(text)))
    except UserError as error:
        for guess in _guesses(text, columns, tables) if len(text) <= _LONGEST else ():
            try:
                check(node := parse_untyped(guess))
            except UserError:
                continue
            cause = re.sub(r" Did you mean .*\?$", "", str(error))
            raise UserError(f"{cause} The nearest valid formula is: {formula(node)}") from None
        raise
    return node


def _guesses(text: str, columns: Collection[str], tables: Tables) -> Iterable[str]:
    # What stands in quotes is set aside, so that no spelling changes it.
    pieces = re.split(rf'({_TEXT}|"(?:[^"]|"")*")', re.sub(_INDEXED, r'"\1\2"', text))
    text = "".join(f'"{at}"' if at % 2 else piece for at, piece in enumerate(pieces))
    for pattern, spelling in _SPELLINGS:
        text = re.sub(pattern, spelling, text)
    text = re.sub(r'"(\d+)"', lambda found: pieces[int(found[1])], text)
    token = rf"{_TEXT}|\d[\w.]*|({_NAME})(?:\s*\.\s*({_NAME}))?(\s*\()?"
    text = re.sub(token, lambda found: _respelt(found, columns, tables), text)
    bare = re.sub(rf'{_TEXT}|"[^"]*"', "", text)
    lacking = bare.count("(") - bare.count(")")
    yield (text := "(" * -lacking + text + ")" * lacking)
    # Of one row's columns, these are other functions.
    across = {"max": "greatest", "min": "least", "sum": "sum_of", "mean": "mean_of"}
    yield re.sub(rf"\b({'|'.join(across)})(?=\s*\()", lambda found: across[found[0]], text)


def _respelt(found: re.Match[str], columns: Collection[str], tables: Tables) -> str:
    if found[1] is None:
        return found[0]
    name, second, bracket = _unquoted(found[1]), found[2], found[3] or ""
    if second is not None:
        table = name if name in tables else _closest(name, filter(None, tables)) or name
        column = _closest(_unquoted(second), tables.get(table, ())) or _unquoted(second)
        return formula(Column(column, table)) + bracket
    if name.lower() in _WORDS or (not bracket and (name in columns or name in tables)):
        return found[0]
    if bracket:
        return (_SYNONYMS.get(name.lower()) or _closest(name, FUNCTIONS) or name) + bracket
    if found[1].startswith('"') and found.string[: found.start()].rstrip().endswith(("=", "<>")):
        return "'" + name.replace("'", "''") + "'"
    if len(owners := [table for table in tables if table and name in tables[table]]) == 1:
        return formula(Column(name, owners[0]))
    return formula(Column(_closest(name, [*columns, *filter(None, tables)]) or name))


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name


def _closest(name: str, valid: Iterable[str]) -> str | None:
    if name in (valid := [*valid]):
        return name
    folded = {one.casefold(): one for one in valid}
    return next((folded[one] for one in get_close_matches(name.casefold(), folded, n=1)), None)
