"""CatBoost, XGBoost and a linear model as a user would train them. They use nothing of autofs."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

_ROUNDS, _PATIENCE, _THREADS = 1500, 40, 2


def loss(model: str, split: Any, train: pd.DataFrame, test: pd.DataFrame) -> float:
    """Log loss or RMSE on the test rows. Boosting stops early on a fifth of the training rows."""
    both = pd.concat([train, test], ignore_index=True)
    both = pd.DataFrame({f"x{i}": _typed(both[name], len(train)) for i, name in enumerate(both)})
    x, x_test = both[: len(train)], both[len(train) :]
    fit = {"catboost": _catboost, "xgboost": _xgboost, "linear": _linear}[model]
    if split.task == "regression":
        predicted = fit(x, split.y_train.to_numpy(float), False).predict(x_test)
        return float(root_mean_squared_error(split.y_test, predicted))
    classes = pd.Index(sorted(split.y_train.unique()))
    chances = fit(x, classes.get_indexer(split.y_train), True).predict_proba(x_test)
    return float(log_loss(classes.get_indexer(split.y_test), chances, labels=range(len(classes))))


def _typed(column: pd.Series, training_rows: int) -> Any:
    """Times become seconds, and what is no number a category. Values that training lacks share one."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return (column - column.min()).dt.total_seconds()
    if pd.api.types.is_numeric_dtype(column):
        return np.nan_to_num(
            column.to_numpy(float, na_value=np.nan), nan=np.nan, posinf=np.nan, neginf=np.nan
        )
    words = column.astype("string")
    return pd.Categorical(pd.Index(words[:training_rows].dropna().unique()).get_indexer(words) + 1)


def _stopped(model: Any, x: pd.DataFrame, y: np.ndarray) -> Any:
    fit, stop = next(ShuffleSplit(1, test_size=0.2, random_state=0).split(x))
    return model.fit(x.iloc[fit], y[fit], eval_set=[(x.iloc[stop], y[stop])], verbose=False)


def _catboost(x: pd.DataFrame, y: np.ndarray, has_classes: bool) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    model = (CatBoostClassifier if has_classes else CatBoostRegressor)(
        iterations=_ROUNDS,
        learning_rate=0.08,
        early_stopping_rounds=_PATIENCE,
        cat_features=list(x.select_dtypes("category")),
        thread_count=_THREADS,
        allow_writing_files=False,
    )
    return _stopped(model, x, y)


def _xgboost(x: pd.DataFrame, y: np.ndarray, has_classes: bool) -> Any:
    from xgboost import XGBClassifier, XGBRegressor

    model = (XGBClassifier if has_classes else XGBRegressor)(
        n_estimators=_ROUNDS,
        learning_rate=0.06,
        colsample_bytree=0.7,
        early_stopping_rounds=_PATIENCE,
        enable_categorical=True,
        n_jobs=_THREADS,
    )
    return _stopped(model, x, y)


def _linear(x: pd.DataFrame, y: np.ndarray, has_classes: bool) -> Any:
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), list(x.select_dtypes("number"))),
        (OneHotEncoder(handle_unknown="ignore", max_categories=200), list(x.select_dtypes("category"))),
        sparse_threshold=0,
    )
    model = LogisticRegression(max_iter=1000) if has_classes else RidgeCV(np.logspace(-2, 3, 6))
    return make_pipeline(columns, model).fit(x, y)
