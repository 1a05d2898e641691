"""A scikit-learn scorer, or a user's function, as a metric. Its loss is its distance from a perfect score."""

from __future__ import annotations

import inspect
import pickle
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.pickling import pickled
from autofs.scoring.losses import Weighted
from autofs.scoring.metrics import Metric
from autofs.scoring.objectives import Objective
from autofs.terms import Task

# The functions of scikit-learn that squared error does not suit, by a part of their name.
_OBJECTIVES: dict[str, Callable[[dict[str, Any]], Objective]] = {
    "percentage": lambda _: Objective("absolute", relative=True),
    "absolute": lambda _: Objective("absolute"),
    "squared_log": lambda _: Objective(in_logs=True),
    "pinball": lambda given: Objective("quantile", given.get("alpha", 0.5)),
    "poisson": lambda _: Objective("poisson", 1),
    "gamma": lambda _: Objective("tweedie", 1.9),
    "tweedie": lambda given: (
        Objective("tweedie" if power > 1 else "poisson", min(power, 1.9))
        if (power := given.get("power", 0)) >= 1
        else Objective()
    ),
}
# Those of scikit-learn that take probabilities under the name y_pred.
_OF_CHANCES = ("log_loss", "d2_log_loss_score")
# A deviance has no value for a prediction of 0.
_NEARLY_ZERO = 1e-12


@dataclass(frozen=True, eq=False)
class UserMetric(Metric):
    """``function`` takes ``(estimator, X, y)`` or ``(y_true, y_pred)``. ``labels`` are what it gets for the codes."""

    function: Any = None
    labels: Sequence[Any] = ()
    reads_rows: bool = False
    is_scorer: bool = True
    needs_weights: bool = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"function": pickled(self.function, {self.name: self.function})}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, function=pickle.loads(state["function"]))

    def loss_of(self, y: np.ndarray, prediction: np.ndarray, rows: pl.DataFrame | None = None) -> Weighted:
        value, best = (self._value_of(y, one, rows) for one in (prediction, self._exact(y)))
        sign = 1 if self.higher_is_better else -1
        return lambda weights: float(np.maximum(0, sign * (best(weights) - value(weights))))

    def perfect(self, y: np.ndarray, weights: np.ndarray, rows: pl.DataFrame | None) -> float:
        return self._value_of(y, self._exact(y), rows)(weights)

    def _exact(self, y: np.ndarray) -> np.ndarray:
        if self.labels:
            return np.eye(len(self.labels))[y]
        return np.maximum(y, _NEARLY_ZERO) if self.objective.has_log_link else y

    def _value_of(
        self, y: np.ndarray, prediction: np.ndarray, rows: pl.DataFrame | None, asked: set[str] | None = None
    ) -> Weighted:
        import pandas as pd

        model = _Predictions(prediction, np.array(self.labels), set() if asked is None else asked)
        truth = model.labels[y] if self.labels else y
        table = (
            rows.to_pandas() if self.reads_rows and rows is not None else pd.DataFrame(index=range(len(y)))
        )

        def value(weights: np.ndarray) -> float:
            kept = np.flatnonzero(weights)
            given = [weights[kept]] * self.needs_weights
            extra = {"sample_weight": weights[kept]} if not given and (weights[kept] != 1).any() else {}
            try:
                with warnings.catch_warnings(action="ignore"):
                    if self.is_scorer:
                        return float(self.function(model, table.iloc[kept], truth[kept], **extra))
                    return float(
                        self.function(truth[kept], model.given_to(self.function)[kept], *given, **extra)
                    )
            except Exception as error:
                # Without one block, a class may be gone.
                if len(kept) < len(y):
                    return np.nan
                raise UserError(f"The metric {self.name} raises {type(error).__name__}: {error}") from error

        return value


@dataclass
class _Predictions:
    """Stands for a fitted model before a scorer. Rows are found by their index. ``asked`` notes a call for labels."""

    values: np.ndarray
    labels: np.ndarray
    asked: set[str] = field(default_factory=set)

    @property
    def classes_(self) -> np.ndarray:
        """scikit-learn takes them to be sorted."""
        return np.sort(self.labels)

    def predict(self, X: Any) -> np.ndarray:
        self.asked.add("labels")
        values = self.values[X.index]
        return self.labels[values.argmax(axis=1)] if len(self.labels) else values

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.values[X.index][:, np.argsort(self.labels)]

    def given_to(self, function: Any) -> np.ndarray:
        """As in scikit-learn, a parameter named ``y_pred`` takes labels, and another one probabilities."""
        if not len(self.labels):
            return self.values
        name = [*inspect.signature(function).parameters][1].lower()
        inner = getattr(function, "func", function)
        is_sklearns = getattr(inner, "__module__", "").startswith("sklearn.")
        takes_chances = "prob" in name or (is_sklearns and inner.__name__ in _OF_CHANCES)
        if not takes_chances and ("pred" in name or "label" in name):
            self.asked.add("labels")
            return self.labels[self.values.argmax(axis=1)]
        # scikit-learn's own functions take the classes in sorted order, unless they are told the positive one.
        is_sorted = is_sklearns and "pos_label" not in getattr(function, "keywords", {})
        values = self.values[:, np.argsort(self.labels)] if is_sorted else self.values
        return values[:, 1] if len(self.labels) == 2 else values

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags("classifier" if len(self.labels) else "regressor", TargetTags(required=True))


def scorer_named(name: str) -> Any:
    """The scorer of scikit-learn with this name, or None."""
    from sklearn.metrics import get_scorer

    return get_scorer(name) if name in scorer_names() else None


def scorer_names() -> list[str]:
    from sklearn.metrics import get_scorer_names

    return get_scorer_names()


def name_of_scorer(scorer: Any) -> str:
    function = getattr(scorer, "_score_func", scorer)
    function = getattr(function, "func", function)
    return getattr(function, "__name__", type(function).__name__).replace("<lambda>", "my_metric")


def user_metric(
    name: str, function: Any, task: Task, labels: Sequence[Any], y: np.ndarray, rows: pl.DataFrame
) -> UserMetric:
    """Try it on these rows, to learn which way is better and whether it takes labels."""
    parameters = inspect.signature(function).parameters.values()
    needed = [one for one in parameters if one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD]
    # Some functions of scikit-learn give their second parameter a default, while its name changes.
    needed = (
        [*parameters][:2]
        if getattr(function, "__module__", "").startswith("sklearn.") and len(needed) == 1
        else needed
    )
    needs_weights = len(needed) == 3 and ("weight" in needed[2].name.lower() or needed[2].name == "w")
    is_scorer = len(needed) == 3 and not needs_weights
    if len(needed) not in (2, 3):
        raise UserError(
            f"The metric {name} must take (y_true, y_pred), or (estimator, X, y) as a scorer does."
        )
    # What make_scorer gives keeps its function and that one's arguments under these names.
    inner, given = getattr(function, "_score_func", None), getattr(function, "_kwargs", {})
    given = {**getattr(inner or function, "keywords", {}), **given}
    suited = (make(given) for part, make in _OBJECTIVES.items() if part in name_of_scorer(function))
    metric = UserMetric(
        name,
        name,
        (task,),
        objective=Objective("log_loss") if labels else next(suited, Objective()),
        function=function,
        labels=labels,
        is_scorer=is_scorer,
        needs_weights=needs_weights,
        reads_rows=is_scorer and inner is None,
    )
    asked: set[str] = set()
    weights = np.ones(len(y))
    wrong = 0.9 * metric._exact((y + 1) % len(labels)) + 0.1 / len(labels) if labels else y[::-1] + y.std()
    best, worst = (metric._value_of(y, one, rows, asked)(weights) for one in (metric._exact(y), wrong))
    if not np.isfinite([best, worst]).all():
        raise UserError(
            f"The metric {name} gives {best + worst} on the training rows. It must give a number."
        )
    if best == worst:
        raise UserError(
            f"The metric {name} gives {best:g} for perfect predictions and for wrong ones. It gets targets such as "
            f"{labels[-1] if labels else float(y[0])!r}, and {'labels' if asked else 'probabilities'} as predictions."
            if labels
            else f"The metric {name} gives {best:g} for perfect predictions and for wrong ones."
        )
    return replace(metric, higher_is_better=best > worst, of_labels=bool(labels and asked))
