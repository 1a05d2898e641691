"""Logistic and ridge regression, or that of a quantile or of counts where the metric calls for it."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from autofs.plugin import Context
from autofs_plugins._limits import POSITIVE, check_limits

_MOST_LEVELS, _REWEIGHTINGS = 200, 25
_STATE = ("levels_", "centre_", "scale_", "coef_", "intercept_", "classes_")


class Linear:
    """The evaluator ``linear``. A missing number counts as the mean, and a rare category as none.

    Parameters
    ----------
    C : float
        The inverse of the L2 penalty, as in scikit-learn's ``LogisticRegression``.
    context
        Filled by the core.
    """

    in_logs_ = False

    def __init__(self, C: float = 1.0, context: Context | None = None) -> None:
        self.C = C
        self.context = context

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """All that cloning needs, with no import of scikit-learn."""
        return {"C": self.C, "context": self.context}

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        check_limits(self, {"C": POSITIVE})
        assert self.context is not None
        categorical = np.array([kind in ("category", "text") for kind in self.context.kinds.values()])
        # Codes are ranks by frequency, so the lowest ones are the commonest levels.
        counts = np.nan_to_num(X, nan=0).max(axis=0).clip(0, _MOST_LEVELS - 1) + 1
        self.levels_ = np.where(categorical, counts, 0).astype(int)
        numbers = X[:, ~categorical]
        self.centre_ = np.nan_to_num(np.nanmean(numbers, axis=0))
        spread = np.nanstd(numbers, axis=0)
        self.scale_ = np.where(spread > 0, spread, 1.0)
        design = self._design(X)
        self.classes_ = np.unique(y) if self.context.classes else np.empty(0)
        if len(self.classes_) == 1:
            self.coef_, self.intercept_ = np.zeros((1, design.shape[1])), np.zeros(1)
        else:
            model = self._solved(self.context, design, y, sample_weight)
            self.coef_, self.intercept_ = np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)
        # A column's importance is the variance that it adds to the scores.
        owner = np.r_[np.flatnonzero(~categorical), np.repeat(np.arange(X.shape[1]), self.levels_)]
        share = np.asarray(design.mean(axis=0)).ravel()[len(self.scale_) :]
        variance = np.r_[np.ones(len(self.scale_)), share * (1 - share)] * (self.coef_**2).sum(axis=0)
        self.feature_importances_ = np.bincount(owner, variance, X.shape[1])
        return self

    def _solved(self, context: Context, design: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
        from sklearn.linear_model import LogisticRegression, Ridge, TweedieRegressor

        objective = context.objective
        self.in_logs_ = objective.has_log_link
        if context.classes:
            return LogisticRegression(C=self.C, max_iter=500).fit(design, y, sample_weight=weights)
        if objective.has_log_link:
            model = TweedieRegressor(
                power=objective.parameter, alpha=1 / (self.C * len(y)), link="log", max_iter=500
            )
            return model.fit(design, y, sample_weight=weights)
        model = Ridge(1 / self.C).fit(design, y, sample_weight=weights)
        # Least squares, reweighted again and again, nears a quantile far sooner than a linear programme.
        for _ in range(_REWEIGHTINGS if objective.quantile else 0):
            errors = y - model.predict(design)
            usual = np.abs(errors).mean() + 1e-300
            # A row with the usual error keeps a weight of about 1, and so the penalty keeps its strength.
            again = (
                2
                * np.abs((errors < 0) - (objective.quantile or 0))
                / np.maximum(np.abs(errors) / usual, 0.01)
            )
            model.fit(design, y, sample_weight=again if weights is None else again * weights)
        return model

    def predict(self, X: np.ndarray) -> np.ndarray:
        scores = self._scores(X)[:, 0]
        return np.exp(scores.clip(max=300)) if self.in_logs_ else scores

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        scores = self._scores(X)
        return expit(np.hstack([-scores, scores])) if len(self.classes_) == 2 else softmax(scores, axis=1)

    def get_state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*_STATE, "in_logs_")}

    def set_state(self, state: dict[str, Any]) -> None:
        for name in _STATE:
            setattr(self, name, state[name])
        self.in_logs_ = state["in_logs_"]

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return self._design(X) @ self.coef_.T + self.intercept_

    def _design(self, X: np.ndarray) -> Any:
        categorical = self.levels_ > 0
        numbers = np.nan_to_num((X[:, ~categorical] - self.centre_) / self.scale_)
        if not categorical.any():
            return numbers
        codes, levels = X[:, categorical], self.levels_[categorical]
        rows, columns = np.nonzero(codes < levels)
        positions = codes[rows, columns].astype(int) + (levels.cumsum() - levels)[columns]
        one_hot = sparse.csr_array((np.ones(len(rows)), (rows, positions)), shape=(len(X), levels.sum()))
        return sparse.hstack([sparse.csr_array(numbers), one_hot], format="csr")
