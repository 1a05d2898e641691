"""XGBoost, saved as its UBJSON model."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from autofs.plugin import Context
from autofs_plugins.boosting.base import LEAST_ROUNDS, PATIENCE, Boosting, Rows

# Codes are ranks by frequency. Rarer categories count as missing, since XGBoost would fit noise with them.
_MOST_LEVELS = 250


@dataclass(eq=False, repr=False)
class XGBoost(Boosting):
    """The evaluator ``xgboost``. The number of trees comes from early stopping on inner folds.

    Parameters
    ----------
    learning_rate : float, optional
        By default 0.15 in trials, and 0.08 in the final fits.
    n_estimators : int
        The most boosting rounds.
    max_depth, min_child_weight, subsample, colsample_bytree, reg_alpha, reg_lambda
        As in XGBoost.
    cv, random_state, n_jobs, context
        Filled by the core.
    """

    library: ClassVar[str] = "xgboost"
    learning_rate: float | None = None
    n_estimators: int = 1000
    max_depth: int = 6
    min_child_weight: float = 1.0
    subsample: float = 1.0
    colsample_bytree: float = 0.7
    reg_alpha: float = 0.0
    reg_lambda: float = 1.0
    cv: Any = None
    random_state: int = 0
    n_jobs: int = 1
    context: Context | None = None

    def _train(self, train: Rows, rounds: int, stop: Rows | None, deadline: float) -> int:
        assert self.context is not None
        xgboost, objective, classes = self._imported(), self.context.objective, len(self.classes_)
        objectives: dict[str, dict[str, Any]] = {
            "log_loss": {"objective": "multi:softprob", "num_class": classes}
            if classes > 2
            else {"objective": "binary:logistic"},
            "squared": {"objective": "reg:squarederror"},
            "absolute": {"objective": "reg:absoluteerror"},
            "quantile": {"objective": "reg:quantileerror", "quantile_alpha": objective.parameter},
            "poisson": {"objective": "count:poisson"},
            "tweedie": {"objective": "reg:tweedie", "tweedie_variance_power": objective.parameter},
        }
        own = ("max_depth", "min_child_weight", "subsample", "colsample_bytree", "reg_alpha", "reg_lambda")
        params = objectives[objective.name] | {name: getattr(self, name) for name in own}
        params["learning_rate"] = self.learning_rate or (0.08 if self.context.final else 0.15)
        params |= {"seed": self.random_state, "nthread": self.n_jobs, "verbosity": 0}

        class InTime(xgboost.callback.TrainingCallback):  # type: ignore[name-defined]
            def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
                return epoch >= LEAST_ROUNDS and time.monotonic() > deadline

        stopping = (
            {}
            if stop is None
            else {"evals": [(self._matrix(*stop), "stop")], "early_stopping_rounds": PATIENCE}
        )
        model = xgboost.train(
            params, self._matrix(*train), rounds, callbacks=[InTime()], verbose_eval=False, **stopping
        )
        self.model_ = model if stop is None else model[: model.best_iteration + 1]
        gains = self.model_.get_score(importance_type="total_gain")
        self.feature_importances_ = np.array([gains.get(f"f{i}", 0.0) for i in range(len(self.categorical_))])
        return self.model_.num_boosted_rounds()

    def _matrix(self, X: np.ndarray, y: np.ndarray | None = None, weights: np.ndarray | None = None) -> Any:
        values = np.where(self.categorical_ & (X >= _MOST_LEVELS), np.nan, X.clip(-3e38, 3e38))
        types = np.where(self.categorical_, "c", "q").tolist()
        return self._imported().DMatrix(
            values, y, weight=weights, feature_types=types, enable_categorical=True, nthread=self.n_jobs
        )

    def _raw(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(self._matrix(X), output_margin=True)

    def _to_bytes(self) -> bytes:
        return bytes(self.model_.save_raw("ubj"))

    def _from_bytes(self, content: bytes) -> None:
        self.model_ = self._imported().Booster(model_file=bytearray(content))
