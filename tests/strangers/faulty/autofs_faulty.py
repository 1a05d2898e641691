"""Plugins that each break one rule of the contract, and a few near them that keep it."""

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

from autofs.plugin import Int, Spec, hookimpl


class Plain(BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X[:, :1] * X[:, 1:2]

    def get_state(self):
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def set_state(self, state):
        vars(self).update(state)


class Means(Plain):
    """The mean target of a category, the row's own included."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        codes = np.nan_to_num(X[:, self.column], nan=-1)
        self.means_ = {float(code): float(y[codes == code].mean()) for code in np.unique(codes)}
        return self

    def transform(self, X):
        return np.array([self.means_.get(code, np.nan) for code in np.nan_to_num(X[:, self.column], nan=-1)])


class LeakyMeans(Means):
    """With a fit_transform of its own, the core leaves the cross-fitting to it."""

    def fit_transform(self, X, y):
        return self.fit(X, y).transform(X)


class CrossFittedMeans(Means):
    def __init__(self, column=0, cv=None):
        self.column, self.cv = column, cv

    def fit_transform(self, X, y):
        values = np.full(len(X), np.nan)
        for train, test in self.cv:
            values[test] = Means(self.column).fit(X[train], y[train]).transform(X[test])
        self.fit(X, y)
        return values


class DisguisedMeans(Means):
    """It differs from transform, as a cross-fitted one does, and leaks all the same."""

    def fit_transform(self, X, y):
        return self.fit(X, y).transform(X) + 0.01


class BatchCentred(Plain):
    def transform(self, X):
        return X[:, :1] - X[:, :1].mean()


class Unseeded(Plain):
    def fit(self, X, y=None):
        self.weights_ = np.random.default_rng().normal(size=X.shape[1])
        return self

    def transform(self, X):
        return X @ self.weights_


class Meddling(Plain):
    def __init__(self, size=2):
        self.size = [size]


class Forgetful(Plain):
    shift_ = 0.0

    def fit(self, X, y=None):
        self.shift_ = 1.0
        return self

    def transform(self, X):
        return X[:, :1] + self.shift_

    def get_state(self):
        return {}


class Brittle(Plain):
    def fit(self, X, y=None):
        self.lengths_ = {colour: len(colour) for colour in X[:, 0].drop_nulls()}
        return self

    def transform(self, X):
        return np.array([self.lengths_[colour] for colour in X[:, 0]])


class Narrow(Plain):
    def __init__(self, column=0):
        self.column = column

    def transform(self, X):
        return X[:, self.column]


class Barren(Plain):
    def transform(self, X):
        return X[:, :0]


class SameTime(Plain):
    """The previous row's target, though that row may share this one's time."""

    def fit_transform(self, X, y):
        return self.transform(X, y)

    def transform(self, X, y):
        return pl.DataFrame({"previous": pl.Series(y).cast(pl.Float64).shift()})


class Greedy(BaseEstimator):
    def __init__(self, k=1):
        self.k = k

    def fit(self, X, y=None):
        self.width_ = X.shape[1]
        return self

    def get_support(self):
        return np.arange(self.width_) <= self.k


class Backwards(LogisticRegression):
    def predict_proba(self, X):
        return super().predict_proba(X)[:, ::-1]


class Unnormalised(DummyClassifier):
    def predict_proba(self, X):
        return super().predict_proba(X) / 2


class BatchScaled(LinearRegression):
    def predict(self, X):
        return super().predict(X - X.mean(axis=0))


def spec(name, estimator, **options):
    return Spec(name, f"autofs_faulty:{estimator}", **options)


@hookimpl
def representation():
    supervised = {"input": "codes", "kinds": ("category",), "needs_target": True}
    return [
        spec("leaky", "LeakyMeans", params={"column": 1}, **supervised),
        spec("faintly_leaky", "LeakyMeans", **supervised),
        spec("faintly_leaky_classes", "LeakyMeans", tasks=("binary",), **supervised),
        spec("disguised", "DisguisedMeans", params={"column": 1}, **supervised),
        spec("disguised_classes", "DisguisedMeans", params={"column": 2}, tasks=("binary",), **supervised),
        spec("left_to_the_core", "Means", params={"column": 1}, **supervised),
        spec("cross_fitted", "CrossFittedMeans", params={"column": 1}, **supervised),
        spec("batch_centred", "BatchCentred"),
        spec("unseeded", "Unseeded"),
        spec("meddling", "Meddling"),
        spec("misnamed", "Narrow", space={"colum": Int(0, 1)}),
        spec("forgetful", "Forgetful"),
        spec("brittle", "Brittle", input="frame", kinds=("category",)),
        spec("narrow", "Narrow", space={"column": Int(0, 99, default=0)}),
        spec("barren", "Barren"),
        spec("absent", "Nowhere"),
        spec("same_time", "SameTime", input="frame", needs_time=True, needs_target=True),
        Spec("principal", "sklearn.decomposition:PCA", space={"n_components": Int(2, 4)}),
    ]


@hookimpl
def selector():
    return [spec("greedy", "Greedy")]


@hookimpl
def evaluator():
    return [
        spec("backwards", "Backwards", tasks=("binary",)),
        spec("unnormalised", "Unnormalised", tasks=("binary",)),
        spec("batch_scaled", "BatchScaled", tasks=("regression",)),
    ]
