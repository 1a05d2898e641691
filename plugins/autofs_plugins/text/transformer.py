"""Features of text and of untidy categories."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from autofs.plugin import Column, Constant, Expression, FormulaTransformer, Screen, call
from autofs_plugins import _tokens

_MOST_COLUMNS, _MOST_TOKENS, _MOST_CLASSES, _READ_ROWS = 8, 60, 12, 10_000
# A category with fewer levels than this needs no taking apart.
_MANY_LEVELS = 20
# A text of more characters is prose, and no code or name.
_LONGEST_CODE = 60


class Text(FormulaTransformer):
    """For text, and for categories with many levels: the length, the numbers in it, the items of a list, the words
    or runs of characters that tell most of the target, and the count and target mean of its parts.

    Examples
    --------
    >>> import numpy as np
    >>> genres = np.random.default_rng(0).choice(["Action", "Drama", "Docudrama", "War", "Western"], (600, 3))
    >>> lists = ["|".join(row) for row in genres]
    >>> Text(max_features=1).fit_transform({"genres": lists}, (genres == "Drama").any(axis=1)).columns
    ['genres_lists_drama']
    """

    def choose(self, screen: Screen) -> list[Expression]:
        frame, kinds = screen.frame, screen.context.kinds
        names = [
            name
            for name, kind in kinds.items()
            if kind in ("text", "category") and frame.get_column(name).n_unique() >= _MANY_LEVELS
        ]
        names.sort(key=lambda name: kinds[name] != "text")
        candidates = (node for name in names[:_MOST_COLUMNS] for node in _candidates(screen, name))
        return screen.select(candidates, self.max_features)


def _candidates(screen: Screen, name: str) -> Iterator[Expression]:
    rows = screen.rows[:: 1 + len(screen.rows) // _READ_ROWS]
    column, texts = Column(name), screen.frame.get_column(name).alias("text")[rows]

    def telling(op: str, tokens: pl.DataFrame) -> Iterator[Expression]:
        return (call(op, column, Constant(token)) for token in _most_telling(screen, rows, tokens))

    items = _tokens.words(texts, r"[^,;|、，'\"\[\]{}]+").with_columns(pl.col("token").str.strip_chars())
    items = items.filter(pl.col("token") != "").unique()
    is_list = items.height > 1.2 * texts.count() and items["token"].n_unique() < items.height / 10
    if is_list:
        yield from (*telling("has_item", items), call("item_count", column))
    yield from (call(op, column) for op in ("length", "word_count"))
    numbers = texts.str.count_matches("[0-9][0-9.,]*")
    yield from (call("number_in", column, n) for n in (1, 2, 3) if (numbers >= n).sum() > len(texts) / 10)
    if texts.str.len_chars().sum() < _LONGEST_CODE * texts.count():
        yield from _statistics_of_parts(screen, column)
    if not is_list:
        words = _tokens.words(texts, r"[\w&&[^_]]+")
        is_plain = pl.col("token").str.contains("^[a-z0-9]+$")
        yield from telling("has_word", words.filter(is_plain))
        yield from telling("has_text", words.filter(~is_plain))
        if sizes := _tokens.gram_sizes(texts):
            yield from telling(
                "has_text", _tokens.grams(texts, sizes).filter(~pl.col("token").str.contains(" "))
            )


def _statistics_of_parts(screen: Screen, column: Column) -> Iterator[Expression]:
    parts = [call("part", column, place) for place in (1, 2, 3)]
    ends = [call(end, column, size) for end in ("prefix", "suffix") for size in (1, 3)]
    single = (call("first_word", column), call("simplify", column), *parts[1:], *ends)
    for keys in (*((key,) for key in single), parts[:2]):
        yield call("count_by", *keys)
        if len(screen.context.classes) <= 2:
            yield call("target_mean_by", *keys)


def _most_telling(screen: Screen, rows: np.ndarray, tokens: pl.DataFrame) -> list[str]:
    """The tokens whose rows' target is furthest from the usual one, in standard errors. The longer wins a tie."""
    assert screen.y is not None
    y = screen.y[rows]
    y = y[:, None] == np.argsort(-np.bincount(y))[:_MOST_CLASSES] if screen.context.classes else y[:, None]
    z = (y - y.mean(axis=0)) / (y.std(axis=0) + 1e-12)
    of_rows = {f"z{i}": values[tokens["row"].to_numpy()] for i, values in enumerate(z.T)}
    count = pl.len()
    spread = (count * (1 - count / len(rows))).sqrt()
    found = (
        tokens.with_columns(**of_rows)
        .group_by("token")
        .agg(count, score=(pl.max_horizontal(pl.col(*of_rows).sum().abs()) / spread).round(6))
        .filter(pl.col("len").is_between(max(8, len(rows) // 500), 0.95 * len(rows)))
        .sort("score", pl.col("token").str.len_chars(), "token", descending=True)
    )
    return [token for token in found["token"] if token.isprintable() and len(token) <= 100][:_MOST_TOKENS]
