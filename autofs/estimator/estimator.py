"""AutoFS, the scikit-learn face of a run."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from pathlib import Path
from types import MethodType
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.validation import check_is_fitted

from autofs.errors import UserError
from autofs.estimator.arguments import column_names, label_objects, own_values, validation_rows, with_roles
from autofs.estimator.kind import EstimatorKind, expected_kind, kind_of_model, kind_of_task
from autofs.features.feature_list import read_feature_list
from autofs.pipeline.containers import is_positional, like
from autofs.pipeline.pipeline import NO_PROBABILITIES, Address, Tables
from autofs.plugin.spec import Input
from autofs.problem.given_splits import checked_splits
from autofs.recipe.flags import recipe_from_flags
from autofs.recipe.loading import read_place, to_yaml
from autofs.recipe.schema import Recipe
from autofs.report import notebook_summary
from autofs.report.run import RunContent, run_page
from autofs.run.refit import refit_in_memory, table_changes
from autofs.run.result import Result
from autofs.run.searching import run_in_memory
from autofs.run.watcher import Watcher
from autofs.scoring.splits import Split
from autofs.storage.files import replacing
from autofs.storage.migrations import upgraded_estimator
from autofs.storage.run_folder import FEATURE_LIST, FEATURES, LEADERBOARD
from autofs.table.frames import pick

_TASKS: dict[EstimatorKind, str] = {"classifier": "multiclass", "regressor": "regression"}


class _NoProbabilities(UserError, AttributeError):
    pass


def _not_for_regressors(method: Callable[..., np.ndarray]) -> Any:
    """scikit-learn expects a regressor to lack the method. Its own ``available_if`` would raise no UserError."""

    def bound(self: AutoFS) -> Callable[..., np.ndarray]:
        if self.__sklearn_tags__().estimator_type == "regressor":
            raise _NoProbabilities(NO_PROBABILITIES)
        return MethodType(method, self)

    return property(bound)


@dataclass(eq=False, repr=False)
class AutoFS(TransformerMixin, BaseEstimator):
    """Search for better features, and keep the pipeline that makes them and predicts from them.

    It takes pandas, polars or NumPy, and returns the same kind. The parameters are the flags of
    ``autofs fit``.

    Parameters
    ----------
    budget : float, optional
        Seconds for ``fit``. It is 120 if ``trials`` is not given either.
    trials : int, optional
        The number of trials. Without a budget, the result is reproducible.
    task : str, optional
        By default it is found from ``y``.
    metric : str, scorer or function, optional
        A bundled metric, a scikit-learn scorer or its name, or a function of ``(y_true, y_pred)``. By default log loss
        or RMSE.
    use : list, optional
        Limit the search to these plugins: names, classes, estimators or ``Spec``s. ``"defaults"`` names the usual ones.
    model : estimator or str, optional
        The model that features are chosen for, and that predicts. By default LightGBM.
    cv : splitter, list of splits or int, optional
        The search's folds. Without validation rows, the last split gives the verdict instead.
    drop : list of str, optional
        Columns to leave out.
    time, group : str, optional
        Columns to split the rows by.
    series : list of str, optional
        The columns that name the series of a forecast.
    horizon : int or str, optional
        Forecast this far ahead: a number of steps, or a length such as ``"13w"``.
    max_features : int, optional
        The most columns that may come out.
    seed : int
    jobs : int, optional
        Worker processes. 0 runs trials in this process.
    settings : dict, optional
        Any other field of a recipe, such as ``{"search.folds": 5}``.

    Attributes
    ----------
    verdict_ : str
        ``better``, ``unclear`` or ``worse``, from rows that the search never saw.
    summary_ : dict
        As in ``summary.json``: the holdout scores, each feature's formula, and warnings.
    leaderboard_ : DataFrame
        The trials, best first. It is polars if ``X`` was, and pandas otherwise.
    classes_ : array
        The labels, sorted, as are ``predict_proba``'s columns.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(1, 9, (200, 3))
    >>> fs = AutoFS(trials=2, use=["arithmetic"], jobs=0).fit(X, np.sin(3 * np.log(X[:, 0] / X[:, 1])))
    >>> fs.verdict_
    'better'
    """

    budget: float | None = None
    _: KW_ONLY
    trials: int | None = None
    task: str | None = None
    metric: Any = None
    use: Sequence[Any] | None = None
    model: Any = None
    cv: Any = None
    drop: Sequence[str] | None = None
    time: str | None = None
    group: str | None = None
    series: Sequence[str] | None = None
    horizon: int | str | None = None
    max_features: int | None = None
    seed: int = 0
    jobs: int | None = None
    settings: Mapping[str, Any] | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgraded_estimator(state))
        if "classes_" in state:
            self._name_classes()

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, validation: Any = None) -> Self:
        """``y`` holds a value for each row, paired by position, or is the name of a column of ``X``.

        ``validation`` is ``(X, y)`` or ``(X, y, sample_weight)`` of the rows for the verdict. Nothing trains on them.
        """
        self.fit_transform(X, y, sample_weight, validation)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, validation: Any = None) -> Any:
        """Fit, and return the training rows' features. They are cross-fitted."""
        started, own = time.monotonic(), own_values(X, y)
        frame, roles, inputs = with_roles(X, y, sample_weight, {})
        data = {name: getattr(self, name) for name in ("task", "time", "group", "horizon")}
        data |= {"drop": column_names(self.drop), "series": column_names(self.series), **roles}
        data["validation"] = validation_rows(validation, roles)
        data["task"] = self.task or _TASKS.get(kind_of_model(self.model))
        search = {name: getattr(self, name) for name in ("budget", "trials", "max_features", "seed", "jobs")}
        search["folds"] = self.cv if isinstance(self.cv, Integral) else None
        changes = [(read_place(key), value) for key, value in (self.settings or {}).items()]
        use = self.use if isinstance(self.use, Collection) and not isinstance(self.use, str) else [self.use]
        use = [use] if hasattr(use, "fit") else use
        table: Input = "pandas" if hasattr(X, "iloc") else "codes" if is_positional(X) else "frame"
        recipe = recipe_from_flags(
            data, search, (one for one in use if one is not None), self.metric, changes, self.model, table
        )
        result = run_in_memory(recipe, frame, Watcher(started=started), own, self._splits(X, own, frame))
        self._keep(result, recipe, X, own, inputs)
        if result.summary["ended"] == "interrupted":
            raise KeyboardInterrupt("This AutoFS is fitted with the best pipeline so far.")
        return like(pick(result.features, self._pipeline.features), X)

    def refit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        validation: Any = None,
        without: Sequence[str] = (),
        related: Tables = None,
        database: Address = None,
    ) -> Self:
        """Fit the same features and a new model on these rows, with no search, and judge them again.

        ``without`` names features to leave out. ``y`` may be left out if ``X`` has the target under its old name.
        """
        check_is_fitted(self)
        changes = table_changes({**self._frames, **(related or {})}, database)
        file = read_feature_list(
            self._feature_list, "The features", [*changes, (("search", "jobs"), self.jobs)]
        )
        names = {role: file.data.get(role) for role in ("target", "weight")}
        y = names["target"] if y is None else y
        if sample_weight is None and names["weight"] in getattr(X, "columns", ()):
            sample_weight = names["weight"]
        frame, roles, inputs = with_roles(X, y, sample_weight, names)
        file.data |= roles | {"validation": validation_rows(validation, roles)}
        own = own_values(X, y)
        splits = self._splits(X, own, frame)
        self._keep(
            *refit_in_memory(file, frame, column_names(without), own, self._own_code, splits), X, own, inputs
        )
        return self

    def _splits(self, X: Any, y: np.ndarray | None, frame: pl.DataFrame) -> list[Split]:
        if self.cv is None or isinstance(self.cv, Integral):
            return []
        has_groups = self.group in frame.columns
        groups = (
            frame.get_column(str(self.group)).rank("dense").fill_null(0).to_numpy() if has_groups else None
        )

        def splits() -> Iterator[Any]:
            is_splitter = hasattr(self.cv, "get_n_splits") or (
                hasattr(self.cv, "split") and type(self.cv) is not str
            )
            yield from (
                self.cv.split(X, y if y is None else np.array(y.tolist()), groups) if is_splitter else self.cv
            )

        return checked_splits(splits(), frame.height)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the page that a run's folder has as ``report.html``."""
        check_is_fitted(self)
        with replacing(Path(path)) as (draft,):
            draft.write_text(run_page(self._content, None), encoding="utf-8")

    def _keep(self, result: Result, recipe: Recipe, X: Any, y: np.ndarray | None, inputs: list[str]) -> None:
        files, tables = result._files, recipe.data.tables
        self._feature_list, self._own_code = files[FEATURE_LIST].decode(), recipe.own
        self._frames = {
            name: one.path for name, one in tables.items() if not isinstance(one.path, Path | None)
        }
        self._content = RunContent.of(result.summary, files[LEADERBOARD], files[FEATURES], to_yaml(recipe))
        self._pipeline, self.summary_, self.verdict_ = result.pipeline, result.summary, result.verdict
        self.leaderboard_ = result.leaderboard if hasattr(X, "get_column") else result.leaderboard.to_pandas()
        self.n_features_in_ = len(inputs)
        for stale in ("feature_names_in_", "classes_"):
            self.__dict__.pop(stale, None)
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(inputs, dtype=object)
        self._objects = label_objects(self._pipeline.classes, y)
        if self._pipeline.classes:
            self._name_classes()

    def _name_classes(self) -> None:
        self.classes_ = np.array([*self._objects.values()] or self._pipeline.classes)[self._order]

    @property
    def _order(self) -> np.ndarray:
        """The pipeline's classes in the order that scikit-learn requires, which is sorted."""
        try:
            return np.argsort(np.array([*self._objects.values()] or self._pipeline.classes))
        except TypeError:
            return np.arange(len(self._pipeline.classes))

    def transform(
        self, X: Any, *, related: Tables = None, database: Address = None, history: Any = None
    ) -> Any:
        check_is_fitted(self)
        return self._pipeline.transform(X, related=related, database=database, history=history)

    def predict(
        self, X: Any, *, related: Tables = None, database: Address = None, history: Any = None
    ) -> Any:
        check_is_fitted(self)
        predicted = self._pipeline.predict(X, related=related, database=database, history=history)
        if self._objects and isinstance(predicted, str):
            return self._objects[predicted]
        if self._objects and isinstance(predicted, np.ndarray):
            return np.array([self._objects[label] for label in predicted])
        return predicted.map(self._objects) if self._objects and hasattr(predicted, "iloc") else predicted

    def predict_quantiles(
        self, X: Any, *, related: Tables = None, database: Address = None, history: Any = None
    ) -> Any:
        """The ``prediction``, and a column for each of the setting ``data.quantiles``."""
        check_is_fitted(self)
        return self._pipeline.predict_quantiles(X, related=related, database=database, history=history)

    def explain(
        self, X: Any, n: int = 3, *, related: Tables = None, database: Address = None, history: Any = None
    ) -> Any:
        """The predictions, with ``reason_1`` … ``reason_n`` in plain words and each one's ``effect``."""
        check_is_fitted(self)
        return self._pipeline.explain(X, n, related=related, database=database, history=history)

    def forecast(self, history: Any = None, *, related: Tables = None, database: Address = None) -> Any:
        """Each series and step of the horizon, with its ``prediction``: polars if ``X`` was, and pandas otherwise."""
        check_is_fitted(self)
        rows = self._pipeline.forecast(history, related=related, database=database)
        return rows if isinstance(self.leaderboard_, pl.DataFrame) else rows.to_pandas()

    @_not_for_regressors
    def predict_proba(
        self, X: Any, *, related: Tables = None, database: Address = None, history: Any = None
    ) -> np.ndarray:
        check_is_fitted(self)
        return self._pipeline.predict_proba(X, related=related, database=database, history=history)[
            ..., self._order
        ]

    def score(self, X: Any, y: Any) -> float:
        """Accuracy for classes and R² for numbers, as scikit-learn's estimators give."""
        if self._objects:
            return float(accuracy_score([*map(str, y)], [*map(str, self.predict(X))]))
        measure = accuracy_score if hasattr(self, "classes_") else r2_score
        return float(measure(np.asarray(y), np.asarray(self.predict(X))))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self._pipeline.features, dtype=object)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the pipeline to a file that ``autofs.load`` and the commands read."""
        check_is_fitted(self)
        self._pipeline.save(path)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        """A notebook shows the outcome once there is one, and scikit-learn's diagram until then."""
        bundle = super()._repr_mimebundle_(**kwargs)
        if "text/html" in bundle and hasattr(self, "summary_"):
            bundle["text/html"] = notebook_summary(self.summary_)
        return bundle

    @property
    def _repr_html_(self) -> Callable[[], str]:
        diagram = super()._repr_html_
        return partial(notebook_summary, self.summary_) if hasattr(self, "summary_") else diagram

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        fitted = getattr(self, "summary_", None)
        kind = (
            kind_of_task(fitted["task"])
            if fitted
            else expected_kind(self.task, self.horizon, self.model, self.metric)
        )
        tags.estimator_type, tags.input_tags.sparse = kind, True
        tags.classifier_tags = ClassifierTags() if kind == "classifier" else None
        tags.regressor_tags = RegressorTags() if kind == "regressor" else None
        return tags
