"""Texts as words or as runs of characters. Each function gives a ``row`` and a ``token`` for each different one."""

from __future__ import annotations

import polars as pl

_MOST_CHARACTERS, _MOST_CUT_CHARACTERS = 2000, 200
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
# In a longer text, a misspelt word has others to stand in for it.
_SHORT = 40


def exploded(lists: pl.Series) -> pl.DataFrame:
    return lists.list.unique().alias("token").to_frame().with_row_index("row").explode("token").drop_nulls()


def words(column: pl.Series, pattern: str = r"\w+") -> pl.DataFrame:
    return exploded(column.str.slice(0, _MOST_CHARACTERS).str.to_lowercase().str.extract_all(pattern))


def gram_sizes(column: pl.Series) -> list[int]:
    """The lengths of character n-grams for a column whose words fail: it has no spaces, or short typed answers."""
    sample = column.drop_nulls().head(2000)
    if sample.str.contains(_UNSPACED).sum() > len(sample) / 5:
        return [1, 2, 3]
    return [3, 4] if sample.str.len_chars().sum() < _SHORT * len(sample) else []


def grams(column: pl.Series, sizes: list[int]) -> pl.DataFrame:
    """A space stands at each end of a text."""
    text = pl.col("text")
    rows = (" " + column.str.slice(0, _MOST_CUT_CHARACTERS).str.to_lowercase() + " ").alias("text").to_frame()
    starts = rows.unique().with_columns(start=pl.int_ranges(text.str.len_chars())).explode("start")
    found = pl.concat(
        starts.filter(pl.col("start") + size <= text.str.len_chars()).select(
            text, token=text.str.slice("start", size)
        )
        for size in sizes
    )
    return rows.with_row_index("row").join(found.unique(), on="text").select("row", "token")
