import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from autofs.table.copies import find_copies
from autofs.table.series import find_series


@settings(max_examples=15)
@given(st.integers(0, 99), st.sampled_from([None, 7, 10**9]), st.integers(30, 300))
def test_copies_share_a_group_whatever_one_further_column_holds(seed, levels, copied):
    random = np.random.default_rng(seed)
    source = random.permutation(np.append(np.arange(300), np.arange(copied)))
    *x, y = random.normal(size=(5, 300))[:, source]
    further = [] if levels is None else [pl.Series("other", random.integers(0, levels, len(y)).astype(str))]
    groups, notice = find_copies([*map(pl.Series, x), *further], y)
    assert pl.DataFrame({"found": groups, "true": source}).n_unique() == len(set(groups)) == 300
    assert ("'other'" in notice.message) == bool(further)


def test_rows_that_are_alike_by_chance_or_differ_in_their_target_are_no_copies():
    random = np.random.default_rng(0)
    few = random.integers(0, 3, (4, 900)) / 1
    assert find_copies([*map(pl.Series, few)], few[0]) is None
    people = random.normal(size=(4, 300)).repeat(3, axis=1)
    assert find_copies([*map(pl.Series, people)], random.integers(0, 2, 900) / 1) is None


def test_a_panels_series_are_told_from_a_number_that_repeats():
    random, (times, shop) = np.random.default_rng(0), np.divmod(np.arange(60_000), 3000)
    frame = pl.DataFrame({"stock": random.integers(0, 500, 60_000), "region": shop % 50})
    assert (find_series(frame, times / 1, 40) == 1 + shop % 50).all()
    assert find_series(frame.select("stock"), times / 1, 40) is None


def test_series_are_found_when_one_time_has_more_rows_than_are_read():
    times, customer = np.divmod(np.arange(4 * 210_000), 210_000)
    assert (find_series(pl.DataFrame({"customer": customer}), times / 1, 40) == 1 + customer).all()
