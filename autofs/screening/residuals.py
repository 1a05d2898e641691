"""The engine's own small LightGBM: out-of-fold residuals, and a joint ranking of candidates against them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import lightgbm as lgb
import numpy as np
import polars as pl
from scipy.special import expit, log_softmax, softmax

from autofs.scoring.losses import deviances
from autofs.scoring.objectives import Objective
from autofs.scoring.splits import Split
from autofs.screening.held_out import split_savings
from autofs.screening.signal import binned_signal

# Residuals only have to rank candidates. Longer, finer boosting took twice the time and found no more on the suite.
_ROUNDS, _PATIENCE, _RANKING_ROUNDS, _ADDED_ROUNDS = 80, 5, 40, 5
# Each round grows a tree for every class. Past this many, the rounds are halved and the hardest classes are read.
_MOST_OUTPUTS = 6
_WIDE_RATE, _OWN_GAIN, _LEAST_OWN_GAIN = 0.05, 0.2, 0.01


@dataclass(frozen=True, eq=False)
class Matrix:
    """Columns for LightGBM, one to a row of ``values``."""

    values: np.ndarray
    categorical: np.ndarray

    @classmethod
    def of(cls, columns: Sequence[pl.Series], rows: int) -> Matrix:
        values = np.empty((len(columns), rows), dtype=np.float32)
        with np.errstate(over="ignore"):
            for i, column in enumerate(columns):
                values[i] = _numbers(column)
        categorical = np.array([column.dtype == pl.String for column in columns], dtype=bool)
        return cls(values.clip(-3e38, 3e38, out=values), categorical)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, columns: Any) -> Matrix:
        return Matrix(self.values[columns], self.categorical[columns])

    def __add__(self, other: Matrix) -> Matrix:
        return Matrix(np.vstack([self.values, other.values]), np.append(self.categorical, other.categorical))


@dataclass(frozen=True, eq=False)
class OutOfFoldModel:
    """A model's out-of-fold raw scores and losses on the rows that have them, and its columns' importances."""

    columns: Matrix
    scores: np.ndarray
    losses: np.ndarray
    residual: np.ndarray
    importances: np.ndarray

    def leading(self, count: int = 12) -> Matrix:
        """The most important columns."""
        return self.columns[np.argsort(-self.importances, kind="stable")[:count]]


class Learner:
    """``classes`` is 0 for regression. ``tested`` are the rows that some fold tests."""

    sees_only_order = True

    def __init__(
        self,
        y: np.ndarray,
        classes: int,
        cv: Sequence[Split],
        weights: np.ndarray | None,
        seed: int,
        threads: int,
        objective: Objective = Objective(),
    ) -> None:
        self.classes, self.weights = classes, objective.weights(y, weights)
        y = np.log1p(y) if objective.in_logs else y
        self.objective = objective if self.sees_only_order else Objective()
        self.y = y if classes else y / (y.mean() or 1) if self.objective.has_log_link else _winsorised(y)
        self.folds = cv
        self.tested = np.unique(np.concatenate([test for _, test in self.folds]))
        self.params: dict[str, Any] = {
            "objective": "regression" if not classes else "binary" if classes == 2 else "multiclass",
            "num_class": classes if classes > 2 else 1,
            "learning_rate": 0.3,
            "num_leaves": 16,
            "min_data_in_leaf": min(20, max(2, len(y) // 30)),
            "feature_fraction": 0.7,
            "lambda_l2": 2.0,
            "max_bin": 63,
            "deterministic": True,
            "force_col_wise": True,
            "feature_pre_filter": False,
            "seed": seed,
            "num_threads": threads,
            "verbose": -1,
        }
        if quantile := self.objective.quantile:
            self.params |= {"objective": "quantile", "alpha": quantile}
        elif self.objective.has_log_link:
            self.params |= {
                "objective": "tweedie",
                "tweedie_variance_power": objective.parameter,
                "max_delta_step": 1,
            }

    @cached_property
    def chance(self) -> np.ndarray:
        """The residual of predicting the same for every row."""
        shape = (len(self.tested), self.params["num_class"])
        return self._errors(np.zeros(shape))[1]

    def fit(self, columns: Matrix) -> OutOfFoldModel:
        whole: Any = self._dataset(columns, slice(None)).construct()
        scores = np.zeros((len(self.y), self.params["num_class"]))
        importances = np.zeros(len(columns))
        for train, test in self.folds:
            stopping = lgb.early_stopping(_PATIENCE, verbose=False)
            model = lgb.train(
                self.params,
                whole.subset(train),
                _ROUNDS // (1 + (self.classes > _MOST_OUTPUTS)),
                valid_sets=[whole.subset(test)],
                callbacks=[stopping],
                keep_training_booster=True,
            )
            raw = model.predict(
                columns.values.T[test], raw_score=True, num_threads=self.params["num_threads"]
            )
            scores[test] = np.reshape(raw, (len(test), -1))
            importances += model.feature_importance("gain")
        return OutOfFoldModel(columns, scores[self.tested], *self._errors(scores[self.tested]), importances)

    def signal(self, candidates: Matrix, fit: OutOfFoldModel) -> np.ndarray:
        """How much of the residual each candidate explains, as a z-score."""
        whole = len(self.tested) == candidates.values.shape[1]
        values = candidates.values if whole else candidates.values.take(self.tested, axis=1)
        return binned_signal(values, self.hardest(fit.residual, fit.losses))

    def rank(
        self, base: OutOfFoldModel, company: Matrix, candidates: Matrix
    ) -> tuple[np.ndarray, np.ndarray]:
        """The split gains of ``candidates`` and of their ``company`` in trees that go on from ``base``."""
        data = self._dataset(company + candidates, self.tested, init_score=base.scores.squeeze())
        params = {**self.params, "feature_fraction": 0.35, "learning_rate": 0.1}
        rounds = max(8, _RANKING_ROUNDS // self.params["num_class"])
        gains = lgb.train(params, data, rounds, keep_training_booster=True).feature_importance("gain")
        return gains[len(company) :], gains[: len(company)]

    def added(self, base: OutOfFoldModel, candidate: Matrix) -> float:
        """The share of the loss that a few trees on one candidate save, out of fold, when they go on from ``base``."""
        scores = np.zeros((len(self.y), self.params["num_class"]))
        scores[self.tested] = base.scores
        params, better = {**self.params, "num_leaves": 4, "feature_fraction": 1.0}, scores.copy()
        for _, test in self.folds:
            train = np.setdiff1d(self.tested, test)
            if len(train):
                data = self._dataset(candidate, train, init_score=scores[train].squeeze())
                raw = lgb.train(params, data, _ADDED_ROUNDS).predict(candidate.values.T[test], raw_score=True)
                better[test] += np.reshape(raw, (len(test), -1))
        return float(1 - self._errors(better[self.tested])[0].mean() / (base.losses.mean() + 1e-12))

    def gains(self, columns: Matrix, parts: Sequence[np.ndarray], is_strict: bool = False) -> np.ndarray:
        """What many columns save on each of these ``parts`` of the rows, in trees that are grown on the others.

        Each tree sees few columns, so that like ones all get their share. Those savings are noisy, so some of the
        trees' own gain is added, unless it ``is_strict``: a column that only tells which moment it is has a high one.
        """
        whole: Any = self._dataset(columns, slice(None)).construct()
        saved, own = np.zeros((2, len(columns)))
        for tested in parts:
            train = np.setdiff1d(np.arange(len(self.y)), tested)
            model = self._wide_model(whole.subset(train), len(columns))
            x = np.ascontiguousarray(columns.values[:, tested].T)
            saved += split_savings(model, x, partial(self._residual, tested), self.params["num_threads"])
            own += _OWN_GAIN * _WIDE_RATE * model.feature_importance("gain") / len(train)
        # A column that helps only beside another may save nothing here. It comes last, and is not lost.
        return saved if is_strict else np.maximum(saved + own, _LEAST_OWN_GAIN * own)

    def _residual(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Under squared error or log loss."""
        y = self.y[rows]
        if self.classes > 2:
            residual = np.eye(self.classes)[y] - softmax(scores, axis=1)
        else:
            residual = y[:, None] - (expit(scores) if self.classes else scores)
        return residual if self.weights is None else residual * self.weights[rows, None]

    def _wide_model(self, data: lgb.Dataset, width: int) -> lgb.Booster:
        params = {
            **self.params,
            "feature_fraction": min(0.7, max(0.1, 30 / width)),
            "learning_rate": _WIDE_RATE,
        }
        rounds = max(20, _ROUNDS // self.params["num_class"])
        return lgb.train(params, data, rounds, keep_training_booster=True)

    def improvement(self, new: OutOfFoldModel, old: OutOfFoldModel) -> tuple[float, float]:
        """The share of the loss that is saved, and its standard error."""
        saved, scale = old.losses - new.losses, old.losses.mean() + 1e-12
        return float(saved.mean() / scale), float(saved.std() / np.sqrt(len(saved)) / scale)

    def _dataset(self, columns: Matrix, rows: Any, **extra: Any) -> lgb.Dataset:
        return lgb.Dataset(
            columns.values.T[rows],
            self.y[rows],
            weight=None if self.weights is None else self.weights[rows],
            categorical_feature=np.flatnonzero(columns.categorical).tolist(),
            params=self.params,
            **extra,
        )

    def _errors(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's loss, and the residual with a row for each output, centred and scaled."""
        y = self.y[self.tested]
        if quantile := self.objective.quantile:
            residual = quantile - (y[:, None] < scores)
            losses = residual[:, 0] * (y - scores[:, 0])
        elif self.objective.has_log_link:
            mean, power = np.exp(scores), self.objective.parameter
            residual, losses = (y[:, None] - mean) * mean ** (1 - power), deviances(power, y, mean[:, 0])
        elif not self.classes:
            residual = y[:, None] - scores
            losses = residual[:, 0] ** 2
        elif self.classes == 2:
            residual = y[:, None] - expit(scores)
            losses = np.logaddexp(0, (1 - 2 * y) * scores[:, 0])
        else:
            residual = np.eye(self.classes)[y] - softmax(scores, axis=1)
            losses = -log_softmax(scores, axis=1)[np.arange(len(y)), y]
        if self.weights is not None:
            residual, losses = residual * self.weights[self.tested, None], losses * self.weights[self.tested]
        residual = residual - residual.mean(axis=0)
        return losses, np.ascontiguousarray(residual.T / (residual.std(axis=0)[:, None] + 1e-12), np.float32)

    def hardest(self, residual: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """The residual of the few classes that hold the most loss."""
        if len(residual) <= _MOST_OUTPUTS:
            return residual
        return residual[np.argsort(-np.bincount(self.y[self.tested], losses, self.classes))[:_MOST_OUTPUTS]]


def _winsorised(y: np.ndarray) -> np.ndarray:
    """Standardised, with the far tails clipped: a few outliers would otherwise choose the features."""
    clipped = np.clip(y, *np.quantile(y, [0.002, 0.998]))
    clipped = clipped if clipped.std() > 0 else y
    return (clipped - clipped.mean()) / (clipped.std() or 1)


def _numbers(column: pl.Series) -> np.ndarray:
    if column.dtype == pl.String:
        return column.rank("dense").cast(pl.Float32).to_numpy()
    values = (column if column.dtype == pl.Float64 else column.to_physical().cast(pl.Float64)).to_numpy()
    # Single precision would blur values that sit far from 0, such as times and coordinates.
    first = values[np.argmax(np.isfinite(values))] if len(values) else 0
    is_offset = abs(first) < 1e30 and not (np.abs(values[:64] - first) > abs(first) / 2).any()
    return values - first if is_offset else values
