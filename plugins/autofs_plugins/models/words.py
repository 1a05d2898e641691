"""A linear model of words."""

from __future__ import annotations

import numpy as np
import polars as pl
from scipy import sparse

from autofs.plugin import Screen
from autofs_plugins import _tokens
from autofs_plugins.models.base import Predictor
from autofs_plugins.models.design import common_levels, level_codes
from autofs_plugins.models.outcome import Outcome
from autofs_plugins.models.ridge import apply, cross_fit_ridge

_MOST_COLUMNS, _MOST_WORDS = 8, 20_000
_RARE, _MANY_RARE = 10, 50
# Beside a long text, short ones have few and large entries, which one penalty for all may let overfit.
_SHORT_SCALES = (1.0, 0.3)


class TextModel(Predictor):
    """The out-of-fold prediction of a ridge regression on which words each text column holds.

    Short answers, categories with many rare levels, and scripts without spaces also give runs of a few characters.

    Examples
    --------
    >>> words = np.random.default_rng(0).choice(["cosy", "loft", "view", "luxury", "small", "flat"], (400, 7))
    >>> titles = [f"{' '.join(row)} {number}" for number, row in enumerate(words)]
    >>> TextModel().fit_transform({"title": titles}, (words == "luxury").any(axis=1)).columns
    ['target_by_text_model']
    """

    def learn(self, screen: Screen) -> pl.DataFrame:
        frame, kinds = screen.frame, screen.context.kinds
        names = [name for name, kind in kinds.items() if kind == "text"]
        names += [
            name for name, kind in kinds.items() if kind == "category" and _is_typed(frame.get_column(name))
        ]
        self.model_ = {"words": {}, "grams": {}}
        for name in names[:_MOST_COLUMNS]:
            column = frame.get_column(name)
            if words := common_levels(_tokens.words(column)["token"], 3, _MOST_WORDS):
                self.model_["words"][name] = words
            sizes = _tokens.gram_sizes(column)
            if sizes and (grams := common_levels(_tokens.grams(column, sizes)["token"], 3, _MOST_WORDS)):
                self.model_["grams"][name] = grams
        if not (read := [*(self.model_["words"] | self.model_["grams"])]) or not screen.cv:
            return pl.DataFrame()
        outcome = Outcome.of(screen)
        fits = {}
        for scale in _SHORT_SCALES if 0 < len(self.model_["grams"]) < len(read) else _SHORT_SCALES[:1]:
            self.model_["short_scale"] = scale
            fits[scale] = cross_fit_ridge(frame, self._design, outcome.values, screen.cv)
        scale = min(fits, key=lambda scale: np.nanmean((fits[scale][0] - outcome.values) ** 2))
        predictions, weights, intercept = fits[scale]
        self.model_ |= {"weights": weights, "intercept": intercept, "short_scale": scale}
        return self.named("text_model", outcome.names, read, predictions)

    def predict(self, frame: pl.DataFrame) -> np.ndarray:
        return apply(frame, self._design, self.model_["weights"]) + self.model_["intercept"]

    def _design(self, frame: pl.DataFrame) -> sparse.csr_array:
        short, scale = self.model_["grams"], self.model_["short_scale"]
        parts = [
            _flags(_tokens.words(frame.get_column(name)), words, frame.height)
            * (scale if name in short else 1)
            for name, words in self.model_["words"].items()
        ]
        for name, grams in short.items():
            found = _tokens.grams(frame.get_column(name), sorted({*map(len, grams)}))
            parts.append(_flags(found, grams, frame.height) * scale)
        return sparse.hstack(parts, format="csr")


def _is_typed(column: pl.Series) -> bool:
    """Whether a category has so many rare levels of letters that their spelling may tell more than they do."""
    counts = column.drop_nulls().alias("level").value_counts()
    return (
        counts.filter(pl.col("count") < _RARE, pl.col("level").str.contains(r"\p{L}{2}")).height >= _MANY_RARE
    )


def _flags(tokens: pl.DataFrame, vocabulary: list[str], height: int) -> sparse.csr_array:
    codes = level_codes(tokens["token"], vocabulary)
    rows, codes = tokens["row"].to_numpy()[codes >= 0].astype(np.int64), codes[codes >= 0]
    # Each text has the same length as a vector, so that a long one does not shout.
    entries = 2 / np.sqrt(np.bincount(rows, minlength=height)[rows])
    return sparse.csr_array((entries, (rows, codes)), shape=(height, len(vocabulary)))
