"""What every selector that needs no labels promises, on clean and on awkward tables."""

import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.utils.estimator_checks import check_estimator

from autofs.plugin import Context, UserError
from autofs.recipe.loading import make_recipe
from autofs_plugins.baselines.floors import RandomColumns, Variance
from autofs_plugins.baselines.fspca import FSPCA
from autofs_plugins.baselines.laplacian import LaplacianScore
from autofs_plugins.baselines.rne import RNE
from autofs_plugins.baselines.sogfs import SOGFS
from autofs_plugins.baselines.spca_cl import SPCACL
from autofs_plugins.baselines.spca_psd import SPCAPSD
from autofs_plugins.baselines.spcafs import SPCAFS
from autofs_plugins.baselines.udfs import UDFS
from autofs_plugins.dscofs import DSCOFS
from autofs_plugins.dscofs_cl import DSCOFSCL
from autofs_plugins.graph_align import GraphAlign
from autofs_plugins.spca_net import SPCANet

WITH_LOADINGS = {
    "dscofs": DSCOFS,
    "dscofs_cl": partial(DSCOFSCL, max_iter=20),
    "pam": partial(DSCOFSCL, solver="pam", max_iter=5),
    "spca_net": partial(SPCANet, steps=2),
    "udfs": UDFS,
    "fspca": FSPCA,
    "spcafs": SPCAFS,
    "sogfs": SOGFS,
    "spca_cl": partial(SPCACL, max_iter=20),
}
WITH_COMPONENTS = WITH_LOADINGS | {"graph_align": GraphAlign}
STRUCTURAL = WITH_COMPONENTS | {"laplacian_score": LaplacianScore, "rne": RNE, "spca_psd": SPCAPSD}
ALL = STRUCTURAL | {"variance": Variance, "random": RandomColumns}
# These look for directions of low local scatter, and have no reason to prefer the planted columns.
LOCAL = ("udfs", "sogfs", "rne")
PLANTED = [3, 8, 13, 18, 23, 28]


def each(selectors, *, but=()):
    names = [name for name in selectors if name not in but]
    return pytest.mark.parametrize("make", [selectors[name] for name in names], ids=names)


def clustered(rows=60, columns=30):
    """Noise, with four clusters that differ in the planted columns alone."""
    x = np.random.default_rng(0).normal(size=(rows, columns))
    corners = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    x[:, PLANTED] += 3 * corners[np.arange(rows) % 4].repeat(2, axis=1)
    return x


def kept(selector, x):
    return selector.fit(x).get_support(indices=True).tolist()


@each(ALL, but=("random", *LOCAL))
@pytest.mark.parametrize("columns", [30, 200])
def test_planted_columns_are_found(make, columns):
    assert kept(make(k=6), clustered(columns=columns)) == PLANTED


@each(WITH_LOADINGS)
def test_loadings_are_orthonormal(make):
    w = make(k=8, n_components=4).fit(clustered()).loadings_
    np.testing.assert_allclose(w.T @ w, np.eye(4), atol=1e-4)


@each(WITH_LOADINGS, but=("dscofs_cl", "spca_net", "spca_cl"))
def test_the_objective_does_not_rise(make):
    history = make(k=5, n_components=3).fit(np.random.default_rng(1).normal(size=(40, 60))).objective_
    assert len(history) > 1
    assert np.diff(history).max() <= 1e-9


@each(ALL, but=("pam",))
@settings(derandomize=True, max_examples=12, deadline=None, database=None)
@given(
    x=arrays(
        float,
        st.tuples(st.integers(2, 9), st.integers(1, 7)),
        elements=st.sampled_from([0.0, 1.0, -2.5, 7.0, 1e9, np.nan]),
    ),
    k=st.integers(1, 9),
)
def test_the_top_scores_are_the_support_on_any_small_table(make, x, k):
    x[:2, 0] = 0, 1
    selector = make(k=k).fit(x)
    assert np.isfinite(selector.scores_).all()
    assert len(set(selector.scores_)) == x.shape[1]
    assert sorted(np.argsort(-selector.scores_)[:k]) == selector.get_support(indices=True).tolist()


@each(STRUCTURAL)
def test_copies_then_constant_and_empty_columns_come_last(make):
    x = clustered()
    wider = np.column_stack([np.full(len(x), 0.1), np.full(len(x), np.nan), x, x[:, PLANTED]])
    order = np.argsort(-make(k=6).fit(wider).scores_).tolist()
    assert order[-8:] == [*range(32, 38), 0, 1]


@each(ALL, but=("random", "pam", *LOCAL))
def test_missing_values_and_integer_pixels_keep_the_answer(make):
    x = clustered()
    assert kept(make(k=6), (x * 15 + 128).astype(np.uint8)) == PLANTED
    x[np.random.default_rng(0).random(x.shape) < 0.05] = np.nan
    assert kept(make(k=6), x) == PLANTED


@each(WITH_COMPONENTS)
def test_fewer_rows_than_components_work(make):
    assert len(kept(make(k=12, n_components=10), clustered(rows=4))) == 12


@each(STRUCTURAL, but=("laplacian_score",))
def test_a_passed_deadline_cuts_the_fit_short(make):
    late = Context("clustering", deadline=time.monotonic() - 1)
    selector = make(k=6, context=late).fit(clustered())
    assert len(selector.objective_) == 1
    assert selector.get_support().sum() == 6


@each(ALL, but=("pam",))
def test_a_wide_table_needs_no_square_matrix(make):
    x = clustered(rows=20, columns=4000)
    tracemalloc.start()
    make(k=6).fit(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 4000


@each(STRUCTURAL, but=("pam", *LOCAL))
def test_a_long_table_is_sampled_or_summed(make):
    assert kept(make(k=6), clustered(rows=30_000)) == PLANTED


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_keep_their_names(frame):
    columns = {f"price ($) {j}": [None, *column[1:]] for j, column in enumerate(clustered().T.tolist())}
    names = GraphAlign(k=6).fit(frame(columns)).get_feature_names_out()
    assert names.tolist() == [f"price ($) {j}" for j in PLANTED]


def test_columns_are_standardised_only_when_their_units_differ():
    x = clustered()
    assert not DSCOFS(k=6).fit(x).scaled_
    assert DSCOFS(k=6, context=Context("clustering", {"a": "number", "b": "category"})).fit(x).scaled_
    x[:, 0] *= 1e4
    assert 0 in kept(DSCOFS(k=6, scale=False), x)
    assert kept(DSCOFS(k=6), x) == PLANTED


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_the_unit_of_the_whole_table_does_not_matter(factor):
    assert kept(GraphAlign(k=6), clustered() * factor) == PLANTED


@pytest.mark.parametrize("make", [SOGFS, RNE])
def test_columns_that_are_smooth_between_neighbours_are_found(make):
    random = np.random.default_rng(0)
    along = random.uniform(0, 6, 300)
    x = np.column_stack(
        [random.normal(0, 0.2, (300, 4)), *(np.sin(along + shift) for shift in np.arange(8) / 3)]
    )
    assert min(kept(make(k=3), x)) >= 4


def test_the_papers_other_baselines_stay_out_of_the_default_search():
    selectors = make_recipe({"data": {"target": "y"}}).selectors
    assert "udfs" in selectors and not {"sogfs", "rne", "spca_psd", "spca_cl"} & selectors.keys()


def test_the_default_width_leaves_out_components_that_are_noise():
    assert DSCOFS(k=20).fit(clustered(rows=200)).loadings_.shape[1] == 3


def test_only_a_clustering_run_lends_its_number_of_classes():
    noise = np.random.default_rng(0).normal(size=(60, 30))
    widths = [
        DSCOFS(k=20, context=Context(task, classes=("a", "b", "c"))).fit(noise).loadings_.shape[1]
        for task in ("clustering", "multiclass")
    ]
    assert widths == [3, 5]


def test_random_columns_follow_the_seed_and_ignore_the_target():
    x = clustered()
    first = kept(RandomColumns(k=5, random_state=1), x)
    assert RandomColumns(k=5, random_state=1).fit(x, x[:, 0]).get_support(indices=True).tolist() == first
    assert kept(RandomColumns(k=5, random_state=2), x) != first


@pytest.mark.parametrize(
    ("selector", "x", "message"),
    [
        (DSCOFS(k=0), clustered(), "set k to a whole number"),
        (DSCOFS(n_components=2.5), clustered(), "set n_components"),
        (DSCOFS(density=2), clustered(), "set density"),
        (GraphAlign(scale="yes"), clustered(), "set scale to 'auto'"),
        (SPCANet(l1_ratio=1), clustered(), "set l1_ratio"),
        (DSCOFSCL(solver="sgd"), clustered(), "'factored' or 'pam'"),
        (DSCOFSCL(solver="pam"), clustered(rows=1001), "Use solver='factored'"),
        (DSCOFS(), np.ones((5, 3)), "Every column is constant"),
        (DSCOFS(), [[1.0, 2.0]], "at least two rows"),
        (DSCOFS(), [[1.0, np.inf], [0.0, 1.0]], "infinity"),
        (DSCOFS(), pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), "Encode or drop"),
    ],
)
def test_bad_input_names_its_cause(selector, x, message):
    with pytest.raises(UserError, match=message):
        selector.fit(x)


def test_scikit_learn_accepts_the_shared_base():
    check_estimator(Variance(k=2), on_skip=None)
