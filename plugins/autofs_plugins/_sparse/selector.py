"""The scikit-learn face of the selectors: checks, preparation, and scores that agree with the support."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from autofs.plugin import Context, UserError
from autofs_plugins._limits import COUNT, POSITIVE, UNSET, Limit, check_limits
from autofs_plugins._sparse.columns import SCALE, centre, distinct, rescale, should_standardise
from autofs_plugins._sparse.linalg import Scatter, above_noise

_MOST_COMPONENTS = 30
_SHARED_LIMITS = {
    "k": COUNT,
    "n_components": COUNT | UNSET,
    "n_neighbors": COUNT,
    "scale": SCALE,
    "density": Limit("a number above 0 and at most 1", lambda value: POSITIVE.holds(value) and value <= 1),
    "penalty": POSITIVE,
    "tol": POSITIVE,
    "max_iter": COUNT,
}


@dataclass(frozen=True)
class Problem:
    """A centred matrix of distinct, varying columns, of which ``k`` are wanted by ``deadline``."""

    x: np.ndarray
    k: int
    deadline: float


class RankingSelector(SelectorMixin, BaseEstimator):
    """Keeps the ``k`` columns that ``_score`` puts highest."""

    k: int
    _limits: ClassVar[dict[str, Limit]] = {}

    def _score(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Rank the columns of ``X``. Missing values are allowed, and ``y`` is ignored."""
        check_limits(self, _SHARED_LIMITS | self._limits)
        try:
            x = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=2)
        except ValueError as error:
            raise UserError(
                f"{type(self).__name__} needs a table of finite or missing numbers with at least two rows. "
                f"Encode or drop what is not a number. {error}"
            ) from error
        scores = self._score(x).astype(np.float64)
        order = np.argsort(-scores, kind="stable")
        # Ties are broken in the last digits, so that any sort of the scores gives the same top k.
        scores[order] -= np.arange(len(order)) * 4 * np.spacing(np.abs(scores).max() or 1.0)
        self.scores_ = scores
        self._support = np.isin(np.arange(len(order)), order[: self.k])
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self._support

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class StructureSelector(RankingSelector):
    """Ranks the distinct, varying columns by ``_solve``. Their copies follow, and constants come last."""

    scale: bool | str
    context: Context | None
    n_components: int | None
    random_state: Any

    def _solve(self, problem: Problem) -> np.ndarray:
        raise NotImplementedError

    def _score(self, x: np.ndarray) -> np.ndarray:
        x = centre(x)
        self.scaled_ = should_standardise(x, self.scale, self.context)
        x = rescale(x, each=self.scaled_)
        varying, self._solved = x.any(axis=0), distinct(x)
        if not len(self._solved):
            raise UserError(
                "Every column is constant or empty, so none can be ranked. Give columns that vary."
            )
        if len(self._solved) < x.shape[1]:
            x = x[:, self._solved]
        deadline = self.context.deadline if self.context else math.inf
        found = self._solve(Problem(x, min(self.k, x.shape[1]), deadline))
        scores = found.min() - (1 + np.abs(found).max()) * np.where(varying, 1.0, 2.0)
        scores[self._solved] = found
        return scores

    def _rng(self) -> np.random.RandomState:
        return check_random_state(self.random_state)

    def _clusters(self, problem: Problem) -> int:
        """``n_components``, else the run's number of clusters, else the rule of thumb √(n/2)."""
        if self.n_components is not None:
            return self.n_components
        if self.context and self.context.task == "clustering" and self.context.classes:
            return len(self.context.classes)
        return min(max(round(math.sqrt(len(problem.x) / 2)), 2), _MOST_COMPONENTS)

    def _width(self, problem: Problem, scatter: Scatter) -> int:
        """The columns of W."""
        if self.n_components is not None:
            return min(self.n_components, problem.k)
        # With as many as k, every set of k standardised columns would fit equally well.
        width = min(self._clusters(problem), max(problem.k // 2, 1))
        # Each component that is only noise would bring a column of noise with it.
        values = scatter.components(width + 1).values
        return min(width, above_noise(values)) if len(values) > width else width

    def _in_all_columns(self, w: np.ndarray) -> np.ndarray:
        """W with a zero row for each column that the solver did not see."""
        full = np.zeros((self.n_features_in_, w.shape[1]))
        full[self._solved] = w
        return full
