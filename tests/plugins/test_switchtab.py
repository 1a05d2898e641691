import datetime as dt
import gzip
import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

import autofs
from autofs.plugin import Context, UserError
from autofs_plugins.switchtab import SwitchTab, batches, columns, fitting, representation, training


def quick(outputs="auto", **changes):
    settings = {"width": 16, "salient_dim": 3, "mutual_dim": 2, "max_epochs": 4, "repeats": 1, "cv": 2}
    return SwitchTab(outputs, **settings | {"random_state": 0, "device": "cpu"} | changes)


def product(rows=400, seed=0):
    X = np.random.default_rng(seed).normal(size=(rows, 3))
    return X, X[:, 0] * X[:, 1]


def mixed(rows=240):
    rng = np.random.default_rng(0)
    price = rng.lognormal(size=rows)
    frame = pl.DataFrame(
        {
            "price ($)": pl.Series(np.where(rng.random(rows) < 0.1, np.nan, price), nan_to_null=True),
            "^größe.*$": rng.integers(5, size=rows),
            "town": [[None, "Ulm", "Graz", "Bern"][i] for i in rng.integers(4, size=rows)],
            "*": rng.random(rows) < 0.5,
            "when": [dt.datetime(2024, 1, 1) + dt.timedelta(hours=7 * i) for i in range(rows)],
        }
    )
    return frame, np.where(price > 1, "dear", "cheap")


@pytest.fixture(scope="module", params=["mlp", "transformer"])
def fitted(request):
    frame, y = mixed()
    return quick("head+salient+mutual", encoder=request.param, max_epochs=2).fit(frame, y), frame


@pytest.mark.parametrize(
    "changes",
    [{}, {"encoder": "transformer"}, {"alpha": 0, "fine_tune": 0.8}, {"fine_tune": 0}, {"fine_tune": 1}],
    ids=["default", "transformer", "self-supervised first", "no fine-tuning", "no pre-training"],
)
def test_the_head_learns_an_interaction(changes):
    (X, y), (new, truth) = product(), product(seed=1)
    model = quick(max_epochs=25, width=32, **changes)
    assert np.corrcoef(model.fit_transform(X, y + 50)[:, 0], y)[0, 1] > 0.8
    assert np.mean((model.transform(new)[:, 0] - 50 - truth) ** 2) < 0.35 * truth.var()


def test_classes_get_probabilities_named_after_their_labels():
    X, _ = product()
    y = np.array(["low", "mid", "top"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    model = quick(max_epochs=15)
    features = model.fit_transform(X, y)
    assert [name.removeprefix("switchtab_probability_") for name in model.get_feature_names_out()] == sorted(
        {*y}
    )
    np.testing.assert_allclose(features.sum(axis=1), 1)
    assert np.mean(np.unique(y)[features.argmax(axis=1)] == y) > 0.85


@pytest.mark.parametrize(("task", "fine_tune"), [("regression", 0), ("binary", 1)])
def test_no_feature_depends_on_its_own_rows_label(monkeypatch, task, fine_tune):
    # All members run to the end: when one leaves, the others' sums are rounded differently.
    monkeypatch.setattr(training, "PATIENCE_CHECKS", 1_000)
    X, y = product(240)
    y = y if task == "regression" else (y > 0) * 1.0
    folds = list(KFold(3).split(X))
    own, changed = folds[0][1], y.copy()
    changed[own] = 1 - y[own]
    before, after = (
        quick("head+salient", cv=folds, max_epochs=8, repeats=2, fine_tune=fine_tune).fit_transform(X, t)
        for t in (y, changed)
    )
    np.testing.assert_array_equal(before[own], after[own])
    np.testing.assert_array_equal(before[:, 1:], after[:, 1:])
    assert np.abs(before[:, 0] - after[:, 0]).max() > 0.1


def test_a_shuffled_target_leaves_no_signal_on_the_training_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1_000, 20)), rng.integers(2, size=1_000)
    assert abs(roc_auc_score(y, quick(max_epochs=30, cv=4).fit_transform(X, y)) - 0.5) < 0.05


def test_rows_in_no_test_part_are_the_only_missing_features():
    frame, y = mixed()
    folds = list(TimeSeriesSplit(3).split(y))
    features = quick("head+salient", cv=folds, context=Context("binary", time="when")).fit_transform(frame, y)
    expected = np.zeros(features.shape, bool)
    expected[: folds[0][1][0], 0] = True
    np.testing.assert_array_equal(np.isnan(features), expected)


@pytest.fixture
def lots(monkeypatch):
    seen = []

    def record(rows, labels, lot, *rest):
        seen.append(lot)
        return batches.Feed(rows, labels, lot, *rest)

    monkeypatch.setattr(fitting, "Feed", record)
    return seen


@pytest.mark.parametrize("order", [{"time": "key"}, {"group": "key"}, {"group": "not among the columns"}])
def test_stopping_rows_respect_groups_and_time(lots, order):
    X, y = product(240)
    key = np.arange(240) // 6
    folds = list(KFold(4).split(X))
    quick(cv=folds, max_epochs=1, context=Context("regression", **order)).fit(
        pl.DataFrame({"x": X[:, 0], "key": key}), y
    )
    assert len(lots) == 4
    for lot, (_, test) in zip(lots, folds, strict=True):
        assert not {*key[lot.stop]} & {*key[lot.labelled]}
        assert not {*test} & {*lot.stop, *np.flatnonzero(lot.labelled | lot.rebuilt)}
        if "time" in order:
            assert key[lot.stop].min() > key[lot.labelled].max()


def test_rows_without_labels_are_rebuilt_and_get_features(lots):
    X, y = product()
    labels = [None if i % 2 else "up" if value > 0 else "down" for i, value in enumerate(X[:, 0])]
    model = quick(max_epochs=20, context=Context("binary", unlabelled=product(50, 1)[0]))
    features = model.fit_transform(X, labels)
    assert features.shape == (len(y), 1)
    assert roc_auc_score(X[1::2, 0] > 0, features[1::2]) > 0.95
    assert lots[0].rebuilt[400:].tolist() == [True] * 50
    assert lots[0].rebuilt[1:400:2].any() and not lots[0].labelled[1::2].any()


def test_weights_pull_the_prediction():
    X, y = np.zeros((400, 1)), np.arange(400) % 2
    context = Context("binary", weights=np.where(y, 9.0, 1.0))
    assert quick(context=context).fit_transform(X, y).mean() == pytest.approx(0.9, abs=0.05)


def test_a_row_alone_gives_what_it_gives_in_a_batch(fitted):
    model, frame = fitted
    alone = np.vstack([model.transform(frame[i]) for i in range(12)])
    np.testing.assert_allclose(alone, model.transform(frame)[:12], rtol=0, atol=1e-10)
    assert alone.shape[1] == len(model.formulas_) == len({*model.get_feature_names_out()}) == 6


def test_pandas_polars_and_column_order_give_the_same(fitted):
    model, frame = fitted
    other = frame.to_pandas().iloc[:, ::-1].assign(extra=1).astype({"town": "category", "*": object})
    other.index = [7] * len(other)
    np.testing.assert_allclose(model.transform(other), model.transform(frame), atol=1e-12)


def test_new_values_and_first_blanks_give_finite_features(fitted):
    model, frame = fitted
    new = pd.DataFrame(
        dict(zip(frame.columns, [[np.inf, 1e308], [None, -9], ["Oslo", 3], None, None], strict=True))
    )
    assert np.isfinite(model.transform(new)).all()
    assert model.transform(frame.clear()).shape == (0, 6)


def test_a_missing_or_retyped_column_is_named(fitted):
    model, frame = fitted
    with pytest.raises(UserError, match="'town'"):
        model.transform(frame.drop("town"))
    with pytest.raises(UserError, match="price"):
        model.transform(frame.with_columns(pl.lit("many").alias("price ($)")))


def test_a_refit_that_fails_leaves_the_earlier_fit_whole():
    X, y = product(40)
    model = quick().fit(X, y)
    before = model.transform(X)
    with pytest.raises(UserError, match="2 folds"):
        model.set_params(cv=1).fit(X * 9, y)
    np.testing.assert_array_equal(model.transform(X), before)


def test_the_state_is_plain_and_loads_without_torch(fitted, tmp_path):
    model, frame = fitted
    state = model.get_state()
    arrays = {key: state.pop(key) for key in list(state) if isinstance(state[key], np.ndarray)}
    np.savez(tmp_path / "arrays.npz", allow_pickle=False, **arrays)
    (tmp_path / "state.json").write_text(json.dumps(state, sort_keys=True, allow_nan=False))
    loaded = SwitchTab(device="cuda")
    loaded.set_state(
        json.loads((tmp_path / "state.json").read_text()) | dict(np.load(tmp_path / "arrays.npz"))
    )
    np.testing.assert_array_equal(loaded.transform(frame), model.transform(frame))
    assert loaded.formulas_ == model.formulas_
    if model.encoder == "transformer":
        script = """
import json, sys, numpy as np, polars as pl
from autofs_plugins.switchtab import SwitchTab
model = SwitchTab()
model.set_state(json.load(open("state.json")) | dict(np.load("arrays.npz")))
print(model.transform(pl.read_parquet("rows.parquet")).shape, "torch" in sys.modules)
"""
        frame.write_parquet(tmp_path / "rows.parquet")
        done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
        assert done.stdout.strip() == "(240, 6) False", done.stderr


def test_the_seed_decides_the_result_and_torch_is_left_as_it_was():
    frame, y = mixed()
    threads, random = torch.get_num_threads(), torch.get_rng_state()
    with torch.no_grad():
        first, again, other = (quick(random_state=seed).fit_transform(frame, y) for seed in (0, 0, 1))
    quick(n_jobs=threads + 1, max_epochs=1).fit(frame)
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert torch.get_num_threads() == threads and torch.equal(torch.get_rng_state(), random)


def test_it_works_in_a_scikit_learn_pipeline():
    X, y = product()
    with pytest.raises(NotFittedError):
        quick().transform(X)
    pipeline = clone(make_pipeline(quick(max_epochs=25), Ridge())).set_output(transform="pandas")
    assert pipeline.fit(X, y).score(*product(seed=1)) > 0.6
    assert list(pipeline[-1].feature_names_in_) == ["switchtab_prediction"]


def test_the_first_try_of_the_search_is_the_estimators_default():
    (spec,) = representation()
    assert {
        name: space.first for name, space in spec.space.items()
    }.items() <= spec.load()().get_params().items()


@pytest.mark.parametrize("encoder", ["mlp", "transformer"])
@pytest.mark.parametrize(
    "column",
    [
        np.arange(40.0),
        [1.0] * 40,
        ["a"] * 40,
        [None] * 40,
        [f"id{i}" for i in range(40)],
        [1e300, -1e300] * 20,
    ],
    ids=["number", "constant", "constant text", "blank", "all different", "huge"],
)
def test_one_awkward_column_gives_finite_features(column, encoder):
    frame = pl.DataFrame({"only": column})
    model = quick("head+salient", encoder=encoder, max_epochs=1)
    assert np.isfinite(model.fit_transform(frame, np.arange(40) % 2)).all()
    assert np.isfinite(model.transform(frame)).all()


def test_a_constant_target_is_predicted():
    features = quick(context=Context("regression")).fit_transform(product(40)[0], np.full(40, 7.0))
    np.testing.assert_allclose(features, 7.0)


def test_a_category_with_ten_thousand_values_keeps_a_bounded_table():
    values = np.arange(30_000) % 10_000
    model = quick("head+salient", max_epochs=1, batch_size=2_048)
    assert np.isfinite(model.fit_transform(pl.DataFrame({"id": values.astype(str)}), values % 2)).all()
    assert model.get_state()["head.levels"].shape[-1] == columns.MAX_LEVELS + 1


@pytest.mark.parametrize("outputs", ["head", "salient"])
def test_a_loss_that_turns_nan_is_an_error(outputs):
    with pytest.raises(UserError, match="Lower learning_rate"):
        quick(outputs, learning_rate=1e30).fit(*product())


def test_a_loss_that_turns_nan_late_keeps_the_best_weights(monkeypatch):
    calls, real, warnings = iter(range(10**6)), training.losses, []
    monkeypatch.setattr(training, "losses", lambda *args: real(*args) * (np.nan if next(calls) == 45 else 1))
    X, y = product()
    model = quick(max_epochs=30, fine_tune=0, context=Context("regression", warn=warnings.append))
    assert np.corrcoef(model.fit_transform(X, y)[:, 0], y)[0, 1] > 0.3
    assert "earlier weights were kept" in warnings[0]


@pytest.mark.parametrize("outputs", ["head", "head+salient"])
def test_the_schedule_is_planned_to_the_deadline(monkeypatch, outputs):
    """The clock is the number of steps taken, so the test does not depend on the machine."""
    rates, step, shown = [], training.Optimiser.step, []

    def counted(self, loss, rate):
        rates.append(float(rate.max()))
        step(self, loss, rate)

    monkeypatch.setattr(training.Optimiser, "step", counted)
    monkeypatch.setattr("time.monotonic", lambda: float(len(rates)))
    context = Context("regression", deadline=100.0, progress=shown.append)
    quick(outputs, max_epochs=1_000, repeats=5, context=context).fit(*product(2_000))
    assert 90 <= len(rates) <= 100
    assert rates[-1] < 0.2 * max(rates)
    assert "pre-training" in shown[0] and any("fine-tuning" in text for text in shown)


def test_a_deadline_that_has_passed_gives_a_constant_and_a_warning():
    warnings = []
    features = quick(context=Context("regression", deadline=0.0, warn=warnings.append)).fit_transform(
        *product()
    )
    assert len(np.unique(features)) == 2
    assert "larger budget" in warnings[0]


def test_training_stops_early_on_noise():
    X, shown = product(200)[0], []
    quick(max_epochs=100_000, context=Context("regression", progress=shown.append)).fit(X, product(200, 1)[1])
    assert 0 < len(shown) < 60


def test_arrays_beyond_the_table_grow_by_a_few_bytes_a_row(monkeypatch):
    for module, name, value in [
        (columns, "CACHE_CELLS", 1),
        (batches, "SHUFFLE_ROWS", 512),
        (training, "BLOCK_CELLS", 1),
        (fitting, "MAX_STOP_ROWS", 100),
    ]:
        monkeypatch.setattr(module, name, value)

    def peak(rows):
        frame = pl.DataFrame(np.random.default_rng(0).normal(size=(rows, 30)))
        tracemalloc.start()
        try:
            quick(max_epochs=1, batch_size=400).fit_transform(frame)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak(4_200)
    # A row of the table is 240 bytes, and its three features are 24.
    assert (peak(14_200) - small) / 10_000 < 50


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outputs": "salint"}, "outputs"),
        ({"encoder": "cnn"}, "'mlp' or 'transformer'"),
        ({"switching": "no"}, "switching"),
        ({"salient_dim": 0}, "salient_dim"),
        ({"corruption": 1.5}, "corruption"),
        ({"learning_rate": "fast"}, "learning_rate"),
        ({"alpha": 0, "fine_tune": 0}, "never learns"),
        ({"device": "abacus"}, "device"),
        ({"cv": 1}, "2 folds"),
        ({"cv": [(np.arange(30), np.arange(20, 40))]}, "own test rows"),
        ({"cv": [(np.arange(2), np.arange(2, 40))]}, "labelled training rows"),
    ],
)
def test_a_bad_parameter_is_named(changes, message):
    with pytest.raises(UserError, match=message):
        quick().set_params(**changes).fit(*product(40))


def test_bad_data_is_named():
    X, y = product(40)
    for model, data, message in [
        (quick("head"), (X,), "needs labels"),
        (quick(), (X[:2], y[:2]), "needs 4 rows"),
        (quick(), (y, y), "Reshape"),
        (quick(), (X, y[1:]), "one label for each"),
        (quick(), (X, ["a"] * 40), "1 class"),
        (quick(), (X, np.where(y > 0, np.inf, y)), "infinite"),
        (quick(context=Context("regression")), (X, ["a", "b"] * 20), "numbers"),
        (quick(context=Context("regression", weights=np.ones(3))), (X, y), "weight"),
        (quick(encoder="transformer"), (np.ones((9, 101)),), "Set encoder to mlp"),
        (quick(), (pl.DataFrame({"tags": [[1]] * 9}),), "'tags'"),
    ]:
        with pytest.raises(UserError, match=message):
            model.fit(*data)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("encoder", ["mlp", "transformer"])
def test_training_on_a_gpu_leaves_plain_arrays(encoder):
    frame, y = mixed()
    model = quick("head+salient", encoder=encoder, device="auto", max_epochs=30)
    assert roc_auc_score(y == "dear", model.fit_transform(frame, y)[:, 0]) > 0.8
    assert torch.cuda.max_memory_allocated() > 0
    assert not any(isinstance(value, torch.Tensor) for value in model.get_state().values())


def test_the_shipped_recipe_runs_and_its_pipeline_serves_new_rows(tmp_path):
    recipe = Path(__file__).parents[2] / "recipes" / "switchtab.yaml"
    flights = pl.read_csv(recipe.parent / "data" / "flights.csv.gz", infer_schema=False)
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "flights.csv.gz").write_bytes(gzip.compress(flights[::50].write_csv().encode()))
    text = recipe.read_text().replace("encoder: mlp", "encoder: mlp\n    max_epochs: 2\n    repeats: 1")
    text = text.replace("budget: 60, folds: 3", "trials: 2, folds: 2, jobs: 0, require: [switchtab]")
    (tmp_path / "recipe.yaml").write_text(text)
    result = autofs.run(tmp_path / "recipe.yaml", tmp_path / "run")
    assert result.features["switchtab_prediction"].is_finite().all()
    assert result.pipeline.transform(flights[1:4])["switchtab_prediction"].is_finite().all()
