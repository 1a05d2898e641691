import tracemalloc
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autofs.features.training import TrainingRows
from autofs.plugin import Column, Context, FormulaTransformer, Screen, call
from autofs.scoring.splits import Splitter
from autofs.screening import signal
from autofs.screening.fit_state import FitState
from autofs.screening.residuals import Learner, Matrix
from autofs_plugins.arithmetic.transformer import Arithmetic


def screen_of(frame, y, classes=(), **context):
    kinds = {name: "category" if dtype == pl.String else "number" for name, dtype in frame.schema.items()}
    cv = Splitter(0).inner(np.arange(frame.height), 5)
    return Screen(
        frame, y, cv, Context("binary" if classes else "regression", kinds, classes=classes, **context)
    )


class Given(FormulaTransformer):
    def choose(self, screen):
        return [call("target_mean_by", Column("key"))]


def test_noise_scores_about_zero_and_a_real_candidate_far_above():
    x = np.random.default_rng(0).uniform(1, 9, (2000, 12))
    frame = pl.DataFrame(x, schema=[f"x{i}" for i in range(12)])
    screen = screen_of(frame, np.sin(9 * np.log(x[:, 0] / x[:, 1])))
    real, *noise = screen.scores(
        [call("divide", Column(f"x{i}"), Column(f"x{i + 1}")) for i in (0, *range(2, 11))]
    )
    assert real > 10 and max(noise) < 4


def test_near_duplicates_are_admitted_once():
    a, b = np.random.default_rng(0).uniform(1, 9, (2, 1500))
    ratio = call("divide", Column("a"), Column("b"))
    alike = [ratio, call("log", ratio), call("divide", Column("b"), Column("a")), call("sqrt", Column("a"))]
    assert len(screen_of(pl.DataFrame({"a": a, "b": b}), np.sin(4 * np.log(a / b))).select(alike)) == 1


def test_deeper_expressions_grow_from_the_winners():
    a, b, c = np.random.default_rng(0).uniform(1, 3, (3, 4000))
    made = Arithmetic().fit({"a": a, "b": b, "c": c}, np.sin(3 * np.log(a * b / c)))
    assert any(all(name in text for name in "abc") for text in made.formulas_)


def test_a_million_candidates_on_500_columns_keep_to_the_budget_and_to_bounded_memory(monkeypatch):
    x = np.random.default_rng(0).normal(size=(600, 500))
    screen = screen_of(pl.DataFrame(x), x[:, 0], deadline=-np.inf)
    columns, computed, values = [Column(name) for name in screen.columns("number")], [], screen._sample.values
    monkeypatch.setattr(screen._sample, "values", lambda nodes: computed.append(len(nodes)) or values(nodes))
    operations = ("add", "subtract", "multiply", "divide")
    candidates = (call(op, a, b) for a, b in permutations(columns, 2) for op in operations)
    tracemalloc.start()
    try:
        screen.select(candidates)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # With no time left it stops after one batch, and most candidates are never even made.
    assert 0 < sum(computed) < 3000 and next(candidates).args[0] in columns[:50]
    # The values of all candidates would take 2.4 GB.
    assert peak < 60e6


def test_scoring_holds_a_few_batches_however_many_candidates_it_reads():
    x = np.random.default_rng(0).normal(size=(3000, 80))
    screen = screen_of(pl.DataFrame(x), x[:, 0])
    candidates = [call("subtract", a, b) for a, b in permutations(map(Column, screen.columns("number")), 2)]
    tracemalloc.start()
    try:
        scores = screen.scores(candidates)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # The values of all candidates would take 76 MB.
    assert np.isfinite(scores).all() and peak < 20e6


def test_losses_are_of_whole_scores_and_ranking_goes_on_from_the_base():
    x = np.random.default_rng(0).normal(size=1000)
    y = (x > 1.2).astype(int)
    learner = Learner(y, 2, Splitter(0).inner(np.arange(1000), 5), None, 0, 1)
    base = learner.fit(Matrix.of([pl.Series(x)], 1000))
    noise = Matrix.of([pl.Series(np.random.default_rng(1).normal(size=1000))], 1000)
    # Trees that forgot the base would find the whole signal again in a copy of its column.
    (copied,), _ = learner.rank(base, noise, base.columns)
    assert base.losses.mean() < 0.05 and copied < 0.2 * base.importances[0]


@pytest.mark.parametrize("levels", [1000, 250])
def test_a_category_with_a_random_target_carries_no_signal(levels):
    random = np.random.default_rng(0)
    keys, y = [f"k{i % levels}" for i in range(1000)], random.integers(0, 2, 1000)
    context = Context("binary", {"key": "category"}, classes=("0", "1"))
    values = Given(context=context).fit_transform(pl.DataFrame({"key": keys}), y).to_series()
    assert abs(np.corrcoef(values + random.normal(0, 1e-6, 1000), y)[0, 1]) < 0.1


@settings(max_examples=20)
@given(st.integers(0, 99), st.floats(-50, 50))
def test_a_rows_target_statistic_ignores_its_own_target(row, change):
    random = np.random.default_rng(0)
    frame, y = (
        pl.DataFrame({"key": random.choice(["a", "b", "c", None], 100).tolist()}),
        random.normal(size=100),
    )
    changed = y.copy()
    changed[row] += change
    transformer = Given(context=Context("regression", {"key": "category"}))
    assert (
        transformer.fit_transform(frame, y)[row].item()
        == transformer.fit_transform(frame, changed)[row].item()
    )


@settings(max_examples=40)
@given(st.integers(0, 99), st.integers(2, 3000), st.sampled_from([0, 5, -4000]), st.floats(0, 0.5))
def test_the_quick_order_is_right_to_within_a_bin_and_puts_missing_values_last(seed, rows, offset, missing):
    random = np.random.default_rng(seed)
    values = (offset + random.standard_t(2, rows)).astype(np.float32)
    values[random.random(rows) < missing] = np.nan
    order = signal._shuffle(rows)[signal._rough_order(values[None])[0]]
    ranks = np.searchsorted(np.sort(values), values[order])
    assert sorted(order) == list(range(rows)) and np.abs(ranks - np.sort(ranks)).max() <= rows / 100 + 1


def test_ties_show_no_signal_in_a_table_that_is_sorted_by_its_target():
    residual = np.linspace(-1.7, 1.7, 4000, dtype=np.float32)[None]
    assert signal.binned_signal(np.ones((1, 4000), np.float32), residual)[0] < 3


@settings(max_examples=20)
@given(st.integers(0, 99), st.integers(1, 12))
def test_rows_share_a_group_exactly_when_they_share_all_keys(seed, width):
    keys = np.random.default_rng(seed).integers(0, 300, (150, width)).repeat(2, axis=0)
    frame = pl.DataFrame(keys.astype(float))
    ids, size = TrainingRows(frame, None, []).groups([Column(name) for name in frame.columns])
    expected = np.unique(keys, axis=0, return_inverse=True)[1]
    assert ids.max() < size and (np.unique(ids, return_inverse=True)[1] == expected).all()


def test_new_rows_of_a_large_group_get_a_value_that_its_training_rows_had():
    random = np.random.default_rng(0)
    keys = np.where(random.random(20_000) < 0.8, "common", random.integers(0, 900, 20_000).astype(str))
    transformer = Given(context=Context("regression", {"key": "category"}))
    fitted = transformer.fit_transform(pl.DataFrame({"key": keys}), random.normal(size=20_000)).to_series()
    new = transformer.transform(pl.DataFrame({"key": ["common"]})).item()
    assert new in fitted.filter(keys == "common") and fitted.n_unique() > 500


def test_screens_share_a_baseline_only_if_they_share_the_target():
    x = np.random.default_rng(0).normal(size=(2, 500))
    frame, kinds = pl.DataFrame({"a": x[0], "b": x[1]}), dict.fromkeys("ab", "number")
    context = Context("regression", kinds, _state=FitState(frame, kinds))
    cv = Splitter(0).inner(np.arange(500), 3)
    assert [Screen(frame, y, cv, context).columns("number")[0] for y in (x[0], x[1], x[0].copy())] == [*"aba"]
    assert len(context._state.baselines) == 2


def test_a_context_that_is_used_twice_keeps_no_choice():
    x = np.random.default_rng(0).normal(size=(2, 500))
    frame, context = (
        pl.DataFrame({"a": x[0], "b": x[1]}),
        Context("regression", dict.fromkeys("ab", "number")),
    )

    class First(FormulaTransformer):
        def choose(self, screen):
            return [call("abs", Column(screen.columns("number")[0]))]

    assert [First(context=context).fit(frame, y).formulas_ for y in x] == [["abs(a)"], ["abs(b)"]]


@pytest.mark.parametrize("order", [1, -1])
def test_a_column_of_both_signs_is_divided_by_a_positive_one_whichever_comes_first(order):
    random = np.random.default_rng(0)
    signed, positive = random.normal(size=1500), random.uniform(1, 6, 1500)
    columns = dict([("signed", signed), ("positive", positive)][::order])
    made = Arithmetic().fit(columns, signed / positive + random.normal(0, 0.1, 1500))
    assert made.formulas_[0] == "signed / positive"
