"""Base classes for representations that work on the typed frame, in a run or on their own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from autofs.features.training import TrainingRows
from autofs.language.printing import formula, name_of
from autofs.language.tree import Expression
from autofs.plugin.context import Context
from autofs.scoring.splits import Splitter
from autofs.screening.screen import Screen
from autofs.table.frames import to_frame, to_series
from autofs.table.kinds.target import read_target
from autofs.table.kinds.type_table import type_table


class FrameTransformer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A representation with ``input="frame"``. Subclasses define ``learn`` and ``compute``.

    On its own, with no ``context``, it types any table itself and makes its own folds.

    Parameters
    ----------
    max_features : int
        The most columns that it makes.
    cv, random_state, n_jobs, context
        Filled by the core.

    Attributes
    ----------
    names_ : list of str
        The new columns' names.
    reads_ : list of str, optional
        Formulas whose values ``compute`` is given as further columns, each named by its text. A model of related
        tables reads them so, and then takes newer tables as formulas do.
    """

    def __init__(
        self,
        max_features: int = 10,
        cv: Any = None,
        random_state: int = 0,
        n_jobs: int = 1,
        context: Context | None = None,
    ) -> None:
        self.max_features = max_features
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.context = context

    def learn(self, screen: Screen) -> pl.DataFrame:
        """Fit on ``screen.frame`` and ``screen.y``, and return those rows' new columns, cross-fitted."""
        raise NotImplementedError

    def compute(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The same columns for new, typed rows."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> pl.DataFrame:
        context = self.context
        if context is None:
            X, y, context = self._type_alone(X, y)
        cv = 5 if self.cv is None else self.cv
        if isinstance(cv, int):
            cv = Splitter(self.random_state, y if context.classes else None).inner(np.arange(X.height), cv)
        screen = Screen(X, y, cv, context, self.random_state, self.n_jobs)
        screen._choices = context._state.take_choices()
        output = self.learn(screen)
        self.names_ = output.columns
        return output

    def transform(self, X: Any) -> pl.DataFrame:
        return self.compute(self._typed(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self, "names_")
        return np.array(self.names_, dtype=object)

    def _typed(self, X: Any) -> pl.DataFrame:
        schema = getattr(self, "_own_schema", None)
        return X if schema is None else schema.parse(to_frame(X))

    def _type_alone(self, X: Any, y: Any) -> tuple[pl.DataFrame, np.ndarray | None, Context]:
        table = type_table(to_frame(X))
        self._own_schema = table.schema
        if y is None:
            return table.frame, None, Context("clustering", table.schema.kinds)
        column = to_series(y)
        self._own_target = target = read_target(column)[0]
        codes = target.encode(column)
        if len(codes) != table.frame.height or np.isnan(codes).any():
            raise ValueError("y needs a value for each row of X")
        context = Context(target.task, table.schema.kinds, classes=tuple(map(str, target.classes)))
        return table.frame, codes.astype(int) if target.classes else codes, context


class FormulaTransformer(FrameTransformer):
    """A representation whose columns are expressions. Subclasses define ``choose``, and nothing else.

    The core names, cross-fits, saves and exports such columns, and a saved pipeline needs no plugin for them.

    Attributes
    ----------
    formulas_ : list of str
        Each new column's formula, in order.

    Examples
    --------
    >>> import numpy as np
    >>> from itertools import permutations
    >>> from autofs.plugin import Column, call
    >>> class Ratios(FormulaTransformer):
    ...     def choose(self, screen):
    ...         pairs = permutations(map(Column, screen.columns("number")), 2)
    ...         return screen.select((call("divide", a, b) for a, b in pairs), self.max_features)
    >>> a, b = np.random.default_rng(0).uniform(1, 9, (2, 600))
    >>> Ratios(max_features=1).fit_transform({"a": a, "b": b}, np.sin(3 * a / b)).columns[0] in ("a_per_b", "b_per_a")
    True
    """

    def choose(self, screen: Screen) -> Iterable[Expression] | Mapping[str, Expression]:
        """The expressions to keep, which get names in words unless a dict names them."""
        raise NotImplementedError

    def learn(self, screen: Screen) -> pl.DataFrame:
        with screen.context._state.choosing():
            chosen = self.choose(screen)
        features: dict[str, Expression] = {}
        for name, node in (
            chosen.items() if isinstance(chosen, Mapping) else ((name_of(n), n) for n in chosen)
        ):
            while name in features:
                name += "_"
            if screen.context._state.allows(node):
                features[name] = node
        context = screen.context
        rows = TrainingRows(
            screen.frame, screen.y, screen.cv, context.classes, context.weights, context._state.related
        )
        self._formulas = rows.fit(features)
        self.formulas_ = [formula(node) for node in features.values()]
        return pl.DataFrame(dict(zip(features, rows.values(list(features.values())), strict=True)))

    def compute(self, frame: pl.DataFrame) -> pl.DataFrame:
        check_is_fitted(self, "formulas_")
        return self._formulas.transform(frame, self.context._state.related if self.context else None)
