"""An additive model's prediction as a feature."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from autofs.plugin import Context, Screen
from autofs_plugins.models.base import Predictor
from autofs_plugins.models.outcome import Outcome
from autofs_plugins.models.ridge import apply, cross_fit_ridge
from autofs_plugins.models.terms import design, fit_terms


@dataclass(eq=False, repr=False)
class LinearModel(Predictor):
    """The out-of-fold prediction of a ridge regression on curves, categories and pairs of categories.

    A date, and a number whose values repeat, also count as categories. A skewed target is fitted in logarithms.

    Parameters
    ----------
    crosses : bool
        Whether to add the pairs of the most important categories.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(300, 6))
    >>> made = LinearModel().fit_transform(x, x.sum(axis=1))
    >>> bool(np.corrcoef(made.to_series(), x.sum(axis=1))[0, 1] > 0.9)
    True
    """

    crosses: bool = True
    cv: Any = None
    random_state: int = 0
    n_jobs: int = 1
    context: Context | None = None

    def learn(self, screen: Screen) -> pl.DataFrame:
        outcome = Outcome.of(screen)
        names = screen.columns("number", "boolean", "category", "text", "datetime")
        terms = fit_terms(screen.frame, names, self.crosses)
        if terms is None or not screen.cv:
            return pl.DataFrame()
        predictions, weights, intercept = cross_fit_ridge(
            screen.frame, partial(design, terms=terms), outcome.values, screen.cv
        )
        self.model_ = {"terms": terms, "weights": weights, "intercept": intercept}
        return self.named("linear_model", outcome.names, names, predictions)

    def predict(self, frame: pl.DataFrame) -> np.ndarray:
        return (
            apply(frame, partial(design, terms=self.model_["terms"]), self.model_["weights"])
            + self.model_["intercept"]
        )
