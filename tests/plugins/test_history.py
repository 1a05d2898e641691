import time
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from autofs.plugin import Context, Screen, UserError
from autofs.scoring.splits import Splitter
from autofs.storage import archive
from autofs_plugins.history.transformer import History

START = datetime(2024, 1, 1)
KINDS = {"day": "datetime", "shop": "category", "^price$": "number"}
CONTEXT = Context("regression", KINDS, target="sales", time="day")


def shops(seed=0, size=300, days=60):
    """Shuffled rows, with several at one time even within a shop, and missing cells."""
    random = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "day": [START + timedelta(days=int(day)) for day in random.integers(0, days, size)],
            "shop": random.choice(np.array(["a", "b", "c", None]), size).tolist(),
            "^price$": pl.Series(random.normal(size=size)).scatter([0, 1], None),
        }
    )
    return frame, random.normal(size=size)


def fit_all(frame, y, context=CONTEXT, **params):
    """A History that keeps every candidate, and its training columns."""
    cv = Splitter(0, times=frame["day"].dt.epoch("s").to_numpy()).inner(np.arange(frame.height), 2)
    history = History(cv=cv, context=context, **params)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Screen, "admit", lambda self, columns, limit: columns.columns)
        return history, history.fit_transform(frame, y)


@cache
def fitted(gap_days=0):
    return fit_all(*shops(), with_gap(gap_days))


def with_gap(days):
    return replace(CONTEXT, gap=days * 86_400.0)


def screened(columns, y, classes=()):
    """A History that chooses its features, on a table whose time is the number ``t``."""
    frame = pl.DataFrame(columns).cast({pl.Int64: pl.Float64})
    kinds = {column.name: "number" if column.dtype.is_numeric() else "category" for column in frame}
    context = Context("multiclass" if classes else "regression", kinds, classes=classes, time="t")
    cv = Splitter(0, times=frame["t"].to_numpy()).inner(np.arange(frame.height), 5)
    return History(cv=cv, context=context).fit(frame, y)


def reloaded(history):
    fresh = History()
    fresh.set_state(archive.unpack(archive.pack(history.get_state()), "The state"))
    return fresh


def later(seed, days=60):
    frame, y = shops(seed, 40, 8)
    return frame.with_columns(pl.col("day") + timedelta(days=days)), y


def same(left, right):
    assert_frame_equal(left, right, check_exact=True)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(1, 999), st.integers(0, 39), st.sampled_from([0, 2]))
def test_later_rows_and_targets_not_yet_known_never_change_a_row(seed, row, horizon):
    history = fitted(horizon)[0]
    frame, y = later(seed)
    now = frame["day"][row]
    # All rows from this time on are replaced, and all targets within the horizon, its own among them.
    kept = (frame["day"] < now).to_numpy() | (np.arange(40) == row)
    others, other_y = later(seed + 1, (now - START).days)
    changed = np.where((frame["day"] >= now - timedelta(days=horizon)).to_numpy(), 1e12, y)
    after = history.transform(pl.concat([frame.filter(kept), others]), np.append(changed[kept], other_y))
    same(after[int(kept[:row].sum())], history.transform(frame, y)[row])


def test_training_rows_do_not_depend_on_later_training_rows():
    (frame, y), before = shops(), fitted()[1]
    early = (frame["day"] <= START + timedelta(days=40)).to_numpy()
    other = frame.with_columns(
        pl.Series("^price$", np.where(early, frame.to_series(2), 99), nan_to_null=True)
    )
    after = fit_all(other, np.where(frame["day"] < START + timedelta(days=40), y, -50 * y))[1]
    assert before.width > 40 and before.columns == after.columns
    same(after.filter(early), before.filter(early))
    assert not after.equals(before)


def test_rows_at_one_time_see_only_strictly_earlier_ones():
    frame = pl.DataFrame({"day": [START + timedelta(days=60 + d) for d in (1, 0, 0, 1, 3, 4)], "shop": "z"})
    frame, y = frame.with_columns(pl.Series("^price$", np.arange(6.0))), np.array([10, 1, 3, 20, np.nan, 7])
    found = fitted()[0].transform(frame, y)
    assert found["sales_lag_1_by_shop"].to_list() == [2, None, None, 2, 15, 15]
    assert found["rows_count_3d_by_shop"].to_list() == [2, 0, 0, 2, 4, 3]
    assert (found["time_since_last_by_shop"] / 86_400).to_list() == [1, None, None, 1, 2, 1]
    assert fitted(2)[0].transform(frame, y)["sales_lag_1_by_shop"].to_list() == [None] * 4 + [2, 15]


def test_rows_that_come_again_count_once_with_or_without_targets():
    (frame, y), (history, trained) = shops(), fitted()
    same(history.transform(frame.reverse(), y[::-1]), trained.reverse())
    same(history.transform(frame.head(50)), trained.head(50))
    same(reloaded(history).transform(frame, y), trained)


def test_identical_rows_stay_several_and_a_late_target_is_taken():
    frame, y = shops()
    twins = pl.DataFrame({"day": START + timedelta(days=60), "shop": ["z"] * 3, "^price$": 1.0})
    context = replace(CONTEXT, unlabelled=twins.head(1))
    history = reloaded(fit_all(pl.concat([frame, twins.head(2)]), np.append(y, [1, 5]), context)[0])
    rows = pl.concat([twins, twins.head(1).with_columns(day=START + timedelta(days=61))])
    for targets, mean in (([5, np.nan, np.nan], 3), ([np.nan, 5, 1], 3), ([9, 5, 1], 5)):
        found = history.transform(rows, np.array([*targets, np.nan])).row(3, named=True)
        assert (found["sales_lag_1_by_shop"], found["rows_count_3d_by_shop"]) == (mean, 3)


def test_the_saved_state_is_only_the_tail_and_gives_the_same_features():
    frame, y = shops(size=3000, days=600)
    history = fit_all(frame, y, with_gap(2))[0]
    assert history.get_state()["known"].height < 600
    same(reloaded(history).transform(*later(1, 600)), history.transform(*later(1, 600)))


def test_rows_far_beyond_the_known_targets_get_a_warning(caplog):
    history = reloaded(fitted()[0])
    history.transform(*later(1))
    assert not caplog.records
    history.transform(later(1)[0])
    assert "no known target within 3d" in caplog.text and caplog.records[0].name == "autofs"


def test_names_that_look_like_patterns_are_only_names():
    (frame, y), names = shops(), {"shop": "*"}
    kinds = {names.get(name, name): kind for name, kind in KINDS.items()}
    frame = pl.DataFrame({names.get(column.name, column.name): column for column in frame})
    history, trained = fit_all(frame, y, replace(CONTEXT, kinds=kinds, target="^y$"))
    assert reloaded(history).transform(frame, y).rows() == trained.rows() == fitted()[1].rows()


def test_a_row_without_a_time_has_no_history():
    frame, y = later(1)
    found = fitted()[0].transform(frame.with_columns(frame["day"].scatter(0, None)), y)
    assert set(found.row(0)) == {None}


def test_a_passed_deadline_ends_the_candidates():
    assert fit_all(*shops(), replace(CONTEXT, deadline=time.monotonic()))[1].width == 1


def test_rows_too_few_to_split_give_no_features():
    history = History(cv=[], context=CONTEXT)
    assert history.fit_transform(*shops()).width == history.transform(*later(1)).width == 0


def test_an_hour_beside_a_date_is_an_entity_and_a_month_is_not():
    random, (day, hour) = np.random.default_rng(0), np.divmod(np.arange(600), 6)
    columns = {"day": [START + timedelta(days=int(d)) for d in day], "hour": hour / 1, "month": day // 30 / 1}
    context = replace(CONTEXT, kinds={"day": "datetime", "hour": "number", "month": "number"})
    names = fit_all(pl.DataFrame(columns), hour + random.normal(size=600), context)[1].columns
    assert "sales_lag_1_by_hour" in names and "sales_lag_1_by_month" not in names


def test_the_entity_is_found_among_whole_numbers():
    random = np.random.default_rng(0)
    day, store = np.divmod(np.arange(1200), 12)
    y = random.normal(size=(100, 12)).cumsum(axis=0).ravel()
    X = {"t": day, "store": store, "colour": random.choice(["red", "blue"], 1200)}
    assert "target_lag_1_by_store" in screened(X, y).names_


def test_a_period_is_found_in_a_time_of_plain_numbers():
    random, step = np.random.default_rng(0), np.arange(1000)
    y = random.normal(size=37)[step % 37] + 0.1 * random.normal(size=1000)
    assert {"target_18.5_ago", "target_mean_4x18.5"} & {*screened({"t": step / 2}, y).names_}


def test_classes_are_read_by_their_labels():
    moves = np.random.default_rng(0).choice([1, 2], 600, p=[0.97, 0.03])
    history = screened({"t": np.arange(600)}, moves.cumsum() % 3, ("x", "y", "z"))
    first, second = (history.transform(pl.DataFrame({"t": [600.0, 601]}), [code, np.nan]) for code in (0, 1))
    assert first.row(0) == second.row(0) and first.row(1) != second.row(1)


def test_an_unknown_entity_is_named():
    with pytest.raises(UserError, match="'shpo' is not among"):
        fit_all(*shops(), entity="shpo")


def test_what_is_constant_within_a_series_gets_no_lag():
    frame, y = shops()
    size = frame["shop"].replace_strict({"a": 1.0, "b": 2.0, "c": 4.0}, default=8.0)
    context = replace(CONTEXT, kinds={**KINDS, "size": "number"})
    names = fit_all(frame.with_columns(size=size), y, context, entity="shop")[1].columns
    assert any(name.startswith("^price$_") for name in names)
    assert not any(name.startswith("size_") for name in names)
