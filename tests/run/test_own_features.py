"""A recipe's own formulas, each feature's gain, and columns that must not be used."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from running import autofs, houses, saved
from sklearn.ensemble import RandomForestRegressor

from autofs import AutoFS, UserError
from autofs.run import subsets

IDLE = {"idle": "floors * 2 + 1", "also_idle": "sin(floors * people)"}


def fitted(rows, trials=2, use=("calendar",), **settings):
    fs = AutoFS(trials=trials, use=use, jobs=0, settings={"search.folds": 2, **settings}).fit(rows, "y")
    return fs, {one["name"]: one for one in fs.summary_["features"] + fs.summary_["dropped"]}


def test_a_planted_formula_is_kept_with_a_gain_and_idle_ones_have_none():
    fs, features = fitted(houses(1000), features={"crowd": "rooms / people", **IDLE})
    assert fs.verdict_ == "better" and "crowd" in fs.get_feature_names_out()
    low, high = features["crowd"]["interval"]
    assert 0 < low < features["crowd"]["gain"] < high
    assert all(features[name]["interval"][0] <= 0 for name in IDLE)
    assert fs.summary_["gain_curve"][0]["added"] == ["crowd"]


def test_a_required_formula_stays_though_it_is_idle():
    fs, _ = fitted(
        houses(), features={"idle": "floors * 2", "copy": "rooms + 1"}, **{"search.require": "idle"}
    )
    assert "idle" in fs.get_feature_names_out() and "copy" not in fs.get_feature_names_out()


def test_of_features_that_stand_in_for_each_other_the_first_has_the_gain():
    twins = {"crowd": "rooms / people", "room": "people / rooms"}
    _, features = fitted(houses(), features=twins, **{"search.require": [*twins]})
    assert features["crowd"]["gain"] > 0.2 and abs(features["room"]["gain"]) < 0.1


def test_generators_build_on_a_users_formula():
    a, b, c, d = np.random.default_rng(0).uniform(1, 9, (4, 1500))
    rows = pl.DataFrame({"a": a, "b": b, "c": c, "d": d, "y": np.sin(4 * np.log(np.hypot(a - b, c) / d))})
    own = {"far": "sqrt((a - b) * (a - b) + c * c)"}
    fs, _ = fitted(rows, 3, ["arithmetic"], features=own)
    best = max(fs.summary_["features"], key=lambda one: one["importance"])
    assert best["plugin"] == "arithmetic" and own["far"] in best["formula"]


def test_a_mistake_in_a_recipes_formula_has_its_line(tmp_path):
    saved(houses(), tmp_path / "t.csv")
    (tmp_path / "r.yaml").write_text(
        "data: {path: t.csv, target: y}\nfeatures:\n  ok: rooms + 1\n  bad: y / rooms\n"
    )
    ran = autofs("run", tmp_path / "r.yaml", "--out", tmp_path / "out")
    assert (
        ran.code == 2 and "line 4" in ran.err and "the target" in ran.err and not (tmp_path / "out").exists()
    )


def test_a_column_that_stands_in_for_a_dropped_one_is_named():
    random = np.random.default_rng(0)
    rows = houses().with_columns(
        trait=(pl.col("town") < "town 4") ^ pl.Series(random.random(600) < 0.05), age=random.normal(size=600)
    )
    fs, _ = fitted(rows, 1, **{"data.drop": ["trait", "age"]})
    (warning,) = (one for one in fs.summary_["warnings"] if one["kind"] == "proxy")
    assert warning["column"] == "trait" and "'town'" in warning["message"]


def test_predictions_only_rise_with_a_constrained_column():
    rows, place = houses(), "evaluator.lightgbm.monotone_constraints"
    sweep = rows[[0] * 50].with_columns(rooms=np.linspace(1, 9, 50))
    assert fitted(rows, 2, ["arithmetic"])[0].predict(sweep).diff().min() < 0
    steps = fitted(rows, 2, ["arithmetic"], **{place: {"rooms": 1}})[0].predict(sweep).diff()
    assert steps.min() >= 0 < steps.max()
    for wrong, message in (
        ({"room": 1}, "Did you mean 'rooms'"),
        ({"town": 1}, "labels"),
        ({"rooms": 2}, "give 1"),
    ):
        with pytest.raises(UserError, match=message):
            fitted(rows, **{place: wrong})


def test_a_models_own_noise_gives_no_idle_formula_a_gain_or_a_loss(monkeypatch):
    """This forest's loss moves by several percent with any change of its columns, far more than its test rows tell."""
    monkeypatch.setattr(subsets, "ORDERS", 4)
    random = np.random.default_rng(0)
    rows = pl.DataFrame(dict(zip("abcdefgh", random.normal(size=(8, 10_000)), strict=True)))
    rows = rows.with_columns(y=pl.sum_horizontal(*"abcd"))
    idle = {f"idle_{x}{z}": f"{x} * {z}" for x, z in combinations("efgh", 2)}
    model = RandomForestRegressor(4, max_depth=4, max_features=3, random_state=0)
    settings = {"features": idle, "search.require": [*idle], "search.folds": 2, "data.allow": "a"}
    fs = AutoFS(trials=2, use=["calendar"], model=model, jobs=0, settings=settings).fit(rows, "y")
    intervals = [one["interval"] for one in fs.summary_["features"] if one["name"] in idle]
    assert len(intervals) == len(idle) and all(low < 0 < high for low, high in intervals)
