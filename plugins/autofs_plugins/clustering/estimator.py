"""The clustering evaluator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from autofs.plugin import Context, UserError
from autofs_plugins._limits import COUNT, UNSET, check_limits
from autofs_plugins._sparse.columns import SCALE, should_standardise
from autofs_plugins.clustering.neighbours import NeighbourMeans

# It learns from a sample of this many rows, so that scoring stays linear in the table's length.
_MOST_ROWS = 5000
_LIMITS = {"n_neighbors": COUNT, "n_clusters": COUNT | UNSET, "restarts": COUNT, "scale": SCALE}


def plain_kmeans(x: np.ndarray, clusters: int, seed: int) -> KMeans:
    """The papers' k-means. scikit-learn's default start is the best of several, and scores above their tables."""
    start, _ = kmeans_plusplus(x, clusters, random_state=seed, n_local_trials=1)
    return KMeans(clusters, init=start, n_init=1).fit(x)


@dataclass(eq=False, repr=False, kw_only=True)
class Clustering(BaseEstimator):
    """Score a set of columns when there is no target to predict.

    Given a matrix ``y``, it estimates a row's ``y`` as the mean over the row's nearest training rows in
    ``X``. With all raw columns as ``y``, the error is low when ``X`` keeps each row's neighbours. A column
    never helps to estimate itself. Given no ``y``, it runs k-means from plain k-means++ starts, as the papers on
    feature selection do.

    Parameters
    ----------
    n_neighbors : int
        The training rows that are averaged.
    n_clusters : int, optional
        By default, the number of classes among the run's labels.
    restarts : int
        The runs of k-means.
    scale : "auto" or bool
        Whether to standardise the columns. ``"auto"`` always does for neighbours, and for k-means when
        their units seem to differ.
    random_state : int
        Seeds the row sample. Run i of k-means starts from this seed plus i.
    context : Context, optional
        Filled in by a run.

    Examples
    --------
    >>> X = np.array([[0.0], [1.0], [10.0], [11.0]])
    >>> Clustering(n_neighbors=2).fit(X, [[0], [2], [9], [-9]]).predict([[2.0]])
    array([[1.]])
    >>> Clustering(n_clusters=2, restarts=3).fit(X).predict(X).shape
    (4, 3)
    """

    n_neighbors: int = 5
    n_clusters: int | None = None
    restarts: int = 50
    scale: bool | str = "auto"
    random_state: int | None = 0
    context: Context | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        check_limits(self, _LIMITS)
        x = validate_data(self, X, dtype=np.float64)
        # Neighbours must be found by one rule for every subset, or their errors would not compare.
        scale = True if self.scale == "auto" and y is not None else self.scale
        self.scaler_ = StandardScaler(with_std=should_standardise(x, scale, self.context)).fit(x)
        # Shuffled, so that among rows at one distance the neighbours are not the table's first.
        rows = np.arange(len(x))
        if y is not None or len(x) > _MOST_ROWS:
            rows = check_random_state(self.random_state).permutation(rows)[:_MOST_ROWS]
        x = self.scaler_.transform(x[rows])
        if y is None:
            self.model_: Any = [plain_kmeans(x, self._clusters(len(x)), seed) for seed in self._seeds()]
        else:
            self.model_ = NeighbourMeans(x, np.asarray(y)[rows], self.n_neighbors)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The estimate of ``y``, or else each row's cluster in each run, as rows × restarts."""
        check_is_fitted(self)
        x = self.scaler_.transform(validate_data(self, X, dtype=np.float64, reset=False))
        if isinstance(self.model_, list):
            return np.column_stack([run.predict(x) for run in self.model_])
        return self.model_.predict(x)

    def _seeds(self) -> list[int]:
        first = check_random_state(None).randint(2**31) if self.random_state is None else self.random_state
        return [(first + run) % 2**32 for run in range(self.restarts)]

    def _clusters(self, rows: int) -> int:
        clusters = self.n_clusters or (len(self.context.classes) if self.context else 0)
        if not clusters:
            raise UserError(
                "k-means needs the number of clusters. Set n_clusters, or give labels as data.target."
            )
        if clusters > rows:
            raise UserError(
                f"{rows} rows cannot form {clusters} clusters. Give more rows, or lower n_clusters."
            )
        return clusters
