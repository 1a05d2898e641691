"""What a column's name and cells suggest about its kind."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from autofs.table.cells import TRUTH
from autofs.table.kinds import numbers
from autofs.terms import Kind

_ID_WORDS = {"id", "ids", "uuid", "guid", "uid", "pid", "rowid", "identifier"}
_ID_WORDS |= {"key", "index", "idx", "unnamed"}
# Scripts with no spaces between words, and about how many characters a word has: Chinese and Japanese; Thai, Lao,
# Burmese and Khmer.
_UNSPACED = {"[\u3040-\u9fff]": 2, "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]": 4}

USUAL_SENTINELS = (-99, -99.9, -200, -999, -999.9, -9999, -99999, 999, 9999, 99999, 999999)
_TIME_WORDS = {"time", "timestamp", "ts", "at", "date", "datetime", "epoch", "unix", "created"}
_BIRTH_WORDS = {"birth", "dob", "born", "birthday", "birthdate", "geburtsdatum"}


def name_words(name: str) -> list[str]:
    """The words of a column's name in lower case: customerID gives customer and id."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def named_like_id(name: str) -> bool:
    words = name_words(name)
    return bool(words) and (words[-1] in _ID_WORDS or words[0] == "id")


def role_of_key(columns: Sequence[str]) -> str:
    """What a key's name says that it stands for: homeTeamId gives home_team."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", " ".join(columns)).lower())
    return "_".join(word for word in words if word not in _ID_WORDS)


def is_named_for(table: str, role: str) -> bool:
    """As ``companies`` is for ``company``. A bare id has no role, and suits any table."""
    name = role_of_key([table])
    return not role or name in (role, f"{role}s", f"{role}es", f"{role[:-1]}ies")


def named_like_birth(name: str) -> bool:
    return not _BIRTH_WORDS.isdisjoint(name_words(name))


def named_like_time(name: str) -> bool:
    return not _TIME_WORDS.isdisjoint(name_words(name))


def sentinel_of(values: np.ndarray) -> float | None:
    """A usual marker for "missing", if several values are it and no other comes near it."""
    for end in (np.fmin.reduce(values), np.fmax.reduce(values)) if len(values) else ():
        if end in USUAL_SENTINELS and 1 < (values == end).sum() == (values / end > 1 / 4).sum():
            return float(end)
    return None


def shows_thousands(scan: numbers.Numbers) -> bool:
    """Whether 1.250 stands beside hundreds such as 850. With a decimal point, those would be 850.000, or it 1.25."""
    if scan.seen & (numbers.POINT | numbers.OPEN_POINT) != numbers.OPEN_POINT:
        return False
    bare = np.abs(scan.values[(scan.marks == 0) & ~np.isnan(scan.values)])
    dotted = np.abs(scan.values[scan.rows(numbers.OPEN_POINT)])
    return len(bare) > 0 and bare.max() < 1000 and np.median(bare) > 20 * np.median(dotted)


def are_strays(bad: int, good: int) -> bool:
    """Whether the unreadable cells are few enough to be mistakes: 5%, or one in a short column."""
    return bad <= good / 19 or (bad == 1 and good >= 3)


def holds_numbers(text: pl.Series, scan: numbers.Numbers) -> bool:
    """Whether the cells that are no numbers are stray ones, or labels in their own right as in 1, 2, 3+."""
    known = ~np.isnan(scan.values)
    if not (good := int(np.count_nonzero(known))) or not scan.seen & numbers.UNREADABLE:
        return good > 0
    bad = scan.rows(numbers.UNREADABLE)
    variety = len(np.unique(scan.values[known][:: good // 10_000 + 1]))
    if are_strays(len(bad), good):
        return variety > 10 or len(bad) <= max(1, good / 500)
    return variety > 20 and good >= len(bad) and text.gather(bad).n_unique() <= 2


def is_constant(values: pl.Series) -> bool:
    if nulls := values.null_count():
        return nulls == len(values)
    return values[0] == values[-1] and (values == values.head(1)).all()


def identifies(name: str, values: np.ndarray, low: float, high: float) -> bool:
    """Whether whole numbers count the rows, or are all distinct under the name of an id."""
    if high - low + 1 < len(values):
        return False
    if len(values) >= 20 and low in (0, 1) and high - low + 1 == len(values) and (np.diff(values) == 1).all():
        return True
    words = name_words(name)
    # A price index or a key is a quantity as often as not, unless that is its whole name.
    named = named_like_id(name) and (len(words) == 1 or words[-1] not in ("index", "key"))
    return named and pl.Series(values).n_unique() == len(values)


def are_truths(levels: Sequence[str]) -> bool:
    words = {level.lower() for level in levels}
    if not words or not words <= TRUTH.keys() or words <= {"0", "1"}:
        return False
    # Single letters are grades or codes unless they make a pair.
    letters = {word for word in words if len(word) == 1 and word.isalpha()}
    return letters != words or letters in ({"y", "n"}, {"t", "f"})


def is_clock(cell: str) -> bool:
    """Whether it is a time of day or a duration."""
    return (":" in cell or cell.count(".") == 2) and bool(
        re.match(numbers.DURATION, cell) or re.match(numbers.CLOCK, cell)
    )


def are_long_codes(name: str, values: np.ndarray) -> bool:
    """Whether whole numbers too long for a float are codes: named so, of like length, or as long as hashes."""
    sizes = np.abs(values[~np.isnan(values)])
    if not len(sizes) or (largest := sizes.max()) < numbers.LARGEST_EXACT:
        return False
    return (
        named_like_id(name)
        or largest >= 1e18
        or largest < 30 * np.quantile(sizes, 0.01)
        or 2 * len(np.unique(sizes)) < len(sizes)
    )


def kind_of_words(name: str, sample: Sequence[str], distinct: int, filled: int, height: int) -> Kind:
    words = sum(len(cell.split()) for cell in sample) / len(sample)
    for script, letters in _UNSPACED.items():
        words += sum(len(re.findall(script, cell)) for cell in sample) / len(sample) / letters
    words += sum(len(re.findall(r"\w[,;|]\w", cell)) for cell in sample) / len(sample) / 2
    share = distinct / filled
    if share >= 0.99 and filled > height / 2 and (named_like_id(name) or (words < 1.5 and filled >= 50)):
        return "identifier"
    if words >= 6 and (share > 0.2 or distinct > 100) and distinct > 2:
        return "text"
    if distinct >= 20 and (
        (words >= 3 and (share > 0.5 or distinct > 1000)) or (words >= 1.5 and share > 0.9)
    ):
        return "text"
    return "category"
