"""Codes for months, ISO weeks and quarters, such as ``202312``, ``2020-W53`` and ``2024Q1``."""

import re
from typing import NamedTuple

import polars as pl

from autofs.table.cells import BLANKS, as_text

_PATTERN = re.compile(
    r"([^%\d]*)%([YG])([^%\d]*)%([mVq])([^%\d]*)|([^%\d]*)%([mVq])([^%\d]*)%([YG])([^%\d]*)"
)
MOST = {"m": 12, "V": 53, "q": 4}
# Months come before weeks: twelve weeks of one year are rarer than its months.
_CODES = ("%Y%m", "%G%V", "%Y%q", "%G-W%V", "%GW%V", "%G-%V", "%YM%m")
_DATES = ("%Y-%m", "%Y/%m", "%YQ%q", "%Y-Q%q", "%Y Q%q", "Q%q %Y", "Q%q-%Y", "%m/%Y")
_FIRST_YEAR, _LAST_YEAR = 1900, 2199


class Period(NamedTuple):
    """A pattern's directive for the part of the year, and whether the year stands before that."""

    part: str
    year_first: bool


def period_of(pattern: str | None) -> Period | None:
    """None unless the pattern has just a year and a month, a week or a quarter."""
    found = _PATTERN.fullmatch(pattern or "")
    return found and Period(found[4] or found[7], bool(found[4]))


def first_days(text: pl.Series, pattern: str) -> pl.Series:
    """The start of each cell's period, or null."""
    period = period_of(pattern)
    assert period is not None
    regex = re.sub("%[YG]", "(?P<year>[0-9]{4})", re.escape(pattern).replace(r"\ ", " "))
    parts = text.str.strip_chars(BLANKS).str.extract_groups(
        "(?i)^" + re.sub("%[mVq]", "(?P<part>[0-9]{1,2})", regex) + "$"
    )
    year, part = parts.struct["year"], parts.struct["part"].cast(pl.Int64)
    if period.part == "V":
        days = (year + "-" + part.cast(pl.String) + "-1").str.to_date("%G-%V-%u", strict=False)
    else:
        month = 3 * part - 2 if period.part == "q" else part
        days = (year + "-" + month.cast(pl.String) + "-1").str.to_date("%Y-%m-%d", strict=False)
    return days.cast(pl.Datetime("us")).alias(text.name)


def written(times: pl.Series, pattern: str) -> pl.Series:
    """The inverse of ``first_days``."""
    return times.dt.to_string(pattern.replace("%Y", "%G") if "%V" in pattern else pattern)


def code_pattern(column: pl.Series) -> str | None:
    """The pattern of a time column whose cells would otherwise be read as plain numbers or labels."""
    return None if spelt_pattern(column) else _pattern_among(column, _CODES)


def spelt_pattern(column: pl.Series) -> str | None:
    """The pattern of a column of months or quarters that is read as dates anyway."""
    return _pattern_among(column, _DATES)


def _pattern_among(column: pl.Series, patterns: tuple[str, ...]) -> str | None:
    if column.dtype.is_temporal():
        return None
    text = as_text(column.alias("time").unique()).drop_nulls().str.strip_chars(BLANKS)
    text = text.filter(text != "")
    if text.is_empty() or (text.str.len_chars() > len("Q1-20241")).any():
        return None
    for pattern in patterns:
        days = first_days(text, pattern)
        is_plausible = days.dt.year().is_between(_FIRST_YEAR, _LAST_YEAR).all(ignore_nulls=False)
        if is_plausible and (written(days, pattern) == text.str.to_uppercase()).all():
            return pattern
    return None
