"""CatBoost, saved as its ``cbm`` file."""

from __future__ import annotations

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from autofs.plugin import Context
from autofs_plugins.boosting.base import LEAST_ROUNDS, PATIENCE, Boosting, Rows


@dataclass(eq=False, repr=False)
class CatBoost(Boosting):
    """The evaluator ``catboost``. The number of trees comes from early stopping on inner folds.

    Parameters
    ----------
    learning_rate : float, optional
        By default 0.2 in trials, and 0.1 in the final fits.
    n_estimators : int
        The most boosting rounds.
    depth, l2_leaf_reg, border_count, max_ctr_complexity
        As in CatBoost.
    cv, random_state, n_jobs, context
        Filled by the core.
    """

    library: ClassVar[str] = "catboost"
    learning_rate: float | None = None
    n_estimators: int = 1000
    depth: int = 6
    l2_leaf_reg: float = 3.0
    border_count: int = 128
    max_ctr_complexity: int = 2
    cv: Any = None
    random_state: int = 0
    n_jobs: int = 1
    context: Context | None = None

    def _train(self, train: Rows, rounds: int, stop: Rows | None, deadline: float) -> int:
        assert self.context is not None
        objective = self.context.objective
        losses = {
            "log_loss": "Logloss" if len(self.classes_) == 2 else "MultiClass",
            "squared": "RMSE",
            "absolute": "MAE",
            "quantile": f"Quantile:alpha={objective.parameter}",
            "poisson": "Poisson",
            "tweedie": f"Tweedie:variance_power={objective.parameter}",
        }
        params = {
            "loss_function": losses[objective.name],
            "iterations": rounds,
            "learning_rate": self.learning_rate or (0.1 if self.context.final else 0.2),
            **{
                name: getattr(self, name)
                for name in ("depth", "l2_leaf_reg", "border_count", "max_ctr_complexity")
            },
            # More steps take several times as long, for no lower loss.
            **({} if objective.quantile else {"leaf_estimation_iterations": 1}),
            "boosting_type": "Plain",
            "random_seed": self.random_state,
            "thread_count": self.n_jobs,
            "allow_writing_files": False,
            "logging_level": "Silent",
        }
        in_time = SimpleNamespace(
            after_iteration=lambda at: at.iteration < LEAST_ROUNDS or time.monotonic() < deadline
        )
        stopping = {} if stop is None else {"eval_set": self._pool(*stop), "early_stopping_rounds": PATIENCE}
        self.model_ = self._imported().CatBoost(params)
        self.model_.fit(self._pool(*train), callbacks=[in_time], **stopping)
        self.feature_importances_ = np.nan_to_num(
            self.model_.get_feature_importance(thread_count=self.n_jobs)
        )
        return self.model_.tree_count_

    def _pool(self, X: np.ndarray, y: np.ndarray | None = None, weights: np.ndarray | None = None) -> Any:
        import pandas as pd

        numbers = X.clip(-3e38, 3e38).astype(np.float32)
        columns = {
            place: np.nan_to_num(values, nan=-1).astype(np.int32) if is_category else values
            for place, (values, is_category) in enumerate(zip(numbers.T, self.categorical_, strict=True))
        }
        categorical = np.flatnonzero(self.categorical_).tolist()
        return self._imported().Pool(
            pd.DataFrame(columns), y, categorical, weight=weights, thread_count=self.n_jobs
        )

    def _raw(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(self._pool(X), prediction_type="RawFormulaVal", thread_count=self.n_jobs)

    def _to_bytes(self) -> bytes:
        # These would make each file differ.
        for key in {"model_guid", "train_finish_time", "training"} & {*self.model_.get_metadata().keys()}:
            del self.model_.get_metadata()[key]
        with tempfile.TemporaryDirectory() as folder:
            self.model_.save_model(str(path := Path(folder, "model.cbm")))
            return path.read_bytes()

    def _from_bytes(self, content: bytes) -> None:
        self.model_ = self._imported().CatBoost().load_model(blob=content)
