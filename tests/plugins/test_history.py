from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from autofs.fitting.fold_context import FoldContext, JobLog, StepError
from autofs.fitting.plans import Step
from autofs.fitting.representing import represent
from autofs.fitting.saving import saved_pipeline
from autofs.fitting.stages import assemble
from autofs.plugin import Screen
from autofs.problem.reading import dataset_of
from autofs.problem.setup import plain_problem
from autofs.recipe.loading import make_recipe
from benchmarks.assembling import saved_and_loaded

START = datetime(2024, 1, 1)


def shops(seed=0, size=300, days=60):
    """Shuffled rows, with several at one time even within a shop, and missing cells."""
    random = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "day": [START + timedelta(days=int(day)) for day in random.integers(0, days, size)],
            "shop": random.choice(np.array(["a", "b", "c", None]), size).tolist(),
            "price": pl.Series(random.normal(size=size)).scatter([0, 1], None),
        }
    )
    return frame, random.normal(size=size)


class Fit:
    """History on all of a table: its ``trained`` columns, and its pipeline after saving and loading."""

    def __init__(self, frame, y, keeps_all=True, params=None, seconds=None, **data):
        self.target = data.setdefault("target", "sales")
        recipe = make_recipe({"data": {"time": "day", **data}})
        rows = frame.hstack([pl.Series(self.target, y, nan_to_null=True)])
        dataset = dataset_of(recipe, rows)
        split = (dataset.rows, dataset.rows[:0])
        fold = FoldContext(
            plain_problem(recipe, dataset, {"all": split, "holdout": split}), "all", 1, 2 if keeps_all else 5
        )
        with pytest.MonkeyPatch.context() as patch:
            if keeps_all:
                patch.setattr(Screen, "admit", lambda self, columns, limit: columns.columns)
            made = represent(fold, Step("history", "history", params or {}), JobLog(seconds or {}))
        offered, self.trained = assemble(fold, [made]), made.train
        parts = saved_pipeline(fold, [made], offered, (*offered.features,), None)
        self.parts = saved_and_loaded(parts)._parts

    def transform(self, frame, y=None):
        known = [] if y is None else [pl.Series(self.target, y, nan_to_null=True)]
        features = self.parts.features(frame.hstack(known))
        return pl.DataFrame([features.get_column(name) for name in self.trained.columns])


def fit_all(frame, y, **options):
    """A history that keeps every candidate, and its training columns."""
    return (fit := Fit(frame, y, **options)), fit.trained


@cache
def fitted(gap_days=0):
    return fit_all(*shops(), gap=f"{gap_days}d")


def screened(columns, y):
    """A history that chooses its features, on a table whose time is the number ``t``."""
    return Fit(pl.DataFrame(columns), y, keeps_all=False, target="target", time="t")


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
    other = frame.with_columns(pl.Series("price", np.where(early, frame.to_series(2), 99), nan_to_null=True))
    after = fit_all(other, np.where(frame["day"] < START + timedelta(days=40), y, -50 * y))[1]
    assert before.width > 40 and before.columns == after.columns
    same(after.filter(early), before.filter(early))
    assert not after.equals(before)


def test_rows_at_one_time_see_only_strictly_earlier_ones():
    frame = pl.DataFrame({"day": [START + timedelta(days=60 + d) for d in (1, 0, 0, 1, 3, 4)], "shop": "z"})
    frame, y = frame.with_columns(pl.Series("price", np.arange(6.0))), np.array([10, 1, 3, 20, np.nan, 7])
    found = fitted()[0].transform(frame, y)
    assert found["sales_lag_1_by_shop"].to_list() == [2, None, None, 2, 15, 15]
    assert found["rows_count_3d_by_shop"].to_list() == [2, 0, 0, 2, 4, 3]
    assert found["time_since_last_by_shop"].to_list() == [1, None, None, 1, 2, 1]
    assert fitted(2)[0].transform(frame, y)["sales_lag_1_by_shop"].to_list() == [None] * 4 + [2, 15]


def test_rows_that_come_again_count_once_with_or_without_targets():
    (frame, y), (history, trained) = shops(), fitted()
    same(history.transform(frame.reverse(), y[::-1]), trained.reverse())
    assert history.transform(frame)["rows_count_3d_by_shop"].equals(trained["rows_count_3d_by_shop"])
    same(history.transform(frame, y), trained)


def test_identical_rows_stay_several_and_a_late_target_is_taken():
    frame, y = shops()
    twins = pl.DataFrame({"day": START + timedelta(days=60), "shop": ["z"] * 3, "price": 1.0})
    history = Fit(pl.concat([frame, twins]), np.append(y, [1, 5, np.nan]))
    rows = pl.concat([twins, twins.head(1).with_columns(day=START + timedelta(days=61))])
    for targets, mean in (([5, np.nan, np.nan], 3), ([np.nan, 5, 1], 3), ([9, 5, 1], 5)):
        found = history.transform(rows, np.array([*targets, np.nan])).row(3, named=True)
        assert (found["sales_lag_1_by_shop"], found["rows_count_3d_by_shop"]) == (mean, 3)


def test_the_saved_state_is_only_the_tail_and_gives_the_same_features():
    (frame, y), (new, new_y) = shops(size=3000, days=600), later(1, 600)
    history = Fit(frame, y, gap="2d")
    assert history.parts.sources.past.frame.height < 600
    whole = history.transform(pl.concat([frame, new]), np.append(y, new_y)).tail(new.height)
    assert_frame_equal(history.transform(new, new_y), whole, rel_tol=1e-12)


def test_rows_far_beyond_the_known_targets_get_a_warning(caplog):
    history = fitted()[0]
    history.transform(*later(1))
    assert not caplog.records
    history.transform(later(1)[0])
    assert "no known target within 3d" in caplog.text and caplog.records[0].name == "autofs"


def test_names_that_look_like_patterns_are_only_names():
    (frame, y), names = shops(), {"shop": "*"}
    frame = pl.DataFrame({names.get(column.name, column.name): column for column in frame})
    history, trained = fit_all(frame, y, target="y")
    assert history.transform(frame, y).rows() == trained.rows() == fitted()[1].rows()


def test_a_row_without_a_time_has_no_history():
    frame, y = later(1)
    found = fitted()[0].transform(frame.with_columns(frame["day"].scatter(0, None)), y)
    assert set(found.row(0)) == {None}


def test_a_passed_deadline_ends_the_candidates(monkeypatch):
    monkeypatch.setattr("autofs_plugins.history.transformer._AT_ONCE", 10)
    assert fit_all(*shops(), seconds={"history": 0})[1].width == 10 < fitted()[1].width


def test_an_hour_beside_a_date_is_an_entity_and_a_month_is_not():
    random, (day, hour) = np.random.default_rng(0), np.divmod(np.arange(600), 6)
    columns = {"day": [START + timedelta(days=int(d)) for d in day], "hour": hour / 1, "month": day // 30 / 1}
    names = fit_all(pl.DataFrame(columns), hour + random.normal(size=600))[1].columns
    assert "sales_lag_1_by_hour" in names and "sales_lag_1_by_month" not in names


def test_the_entity_is_found_among_whole_numbers():
    random = np.random.default_rng(0)
    day, store = np.divmod(np.arange(1200), 12)
    y = random.normal(size=(100, 12)).cumsum(axis=0).ravel()
    X = {"t": day, "store": store, "colour": random.choice(["red", "blue"], 1200)}
    assert "target_lag_1_by_store" in screened(X, y).trained.columns


def test_a_period_is_found_in_a_time_of_plain_numbers():
    random, step = np.random.default_rng(0), np.arange(1000)
    y = random.normal(size=37)[step % 37] + 0.1 * random.normal(size=1000)
    assert {"target_18.5_ago", "target_mean_4x18.5"} & {*screened({"t": step / 2}, y).trained.columns}


def test_classes_are_read_by_their_labels():
    moves = np.random.default_rng(0).choice([1, 2], 600, p=[0.97, 0.03])
    history = screened({"t": np.arange(600)}, np.array(["x", "y", "z"])[moves.cumsum() % 3])
    first, second = (history.transform(pl.DataFrame({"t": [600.0, 601]}), [label, None]) for label in "xy")
    assert first.row(0) == second.row(0) and first.row(1) != second.row(1)


def test_an_unknown_entity_is_named():
    with pytest.raises(StepError, match="'shpo' is not among"):
        fit_all(*shops(), params={"entity": "shpo"})


def test_what_is_constant_within_a_series_gets_no_lag():
    frame, y = shops()
    size = frame["shop"].replace_strict({"a": 1.0, "b": 2.0, "c": 4.0}, default=8.0)
    names = fit_all(frame.with_columns(size=size), y, params={"entity": "shop"})[1].columns
    assert any(name.startswith("price_") for name in names)
    assert not any(name.startswith("size_") for name in names)
