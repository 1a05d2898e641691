"""Features of short text."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from autofs.plugin import Column, Constant, Expression, FormulaTransformer, Screen, call

_MOST_COLUMNS, _MOST_WORDS, _READ_ROWS = 8, 60, 5000
# A category with fewer levels than this needs no taking apart.
_MANY_LEVELS = 30


class Text(FormulaTransformer):
    """For text, and for categories with many levels: the length, the first number, common words, and the
    count and target mean of the first word, the first letters, and the value without case or punctuation.

    Words are runs of ASCII letters and digits. ``text_model`` reads any script.

    Examples
    --------
    >>> import numpy as np
    >>> titles = np.random.default_rng(0).choice(["Mr", "Mrs", "Dr"], 600)
    >>> names = [f"Family{number}, {title}. Given" for number, title in enumerate(titles)]
    >>> Text(max_features=1).fit_transform({"name": names}, titles == "Mrs").columns
    ['name_has_mrs']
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
    column = Column(name)
    yield from (call(op, column) for op in ("length", "word_count", "first_number"))
    for stem in (
        call("first_word", column),
        call("simplify", column),
        *(call("prefix", column, n) for n in (1, 3)),
    ):
        yield call("count_by", stem)
        if len(screen.context.classes) <= 2:
            yield call("target_mean_by", stem)
    texts = screen.frame.get_column(name).gather_every(max(1, screen.frame.height // _READ_ROWS))
    words = texts.str.to_lowercase().str.extract_all("[a-z0-9]+").list.unique().explode().drop_nulls()
    counts = words.alias("word").value_counts().sort("count", "word", descending=[True, False])
    common = counts.filter(pl.col("count").is_between(max(8, len(texts) // 200), 0.95 * len(texts)))
    yield from (call("has_word", column, Constant(word)) for word in common["word"].head(_MOST_WORDS))
