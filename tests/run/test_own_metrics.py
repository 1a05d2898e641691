"""Bundled metrics with their objectives, scikit-learn's scorers, a user's functions, and thresholds."""

import numpy as np
import polars as pl
import pytest
from running import autofs, houses, saved
from sklearn import metrics

import autofs as package
from autofs import AutoFS, UserError
from autofs.scoring.metrics import BUNDLED

RANDOM = np.random.default_rng(0)
X = pl.DataFrame(dict(zip("abc", RANDOM.uniform(1, 9, (3, 1500)), strict=True)))
RARE = np.where(RANDOM.random(1500) < 0.4 * (X["a"].to_numpy() / 9) ** 3, "bad", "good")
SKEWED = X["a"].to_numpy() * RANDOM.lognormal(0, 1, 1500)


def fitted(y, metric, trials=1, rows=X, **options):
    settings = {"search.folds": 2} | options.pop("settings", {})
    return AutoFS(trials=trials, metric=metric, use=["arithmetic"], jobs=0, settings=settings, **options).fit(
        rows, y
    )


@pytest.mark.parametrize("model", ["lightgbm", "catboost", "xgboost", "linear"])
def test_the_evaluator_trains_for_the_metric(model):
    def typical(metric):
        return fitted(SKEWED, metric, model=model).predict(X).to_numpy()

    assert 0.85 < np.mean(typical("pinball_0.9") > SKEWED) < 0.95
    # The mean of a lognormal is 1.65 times its median, and the best guess under MAPE 0.37 times.
    median = X["a"].mean()
    assert typical("tweedie").mean() > 1.45 * median > 1.25 * median > typical("rmsle").mean()
    assert typical("mape").mean() < 0.6 * median


def test_screening_follows_a_quantile_to_a_feature_that_moves_only_the_spread():
    random = np.random.default_rng(0)
    rows = pl.DataFrame(dict(zip("abc", random.uniform(1, 9, (3, 3000)), strict=True)))
    y = random.normal(size=3000) * np.exp(1.2 * np.sin(6 * np.log(rows["a"] / rows["b"]).to_numpy()))
    fs = fitted(y, "pinball_0.9", 2, rows)
    assert fs.verdict_ == "better" and {"a_per_b", "b_per_a"} & {*fs.get_feature_names_out()}


def test_a_metric_of_labels_gets_a_threshold_that_is_saved(tmp_path):
    positive = {"settings": {"data.positive": "bad"}}
    fs, plain = fitted(RARE, "f1", **positive), fitted(RARE, "log_loss", **positive)
    assert 0.05 < fs.summary_["threshold"] < 0.4 and plain.summary_["threshold"] is None
    tuned, untuned = (metrics.f1_score(RARE, one.predict(X), pos_label="bad") for one in (fs, plain))
    assert tuned > untuned + 0.1
    fs.save(tmp_path / "p.autofs")
    expected = np.where(fs.predict_proba(X)[:, 0] > fs.summary_["threshold"], "bad", "good").tolist()
    assert package.load(tmp_path / "p.autofs").predict(X).to_list() == expected
    assert [fs.predict(row) for row in X[:20].to_dicts()] == expected[:20]


@pytest.mark.parametrize(
    ("y", "ours", "theirs", "sign"),
    [
        (RARE, "auroc", metrics.get_scorer("roc_auc"), 1),
        (RARE, "f1", metrics.make_scorer(metrics.f1_score, pos_label="bad"), 1),
        (RARE, "brier", lambda y_true, chance: np.mean(((y_true == "bad") - chance) ** 2), 1),
        (SKEWED, "mae", "neg_mean_absolute_error", -1),
        (SKEWED, "rmse", metrics.root_mean_squared_error, 1),
    ],
)
def test_a_scorer_or_function_gives_the_verdict_of_its_bundled_twin(y, ours, theirs, sign):
    settings = {"features": {"ratio": "a / b"}, "search.require": "ratio"} | (
        {"data.positive": "bad"} if y is RARE else {}
    )
    first, second = (fitted(y, one, 2, settings=dict(settings)).summary_["holdout"] for one in (ours, theirs))
    assert first["best"] == pytest.approx(sign * second["best"]) and first["gain"] != 0
    assert first["interval"] == pytest.approx(second["interval"])


def test_a_scorer_may_read_the_rows_and_a_profit_is_higher_when_better(tmp_path):
    def profit(model, rows, y):
        return float((rows["b"] * (model.predict(rows) == "good") * np.where(y == "good", 1, -6)).mean())

    fs = fitted(RARE, profit)
    holdout = fs.summary_["holdout"]
    assert fs.summary_["higher_is_better"] and 5 > holdout["raw"] > holdout["chance"] > 0
    fs.report(tmp_path / "page.html")
    assert "Scores are profit, where higher is better" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("y", "metric", "message"),
    [
        (SKEWED, lambda y, guess: 1 / 0, "my_metric raises ZeroDivisionError"),
        (SKEWED, lambda y, guess: np.nan, "gives nan"),
        (SKEWED, lambda y, guess: np.corrcoef(y, guess.round())[0, 1], "gives nan for a constant guess"),
        (RARE, lambda y, y_pred: np.sum(y_pred == 1), "targets such as 'good'"),
        (SKEWED, lambda y: 0, r"must take \(y_true, y_pred\)"),
        (SKEWED - 3, "rmsle", "at least 0"),
        (SKEWED.round(), "mape", "holds zeros"),
        (SKEWED, "pinball_90", "between 0 and 1"),
        (SKEWED, "f1", "does not suit"),
        (SKEWED, "f1_macro", "raises ValueError"),
        (RARE, "balanced_acuracy", "balanced_accuracy"),
    ],
)
def test_a_metric_that_cannot_score_is_refused_before_the_search(y, metric, message):
    with pytest.raises(UserError, match=message):
        fitted(y, metric, model="linear", settings={"evaluator.linear.C": -1})


def test_counts_under_a_metric_of_numbers_are_no_classes(tmp_path):
    table = saved(houses(200).with_columns(y=pl.col("floors") + (pl.col("y") > 0)), tmp_path / "t.csv")
    ran = autofs(
        "fit",
        table,
        "--target",
        "y",
        "--metric",
        "Poisson",
        "--trials",
        1,
        "--jobs",
        0,
        "--out",
        tmp_path / "r",
    )
    assert ran.code == 0 and "Poisson deviance" in ran.out


@pytest.mark.parametrize(
    "name", [name for name, one in BUNDLED.items() if "clustering" not in one.tasks and not one.by_series]
)
def test_noise_shows_no_gain(name):
    y = np.random.default_rng(1).permutation(SKEWED if "regression" in BUNDLED[name].tasks else RARE)[:600]
    own = {"features": {"ratio": "a / b"}, "search.require": "ratio"}
    assert fitted(y, name, 2, X[:600], settings=own).verdict_ != "better"
