import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from running import houses
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import autofs


def quick(*use, **options):
    return autofs.AutoFS(trials=2, use=use or ["arithmetic"], jobs=0, settings={"search.folds": 2}, **options)


def test_pandas_rows_pair_by_position_and_keep_their_index():
    table = houses(task="binary").to_pandas()
    x, y = table.drop(columns="y"), table["y"]
    x.index = np.random.default_rng(0).integers(0, 50, len(x))
    fs = quick()
    features = fs.fit_transform(x, y)
    assert fs.verdict_ == "better" and isinstance(fs.leaderboard_, pd.DataFrame)
    assert features.index.equals(x.index) and fs.transform(x).index.equals(x.index)
    assert list(features.columns) == list(fs.get_feature_names_out()) and "y" not in features
    assert list(fs.classes_) == ["cheap", "dear"] and fs.score(x, y) > 0.9
    assert (fs.classes_[fs.predict_proba(x).argmax(axis=1)] == fs.predict(x)).all()


def test_a_saved_pickled_or_loaded_pipeline_gives_the_same(tmp_path):
    fs, new = quick().fit(houses(), "y"), houses(30, seed=1)
    fs.save(tmp_path / "p.autofs")
    for other in (autofs.load(tmp_path / "p.autofs"), pickle.loads(pickle.dumps(fs))):
        assert other.transform(new).equals(fs.transform(new)) and other.predict(new).equals(fs.predict(new))
    assert isinstance(fs.transform(new), pl.DataFrame)


def test_it_works_on_arrays_inside_a_scikit_learn_pipeline():
    x = np.random.default_rng(0).uniform(1, 9, (600, 3))
    y = (x[:, 0] / x[:, 1] > 1.5).astype(int)
    pipeline = clone(make_pipeline(quick(), StandardScaler(), LogisticRegression())).fit(x[:400], y[:400])
    assert pipeline.score(x[400:], y[400:]) > 0.9
    assert isinstance(pipeline[0].transform(x), np.ndarray) and pipeline[0].predict(x).dtype.kind == "i"


def test_training_features_are_cross_fitted():
    random = np.random.default_rng(0)
    shop = random.integers(0, 400, 3000)
    noise = random.normal(size=3000)
    x, y = pl.DataFrame({"shop": shop.astype(float)}), random.normal(size=400)[shop] + noise
    fs = quick("target_stats")
    fitted, applied = (
        frame["target_mean_by_shop"] for frame in (fs.fit_transform(x, y), fs.transform(x.head(2999)))
    )
    assert abs(np.corrcoef(fitted, noise)[0, 1]) < 0.05 < 0.1 < np.corrcoef(applied, noise[:2999])[0, 1]


def test_mistakes_are_clear():
    with pytest.raises(NotFittedError):
        quick().predict(np.ones((2, 2)))
    with pytest.raises(autofs.UserError, match="50 rows, but the target has 3"):
        quick().fit(np.ones((50, 2)), [1, 2, 3])
    with pytest.raises(autofs.UserError, match="target has 2 columns"):
        quick().fit(np.ones((50, 2)), np.ones((50, 2)))


def test_a_target_may_be_a_table_of_one_column():
    table = houses(60).to_pandas()
    for y, name in ((table[["y"]], "y"), (table[["y"]].to_numpy(), "target")):
        summary = quick().set_params(trials=1).fit(table[["rooms", "people"]], y).summary_
        assert (summary["target"], summary["task"]) == (name, "regression")


def test_workers_started_after_lightgbm_has_run_here_give_the_same():
    here = quick().fit(houses(200), "y")
    assert quick().set_params(jobs=2).fit(houses(200), "y").summary_["holdout"] == here.summary_["holdout"]


def test_a_number_can_name_the_positive_class_and_a_word_can_be_one_class_among_numbers():
    table = houses(200).with_columns(y=(pl.col("y") > 0) + 1)
    fs = autofs.AutoFS(trials=1, jobs=0, settings={"data.positive": 1, "search.folds": 2}).fit(table, "y")
    assert fs.summary_["classes"] == ["2", "1"] and list(fs.classes_) == [1, 2]
    labels = np.where(np.arange(200) < 3, "other", (np.arange(200) % 3).astype(str))
    fs.set_params(settings={"data.kinds.target": "category", "search.folds": 2}).fit(table, labels)
    assert list(fs.classes_) == ["0", "1", "2", "other"]


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [([0, 1], "category"), ([False, True], "category"), (["0", "1"], object), ([" a", " b"], object)],
)
def test_predicted_labels_are_the_callers_own(labels, dtype):
    X = pd.DataFrame({"a": np.random.default_rng(0).normal(size=100)})
    y = pd.Series([labels[int(high)] for high in X["a"] > 0], dtype=dtype)
    fs = quick().fit(X, y)
    assert fs.classes_.tolist() == labels and fs.score(X, y) > 0.9
    assert pickle.loads(pickle.dumps(fs)).predict({"a": 2.0}) == labels[1]


def test_columns_may_be_named_by_number_and_a_refit_forgets_the_classes():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)))
    table[2] = 3 * table[1] + table[2] / 2
    fs = quick(drop=table.columns[:1]).fit(table[[0, 1]], table[2] > 0).fit(table, 2)
    assert not hasattr(fs, "classes_") and "0" not in fs.get_feature_names_out()
    assert fs.score(table, table[2]) > 0.8


@pytest.mark.parametrize("names", [[np.int64(0), np.int64(1), np.int64(2)], [("a", 0), ("a", 1), ("b", 2)]])
def test_a_target_is_named_by_a_numpy_integer_or_a_tuple(names):
    table = houses(100).select("rooms", "people", "y").to_pandas().set_axis(pd.Index(names), axis=1)
    fs = quick().fit(table, names[2])
    assert fs.n_features_in_ == 2 and fs.score(table, table[names[2]]) > 0.3


def test_the_intervals_of_cut_come_back_as_they_are():
    table = houses(150).select("rooms", "people").to_pandas()
    y = pd.cut(table["rooms"], 3)
    fs = quick().fit(table, y)
    assert {*fs.classes_} == {*y} and fs.score(table, y) > 0.9
    assert fs.predict({"rooms": 1.5, "people": 2}) == y.min()
    assert np.mean([*map(pd.Interval.__eq__, fs.predict(table), y)]) > 0.9


@pytest.mark.parametrize("others", [["EU"], ["EU", "APAC"]])
def test_the_label_na_of_a_pandas_frame_is_a_class(others):
    table = houses(150).select("rooms", "people").to_pandas()
    table["y"] = np.where(table["rooms"] > 5, "NA", np.resize(others, 150))
    fs = quick().fit(table, "y")
    assert sorted(fs.classes_) == sorted([*others, "NA"]) and "data.missing" in str(fs.summary_["warnings"])
    assert (fs.predict(table)[table["rooms"] > 6] == "NA").all()
