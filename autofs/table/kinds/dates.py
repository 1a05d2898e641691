"""Dates and times in their usual spellings, as naive UTC."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.table.calendar.periods import first_days, period_of
from autofs.table.cells import BLANKS, as_text, is_gap, naive_utc

ORDERS = ("day_first", "month_first")
DTYPE = pl.Datetime("us")

_MONTH_NAMES = (
    "jan january januar janv janvier ene enero",
    "feb february februar févr février febrero",
    "mar march mär mrz märz mars marzo",
    "apr april avr avril abr abril",
    "may mai mayo",
    "jun june juni juin junio",
    "jul july juli juil juillet julio",
    "aug august août ago agosto",
    "sep sept september septembre septiembre",
    "oct october okt oktober octobre octubre",
    "nov november novembre noviembre",
    "dec december dez dezember déc décembre dic diciembre",
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
# Hours east of UTC. Names with several meanings, such as IST and CST, are left unreadable.
ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10}
ZONES |= {"aedt": 11, "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_PART = r"[0-9]{1,4}|[a-zäéû]{3,10}"
SPELLING = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>{_PART})(?:st|nd|rd|th)?(?P<mark>[-/. 年]) ?(?P<b>{_PART})(?:st|nd|rd|th)?"
    r"(?:[-/., 月]{1,2}(?P<c>[0-9]{1,4})日?)?"
    r"(?:(?:t|,? +|_| at )(?P<hour>[0-9]{1,2})[:.](?P<minute>[0-9]{2})"
    r"(?:[:.](?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)? ?(?P<half>[ap]m)?)?"
    rf" ?(?P<zone>{'|'.join(ZONES)})?(?:(?P<east>[-+][0-9]{{2}}):?(?P<extra>[0-9]{{2}})?)?"
    r"(?:\[[a-z_/]+\]| utc)?$"
)
PACKED_TIME = r"^([12][0-9]{3})([01][0-9])([0-3][0-9])[t ]?([0-2][0-9])([0-5][0-9])([0-5][0-9])"
PACKED_DATE = r"^([12][0-9]{3})([01][0-9])([0-3][0-9])$"
# A quarter, or a pandas period of a week, stands for its first day. Each pattern comes with what replaces it.
PERIODS = (
    *((rf"^([12][0-9]{{3}})[-/ ]?q{n}$", rf"\1-{3 * n - 2:02}-01") for n in range(1, 5)),
    *((rf"^q{n}[-/ ]?([12][0-9]{{3}})$", rf"\1-{3 * n - 2:02}-01") for n in range(1, 5)),
    (r"^([0-9]{4}-[0-9]{2}-[0-9]{2})/[0-9]{4}-[0-9]{2}-[0-9]{2}$", r"\1"),
)
# Two words with a hyphen fit the spelling too, but every date has a year.
_DATE_LIKE = re.compile(
    rf"(?=.*[0-9]{{2}})(?:{SPELLING}|{PACKED_TIME}|{'|'.join(one for one, _ in PERIODS)})"
)
ISO = re.compile(r"[1-9]\d{3}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)?)?", re.ASCII)


@dataclass(frozen=True)
class Dates:
    """A column read both ways. The two agree where the spelling leaves no choice of order."""

    day_first: pl.Series
    month_first: pl.Series
    unreadable: np.ndarray

    def open_rows(self) -> pl.Series:
        return (self.day_first != self.month_first).arg_true()

    def orders(self) -> set[str]:
        """The orders that some cell can only be read in."""
        day, month = self.day_first.is_null(), self.month_first.is_null()
        return {order for order, only in zip(ORDERS, (month & ~day, day & ~month), strict=True) if only.any()}

    def settled(self, order: str | None) -> pl.Series:
        if order == "month_first":
            return self.month_first.fill_null(self.day_first)
        return self.day_first.fill_null(self.month_first)


def looks_like(cell: str) -> bool:
    """A quick test of one cell's shape, to spare most columns a full reading."""
    return len(cell) < 80 and bool(_DATE_LIKE.match(" ".join(cell.lower().split())))


def scan_dates(
    series: pl.Series,
    missing: Sequence[str] = (),
    pattern: str | None = None,
    month_dots: bool = False,
    century_turn: int = 69,
) -> Dates:
    """Read a column of any type. A date with dots has its day first, unless `month_dots` leaves that open."""
    if series.dtype == pl.Date or isinstance(series.dtype, pl.Datetime):
        values = naive_utc(series)
        if marked := [datetime.fromisoformat(marker) for marker in missing if ISO.fullmatch(marker)]:
            values = values.replace(marked, None)
        return Dates(values, values, np.empty(0, int))
    text = as_text(series)
    if missing:
        text = text.str.strip_chars(BLANKS).replace(list(missing), None)
    quick = _by_pattern(text, pattern) if pattern else _iso(text)
    if pattern and "%y" in pattern:
        late = (quick.dt.year() >= 2000 + century_turn).fill_null(False)
        quick = quick.dt.offset_by("-100y").zip_with(late, quick)
    rows = (quick.is_null() & text.is_not_null()).arg_true()
    if rows.is_empty():
        return Dates(quick, quick, np.empty(0, int))
    cells = text.gather(rows).to_frame("text")
    found = cells.join(
        _spelt(cells.unique(), month_dots, century_turn), on="text", how="left", maintain_order="left"
    )
    failed = found["day_first"].is_null() & found["month_first"].is_null() & ~found["gap"]
    day, month = (quick.clone().scatter(rows, found[order]) for order in ORDERS)
    return Dates(day, month, rows.filter(failed).to_numpy())


def _by_pattern(text: pl.Series, pattern: str) -> pl.Series:
    if (period := period_of(pattern)) and period.part != "m":
        return first_days(text, pattern)
    try:
        stripped = text.str.strip_chars(BLANKS)
        return naive_utc(
            stripped.str.to_datetime(pattern.replace(".%f", "%.f"), time_unit="us", strict=False)
        )
    except pl.exceptions.PolarsError as error:
        raise UserError(
            f"data.formats.{text.name} is {pattern!r}, which is not a usable date pattern "
            f"({str(error).splitlines()[0]}). Write one such as %d/%m/%Y %H:%M."
        ) from None


def _iso(text: pl.Series) -> pl.Series:
    """The cells that share the first cell's ISO 8601 layout, which polars reads at full speed."""
    first = next(filter(None, map(ISO.fullmatch, text.drop_nulls().head(5))), None)
    if first is None:
        return pl.repeat(None, len(text), dtype=DTYPE, eager=True).alias(text.name)
    between, fraction, zone = first.groups()
    layout = "%Y-%m-%d" + (f"{between}%H:%M:%S" if between else "") + ("%.f" if fraction else "")
    layout += {None: "", "Z": "Z"}.get(zone, "%:z")
    values = naive_utc(text.str.to_datetime(layout, time_unit="us", strict=False, cache=False))
    # polars would take 01-02-03 for the year 1.
    early = values < datetime(1000, 1, 1)
    return values.scatter(early.arg_true(), None) if early.any() else values


def _spelt(cells: pl.DataFrame, month_dots: bool, century_turn: int) -> pl.DataFrame:
    """Take distinct cells apart, and put them together again with the day first and with the month first."""
    text = cells["text"].str.strip_chars(BLANKS)
    normal = (
        text.str.to_lowercase()
        .str.replace_all(r"\s{2,}|[\xa0\u202f]", " ")
        .str.replace(PACKED_TIME, "${1}-${2}-${3}t${4}:${5}:${6}")
        .str.replace(PACKED_DATE, "${1}-${2}-${3}")
    )
    for period, first_day in PERIODS if normal.str.contains("q|/[0-9]{4}-").any() else ():
        normal = normal.str.replace(period, first_day.replace(r"\1", "${1}"))

    def number(part: str) -> pl.Expr:
        return pl.col(part).cast(pl.Int64, strict=False)

    def month_named(part: str) -> pl.Expr:
        return pl.col(part).replace_strict(MONTHS, default=None, return_dtype=pl.Int64)

    a, b, c = number("a"), number("b"), number("c")
    size_a, size_b, size_c = (pl.col(part).str.len_bytes() for part in "abc")
    year_first, no_day, dotted = (size_a == 4) & a.is_not_null(), c.is_null(), pl.col("mark") == "."
    # 1.2.10 is a version, and 2024.10 is a number.
    short_year = (size_c == 2) & (~dotted | ((size_a >= 2) & (size_b >= 2)))
    year = (
        pl.when(year_first)
        .then(pl.when(~no_day | (~dotted & (size_b >= 2))).then(a))
        .when(no_day)
        .then(pl.when((size_b == 4) & ~dotted & (size_a >= 2)).then(b))
        .when(size_c == 4)
        .then(c)
        .when(short_year)
        .then(c + pl.when(c < century_turn).then(2000).otherwise(1900))
    )
    sure_month = pl.coalesce(
        month_named("a"), month_named("b"), pl.when(year_first).then(b).when(no_day).then(a)
    )
    sure_day = pl.when(no_day).then(1).when(year_first).then(c).otherwise(pl.coalesce(a, b))
    hour = number("hour").fill_null(0)
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + (pl.col("half") == "pm") * 12)
    minute, second = number("minute").fill_null(0), number("second").fill_null(0)
    west = pl.col("east").str.starts_with("-")
    offset = number("east") * 60 + number("extra").fill_null(0) * pl.when(west).then(-1).otherwise(1)
    offset = pl.coalesce(offset, pl.col("zone").replace_strict(ZONES, default=0, return_dtype=pl.Int64) * 60)
    micros = pl.col("fraction").str.slice(0, 6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    clock = pl.when(
        (hour * 3600 + minute * 60 + second <= 86400)
        & (minute < 60)
        & (second <= 60)
        & (pl.col("east").is_null() | pl.col("hour").is_not_null())
    ).then(pl.duration(seconds=hour * 3600 + (minute - offset) * 60 + second, microseconds=micros))

    def moment(month: pl.Expr, day: pl.Expr) -> pl.Expr:
        month = pl.coalesce("month", month)
        day = pl.when(pl.col("month").is_null()).then(day).otherwise("day")
        valid = pl.col("year").is_between(1000, 9999) & month.is_between(1, 12) & day.is_between(1, 31)
        packed = pl.when(valid).then(pl.col("year") * 10000 + month * 100 + day).cast(pl.String)
        return packed.str.to_datetime("%Y%m%d", time_unit="us", strict=False) + pl.col("clock")

    day, month = pl.col("day_first"), pl.col("month_first")
    serial = _serial(pl.lit(text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)))
    return (
        normal.str.extract_groups(SPELLING)
        .struct.unnest()
        .with_columns(year=year, month=sure_month, day=sure_day, clock=clock)
        .with_columns(day_first=moment(b, a), month_first=moment(a, b))
        .with_columns(
            month_first=pl.when(dotted & day.is_not_null() & (not month_dots)).then(day).otherwise(month)
        )
        .select(pl.coalesce(day, serial), pl.coalesce(month, serial), text=cells["text"], gap=is_gap(text))
    )


def _serial(number: pl.Expr) -> pl.Expr:
    """Spreadsheet day numbers and Unix times. Their ranges do not overlap, so each tells its own unit."""
    micros = (
        pl.when(number.is_between(10_000, 80_000))
        .then(((number - 25_569) * 86_400_000).round() * 1000)
        .when(number.is_between(1e8, 5e9))
        .then(number * 1e6)
        .when(number.is_between(1e11, 5e12))
        .then(number * 1e3)
    )
    return micros.round().cast(pl.Int64).cast(DTYPE)
