"""A linear model of words."""

from __future__ import annotations

import numpy as np
import polars as pl
from scipy import sparse

from autofs.plugin import Screen
from autofs_plugins.models.base import Predictor
from autofs_plugins.models.design import common_levels, level_codes
from autofs_plugins.models.outcome import Outcome
from autofs_plugins.models.ridge import apply, cross_fit_ridge

_MOST_COLUMNS, _MOST_WORDS, _MOST_CHARACTERS = 8, 20_000, 2000


class TextModel(Predictor):
    """The out-of-fold prediction of a ridge regression on which words each text column holds.

    Examples
    --------
    >>> words = np.random.default_rng(0).choice(["cosy", "loft", "view", "luxury", "small", "flat"], (400, 7))
    >>> titles = [f"{' '.join(row)} {number}" for number, row in enumerate(words)]
    >>> TextModel().fit_transform({"title": titles}, (words == "luxury").any(axis=1)).columns
    ['target_by_text_model']
    """

    def learn(self, screen: Screen) -> pl.DataFrame:
        frame, outcome = screen.frame, Outcome.of(screen)
        names = [name for name, kind in screen.context.kinds.items() if kind == "text"][:_MOST_COLUMNS]
        found = {
            name: common_levels(_words(frame.get_column(name))["word"], 3, _MOST_WORDS) for name in names
        }
        self.model_ = {"words": {name: words for name, words in found.items() if words}}
        if not self.model_["words"] or not screen.cv:
            return pl.DataFrame()
        predictions, weights, intercept = cross_fit_ridge(frame, self._design, outcome.values, screen.cv)
        self.model_ |= {"weights": weights, "intercept": intercept}
        return self.named("text_model", outcome.names, list(self.model_["words"]), predictions)

    def predict(self, frame: pl.DataFrame) -> np.ndarray:
        return apply(frame, self._design, self.model_["weights"]) + self.model_["intercept"]

    def _design(self, frame: pl.DataFrame) -> sparse.csr_array:
        parts = []
        for name, vocabulary in self.model_["words"].items():
            words = _words(frame.get_column(name))
            codes = level_codes(words["word"], vocabulary)
            rows, codes = words["row"].to_numpy()[codes >= 0].astype(np.int64), codes[codes >= 0]
            # Each text has the same length as a vector, so that a long one does not shout.
            entries = 2 / np.sqrt(np.bincount(rows, minlength=frame.height)[rows])
            parts.append(sparse.csr_array((entries, (rows, codes)), shape=(frame.height, len(vocabulary))))
        return sparse.hstack(parts, format="csr")


def _words(column: pl.Series) -> pl.DataFrame:
    """A row for each different word of each text."""
    words = column.str.slice(0, _MOST_CHARACTERS).str.to_lowercase().str.extract_all(r"\w+").list.unique()
    return words.alias("word").to_frame().with_row_index("row").explode("word").drop_nulls()
