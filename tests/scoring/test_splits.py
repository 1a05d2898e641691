import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from autofs.scoring.splits import Splitter

quick = settings(max_examples=60, derandomize=True, deadline=None)


@st.composite
def splitters(draw):
    """A splitter with ties and uneven groups, and some of its table's rows."""
    size, random = draw(st.integers(1, 150)), np.random.default_rng(draw(st.integers(0, 999)))

    def skewed():
        return (draw(st.integers(1, 60)) * random.random(size) ** draw(st.integers(1, 4))).astype(int)

    strata, groups, times = (skewed() if draw(st.booleans()) else None for _ in range(3))
    splitter = Splitter(
        0, strata, groups, None if times is None else times / 10, draw(st.sampled_from([0, 0.3]))
    )
    return splitter, np.flatnonzero(random.random(size) < 0.9)


@quick
@given(splitters(), st.integers(2, 6))
def test_every_split_keeps_the_future_and_tested_groups_out_of_training(drawn, count):
    splitter, rows = drawn
    folds = splitter.folds(rows, count)
    # Inner folds keep to every rule wherever that leaves any.
    strict = splitter.folds(rows, count, salt=2000)
    inner = [(rows[train], rows[test]) for train, test in splitter.inner(rows, count) if strict]
    for train, test in [*folds, *inner, *splitter.holdout(rows)]:
        assert len(train) and len(test)
        assert {*train, *test} <= {*rows} and not {*train} & {*test}
        assert (np.diff(train) > 0).all()
        extra = splitter.usable(np.setdiff1d(np.arange(rows.max()), rows), train, test)
        seen = np.concatenate([train, extra])
        if splitter.times is not None:
            assert splitter.times[seen].max() < splitter.times[test].min() - splitter.gap
        if splitter.groups is not None:
            assert not {*splitter.groups[seen]} & {*splitter.groups[test]}
    tested = [row for _, test in folds for row in test]
    assert len(tested) == len(set(tested))
    if splitter.times is None and folds:
        assert sorted(tested) == list(rows)


@quick
@given(splitters())
def test_a_holdout_is_found_whenever_one_rule_allows_any(drawn):
    splitter, rows = drawn
    times, groups = splitter.times, splitter.groups
    if len(rows) and (times is None or groups is None):
        if times is not None:
            possible = times[rows].max() - splitter.gap > times[rows].min()
        else:
            possible = len(set(rows if groups is None else groups[rows])) > 1
        assert bool(splitter.holdout(rows)) == possible


@quick
@given(splitters(), st.integers(1, 100))
def test_a_sample_is_sorted_and_with_times_the_latest(drawn, size):
    splitter, rows = drawn
    sample = splitter.sample(rows, size)
    assert len(sample) == min(size, len(rows)) and (np.diff(sample) > 0).all() and {*sample} <= {*rows}
    if splitter.times is not None and len(rest := np.setdiff1d(rows, sample)):
        assert splitter.times[rest].max() <= splitter.times[sample].min()


def test_classes_are_spread_evenly_and_the_seed_decides_how():
    strata, rows = np.repeat([0, 1], [190, 10]), np.arange(200)
    assert [strata[test].sum() for _, test in Splitter(0, strata).folds(rows, 5)] == [2] * 5
    tested = [tuple(Splitter(seed, strata).holdout(rows)[0][1]) for seed in (0, 0, 1)]
    assert tested[0] == tested[1] != tested[2]


def test_a_group_that_is_most_of_the_table_is_never_the_holdout():
    groups = np.append(np.zeros(700, int), 1 + np.arange(300) // 10)
    assert all(len(Splitter(seed, groups=groups).holdout(np.arange(1000))[0][1]) < 100 for seed in range(20))


def test_the_holdout_is_the_last_fifth_of_time():
    times = np.random.default_rng(0).permutation(100).astype(float)
    ((train, test),) = Splitter(0, times=times, gap=5).holdout(np.arange(100))
    assert (times[train].max(), times[test].min(), len(test)) == (74, 80, 20)


def test_groups_that_span_all_time_can_still_be_split_forward():
    rows = np.arange(1000)
    assert len(Splitter(0, groups=rows % 10, times=rows // 10.0).folds(rows, 4)) >= 4


def test_a_group_is_in_the_same_block_whichever_fold_tests_it():
    splitter, rows = Splitter(0, groups=np.arange(600) // 3), np.arange(600)
    everywhere = splitter.blocks(rows, 40)
    for _, test in splitter.folds(rows, 4):
        assert (splitter.blocks(test, 40) == everywhere[test]).all()


@quick
@given(splitters(), st.integers(2, 6))
def test_any_two_rows_have_inner_folds(drawn, count):
    splitter, rows = drawn
    inner = splitter.inner(rows, count)
    assert bool(inner) == (len(rows) > 1)
    assert all(len(train) and len(test) and not {*train} & {*test} for train, test in inner)


def test_long_lived_groups_are_held_out_half_at_a_time_and_all_are_tested():
    rows = np.arange(1000)
    halves = Splitter(0, groups=rows % 10, times=rows // 10.0).holdout(rows)
    assert len(halves) == 2 and sorted(np.concatenate([test for _, test in halves])) == list(rows[800:])


def test_a_sample_of_a_panel_is_whole_series():
    times, series = np.divmod(np.arange(500 * 30), 500)
    sample = Splitter(0, times=times / 1, series=series).sample(np.arange(len(times)), 3010)
    assert np.unique(series[sample], return_counts=True)[1].tolist() == [30] * 100
