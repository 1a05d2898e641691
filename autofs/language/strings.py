"""Phrases, lists, parts and numbers inside a text, for a polars column and for one value.

Nothing here asks an engine what a letter or its case is, since engines disagree outside ASCII.
"""

import re

import polars as pl

# In a list, these separate the items, and these are left out.
ITEM_SEPARATORS, AROUND_ITEMS = ",;|、，", " '\"[]{}"
PART_SEPARATORS = "-_/.,:;#@|()"
MOST_NUMBER_CHARACTERS = 15
_NUMBER_RUN = "[0-9][0-9.,]*"
_DECIMAL_COMMA = r"^0,|^[^,]*\..*,"
_AS_ITEMS = str.maketrans(dict.fromkeys(AROUND_ITEMS, "") | dict.fromkeys(ITEM_SEPARATORS, " "))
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
