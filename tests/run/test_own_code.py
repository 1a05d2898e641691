"""Plugins and models with no package: given from Python, or in a recipe's plugin file."""

import gzip
import json
import pickle
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from running import autofs, houses, saved
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, SplineTransformer, StandardScaler
from sklearn.svm import LinearSVC

import autofs as package
from autofs import AutoFS, UserError
from autofs.plugin import Choice, Spec
from autofs.registry import installed

FULL_CARE = True

ROOT = Path(__file__).parents[2]
ROWS, NEW = houses(400).to_pandas(), houses(30, seed=1).to_pandas()
PLUGIN_FILE = """
import numpy as np
from autofs.plugin import Spec, hookimpl


class Crowding:
    def fit(self, X, y=None):
        self.rows = len(X)

    def transform(self, X):
        return X.select(crowd=X["rooms"] / X["people"])


@hookimpl
def representation():
    return [Spec("crowding", "mine:Crowding", input="frame")]


def worst_tenth(y_true, y_pred):
    return np.quantile(np.abs(y_true - y_pred), 0.9)
"""


class Crowding(TransformerMixin, BaseEstimator):
    def __init__(self, power=1):
        self.power = power

    def fit(self, X, y=None):
        self.usual_ = X.groupby("town")[["rooms"]].mean()
        return self

    def transform(self, X):
        X["crowd"] = (X["rooms"] / X["people"]) ** self.power
        X["spare"] = X["rooms"] - X["town"].map(self.usual_["rooms"])
        return X


def fitted(*use, rows=ROWS, require=(), **options):
    settings = {"search.require": [*require]}
    return AutoFS(**{"trials": 2, "use": use, "jobs": 0, "cv": 2, "settings": settings} | options).fit(
        rows, "y"
    )


def test_a_class_runs_in_workers_and_a_saved_file_asks_for_it_by_name(tmp_path):
    fs = fitted(Crowding, jobs=2, require=["crowding"])
    assert fs.verdict_ == "better" and [*fs.get_feature_names_out()][-3:] == ["seen", "crowd", "spare"]
    assert "crowding" not in installed().plugins
    fs.save(path := tmp_path / "p.autofs")
    with pytest.raises(UserError, match=r"plugins=\[Crowding\]"):
        package.load(path)
    moved = type("Crowding", (BaseEstimator,), {"fit": Crowding.fit, "transform": Crowding.transform})
    for other in (package.load(path, plugins=[moved]), pickle.loads(pickle.dumps(fs))):
        pd.testing.assert_series_equal(other.predict(NEW), fs.predict(NEW))
    expected = fs.transform(NEW)
    pd.testing.assert_frame_equal(fs.refit(ROWS).transform(NEW), expected)


def test_an_estimator_keeps_its_settings_and_a_spec_searches_them():
    given = Crowding(power=2)
    crowd = fitted(given).transform(NEW)["crowd"]
    assert np.allclose(crowd, (NEW["rooms"] / NEW["people"]) ** 2) and not hasattr(given, "usual_")
    board = fitted(Spec("mine", Crowding, {"power": Choice([0, 1])}, input="pandas"), trials=3).leaderboard_
    assert json.loads(board["params"][0]) == {"mine": {"power": 1}}


def test_scikit_learns_transformers_and_selectors_load_with_no_help(tmp_path):
    use = PCA(2), SplineTransformer(n_knots=2, degree=1), SelectKBest(k=4)
    fs = fitted(*use, require=["pca", "spline_transformer", "select_k_best"])
    fs.save(tmp_path / "p.autofs")
    assert package.load(tmp_path / "p.autofs").transform(NEW).shape == (30, 4)


def test_a_transformer_that_reads_the_target_is_cross_fitted():
    random = np.random.default_rng(0)
    rows = pl.DataFrame(random.normal(size=(200, 60))).with_columns(y=random.integers(0, 2, 200))
    fs = AutoFS(trials=2, use=LinearDiscriminantAnalysis(), jobs=0, cv=2)
    fs.set_params(settings={"search.require": "linear_discriminant_analysis"})
    crossed, seen = (
        table[:, -1]
        for table in (fs.fit_transform(rows, "y"), fs.transform(rows.with_columns(pl.nth(0) + 1e-9)))
    )
    assert abs(np.corrcoef(crossed, rows["y"])[0, 1]) < 0.2 < 0.4 < abs(np.corrcoef(seen, rows["y"])[0, 1])


def test_a_plugin_that_learns_nothing_is_computed_once_for_all_folds_and_workers(tmp_path):
    def crowding(X):
        with (tmp_path / "calls").open("a") as file:
            file.write(f"{len(X)} ")
        return pd.DataFrame({"crowd": X["rooms"] / X["people"]})

    fs = fitted(FunctionTransformer(crowding), jobs=2, cv=4)
    # The search's rows, the verdict's two sides, and all rows.
    assert sorted(map(int, (tmp_path / "calls").read_text().split())) == [80, 320, 320, 400]
    assert fs.verdict_ == "better" and fs.summary_["pipeline"] == "raw + crowding"


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        RandomForestClassifier(20),
        HistGradientBoostingClassifier(max_iter=20),
        MLPClassifier(8, learning_rate_init=0.05, max_iter=40),
        LinearSVC(),
        make_pipeline(
            make_column_transformer(
                (OneHotEncoder(handle_unknown="ignore"), ["town"]),
                (StandardScaler(), make_column_selector(dtype_include="number")),
            ),
            LogisticRegression(),
        ),
        "catboost",
        "xgboost",
    ],
    ids=lambda model: model if isinstance(model, str) else type(model).__name__,
)
def test_any_model_is_trained_saved_and_loaded(model, tmp_path):
    rows = houses(400, "multiclass").with_columns(wave=(5 * (pl.col("rooms") / pl.col("people")).log()).sin())
    fs = fitted(rows=rows[:300], model=model, trials=1)
    fs.save(tmp_path / "p.autofs")
    loaded = package.load(tmp_path / "p.autofs")
    assert fs.score(rows[300:], rows["y"][300:]) > 0.7
    np.testing.assert_allclose(loaded.predict_proba(rows[300:]), fs.predict_proba(rows[300:]))
    assert loaded.predict(rows.row(301, named=True)) == fs.predict(rows)[301]


def test_a_linear_model_gets_curves_as_formulas_and_trees_are_not_offered_them():
    random = np.random.default_rng(0)
    income, age = random.lognormal(10, 1, 1500), random.uniform(18, 80, 1500)
    rows = pl.DataFrame({"income": income, "age": age})
    rows = rows.with_columns(y=np.log(income) + np.abs(age - 49) / 10 + random.normal(0, 0.2, 1500))
    fs = fitted(rows=rows, model=Ridge())
    assert fs.summary_["pipeline"] == "raw + curves" and fs.summary_["holdout"]["best"] < 0.25
    assert "log(income)" in [one["formula"] for one in fs.summary_["features"]]
    assert "linear models alone" in fitted("curves", rows=rows).summary_["untested"]["curves"]


def test_a_recipes_plugin_file_gives_plugins_and_metrics(tmp_path):
    (mine := tmp_path / "mine.py").write_text(PLUGIN_FILE)
    table, out = saved(houses(400), tmp_path / "t.csv"), tmp_path / "run"
    (recipe := tmp_path / "r.yaml").write_text(
        "plugins: [mine.py]\ndata: {path: t.csv, target: y}\nrepresentations: [crowding]\n"
        "evaluator: {lightgbm: {metric: worst_tenth}}\nsearch: {trials: 2, folds: 2, jobs: 1}\n"
    )
    ran = autofs("run", recipe, "--out", out)
    assert ran.code == 0 and "worst_tenth went from" in ran.out and "raw + crowding" in ran.out
    refused, served = autofs("predict", out, table), autofs("predict", out, table, "--plugins", mine)
    assert refused.code == 2 and "--plugins FILE.py" in refused.err and len(served.out.splitlines()) == 401
    assert autofs("refit", out, table, "--out", tmp_path / "again", "--jobs", 0).code == 0
    mine.write_text(PLUGIN_FILE + "\nLIMIT = 1\n")
    assert "other code in its plugin files" in autofs("run", recipe, "--out", out).err
    mine.write_text("\nraise KeyError('token')\n")
    assert "mine.py, line 2 did not load: KeyError" in autofs("run", recipe, "--out", out).err


def test_what_cannot_be_a_plugin_is_refused():
    locked = FunctionTransformer(lambda X, lock: X, kw_args={"lock": threading.Lock()})
    for options, message in (
        ({"use": [3]}, "3 is no plugin"),
        ({"use": [StandardScaler(), Spec("calendar", PCA)]}, "is taken"),
        ({"use": [locked], "jobs": 1}, "cannot be sent to worker processes"),
        ({"use": ["linear"], "model": Ridge()}, "one evaluator"),
    ):
        with pytest.raises(UserError, match=message):
            fitted(**options)


def test_the_manuals_script_runs_and_another_process_predicts(tmp_path):
    fit, predict = re.findall(r"^```\w+\n(.*?)^```", (ROOT / "docs/your-own.md").read_text(), re.S | re.M)[:2]
    flights = pl.read_csv(ROOT / "recipes/data/flights.csv.gz", infer_schema=False)[::60]
    (tmp_path / "recipes/data").mkdir(parents=True)
    (tmp_path / "recipes/data/flights.csv.gz").write_bytes(gzip.compress(flights.write_csv().encode()))
    (tmp_path / "late_flights.py").write_text(fit)
    first, second = (
        subprocess.run([sys.executable, *words], cwd=tmp_path, capture_output=True, text=True)
        for words in (["late_flights.py"], ["-c", predict])
    )
    assert "cost went from" in first.stdout, first.stderr
    assert second.stdout.count("True") + second.stdout.count("False") == 5, second.stderr
