"""What the ranking selectors share: their input, their parameters and keeping the best ``k``."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from autofs.plugin import Context, UserError
from autofs_plugins._limits import COUNT, UNSET, check_limits
from autofs_plugins.supervised.sample import Folds, Sample, draw

# Alone, with no context to name the task, whole numbers with more values than this are a quantity.
_MOST_CLASSES = 30


class Ranker(SelectorMixin, BaseEstimator):
    """A selector that scores every column of a table and keeps the best ``k``."""

    k: int | None
    cv: Any
    random_state: Any
    context: Context | None
    scores_: np.ndarray

    def _read(self, X: Any, y: Any) -> tuple[pl.DataFrame, np.ndarray, Context]:
        """Check the input, and give it the form in which the core passes it."""
        name = type(self).__name__
        check_limits(self, {"k": COUNT | UNSET})
        if y is None:
            raise UserError(f"{name} requires y to be passed, but the target y is None. Name a target.")
        frame = _as_frame(X)
        validate_data(self, X if hasattr(X, "columns") else np.asarray(X), skip_check_array=True)
        y = column_or_1d(y, warn=True)
        if len(y) != frame.height:
            raise UserError(f"X has {frame.height} rows and y has {len(y)}. Give one target for each row.")
        if frame.height < 2 or not frame.width:
            raise UserError(
                f"{name} needs a column and 2 rows, not {frame.height} sample(s) of {frame.width}."
            )
        if any(value is None or value != value for value in y) if y.dtype == object else _not_finite(y):
            raise UserError("The target has missing or infinite values. Drop those rows first.")
        context = self.context or _context_of(y)
        if context.task == "regression":
            return frame, y.astype(float), context
        if self.context is None or y.dtype.kind not in "biuf":
            y = np.unique(y, return_inverse=True)[1]
        return frame, y.astype(int), context

    def _folds(self, y: np.ndarray, classes: int) -> Folds | None:
        return None if self.cv is None else list(check_cv(self.cv, y, classifier=classes > 0).split(y, y))

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "scores_")
        keep = max(1, len(self.scores_) // 2) if self.k is None else self.k
        mask = np.zeros(len(self.scores_), dtype=bool)
        mask[np.argsort(-self.scores_, kind="stable")[:keep]] = True
        return mask

    def transform(self, X: Any) -> Any:
        """The kept columns. A frame stays a frame of its own kind."""
        if not hasattr(X, "columns"):
            return super().transform(X)
        kept = self.get_support(indices=True)
        validate_data(self, X, skip_check_array=True, reset=False)
        return X[:, kept.tolist()] if isinstance(X, pl.DataFrame) else X.iloc[:, kept]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        return tags


class DataRanker(Ranker):
    """A ranker that computes its scores from a sample of the rows."""

    # The sample has this many rows, or fewer on a wide table, to stay near this many cells.
    _rows: ClassVar[int] = 20_000
    _cells: ClassVar[int] = 10_000_000

    def __init__(
        self,
        k: int | None = None,
        *,
        cv: Any = None,
        random_state: Any = 0,
        context: Context | None = None,
    ) -> None:
        self.k = k
        self.cv = cv
        self.random_state = random_state
        self.context = context

    def fit(self, X: Any, y: Any = None) -> Self:
        """Score each column of ``X`` against ``y``."""
        frame, y, context = self._read(X, y)
        classes = count_classes(y, context)
        size = min(self._rows, max(1_000, self._cells // frame.width))
        sample = draw(frame, y, classes, size, self._folds(y, classes), context.weights, self._seed())
        self.scores_ = self._score(sample, context) if np.ptp(y) else np.zeros(frame.width)
        return self

    def _score(self, sample: Sample, context: Context) -> np.ndarray:
        raise NotImplementedError


def count_classes(y: np.ndarray, context: Context) -> int:
    return 0 if context.task == "regression" else int(y.max()) + 1


def scores_from_order(first: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """Scores from 1 down, for the columns ``first`` in order and then the rest by ``fallback``.

    Examples
    --------
    >>> scores_from_order(np.array([2]), np.array([0.1, 0.9, 0.0, 0.5])).tolist()
    [0.25, 0.75, 1.0, 0.5]
    """
    rest = np.argsort(-fallback, kind="stable")
    order = np.concatenate([first, rest[~np.isin(rest, first)]]).astype(int)
    scores = np.empty(len(order))
    scores[order] = np.arange(len(order), 0, -1) / len(order)
    return scores


def _as_frame(X: Any) -> pl.DataFrame:
    if isinstance(X, pl.DataFrame):
        return X
    if hasattr(X, "iloc"):
        return pl.from_pandas(X.rename(columns=str))
    values = check_array(X, dtype=float, ensure_all_finite=False)
    return pl.from_numpy(values, schema=[f"x{place}" for place in range(values.shape[1])], orient="row")


def _not_finite(y: np.ndarray) -> bool:
    return y.dtype.kind == "f" and not np.isfinite(y).all()


def _context_of(y: np.ndarray) -> Context:
    labels = np.unique(y)
    if y.dtype.kind in "iuf" and len(labels) > 2 and (len(labels) > _MOST_CLASSES or (labels % 1).any()):
        return Context("regression")
    return Context("binary" if len(labels) <= 2 else "multiclass", classes=tuple(map(str, labels)))
