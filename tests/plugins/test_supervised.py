import time
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import KFold

from autofs.plugin import Context, UserError
from autofs_plugins import supervised
from autofs_plugins.supervised.information import MutualInfo, counted_information, quantile_bins
from autofs_plugins.supervised.linear import Lasso
from autofs_plugins.supervised.sample import draw
from autofs_plugins.supervised.sequential import sequential_order

every_selector = pytest.mark.parametrize("spec", supervised.selector(), ids=lambda spec: spec.name)


def planted(rows=600):
    rng = np.random.default_rng(0)
    amount, region = rng.normal(size=rows), rng.choice(list("abcd"), rows)
    frame = pl.DataFrame(
        {
            "code": [f"row {row}" for row in range(rows)],
            "flat": np.full(rows, 0.1),
            "empty": pl.Series([None] * rows, dtype=pl.Float64),
            "noise": np.where(rng.random(rows) < 0.02, np.inf, rng.normal(size=rows) * 1e300),
            "flag": rng.random(rows) < 0.5,
            "when": [datetime(2020, 1, 1) + timedelta(days=day) for day in range(rows)],
            "price ($)": pl.Series(np.where(rng.random(rows) < 0.05, np.nan, amount)).fill_nan(None),
            "region": region,
        }
    )
    return frame, amount + 2 * np.isin(region, ["a", "c"]) + 0.2 * rng.normal(size=rows)


@every_selector
@pytest.mark.parametrize("cuts", [None, [1.0], [0.3, 1.7]], ids=["regression", "binary", "multiclass"])
def test_a_planted_number_and_category_are_found_among_awkward_columns(spec, cuts):
    frame, signal = planted()
    fitted = spec.load()(k=2).fit(frame, signal if cuts is None else np.digitize(signal, cuts))
    assert fitted.transform(frame).columns == ["price ($)", "region"]
    assert np.isfinite(fitted.scores_).all()


@every_selector
def test_pandas_with_text_labels_gives_the_same_scores_whatever_k(spec):
    frame, signal = planted()
    expected = spec.load()(k=1).fit(frame, signal > 1).scores_
    fitted = spec.load()(k=99).fit(frame.to_pandas(), np.where(signal > 1, "yes", "no"))
    np.testing.assert_allclose(fitted.scores_, expected)
    assert fitted.get_support().all()


@every_selector
@pytest.mark.parametrize("rows", [2, 5, 35])
def test_a_tiny_table_is_ranked(spec, rows):
    frame, signal = planted(rows)
    for y in (signal, np.arange(rows) % 2, np.zeros(rows)):
        assert spec.load()(k=3).fit(frame, y).get_support().sum() == 3


@every_selector
def test_a_spent_deadline_still_gives_a_ranking(spec):
    frame, signal = planted()
    context = Context("regression", deadline=time.monotonic() - 1)
    assert spec.load()(k=3, context=context).fit(frame, signal).get_support()[-2:].any()


def test_mutual_info_refuses_a_table_too_wide_for_the_time_left():
    X = np.random.default_rng(0).normal(size=(200, 5_000))
    with pytest.raises(UserError, match="5,000 columns"):
        MutualInfo(context=Context("regression", deadline=time.monotonic())).fit(X, X[:, 0])


@pytest.mark.parametrize("forward", [True, False])
def test_sequential_order_agrees_with_scikit_learn(forward):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(60, 6)) @ rng.normal(size=(6, 6))
    y = X @ rng.normal(size=6) + 3 * rng.normal(size=60)
    folds = list(KFold(3).split(X))
    order = list(sequential_order(X, y[:, None], folds, forward=forward))
    for k in (2, 4):
        reference = SequentialFeatureSelector(
            LinearRegression(),
            n_features_to_select=k,
            direction="forward" if forward else "backward",
            scoring="neg_mean_squared_error",
            cv=folds,
        ).fit(X, y)
        assert sorted(order[:k] if forward else order[-k:]) == reference.get_support(indices=True).tolist()


def test_counted_information_is_scikit_learns_less_the_bias():
    a, b = np.random.default_rng(0).integers(3, size=(2, 400))
    assert counted_information(a[None], a + b)[0] == pytest.approx(mutual_info_score(a, a + b) - 2 * 4 / 800)


@pytest.mark.parametrize("common", [0.0, 1.0])
def test_a_rare_flag_keeps_a_bin_of_its_own(common):
    flag = np.where(np.arange(100) < 3, 1 - common, common)
    assert len(set(quantile_bins(flag[:, None], 4)[0])) == 2


def test_a_sample_keeps_a_rare_class_and_the_sides_of_the_given_folds():
    rows = np.arange(20_000)
    y = (rows == 777).astype(int)
    sample = draw(pl.DataFrame({"row": rows}), y, 2, 500, [(rows[:15_000], rows[15_000:])], None, 0)
    ((train, test),) = sample.folds
    assert len(sample.y) < 600
    assert sample.y.sum() == 1
    assert sample.values[train].max() < 15_000 <= sample.values[test].min()


@pytest.mark.parametrize(
    ("k", "y", "message"),
    [
        (0, [0, 1, 0], "whole number"),
        (1, [0, 1], "3 rows"),
        (1, [0, np.nan, 1], "missing"),
        (1, None, "target"),
    ],
)
def test_bad_input_is_named(k, y, message):
    with pytest.raises(UserError, match=message):
        Lasso(k=k).fit(np.eye(3), y)
