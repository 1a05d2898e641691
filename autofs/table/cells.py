"""Cells as labels: one spelling for each value, with missing markers and yes/no words."""

import math
import re
import string
import unicodedata
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import polars as pl

BLANKS = " \t\r\n\v\f\0\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
# Missing in any column. The case matters, since "Na" and "Nan" are names.
MARKERS = frozenset(
    {"", "?", "NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "Null", "<NA>", "NaT", "\\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#NV", "#WERT!"}
)
# Missing among numbers and dates, in any letter case. Among words, "None" and "unknown" are real labels.
GAPS = frozenset(
    {marker.lower() for marker in MARKERS}
    | {"none", "nil", "unknown", "missing", "undefined", "n.a.", "n.a", "n/d", "k.a.", "not available"}
    | {"-", "--", "---", "–", "—", ".", "..", "...", "??", "0000-00-00", "0000-00-00 00:00:00"}
)
_YES = ("true", "yes", "y", "t", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "1")
_NO = ("false", "no", "n", "f", "falsch", "nein", "faux", "non", "falso", "0")
TRUTH = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)

# Three zeros are left alone: 1.000 may be a thousand.
WHOLE = re.compile(r"(-?[0-9]+)[.,](?:00?|0{4,})")
_MAY_CHANGE = r"[^ -~]|[.,]0+$"
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
_HALF_WIDTH = {wide: code for code, wide in _FULL_WIDTH.items()}


def label(text: str, missing: Collection[str] = ()) -> str | None:
    """The one spelling of a cell, or None where it marks a missing value."""
    text = text.strip(BLANKS)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.endswith("0") and (whole := WHOLE.fullmatch(text)):
        text = whole[1]
    return None if text in MARKERS or text in missing else text


def markers(missing: Iterable[str | float]) -> tuple[str, ...]:
    """A user's missing markers, spelt as `label` spells cells."""
    return tuple(text for marker in missing if (text := label(str(marker))))


def labels(series: pl.Series, missing: Sequence[str | float] = ()) -> pl.Series:
    """Any column as stripped strings with missing markers null. 7, 7.0 and "7" are one label."""
    return labels_and_levels(series, missing)[0]


def labels_and_levels(series: pl.Series, missing: Sequence[str | float] = ()) -> tuple[pl.Series, pl.Series]:
    """A column's labels, and the distinct ones among them."""
    extra = markers(missing)
    text = as_text(series)
    distinct = doubtful = text.unique()
    if len(distinct) > 256:
        stripped = distinct.str.strip_chars(BLANKS)
        if not stripped.equals(distinct):
            text, distinct = text.str.strip_chars(BLANKS), stripped.unique()
        doubtful = distinct.filter(distinct.str.contains(_MAY_CHANGE) | distinct.is_in([*MARKERS, *extra]))
    cells = [cell for cell in doubtful.to_list() if cell is not None]
    changes = {cell: new for cell in cells if (new := label(cell, extra)) != cell}
    if changes:
        text, distinct = text.replace(changes), distinct.replace(changes).unique()
    return text, distinct.drop_nulls()


def level_codes(series: pl.Series) -> np.ndarray:
    """A number for each cell, from 1 in the order of the values. A missing cell has 0."""
    return series.alias("value").rank("dense").fill_null(0).to_numpy().astype(np.int64)


def as_text(series: pl.Series) -> pl.Series:
    """A column of any type as strings."""
    dtype = series.dtype
    if dtype == pl.String:
        return series
    if dtype.is_float() or dtype.is_decimal():
        whole = series.cast(pl.Int64, strict=False)
        text = whole.cast(pl.String).zip_with((whole == series).fill_null(False), series.cast(pl.String))
        return text.replace(["inf", "-inf"], None)
    if isinstance(dtype, pl.Datetime):
        text = naive_utc(series).dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        return text.str.strip_suffix(" 00:00:00")
    if isinstance(dtype, pl.Duration):
        return series.dt.to_string("iso")
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        return pl.Series(series.name, [object_text(cell) for cell in series.to_list()], pl.String)
    return series.cast(pl.String)


def object_text(cell: object) -> str | None:
    """One Python value as the text that a column of such values would give."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float) and not math.isfinite(cell):
        return None
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63:
        return str(int(cell))
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)


def naive_utc(series: pl.Series) -> pl.Series:
    """Dates or times of any unit and zone as microseconds in UTC, with no zone."""
    if getattr(series.dtype, "time_zone", None):
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return series.cast(pl.Datetime("us"))


def truths(text: pl.Series) -> pl.Series:
    """Labels as booleans, with null for those that are no yes/no word."""
    words = {word: TRUTH.get(word.lower()) for word in text.drop_nulls().unique().to_list()}
    if not words:
        return pl.Series(text.name, [None] * len(text), pl.Boolean)
    return text.replace_strict(words, default=None, return_dtype=pl.Boolean)


def is_gap(text: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    """Which stripped cells stand for no value, in a column of numbers or dates."""
    return (text.str.to_lowercase().is_in(list(GAPS)) | text.is_in(list(missing))).fill_null(True)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def quoted(values: Iterable[object], most: int = 3) -> str:
    """A few distinct values for a message."""
    shown: dict[str, None] = {}
    for value in values:
        shown[repr(shortened(str(value), 40))] = None
        if len(shown) > most:
            return ", ".join([*list(shown)[:most], "…"])
    return ", ".join(shown)


def ascii_lower(text: str) -> str:
    """The lower case on which every engine agrees."""
    return text.translate(_ASCII_LOWER)


def spellings(label: str) -> set[str]:
    """What `ascii_lower` makes of a label in any usual letter case or width, with or without a full stop."""
    stopped = label.removesuffix(".") if label.endswith(".") else label + "."
    cases = (
        case(one)
        for one in (label, stopped)
        for case in (str, str.lower, str.upper, str.title, str.capitalize)
    )
    return {*map(ascii_lower, (*cases, label.translate(_FULL_WIDTH), label.translate(_HALF_WIDTH)))}


def folded(label: str) -> str:
    """What labels share that differ only in case, width or a full stop. In a short code these may matter."""
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".") if len(label) > 2 else label
