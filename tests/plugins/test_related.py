from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from autofs.pipeline import archive
from autofs.plugin import Context, Related, UserError
from autofs_plugins.related.transformer import RelatedTables

KINDS = {"customer": "category", "at": "datetime", "amount": "number", "way": "category"}


def days(*numbers):
    return [datetime(2024, 1, 1) + timedelta(days=int(number)) for number in numbers]


def payments(seed, size=200, first=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "customer": random.choice(list("abcd"), size),
            "at": days(*random.integers(first, 40, size)),
            "amount": random.normal(size=size),
            "way": random.choice(["card", "cash"], size),
        }
    )


def fit_all(rows, table, time="when"):
    """With no target there is no screening, so every candidate is kept."""
    related = RelatedTables(600, cv=[], context=Context("clustering", time=time, related={"paid": table}))
    return related, related.fit_transform(rows)


def timed(events):
    return Related(events, KINDS, {"who": "customer"}, "at")


def reloaded(related):
    fresh = RelatedTables()
    fresh.set_state(archive.unpack(archive.pack(related.get_state()), "The state"))
    return fresh


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(1, 39))
def test_events_and_rows_from_a_rows_time_on_never_change_it(seed, day):
    events, rows = payments(seed), pl.DataFrame({"who": list("abcd"), "when": days(*[day] * 4)})
    changed = pl.concat([payments(seed + 1, 150, day), events.filter(pl.col("at") < days(day)[0]).reverse()])
    more = pl.concat([rows, pl.DataFrame({"who": ["a"], "when": days(day + 1)})])
    before, after = fit_all(rows, timed(events))[1], fit_all(more, timed(changed))[1].head(4)
    shared = [name for name in before.columns if name in after.columns]
    assert len(shared) > 25
    assert_frame_equal(after[shared], before[shared], check_exact=True)


def test_an_event_at_exactly_the_cutoff_is_left_out():
    events = pl.DataFrame({"customer": "z", "at": days(1, 2, 3), "amount": [1.0, 2, 4], "way": list("xyz")})
    rows = pl.DataFrame({"who": ["z", "z", "z", "new", None], "when": days(3, 1, 5, 3, 3)})
    found = fit_all(rows, timed(pl.concat([payments(0), events])))[1]
    assert found["paid_amount_latest"].to_list() == [2, None, 4, None, None]
    assert found["paid_way_latest"].to_list() == ["y", None, "z", None, None]
    assert found["paid_amount_sum_3d"].to_list() == [3, 0, 6, 0, None]
    assert found["paid_rows_count_so_far"].to_list() == [2, 0, 3, 0, None]


def test_a_table_without_a_time_is_looked_up_by_all_its_keys_or_aggregated():
    frame = pl.DataFrame({"a": list("xxy"), "*": [1.0, 2, 1], "size": [5.0, 7, 9], "since": days(0, 1, 2)})
    kinds = {"a": "category", "*": "number", "size": "number", "since": "datetime"}
    rows = pl.DataFrame({"a": list("xyy"), "b": [2.0, 1, 2], "when": days(3, 3, 3)})
    found = fit_all(rows, Related(frame, kinds, {"a": "a", "b": "*"}))[1]
    assert found["paid_size"].to_list() == [7, 9, None]
    assert found["paid_since_age"].to_list() == [2 * 86_400, 86_400, None]
    assert fit_all(rows, Related(frame, kinds, {"a": "a"}), None)[1]["paid_size_mean"].to_list() == [6, 9, 9]


def test_a_saved_one_gives_the_same_and_warns_of_rows_beyond_its_events(caplog):
    rows = pl.DataFrame({"who": list("abcd"), "when": days(5, 20, 39, 40)})
    related, trained = fit_all(rows, timed(payments(0)))
    saved = reloaded(related)
    assert_frame_equal(saved.transform(rows), trained, check_exact=True)
    assert_frame_equal(saved.transform(rows[1]), trained[1], check_exact=True)
    assert not caplog.records
    saved.transform(rows.with_columns(pl.col("when") + timedelta(days=100)))
    assert "4 of 4 rows have no stored event of 'paid'" in caplog.text


def test_only_the_column_that_helps_is_admitted_and_stored():
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"id": np.arange(800.0), **{name: random.normal(size=800) for name in "abc"}})
    table = Related(frame, dict.fromkeys(frame.columns, "number"), {"id": "id"})
    context = Context("regression", {"id": "number"}, related={"t": table})
    related = RelatedTables(context=context).fit(frame[["id"]], frame["b"].to_numpy())
    assert related.formulas_ == ["b in t, for the same id"]
    assert related.get_state()["joins"][0]["frame"].columns == ["id", "b"]


def test_keys_that_match_nothing_get_a_warning_and_a_time_needs_a_time():
    rows, heard = pl.DataFrame({"who": ["A"], "when": days(3)}), []
    context = Context("clustering", time="when", related={"paid": timed(payments(0))}, warn=heard.append)
    RelatedTables(cv=[], context=context).fit(rows)
    assert heard == ["No row finds its who in 'paid'. Check the keys."]
    with pytest.raises(UserError, match=r"data\.time"):
        RelatedTables(cv=[], context=replace(context, time=None)).fit(rows)
