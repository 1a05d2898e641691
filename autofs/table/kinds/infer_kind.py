"""Decide one column's kind and parsing rule, once, from all of its rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import reduce
from operator import or_

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.table.cells import GAPS, TRUTH, as_text, folded, labels, labels_and_levels, quoted
from autofs.table.kinds import clues, dates, numbers, parsing
from autofs.table.kinds.rules import ColumnRule
from autofs.terms import Kind, Notice

DECIMAL_MARKS = {"decimal_point": numbers.POINT, "decimal_comma": numbers.COMMA}
_LABEL_KINDS = ("category", "text", "identifier", "constant")
_DATE_WORDS = {"date", "datum", "dt", "day", "datetime", "timestamp", "fecha"}
_SAMPLE = 200
_TRUTH_WORDS = [spelt for word in TRUTH if word.isalpha() for spelt in (word, word.upper(), word.title())]


def implied_kind(form: str) -> Kind:
    return "number" if form in DECIMAL_MARKS else "datetime"


@dataclass(frozen=True)
class Typed:
    column: ColumnRule
    values: pl.Series
    sentinel: float | None = None


class Typer:
    """Types the columns of one table, so that one column's spelling can settle another's."""

    def __init__(
        self,
        columns: Sequence[pl.Series],
        kinds: Mapping[str, Kind],
        formats: Mapping[str, str],
        missing: tuple[str, ...],
    ) -> None:
        self.formats, self.missing = formats, missing
        self.kinds = {name: implied_kind(form) for name, form in formats.items()} | dict(kinds)
        self.notices: list[Notice] = []
        self.numbers = self._scan_numbers(columns)
        self.dates = {
            series.name: scan
            for series in columns
            if series.name not in self.numbers and (scan := self._scan_dates(series))
        }
        self.mark = numbers.decimal_mark(reduce(or_, (scan.seen for scan in self.numbers.values()), 0))
        self.orders = set().union(*(scan.orders() for scan in self.dates.values()))

    def _scan_numbers(self, columns: Sequence[pl.Series]) -> dict[str, numbers.Numbers]:
        """The text columns that hold numbers."""
        texts = [
            as_text(series)
            for series in columns
            if (series.dtype == pl.String and series.name not in self.kinds)
            or (self.kinds.get(series.name) == "number" and numbers.native(series) is None)
        ]
        self.units = {text.name: numbers.own_unit(_spread(text)) for text in texts}
        texts = [numbers.without_own_unit(text, self.units[text.name]) for text in texts]
        if len(columns[0]) > 10 * _SAMPLE:
            # A sample may rule a column out, when most of it is words. It never rules one in.
            scans = numbers.scan_numbers([_spread(text) for text in texts], self.missing)
            texts = [
                text
                for text, scan in zip(texts, scans, strict=True)
                if text.name in self.kinds or len(scan.rows(numbers.UNREADABLE)) < 0.8 * _SAMPLE
            ]
        return {
            text.name: scan
            for text, scan in zip(texts, numbers.scan_numbers(texts, self.missing), strict=True)
            if text.name in self.kinds or clues.holds_numbers(text, scan)
        }

    def _scan_dates(self, series: pl.Series) -> dates.Dates | None:
        """The dates in a text column that holds them."""
        if series.dtype != pl.String or series.name in self.kinds:
            return None
        cells = [cell for cell in _spread(series.drop_nulls()) if cell.strip().lower() not in GAPS]
        cells = list(dict.fromkeys(cells))[:20]
        if cells and sum(map(dates.looks_like, cells)) < len(cells) / 2:
            return None
        scan = dates.scan_dates(series, self.missing)
        good = scan.settled(None).count()
        return scan if good and clues.are_strays(len(scan.unreadable), good) else None

    def typed(self, series: pl.Series) -> Typed:
        typed = self._typed(series)
        is_nested = series.dtype.is_nested()
        return replace(typed, column=replace(typed.column, nested=True)) if is_nested else typed

    def _typed(self, series: pl.Series) -> Typed:
        name, dtype = series.name, series.dtype
        stated = self.kinds.get(name)
        column = ColumnRule(name, stated or "category", self.missing)
        if stated in _LABEL_KINDS:
            return _coded(column, *labels_and_levels(series, self.missing))
        if stated == "boolean" or (dtype == pl.Boolean and not stated):
            column = replace(column, kind="boolean")
            typed = Typed(column, parsing.booleans(column, series, self.notices.append))
        elif stated == "datetime" or name in self.dates or (dtype in (pl.Date, pl.Datetime) and not stated):
            typed = self._dates(series)
        elif name in self.numbers:
            typed = self._written_numbers(as_text(series), self.numbers[name])
        elif (values := numbers.native(series)) is not None:
            too_long = dtype.is_integer() and not stated and clues.are_long_codes(name, values)
            form = "clock" if dtype == pl.Time else "duration" if dtype == pl.Duration else None
            column = replace(column, kind="number", format=form)
            typed = self._words(series, codes=True) if too_long else self._numbers(column, values)
        else:
            typed = self._words(series)
        if stated and not typed.values.count() and (text := labels(series, self.missing)).count():
            raise UserError(
                f"No cell of column {name!r} can be read as a {stated}: it holds "
                f"{quoted(text.drop_nulls().head(100))}. Check data.kinds.{name} and data.formats.{name}."
            )
        if not stated and clues.is_constant(typed.values):
            return Typed(ColumnRule(name, "constant", self.missing), labels(series, self.missing))
        return typed

    def _written_numbers(self, text: pl.Series, scan: numbers.Numbers) -> Typed:
        name, seen = text.name, scan.seen
        if name in self.kinds and np.isnan(scan.values).all():
            return self._clock(text)
        only_digits = seen & numbers.CODE and not seen & ~(numbers.CODE | numbers.UNREADABLE)
        if (
            only_digits
            and name not in self.kinds
            and (text.str.contains(r"^\s*0\d").any() or clues.are_long_codes(name, scan.values))
        ):
            return self._words(text, codes=True)
        point, comma = self._decimal_marks(text, scan)
        column = ColumnRule(
            name,
            "number",
            self.missing,
            point_is_decimal=point,
            comma_is_decimal=comma,
            unit=self.units[name],
        )
        if seen & numbers.UNIT:
            listed = numbers.units(text.gather(scan.rows(numbers.UNIT)).unique()).unique().sort()
            units = [*listed, *filter(None, [column.unit])]
            if len(units) == 1:
                column = replace(column, unit=units[0])
            elif name not in self.kinds:
                self._note(
                    "unit",
                    name,
                    f"Column {name!r} mixes the units {quoted(units)}, so it is not read as numbers. "
                    f"Convert it to one unit, or set data.kinds.{name}=number to ignore them.",
                )
                return self._words(text)
        if seen & numbers.UNREADABLE:
            self._unreadable(column, text.gather(scan.rows(numbers.UNREADABLE)))
        return self._numbers(column, scan.settled(point, comma))

    def _decimal_marks(self, text: pl.Series, scan: numbers.Numbers) -> tuple[bool | None, bool | None]:
        """What 1.234 and 1,234 mean: by the recipe, else by the column's other cells, else by the table's."""
        name, seen = text.name, scan.seen
        if stated := DECIMAL_MARKS.get(self.formats.get(name, "")):
            return stated == numbers.POINT, stated == numbers.COMMA
        if clues.shows_thousands(scan):
            return False, True
        mixed = bool(seen & numbers.POINT and seen & numbers.COMMA)
        mark = 0 if mixed else numbers.decimal_mark(seen) or self.mark
        if not mark and seen & (numbers.OPEN_POINT | numbers.OPEN_COMMA):
            row = int(scan.rows(numbers.OPEN_COMMA if seen & numbers.OPEN_COMMA else numbers.OPEN_POINT)[0])
            value = scan.values[row]
            doubt = (
                f"{text[row]!r} in column {name!r} (row {row + 1:,}) may be {value:g} or {value * 1000:g}."
            )
            fix = f"data.formats.{name}=decimal_point or data.formats.{name}=decimal_comma"
            raise UserError(f"{doubt} Say which mark is the decimal one: set {fix}.")
        if mark == numbers.COMMA:
            return (False if seen & (numbers.GROUPED | numbers.OPEN_POINT) else None), True
        point = True if seen & (numbers.POINT | numbers.OPEN_POINT) else None
        return point, (False if mark and seen & (numbers.GROUPED | numbers.OPEN_COMMA) else None)

    def _numbers(self, column: ColumnRule, values: np.ndarray) -> Typed:
        name = column.name
        values = numbers.without_gaps(values, self.missing)
        series = pl.Series(name, values, nan_to_null=True)
        if series.null_count() == len(series):
            return Typed(column, series)
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        whole = low.is_integer() and high.is_integer() and not (values > np.floor(values)).any()
        # Only among whole numbers in the thousands is 1.234 likely to be anything but what programs mean.
        if column.point_is_decimal is None and not (whole and max(-low, high) >= 1000):
            column = replace(column, point_is_decimal=True)
        if name in self.kinds:
            return Typed(column, series)
        if low >= 20_000 and _DATE_WORDS.intersection(clues.name_words(name)):
            scan = dates.scan_dates(series)
            if not len(scan.unreadable) and 1e7 < low <= high < 1e8:
                return Typed(ColumnRule(name, "datetime", self.missing), scan.day_first)
            if not len(scan.unreadable):
                self._note(
                    "format",
                    name,
                    f"Column {name!r} is read as numbers, but may hold spreadsheet dates or Unix times. "
                    f"If so, set data.kinds.{name}=datetime.",
                )
        if whole and not series.null_count() and clues.identifies(name, values, low, high):
            return Typed(ColumnRule(name, "identifier", self.missing), labels(series))
        return Typed(column, series, clues.sentinel_of(values))

    def _dates(self, series: pl.Series) -> Typed:
        name = series.name
        column = ColumnRule(name, "datetime", self.missing, self.formats.get(name))
        scan = self.dates.get(name) or dates.scan_dates(series, self.missing, column.pattern)
        if _wraps_round(name, series, scan.settled(None)):
            column = replace(column, century_turn=date.today().year % 100 + 1)
            scan = dates.scan_dates(series, self.missing, column.pattern, century_turn=column.century_turn)
        shown = scan.orders()
        month_first = column.format == "month_first" or "month_first" in shown
        if month_first and as_text(series).str.contains(r"^\s*\d\d?\.\d\d?\.").any():
            column = replace(column, month_dots=True)
            scan = dates.scan_dates(series, self.missing, column.pattern, True, column.century_turn)
            shown = scan.orders()
        order = column.format if column.format in dates.ORDERS else None
        if not order and len(rows := scan.open_rows()):
            shown = shown or self.orders
            if len(shown) != 1:
                why = "the table has dates of both sorts" if shown else "no other date tells which"
                raise UserError(
                    f"{series[rows[0]]!r} in column {name!r} (row {rows[0] + 1:,}) may have the day or the "
                    f"month first, and {why}. "
                    f"Set data.formats.{name}=day_first or data.formats.{name}=month_first."
                )
        if not order and len(shown) == 1:
            (order,) = shown
        if len(scan.unreadable):
            self._unreadable(column, series.gather(scan.unreadable))
        return Typed(replace(column, format=column.format or order), scan.settled(order))

    def _clock(self, text: pl.Series) -> Typed:
        cells = labels(text, self.missing)
        is_duration = numbers.seconds(cells).count() > numbers.hours(cells).count() + cells.count() / 500
        form = "minutes" if numbers.omits_hours(cells) else "duration" if is_duration else "clock"
        column = ColumnRule(text.name, "number", self.missing, form)
        return Typed(column, parsing.clock(column, text, self.notices.append))

    def _words(self, series: pl.Series, codes: bool = False) -> Typed:
        name = series.name
        column = ColumnRule(name, "category", self.missing)
        text, distinct = labels_and_levels(series, self.missing)
        levels = sorted(distinct.to_list()) if len(distinct) <= 1000 else []
        if not codes and clues.are_truths(levels):
            column = replace(column, kind="boolean")
            return Typed(column, parsing.booleans(column, text, self.notices.append))
        if series.dtype in (pl.Categorical, pl.Enum) or distinct.is_empty():
            return _coded(column, text, distinct)
        sample = levels[:: len(levels) // _SAMPLE + 1] or _spread(text.drop_nulls()).to_list()
        if not codes and 2 * sum(map(clues.is_clock, sample)) >= len(sample):
            good = max(numbers.hours(text).count(), numbers.seconds(text).count())
            if good and clues.are_strays(text.count() - good, good):
                return self._clock(text)
        column = replace(
            column, kind=clues.kind_of_words(name, sample, len(distinct), text.count(), len(text))
        )
        spellings = Counter(map(folded, levels))
        if column.kind == "category" and (twins := [one for one in levels if spellings[folded(one)] > 1]):
            self._note(
                "spelling",
                name,
                f"Column {name!r} has labels that differ only in case, width or a full stop: "
                f"{quoted(sorted(twins, key=folded), 4)}. They count as different, so spell them alike.",
            )
        return _coded(column, text, distinct)

    def _unreadable(self, column: ColumnRule, cells: pl.Series) -> None:
        advice = f"List markers in data.missing, or set data.kinds.{column.name}=category to keep them."
        self.notices.append(column.unreadable(cells, advice))

    def _note(self, kind: str, name: str, message: str) -> None:
        self.notices.append(Notice(kind, name, message))


def _wraps_round(name: str, cells: pl.Series, times: pl.Series) -> bool:
    """Whether years of two digits that were read as future ones are past: births, or 68 beside 69."""
    if cells.dtype != pl.String or not times.count():
        return False
    years = times.alias("time").dt.year().drop_nulls().to_numpy()
    return years.max() > date.today().year and (clues.named_like_birth(name) or np.ptp(years) > 90)


def _spread(series: pl.Series) -> pl.Series:
    """Cells from all over a column."""
    if len(series) <= _SAMPLE:
        return series
    return series.gather(np.linspace(0, len(series) - 1, _SAMPLE).astype(np.uint32))


def _coded(column: ColumnRule, text: pl.Series, distinct: pl.Series) -> Typed:
    """Note what other readers lose: the length of codes with leading zeros, and the words for yes and no."""
    if column.kind == "category" and distinct.is_in(_TRUTH_WORDS).any():
        words = text.filter(text.is_in(_TRUTH_WORDS))
        counted = words.alias("word").value_counts().sort("count", "word")["word"]
        commonest = {TRUTH[word.lower()]: word for word in counted}
        yes, no = (None if str(truth).lower() in counted else commonest.get(truth) for truth in (True, False))
        column = replace(column, yes=yes, no=no)
    if distinct.str.starts_with("0").any():
        lengths = distinct.filter(distinct.str.contains("^[0-9]+$")).str.len_bytes().unique()
        if len(lengths) == 1 and 1 < lengths[0] <= ColumnRule.MAX_DIGITS:
            column = replace(column, digits=lengths[0])
    return Typed(column, text)
