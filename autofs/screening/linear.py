"""Screening for a linear evaluator: a candidate must explain, in a straight line, what a linear model leaves."""

from __future__ import annotations

import warnings
from functools import lru_cache

import numpy as np

from autofs.screening.residuals import Learner, Matrix, OutOfFoldModel

# The flags of all categories together, and of one.
_MOST_FLAGS, _MOST_LEVELS = 400, 40
# Forward selection takes at most this many candidates in a round, each with at least this z-score.
_MOST_PICKS, _LEAST_Z = 20, 3.0
_UNSEEN_CLASS = -20.0


class LinearLearner(Learner):
    """Ridge or logistic regression. Unlike trees, it gains from a column that keeps the order, such as a logarithm."""

    sees_only_order = False

    def fit(self, columns: Matrix) -> OutOfFoldModel:
        x, owners = _design(columns)
        scores, importances = np.zeros((len(self.y), self.params["num_class"])), np.zeros(len(columns))
        for train, test in self.folds:
            coefficients, intercepts = self._solved(x[train], train)
            scores[test] = x[test] @ coefficients.T + intercepts
            importances += np.bincount(owners, (coefficients**2).sum(axis=0) * x.var(axis=0), len(columns))
        return OutOfFoldModel(columns, scores[self.tested], *self._errors(scores[self.tested]), importances)

    def signal(self, candidates: Matrix, fit: OutOfFoldModel) -> np.ndarray:
        return _z_scores(self._news(candidates, fit), self.hardest(fit.residual, fit.losses))

    def rank(
        self, base: OutOfFoldModel, company: Matrix, candidates: Matrix
    ) -> tuple[np.ndarray, np.ndarray]:
        """Forward selection. An earlier pick has a higher gain, and the rest have none."""
        news, residual = self._news(candidates, base), self.hardest(base.residual, base.losses).copy()
        gains = np.zeros(len(candidates))
        for step in range(_MOST_PICKS):
            if (scores := _z_scores(news, residual) * (gains == 0)).max() < _LEAST_Z:
                break
            gains[best := scores.argmax()] = 2 - step / _MOST_PICKS
            unit = news[best] / np.linalg.norm(news[best])
            news, residual = (rows - np.outer(rows @ unit, unit) for rows in (news, residual))
        return gains, np.zeros(1)

    def _news(self, candidates: Matrix, fit: OutOfFoldModel) -> np.ndarray:
        """The part of each candidate that the model's columns do not span."""
        basis, values = _basis(self, fit), _standardised(candidates.values[:, self.tested])
        return values - (values @ basis) @ basis.T

    def _solved(self, x: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.linear_model import LogisticRegression, Ridge

        y, weights = self.y[rows], None if self.weights is None else self.weights[rows]
        outputs = self.params["num_class"]
        coefficients, intercepts = np.zeros((outputs, x.shape[1])), np.full(outputs, _UNSEEN_CLASS)
        if self.classes and np.ptp(y) == 0:
            return coefficients, 0 * intercepts
        solver = "newton-cholesky" if outputs * x.shape[1] < 200 else "lbfgs"
        model = LogisticRegression(solver=solver, tol=1e-3) if self.classes else Ridge()
        with warnings.catch_warnings(action="ignore"):
            model.fit(x, y, sample_weight=weights)
        # Of many classes, a fold may hold only some.
        places = model.classes_[-len(model.coef_) :] if self.classes > 2 else [0]
        intercepts[model.classes_ if self.classes > 2 else 0] = 0
        coefficients[places], intercepts[places] = model.coef_, model.intercept_
        return coefficients, intercepts


@lru_cache(maxsize=1)
def _basis(learner: Learner, fit: OutOfFoldModel) -> np.ndarray:
    x = _design(fit.columns)[0][learner.tested]
    x -= x.mean(axis=0)
    sizes, directions = np.linalg.eigh(x.T.astype(float) @ x)
    kept = sizes > 1e-6 * max(sizes.max(), 1)
    return (x @ (directions[:, kept] / np.sqrt(sizes[kept]))).astype(np.float32)


def _design(columns: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Standardised numbers and flags of common categories, and the column that each comes from."""
    parts, owners = (
        [_standardised(columns.values[~columns.categorical])],
        [np.flatnonzero(~columns.categorical)],
    )
    most = int(np.clip(_MOST_FLAGS // max(1, columns.categorical.sum()), 3, _MOST_LEVELS))
    for place in np.flatnonzero(columns.categorical):
        levels, counts = np.unique(columns.values[place], return_counts=True)
        common = levels[np.argsort(-counts, kind="stable")[:most]]
        parts.append((columns.values[place] == common[:, None]).astype(np.float32))
        owners.append(np.full(len(common), place))
    return np.ascontiguousarray(np.vstack(parts).T), np.concatenate(owners)


def _standardised(values: np.ndarray) -> np.ndarray:
    """Each row of ``values``, with a missing one at the mean."""
    known = ~np.isnan(values)
    centred = np.where(known, values, 0).astype(float)
    centred = known * (
        centred - centred.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    )
    return (centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-30)).astype(np.float32)


def _z_scores(news: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Each row's own spread is used, so a candidate that rests on a few outliers scores low."""
    squares = news**2
    scores = np.abs(news @ residual.T) / np.sqrt(squares @ (residual**2).T + 1e-9)
    return scores.max(axis=1) * (squares.mean(axis=1) > 1e-4)
