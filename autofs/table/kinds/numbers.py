"""Numbers as people write them: decimal commas, thousands separators, signs and units."""

import re
import unicodedata
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from autofs.table.cells import BLANKS, is_gap

# What a cell's spelling shows, as bits.
POINT = 1  # 1.5: the decimal mark is a point
COMMA = 2  # 1,5: it is a comma
OPEN_POINT = 4  # 1.234: a decimal mark or a thousands separator
OPEN_COMMA = 8  # 1,234: likewise
GROUPED = 16  # 1,234.5 or 1.234,5: the other mark separates thousands
CODE = 32  # 007, or more digits than a float holds
UNIT = 64  # $5, 5%, 5 kg
UNREADABLE = 128

LARGEST_EXACT = 2**53
_CELLS_AT_ONCE = 250_000

CURRENCY = r"(?:US|[ACRS]|AU|CA|HK|NZ)?\$|[€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN"
MEASURES = (
    r"%|‰|°[CF]?|kr\.?|zł|Kč|[kmμ]?g|lbs?|oz|[kcm]?m[23]?|mi|ft|in|sq ?ft|m[lL]|km/h|m/s|mph|mpg"
    r"|ms|s|sec|min|h|kWh?|hPa|[kMG]?Hz|[kKMGT]B|ppm|hours?|days?|weeks?|months?|years?|yrs?"
)
_UNIT_BEFORE = rf"^([-+(]?)({CURRENCY}) *"
_UNIT_AFTER = rf" *({CURRENCY}|{MEASURES})([-)]?)$"
_WORD_AFTER = r"^\s*[-+]?[\d.,]+\s(\p{L}[\p{L}/]*)\s*$"
_SPACED = r"[1-9]\d{0,2}([ '’]\d{3})+"
WITH_POINT = rf"^[-+]?(\d*|[1-9]\d{{0,2}}(,\d{{2,3}})*,\d{{3}}|{_SPACED})(\.\d*)?([eE][-+]?\d+)?$"
WITH_COMMA = rf"^[-+]?(\d*|[1-9]\d{{0,2}}(\.\d{{3}})+|{_SPACED})(,\d+)?([eE][-+]?\d+)?$"
CLOCK = r"(?i)^(?:1899-12-3[01] )?(\d{1,2})[:.]([0-5]\d)(?:[:.]([0-5]\d(?:\.\d+)?))? ?([ap]m)?$"
# Minutes and seconds, each with what makes it a whole duration.
WITHOUT_HOURS = ((r"^(\d\d:\d\d(?:\.\d+)?)$", "0:"), (r"^(\d:\d\d(?:\.\d+)?)$", "0:0"))
DURATION = r"^(?:(-?\d{1,9}) days?,? ?)?(?:([-+]?)(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?$"


@dataclass(frozen=True)
class Numbers:
    """A text column read cell by cell. An open cell holds its reading with a decimal mark."""

    values: np.ndarray
    marks: np.ndarray
    seen: int

    def rows(self, mark: int) -> np.ndarray:
        return np.flatnonzero(self.marks & mark)

    def settled(self, point_is_decimal: bool | None, comma_is_decimal: bool | None) -> np.ndarray:
        thousands = OPEN_POINT * (point_is_decimal is False) | OPEN_COMMA * (comma_is_decimal is False)
        if not self.seen & thousands:
            return self.values
        return np.where(self.marks & thousands, np.round(self.values * 1000), self.values)


def decimal_mark(seen: int) -> int:
    """POINT or COMMA where the cells show one of them alone, and 0 otherwise."""
    shown = seen & (POINT | COMMA)
    return shown if shown in (POINT, COMMA) else 0


def scan_numbers(columns: Sequence[pl.Series], missing: Sequence[str] = ()) -> list[Numbers]:
    """Read text columns of one length. Short ones are stacked, so that a wide table costs few calls."""
    if not columns:
        return []
    height = len(columns[0])
    step = max(1, _CELLS_AT_ONCE // max(1, height))

    def scan_stack(start: int) -> list[Numbers]:
        stack = columns[start : start + step]
        values, marks = _read(pl.concat(stack), missing)
        values, marks = values.reshape(len(stack), height), marks.reshape(len(stack), height)
        return list(map(Numbers, values, marks, np.bitwise_or.reduce(marks, axis=1).tolist()))

    if len(columns) <= step:
        return scan_stack(0)
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return [one for stack in pool.map(scan_stack, range(0, len(columns), step)) for one in stack]


def _read(text: pl.Series, missing: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Try the quick spellings first, each on the cells that the one before left."""
    spellings = [(False, False), (True, False), (True, True)]
    if text.head(100).str.contains(r"^-?\d+,\d+$").any():
        spellings.insert(0, (False, True))
    values, marks = np.full(len(text), np.nan), np.zeros(len(text), np.uint8)
    rows = None
    for strip, comma in spellings:
        text = text.str.strip_chars(BLANKS) if strip else text
        found = _bare_numbers(text, comma)
        if rows is None:
            values, marks, rows = found[0], found[1], np.flatnonzero(found[2])
        else:
            values[rows], marks[rows], rows = found[0], found[1], rows[found[2]]
        if not len(rows):
            return values, marks
        text = text.filter(found[2])
    cells = text.to_frame("text")
    rest = cells.join(_dressed(cells.unique(), missing), on="text", how="left", maintain_order="left")
    values[rows], marks[rows] = rest["value"].to_numpy(), rest["marks"].to_numpy()
    return values, marks


def _bare_numbers(text: pl.Series, comma: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cells with no more than a sign and a decimal mark: their values and marks, and which are left."""
    mark, sure, open_ = (",", COMMA, OPEN_COMMA) if comma else (".", POINT, OPEN_POINT)
    if (values := _small_whole(text)) is not None:
        return values, np.zeros(len(text), np.uint8), np.zeros(len(text), bool)
    cast = (text.str.replace(",", ".", literal=True) if comma else text).cast(pl.Float64, strict=False)
    values = cast.to_numpy(writable=True)
    tail = (text.str.len_bytes() - text.str.find(mark, literal=True)).fill_null(0).to_numpy()
    left = np.zeros(len(text), bool)
    if cast.null_count() > text.null_count():
        left = (cast.is_null() & text.is_not_null()).to_numpy()
    marked = tail > 0
    marks = marked.view(np.uint8) * np.uint8(sure)
    if marked.all() and not (tail == 4).any():
        return values, marks, left
    if comma:
        left = left | (~marked & text.str.contains(".", literal=True).fill_null(False).to_numpy())
    size = np.abs(values)
    zero_first = text.str.starts_with("0").fill_null(False).to_numpy()
    if len(odd := np.flatnonzero(~marked & ((zero_first & (size >= 1)) | (size >= LARGEST_EXACT)))):
        marks[odd[text.gather(odd).str.contains(r"^-?\d+$").to_numpy()]] = CODE
    if len(odd := np.flatnonzero(tail == 4)):
        odd = odd[(size[odd] >= 1) & (size[odd] < 1000) & ~zero_first[odd]]
        marks[odd[~text.gather(odd).str.contains("[eE]").to_numpy()]] = open_
    return values, marks, left


def _small_whole(text: pl.Series) -> np.ndarray | None:
    """The commonest case, at half the cost: whole numbers that are no codes, and nothing else."""
    for cells in (text.head(100), text):
        cast = cells.cast(pl.Int32, strict=False)
        if cast.null_count() > cells.null_count() or cast.filter(cells.str.starts_with("0")).max():
            return None
    return cast.cast(pl.Float64).to_numpy(writable=True)


def _normal(text: pl.Expr) -> pl.Expr:
    return text.str.normalize("NFKC").str.replace_all("[−–]", "-")


def _dressed(cells: pl.DataFrame, missing: Sequence[str]) -> pl.DataFrame:
    """Read cells with separators, units or accountants' minus signs in both conventions, and compare."""
    bare, point, comma = pl.col("bare"), pl.col("point"), pl.col("comma")
    grouped = (
        pl.when(comma.is_null())
        .then(bare.str.contains(",", literal=True))
        .otherwise(bare.str.contains(".", literal=True))
    )
    shown = (
        pl.when(point.is_null() & comma.is_null())
        .then(UNREADABLE)
        .when(point.is_null() | comma.is_null())
        .then(pl.when(comma.is_null()).then(POINT).otherwise(COMMA) + grouped * GROUPED)
        .when(point == comma)
        .then(0)
        .otherwise(pl.when(point.abs() < comma.abs()).then(OPEN_POINT).otherwise(OPEN_COMMA))
    )
    marks = shown + ((shown != UNREADABLE) & pl.col("unit")) * UNIT
    value = pl.when(comma.is_null() | (point.abs() <= comma.abs())).then(point).otherwise(comma)
    return (
        cells.with_columns(gap=is_gap(cells["text"], missing))
        .lazy()
        .with_columns(normal=_normal(pl.col("text")))
        .with_columns(
            bare=pl.col("normal").str.replace(_UNIT_BEFORE, "${1}").str.replace(_UNIT_AFTER, "${2}")
        )
        .with_columns(
            unit=bare != pl.col("normal"),
            bare=bare.str.replace(r"^\((.*)\)$", "-${1}").str.replace(r"^(.*\d)-$", "-${1}"),
        )
        .with_columns(
            point=pl.when(bare.str.contains(WITH_POINT))
            .then(bare.str.replace_all("[, '’]", ""))
            .cast(pl.Float64, strict=False),
            comma=pl.when(bare.str.contains(WITH_COMMA))
            .then(bare.str.replace_all("[. '’]", "").str.replace(",", ".", literal=True))
            .cast(pl.Float64, strict=False),
        )
        .select(
            "text",
            value=pl.when(~pl.col("gap")).then(value),
            marks=pl.when("gap").then(0).otherwise(marks).cast(pl.UInt8),
        )
        .collect(engine="in-memory")
    )


def units(text: pl.Series) -> pl.Series:
    """The currency or unit in each cell."""
    cell = _normal(pl.first().str.strip_chars(BLANKS))
    unit = pl.coalesce(cell.str.extract(_UNIT_BEFORE, 2), cell.str.extract(_UNIT_AFTER, 1))
    return text.to_frame().select(unit.str.replace("(hour|day|week|month|year|yr|lb)s$", "${1}")).to_series()


def is_listed_unit(word: str) -> bool:
    return bool(re.fullmatch(f"{CURRENCY}|{MEASURES}", unicodedata.normalize("NFKC", word)))


def own_unit(sample: pl.Series) -> str | None:
    """A word that is no listed unit and follows most of these numbers, as in ``1248 CC``."""
    words = sample.str.extract(_WORD_AFTER).drop_nulls()
    if 2 * len(words) <= sample.count():
        return None
    word = words.mode().sort()[0]
    is_shared = 2 * words.is_in([word, f"{word}s", word.removesuffix("s")]).sum() > sample.count()
    return word if is_shared and not is_listed_unit(word) and word.lower() not in ("am", "pm") else None


def without_own_unit(text: pl.Series, unit: str | None) -> pl.Series:
    if unit is None or is_listed_unit(unit):
        return text
    return text.str.replace(rf"(\d)\s*{unit.removesuffix('s')}s?\s*$", "${1}")


def hours(text: pl.Series) -> pl.Series:
    """Times of day as hours since midnight, with null for other cells."""
    distinct = text.drop_nulls().unique()
    parts = distinct.str.extract_groups(CLOCK).struct.unnest()
    hour, minute, second = (pl.nth(at).cast(pl.Float64, strict=False) for at in range(3))
    half = pl.nth(3).str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "pm") * 12)
    seconds = parts.select(pl.when(hour <= 24).then(hour * 3600 + minute * 60 + second.fill_null(0)))
    in_hours = pl.Series(seconds.to_series().to_numpy() / 3600, nan_to_null=True)
    return text.replace_strict(distinct, in_hours, default=None, return_dtype=pl.Float64)


def omits_hours(text: pl.Series) -> bool:
    """Whether 40:06 stands beside 1:18:13, as in a race's results: what has no hours leads with larger numbers."""
    short, long = (
        text.str.extract(rf"^(\d\d?){rest}(?:\.\d+)?$").drop_nulls().cast(int).to_numpy()
        for rest in (r":\d\d", r":\d\d:\d\d")
    )
    return bool(len(short) and len(long) and short.max() < 60 and np.median(short) > long.max())


def seconds(text: pl.Series, in_minutes: bool = False) -> pl.Series:
    """Durations such as ``1 days 23:15:33`` and ``47:15`` in seconds, with null for other cells.

    With ``in_minutes``, two parts are minutes and seconds.
    """
    for pattern, start in WITHOUT_HOURS if in_minutes else ():
        text = text.str.replace(pattern, start + "${1}")
    days, hour, minute, second = (pl.nth(at).cast(pl.Float64, strict=False) for at in (0, 2, 3, 4))
    rest = (hour * 3600 + minute * 60 + second.fill_null(0)) * pl.when(pl.nth(1) == "-").then(-1).otherwise(1)
    total = pl.coalesce(days * 86400 + rest, rest, days * 86400)
    return text.str.extract_groups(DURATION).struct.unnest().select(total.alias(text.name)).to_series()


def native(series: pl.Series) -> np.ndarray | None:
    """A column of a numeric type as floats: durations in seconds, times of day in hours."""
    dtype = series.dtype
    if dtype == pl.Time:
        return series.cast(pl.Int64).to_numpy() / 1e9 / 3600
    if isinstance(dtype, pl.Duration):
        return series.dt.total_microseconds().to_numpy() / 1e6
    if dtype.is_decimal():
        series = series.cast(pl.String)  # By way of text, to get the float that a CSV file would give.
    elif not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        return None
    return (series if dtype == pl.Float64 else series.cast(pl.Float64)).to_numpy()


@cache
def sentinels(missing: tuple[str, ...]) -> tuple[float, ...]:
    """The missing markers that are numbers."""
    found = []
    for marker in missing:
        with suppress(ValueError):
            found.append(float(marker))
    return tuple(found)


def without_gaps(values: np.ndarray, missing: tuple[str, ...]) -> np.ndarray:
    """The values with NaN for infinities and for missing markers."""
    gone = np.isinf(values)
    for sentinel in sentinels(missing):
        gone |= values == sentinel
    return np.where(gone, np.nan, values) if gone.any() else values
