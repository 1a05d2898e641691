"""What CatBoost and XGBoost share: early stopping on an inner fold, the target's scale, and saving."""

from __future__ import annotations

import importlib
import inspect
import time
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, softmax

from autofs.plugin import Context, UserError

Rows = tuple[np.ndarray, np.ndarray, np.ndarray | None]
PATIENCE, LEAST_ROUNDS = 20, 10
# A final fit stops on about this many rows, in at most this many folds.
_STOPPING_ROWS, _MOST_FOLDS = 1000, 3
_STATE = ("offset_", "scale_", "link_", "categorical_", "classes_")


class Boosting:
    """A trial keeps the model that was stopped early. A final fit trains as many trees again on all rows."""

    library: ClassVar[str]
    n_estimators: int
    classes_: np.ndarray
    cv: Any
    context: Context | None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        context = self.context
        assert context is not None
        self.categorical_ = np.array([kind in ("category", "text") for kind in context.kinds.values()])
        self.classes_, target = np.unique(y, return_inverse=True) if context.classes else (np.empty(0), y)
        self.link_ = "log" if context.objective.has_log_link else "logit" if context.classes else "none"
        # Both keep targets in single precision.
        self.offset_ = float(y.mean()) if self.link_ == "none" else 0.0
        self.scale_ = {"none": float(y.std()), "log": float(y.mean()), "logit": 1.0}[self.link_] or 1.0
        target = target if context.classes else (y - self.offset_) / self.scale_

        def rows(part: Any) -> Rows:
            return X[part], target[part], None if sample_weight is None else sample_weight[part]

        def share(fits: float) -> float:
            return time.monotonic() + context.seconds_left / fits

        # A fold serves if it trains on every class.
        folds = [one for one in self.cv if len(np.unique(target[one[0]])) >= max(2, len(self.classes_))]
        folds.sort(key=lambda fold: -len(fold[0]))
        wanted = min(_MOST_FOLDS, 1 + _STOPPING_ROWS // len(folds[0][1])) if folds and context.final else 1
        rounds = []
        for number, (train, stop) in enumerate(folds[: 1 if context.time else wanted]):
            fits = wanted - number + 1.4 * bool(context.final or context.time)
            rounds.append(self._train(rows(train), self.n_estimators, rows(stop), share(fits)))
        if context.final or context.time or not folds:
            count = max(1, min(self.n_estimators, round(1.1 * np.mean(rounds or [30]))))
            if (trained := self._train(rows(slice(None)), count, None, share(1))) < count and context.final:
                # A refit has no deadline, and gets the same model from this limit.
                self.refit_params_ = {"n_estimators": trained}
                context.warn(
                    "A final model was cut short for time, which may tilt the verdict. Raise --budget."
                )
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        raw = np.asarray(self._raw(X), float)
        return (np.exp(raw) if self.link_ == "log" else raw) * self.scale_ + self.offset_

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        raw = np.asarray(self._raw(X), float).reshape(len(X), -1)
        return expit(np.hstack([-raw, raw])) if raw.shape[1] == 1 else softmax(raw, axis=1)

    def get_state(self) -> dict[str, Any]:
        return {"model": self._to_bytes(), **{name: getattr(self, name) for name in _STATE}}

    def set_state(self, state: dict[str, Any]) -> None:
        vars(self).update({name: state[name] for name in _STATE})
        self._from_bytes(state["model"])

    def _imported(self) -> Any:
        try:
            return importlib.import_module(self.library)
        except ImportError:
            raise UserError(
                f"{type(self).__name__} is not installed. Install autofs with its extra: autofs[{self.library}]."
            ) from None

    def _train(self, train: Rows, rounds: int, stop: Rows | None, deadline: float) -> int:
        """Keep a model and its ``feature_importances_``, and give its number of rounds."""
        raise NotImplementedError

    def _raw(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _to_bytes(self) -> bytes:
        raise NotImplementedError

    def _from_bytes(self, content: bytes) -> None:
        raise NotImplementedError
