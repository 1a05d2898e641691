"""LightGBM, stopped early on rows of its own."""

from __future__ import annotations

import inspect
import math
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import joblib
import lightgbm as lgb
import numpy as np

from autofs.plugin import Context, UserError

# Early stopping looks at about this many rows, in as many inner folds as that takes. A trial has only a few.
_STOPPING_ROWS, _FINAL_STOPPING_ROWS, _TRIAL_FOLDS = 500, 2500, 3
# In a short forecast, one stretch of time stops the trees by chance, so the median of several is taken.
# Neighbouring steps err alike, so a leaf needs more of them.
_SHORT_FOLDS, _SHORT_LEAF = 3, 10
_PATIENCE, _MOST_ROUNDS = 20, 1500
_FEW_ROWS = 50
# On fewer rows most of a round goes to the bins, so a trial has half as many.
_QUICK_ROWS = 10_000
_MANY_CLASSES = 5
# From this many columns on, each tree looks at fewer of them, in coarser bins, and one fold stops it.
_WIDE = 1000
_USUAL = {"num_leaves": 31, "min_child_samples": 20, "feature_fraction": 0.7, "lambda_l2": 1.0}
# Aggregates are many, alike and noisy, and an entity's rows repeat each other, so smaller trees do better on them.
_GENTLE = {"num_leaves": 15, "min_child_samples": 40, "feature_fraction": 0.4, "lambda_l2": 10.0}
_MOST_GENTLE_ROWS, _FEW_COLUMNS = 100_000, 10
# Such trees near a sure class ever more slowly, and would not stop. This is in log loss.
_LEAST_GENTLE_GAIN = 3e-4
# A forecast that is not short has no end of small gains, so its rounds are bounded. A long one is stopped on a sample.
_FORECAST_ROUNDS, _LONG_ROWS, _LONG_STOPPING_ROWS = 300, 5000, 30_000
# Both round the corner of the absolute error, which halves a round's time, at this share of the usual error.
_CORNER = 0.4
_OBJECTIVES = {"absolute": "l1", "quantile": "quantile", "poisson": "poisson", "tweedie": "tweedie"}


@dataclass(eq=False, repr=False)
class LightGBM:
    """The evaluator ``lightgbm``.

    The number of trees comes from early stopping on inner folds of the training rows, never on the rows
    that it is scored on. A trial averages those folds' models. A final fit trains one model on all rows.

    Parameters
    ----------
    learning_rate : float, optional
        By default 0.1, or 0.2 with over 5 classes. The final fits take 0.06, unless the table is large.
    n_estimators : int, optional
        The most boosting rounds. By default 1,500. A forecast of 500 rows or more has 300.
    num_leaves, max_depth, min_child_samples, feature_fraction, bagging_fraction, lambda_l1, lambda_l2
        As in LightGBM. ``num_leaves`` is 31 and ``lambda_l2`` 1. ``min_child_samples`` is 20, or less on tables of a
        few hundred rows. ``feature_fraction`` is 0.7, or less on tables of thousands of columns. With related
        tables and under 100,000 rows they are 15, 10, 40 and, with over 10 columns, 0.4.
    monotone_constraints : dict, optional
        By a feature's name, 1 if predictions may only rise with it, or -1 if they may only fall. For classes it is
        the chance of the positive one of two. Under the metric MAE, the trees then minimise the squared error.
    cv, random_state, n_jobs, context
        Filled by the core.
    """

    learning_rate: float | None = None
    n_estimators: int | None = None
    num_leaves: int | None = None
    max_depth: int = -1
    min_child_samples: int | None = None
    feature_fraction: float | None = None
    bagging_fraction: float = 1.0
    lambda_l1: float = 0.0
    lambda_l2: float | None = None
    cv: Any = None
    random_state: int = 0
    n_jobs: int = 1
    context: Context | None = None
    monotone_constraints: Mapping[str, int] | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """All that cloning needs, with no import of scikit-learn."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        context = self.context
        assert context is not None
        params = self._params(context, *X.shape)
        # LightGBM keeps labels in single precision, which a target far from 0 would not survive.
        self.offset_, self.scale_ = (
            (0.0, 1.0) if context.classes else (float(y.mean()), float(y.std()) or 1.0)
        )
        if context.objective.has_log_link:
            self.offset_, self.scale_ = 0.0, self.offset_ or 1.0
        is_long, is_bounded = _is_long(context, len(y)), context.forecast and not _is_short(context)
        most_rounds = self.n_estimators or (_FORECAST_ROUNDS if is_bounded else _MOST_ROUNDS)
        if is_bounded and params["objective"] == "l1" and (usual := np.median(abs(y - np.median(y)))):
            params |= {"objective": "huber", "alpha": _CORNER * usual / self.scale_, "metric": "l1"}
            # Its steps are shorter, since most errors lie beyond the corner.
            params["learning_rate"] = self.learning_rate or 2 * params["learning_rate"]
        categorical = [i for i, kind in enumerate(context.kinds.values()) if kind in ("category", "text")]
        whole = lgb.Dataset(
            X,
            (y - self.offset_) / self.scale_,
            weight=sample_weight,
            categorical_feature=categorical,
            params=params,
        ).construct()
        # Forward in time, the last folds have the most to train on.
        folds = sorted(self.cv, key=lambda fold: -len(fold[0]))
        wanted = (_FINAL_STOPPING_ROWS if context.final else _STOPPING_ROWS) / max(
            1, len(context.classes) / 4
        )
        is_short = _is_short(context)
        most = _SHORT_FOLDS if is_short else 1 if context.time or X.shape[1] > _WIDE else len(folds)
        most = most if context.final else min(most, _TRIAL_FOLDS)
        folds = folds[: min(most, math.ceil(wanted / len(folds[0][1])))] if folds else []
        patience = _PATIENCE // (1 + (len(context.classes) > _MANY_CLASSES))
        least_gain = _LEAST_GENTLE_GAIN if context.classes and _is_gentle(context, len(y)) else 0.0
        self.boosters_, rounds, cuts = [], [], list[int]()
        for number, (train, stop) in enumerate(folds):
            fits_left = len(folds) - number + 1.4 * context.final
            callbacks: list[Any] = [
                lgb.early_stopping(patience, verbose=False, min_delta=least_gain),
                _until(context, 1 / fits_left, cuts),
            ]
            booster = lgb.train(
                params,
                whole.subset(_thinned(train, _LONG_STOPPING_ROWS) if is_long else train),
                most_rounds,
                valid_sets=[whole.subset(stop)],
                callbacks=callbacks,
                # Skips a round trip through text, but holds on to a histogram of every column.
                keep_training_booster=X.shape[1] < _WIDE,
            )
            self.boosters_.append(booster.free_dataset())
            rounds.append(booster.best_iteration or booster.current_iteration())
        if context.final or (context.time and not is_long) or not folds:
            # More rows bear more trees. A long gap may have left the inner folds few.
            more = max(1.1, (len(y) / len(folds[0][0])) ** 0.5) if folds and context.gap else 1.1
            more *= max(1, len(y) / _LONG_STOPPING_ROWS) ** 0.25 if is_long else 1
            count = min(most_rounds, round(more * (np.median if is_short else np.mean)(rounds or [30])))
            self.boosters_ = [lgb.train(params, whole, max(count, 1), callbacks=[_until(context, 1, cuts)])]
        # A refit has no deadline, and gets the same model from this limit.
        self.refit_params_ = {"n_estimators": self.boosters_[0].current_iteration()} if cuts else {}
        self.feature_importances_ = np.sum(
            [booster.feature_importance("gain") for booster in self.boosters_], 0
        )
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._raw(X) * self.scale_ + self.offset_

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        chances = self._raw(X)
        return np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances

    def lightgbm_models(self) -> tuple[list[str], float, float]:
        """The boosters as text. A number is the mean of their predictions, times the second and plus the third."""
        state = self.get_state()
        return state["models"], state["scale"], state["offset"]

    def get_state(self) -> dict[str, Any]:
        models = [booster.model_to_string() for booster in self.boosters_]
        return {"models": models, "offset": self.offset_, "scale": self.scale_}

    def set_state(self, state: dict[str, Any]) -> None:
        self.boosters_ = [lgb.Booster(model_str=model) for model in state["models"]]
        self.offset_, self.scale_ = state["offset"], state["scale"]
        # 0 leaves the number of threads to OpenMP, which knows nothing of a container's quota.
        self.n_jobs = 0 if "OMP_NUM_THREADS" in os.environ else joblib.cpu_count()

    def _raw(self, X: np.ndarray) -> np.ndarray:
        threads = 1 if len(X) < _FEW_ROWS else self.n_jobs
        total: Any = sum(booster.predict(X, num_threads=threads) for booster in self.boosters_)
        return total / len(self.boosters_)

    def _directions(self, context: Context) -> list[int]:
        """One for each column, or none if no column has a constraint."""
        given = self.monotone_constraints or {}
        if not isinstance(given, Mapping):
            raise UserError("monotone_constraints maps names to directions, as in {income: 1, debt: -1}.")
        if any(given.values()) and context.task == "multiclass":
            raise UserError("Monotone constraints need a number or two classes to predict.")
        directions = [int(given.get(name, 0)) for name in context.kinds]
        for (name, kind), direction in zip(context.kinds.items(), directions, strict=True):
            if direction and kind in ("category", "text"):
                raise UserError(f"{name!r} holds labels, which have no order to be monotone in.")
        return directions if any(directions) else []

    def _params(self, context: Context, rows: int, columns: int) -> dict[str, Any]:
        # Each round grows a tree for every class.
        trees = len(context.classes) if context.task == "multiclass" else 1
        careful = context.final and rows * max(columns, 30) * trees < 3e6 and not _is_long(context, rows)
        bold = trees > _MANY_CLASSES and not careful and self.learning_rate is None
        rate = 0.06 if careful else 0.2 if bold else 0.1
        is_quick = not (context.final or context.forecast) and rows < _QUICK_ROWS
        directions = self._directions(context)
        usual = _GENTLE if _is_gentle(context, rows) else _USUAL
        share = (usual if columns > _FEW_COLUMNS else _USUAL)["feature_fraction"]
        wanted, smallest_leaf = context.objective, _SHORT_LEAF if _is_short(context) else 2
        # LightGBM's absolute error and quantiles take no constraints.
        if directions and wanted.name == "quantile":
            raise UserError("LightGBM cannot keep monotone constraints under the pinball loss.")
        objective = (
            context.task if directions and wanted.quantile else _OBJECTIVES.get(wanted.name, context.task)
        )
        return {
            **({"monotone_constraints": directions} if directions else {}),
            "objective": objective,
            **({"alpha": wanted.parameter} if objective == "quantile" else {}),
            **({"tweedie_variance_power": wanted.parameter} if objective == "tweedie" else {}),
            "num_class": trees,
            "learning_rate": self.learning_rate or rate,
            # Each of many classes is rare, so its first leaves would overshoot at a bold rate.
            "max_delta_step": 2 * bold,
            "num_leaves": self.num_leaves or usual["num_leaves"],
            "max_depth": self.max_depth,
            "min_child_samples": self.min_child_samples
            or min(usual["min_child_samples"], max(smallest_leaf, rows // 15)),
            "min_data_in_bin": 3 if rows > 100 else 1,
            "max_bin": 15 if columns >= _WIDE else 127 if is_quick else 255,
            "enable_bundle": columns < _WIDE,
            "feature_fraction": self.feature_fraction or min(share, max(0.15, _WIDE / columns)),
            "bagging_fraction": self.bagging_fraction,
            "bagging_freq": int(self.bagging_fraction < 1),
            "lambda_l1": self.lambda_l1,
            "lambda_l2": usual["lambda_l2"] if self.lambda_l2 is None else self.lambda_l2,
            "feature_pre_filter": False,
            "deterministic": True,
            "force_col_wise": True,
            "seed": self.random_state,
            "num_threads": self.n_jobs,
            "verbose": -1,
        }


def _is_gentle(context: Context, rows: int) -> bool:
    return bool(context.graph) and context.forecast is None and rows < _MOST_GENTLE_ROWS


def _thinned(rows: np.ndarray, most: int) -> Any:
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])


def _is_long(context: Context, rows: int) -> bool:
    return context.forecast is not None and rows >= _LONG_ROWS


def _is_short(context: Context) -> bool:
    return context.forecast is not None and context.forecast.is_short


def _until(context: Context, share: float, cuts: list[int]) -> Callable[[Any], None]:
    """A callback that ends boosting once this share of the time is up, and adds that round to ``cuts``."""
    deadline = time.monotonic() + share * context.seconds_left

    def check(state: Any) -> None:
        if time.monotonic() > deadline and state.iteration >= 10:
            cuts.append(state.iteration)
            if context.final:
                context.warn(
                    "A final model was cut short for time, which may tilt the verdict. Raise --budget."
                )
            raise lgb.EarlyStopException(state.iteration, state.evaluation_result_list or [])

    check.order = 40  # type: ignore[attr-defined]
    return check
