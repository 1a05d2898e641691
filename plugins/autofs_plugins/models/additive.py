"""An additive model: a curve for each number, and a weight for each category and each pair of them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from autofs.plugin import Context, Screen
from autofs_plugins.models.base import Predictor
from autofs_plugins.models.design import as_numbers, common_levels, level_codes
from autofs_plugins.models.outcome import Outcome
from autofs_plugins.models.ridge import cross_fit_ridge

_MOST_COLUMNS, _MOST_CROSSED, _MOST_LEVELS = 100, 8, 20_000
_KNOTS = 6
# The entries of the design matrix that a fit may hold.
_MOST_CELLS = 2e7
# A smaller entry is a larger penalty: pairs must earn their weight, and curves are nearly free.
_PAIR_ENTRY, _CURVE_ENTRY = 0.6, 2.0

Term = dict[str, Any]


class LinearModel(Predictor):
    """The out-of-fold prediction of a ridge regression on curves, categories and pairs of categories.

    A date, and a number whose values repeat, also count as categories. A skewed target is fitted in logarithms.

    Parameters
    ----------
    crosses : bool
        Whether to add the pairs of the most important categories.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(300, 6))
    >>> made = LinearModel().fit_transform(x, x.sum(axis=1))
    >>> bool(np.corrcoef(made.to_series(), x.sum(axis=1))[0, 1] > 0.9)
    True
    """

    def __init__(
        self,
        crosses: bool = True,
        cv: Any = None,
        random_state: int = 0,
        n_jobs: int = 1,
        context: Context | None = None,
    ) -> None:
        super().__init__(cv, random_state, n_jobs, context)
        self.crosses = crosses

    def learn(self, screen: Screen) -> pl.DataFrame:
        frame, outcome = screen.frame, Outcome.of(screen)
        terms = int(_MOST_CELLS / frame.height)
        names = screen.columns("number", "boolean", "category", "text", "datetime")[
            : min(_MOST_COLUMNS, terms // 3)
        ]
        curves = [curve for name in names if (curve := _curve(frame.get_column(name)))]
        keys = [key for name in names for key in _keys(frame.get_column(name))]
        codes = [_codes(frame, key) for key in keys]
        pairs = []
        if self.crosses and terms > 3 * len(names) + _MOST_CROSSED**2 / 2:
            for a, b in combinations(range(min(len(keys), _MOST_CROSSED)), 2):
                seen, counts = np.unique(_paired(codes[a], codes[b]), return_counts=True)
                pairs.append({"a": a, "b": b, "seen": seen[(counts > 1) & (seen >= 0)]})
        if not (curves or keys) or not screen.cv:
            return pl.DataFrame()
        self.model_ = {"curves": curves, "keys": keys, "pairs": pairs}
        predictions, weights, intercept = cross_fit_ridge(self._design(frame), outcome.values, screen.cv)
        self.model_ |= {"weights": weights, "intercept": intercept}
        return self.named("linear_model", outcome.names, names, predictions)

    def predict(self, frame: pl.DataFrame) -> np.ndarray:
        return self._design(frame) @ self.model_["weights"] + self.model_["intercept"]

    def _design(self, frame: pl.DataFrame) -> sparse.csr_array:
        entries = list(self._entries(frame))
        widths = np.array([width for *_, width in entries])
        indices = np.empty((frame.height, len(entries)), dtype=np.int32)
        values = np.empty(indices.shape)
        # Each entry names its place within its term. A term's first entry carries the term's width.
        for i, ((place, value, _), end) in enumerate(zip(entries, widths.cumsum(), strict=True)):
            indices[:, i] = end - 1 - np.maximum(place, 0)
            values[:, i] = np.where(place >= 0, value, 0)
        starts = np.arange(frame.height + 1) * len(entries)
        return sparse.csr_array((values.ravel(), indices.ravel(), starts), shape=(frame.height, widths.sum()))

    def _entries(self, frame: pl.DataFrame) -> Iterator[tuple[np.ndarray, Any, int]]:
        model = self.model_
        for curve in model["curves"]:
            knots, values = curve["knots"], as_numbers(frame.get_column(curve["name"]))
            missing = np.isnan(values)
            position = np.interp(np.where(missing, knots[0], values), knots, np.arange(len(knots)))
            below = np.minimum(position.astype(int), len(knots) - 2)
            share = position - below
            # A value is shared between the knots on either side. A missing one has a place of its own.
            yield np.where(missing, len(knots), below), _CURVE_ENTRY * (1 - share), len(knots) + 1
            yield np.where(missing, -1, below + 1), _CURVE_ENTRY * share, 0
        codes = [_codes(frame, key) for key in model["keys"]]
        for key, found in zip(model["keys"], codes, strict=True):
            yield found, 1.0, len(key["levels"])
        for pair in model["pairs"]:
            if len(pair["seen"]):
                yield (
                    _places(pair["seen"], _paired(codes[pair["a"]], codes[pair["b"]])),
                    _PAIR_ENTRY,
                    len(pair["seen"]),
                )


def _curve(column: pl.Series) -> Term | None:
    if column.dtype == pl.String:
        return None
    values = as_numbers(column)
    values = values[~np.isnan(values)]
    knots = np.unique(np.quantile(values, np.linspace(0.001, 0.999, _KNOTS))) if len(values) else values
    return {"name": column.name, "knots": knots} if len(knots) > 1 else None


def _keys(column: pl.Series) -> Iterator[Term]:
    if column.dtype == pl.String:
        if levels := common_levels(column, 2, _MOST_LEVELS):
            yield {"name": column.name, "part": None, "levels": levels}
        return
    for part in ("hour", "weekday", "date") if column.dtype == pl.Datetime else (None,):
        values = _part(column, part)
        seen, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        whole = bool((seen == np.floor(seen)).all())
        # Whole numbers that repeat may be codes. Others are categories only if they are few.
        if 1 < len(seen) <= (min(0.3 * len(column), _MOST_LEVELS) if whole else 12) and (counts > 1).any():
            yield {"name": column.name, "part": part, "levels": seen[counts > 1]}


def _part(column: pl.Series, part: str | None) -> np.ndarray:
    if part == "date":
        return np.floor(as_numbers(column))
    return as_numbers(column if part is None else getattr(column.dt, part)())


def _codes(frame: pl.DataFrame, key: Term) -> np.ndarray:
    column = frame.get_column(key["name"])
    if column.dtype == pl.String:
        return level_codes(column, key["levels"])
    return _places(key["levels"], _part(column, key["part"]))


def _paired(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where((a >= 0) & (b >= 0), a * _MOST_LEVELS + b, -1)


def _places(seen: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's position among the sorted ones that were seen, or -1."""
    places = np.minimum(np.searchsorted(seen, values), len(seen) - 1)
    return np.where(seen[places] == values, places, -1)
