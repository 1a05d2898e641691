"""A linear model of the bags that a row has in related tables."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from autofs.plugin import Screen, UserError, formula, parse
from autofs_plugins.models.bag_formulas import bags
from autofs_plugins.models.base import Predictor
from autofs_plugins.models.design import common_levels, level_codes
from autofs_plugins.models.outcome import Outcome
from autofs_plugins.models.ridge import apply, cross_fit_ridge

_MOST_TRIED, _MOST_KEPT, _MOST_ITEMS = 8, 4, 30_000
# A bag is kept if its out-of-fold predictions follow the target by so many standard errors.
_ERRORS = 4
# The length of a row's vector, which suits the ridge's penalties.
_LENGTH = 2.0

# A bag's name, its formulas as text, and whether its items are texts.
Listed = tuple[str, list[str], bool]


class Bags(Predictor):
    """For each bag of a child's categories, ids or words, the out-of-fold prediction of a ridge regression on it.

    A bag is a formula, so it holds only what was known before the row's time, and takes newer events.
    """

    def learn(self, screen: Screen) -> pl.DataFrame:
        if not screen.context.graph:
            raise UserError("There is no related table. Name one under data.related, and fit through a run.")
        outcome, fitted = Outcome.of(screen), dict[str, tuple[dict[str, Any], np.ndarray]]()

        def fit(bag: Listed) -> np.ndarray:
            if bag[0] not in fitted:
                fitted[bag[0]] = _fitted(screen, bag, outcome.values)
            return fitted[bag[0]][1]

        def choose() -> list[Listed]:
            scores: list[tuple[float, Listed]] = []
            for one in islice(bags(screen), _MOST_TRIED) if screen.cv else ():
                started, bag = time.monotonic(), (one.name, [*map(formula, one.lists)], one.of_words)
                scores.append((_evidence(fit(bag), outcome.values), bag))
                if screen.context.seconds_left < 2 * (time.monotonic() - started):
                    break
            scores.sort(key=lambda pair: -pair[0])
            return [bag for score, bag in scores[:_MOST_KEPT] if score > max(_ERRORS, scores[0][0] / 2)]

        kept = screen.once("bags", choose)
        columns = {
            f"{name}_by_{bag[0]}": values
            for bag in kept
            for name, values in zip(outcome.names, fit(bag).T, strict=True)
        }
        self.model_ = {"bags": [fitted[name][0] for name, _, _ in kept]}
        self.reads_ = [*dict.fromkeys(text for _, texts, _ in kept for text in texts)]
        self.formulas_ = [f"bags({name} ~ {texts[-1]})" for _, texts, _ in kept for name in outcome.names]
        return pl.DataFrame([pl.Series(name, values, nan_to_null=True) for name, values in columns.items()])

    def predict(self, frame: pl.DataFrame) -> np.ndarray:
        return np.hstack(
            [
                apply(frame, partial(_design, bag), bag["weights"]) + bag["intercept"]
                for bag in self.model_["bags"]
            ]
        )


def _fitted(screen: Screen, bag: Listed, y: np.ndarray) -> tuple[dict[str, Any], np.ndarray]:
    """A bag's model, and its out-of-fold predictions."""
    _, texts, of_words = bag
    nodes = [parse(text, screen.context.kinds, screen.context.tables) for text in texts]
    frame = pl.DataFrame(dict(zip(texts, screen.read(nodes), strict=True)))
    model: dict[str, Any] = {"of_words": of_words, "lists": {}}
    for column in frame.get_columns():
        items = _items(column, of_words)
        vocabulary = common_levels(items["item"], 2, _MOST_ITEMS)
        codes = level_codes(items["item"], vocabulary)
        holders = np.bincount(codes[codes >= 0], minlength=len(vocabulary))
        model["lists"][column.name] = {"items": vocabulary, "rarity": 1 + np.log(frame.height / holders)}
    if not any(one["items"] for one in model["lists"].values()):
        return model | {"weights": np.zeros((0, y.shape[1])), "intercept": y.mean(axis=0)}, np.zeros_like(y)
    predictions, weights, intercept = cross_fit_ridge(frame, partial(_design, model), y, screen.cv)
    return model | {"weights": weights, "intercept": intercept}, predictions


def _items(lists: pl.Series, of_words: bool) -> pl.DataFrame:
    """Each ``row``'s different items, with their ``count``."""
    split = lists.str.to_lowercase().str.extract_all(r"\w+") if of_words else lists.str.split("|")
    items = split.alias("item").to_frame().with_row_index("row").explode("item").drop_nulls()
    return items.group_by("row", "item").agg(count=pl.len())


def _design(model: Mapping[str, Any], frame: pl.DataFrame) -> sparse.csr_array:
    """Rare items and repeated ones count for more. Each list has the same length as a vector."""
    parts: list[sparse.csr_array] = []
    for text, known in model["lists"].items():
        items = _items(frame.get_column(text), model["of_words"])
        codes = level_codes(items["item"], known["items"])
        rows, counts = (items[name].to_numpy()[codes >= 0].astype(np.int64) for name in ("row", "count"))
        entries = (1 + np.log(counts)) * known["rarity"][codes[codes >= 0]]
        part = sparse.csr_array(
            (entries, (rows, codes[codes >= 0])), shape=(frame.height, len(known["items"]))
        )
        # Summed in the order of the items, so that a row alone gives what it gives in a batch.
        lengths = np.sqrt((part**2).sum(axis=1))
        parts.append(sparse.diags_array(_LENGTH / np.maximum(lengths, 1e-9)) @ part)
    return sparse.hstack(parts, format="csr")


def _evidence(predictions: np.ndarray, y: np.ndarray) -> float:
    """The greatest correlation with the target, in standard errors."""
    known = ~np.isnan(predictions[:, 0])
    columns: Sequence[tuple[np.ndarray, np.ndarray]] = [*zip(predictions[known].T, y[known].T, strict=True)]
    found = (np.corrcoef(a, b)[0, 1] for a, b in columns if a.std() > 0 and b.std() > 0)
    return float(max(found, default=0.0) * np.sqrt(known.sum()))
