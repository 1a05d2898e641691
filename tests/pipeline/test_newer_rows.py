"""One row of a database or a forecast, and newer events in a loaded pipeline."""

import pickle
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import shop_database
from polars.testing import assert_frame_equal

import autofs
from benchmarks.assembling import assemble_related, assemble_sourced, saved_and_loaded

TABLES = shop_database.shop()
ROWS = TABLES["labels"].drop("y")
FORMULAS = [
    "count(Orders, last 30d) / (count(Orders) + 1)",
    "sum(lines.n * products.price where lines.n > 1, last 5)",
    "time_since_last(Orders)",
    "max(sum(lines.n))",
    "customers.town",
]


def pipeline_of(tables):
    related = shop_database.with_paths(tables, shop_database.RELATED | {"customers": {"keys": ["customer"]}})
    return saved_and_loaded(assemble_related(ROWS, FORMULAS, time="t", related=related))


def test_one_row_gets_what_it_gets_in_a_batch_whether_its_key_is_known_new_or_missing():
    pipeline = pipeline_of(TABLES)
    rows = pl.concat([ROWS[::40], ROWS[:2].with_columns(customer=pl.Series([9999, None]))])
    assert [pipeline.transform(row) for row in rows.to_dicts()] == pipeline.transform(rows).to_dicts()


def test_newer_events_are_added_without_the_history_and_are_saved(tmp_path):
    is_old = pl.col("placed") < shop_database.START + timedelta(days=150)
    moved = TABLES["customers"][:5].with_columns(town=pl.lit("Rye"))
    before = pipeline_of(TABLES | {"Orders": TABLES["Orders"].filter(is_old)})
    earlier = before.transform(ROWS)
    after = before.updated(related={"Orders": TABLES["Orders"].filter(~is_old), "customers": moved})
    whole = pipeline_of(TABLES | {"customers": pl.concat([moved, TABLES["customers"][5:]])}).transform(ROWS)
    after.save(tmp_path / "pipeline.autofs")
    for pipeline in (after, autofs.load(tmp_path), pickle.loads(pickle.dumps(after))):
        assert_frame_equal(pipeline.transform(ROWS), whole)
    assert after.transform(ROWS.row(-1, named=True)) == whole.row(-1, named=True)
    assert not earlier.equals(whole) and before.transform(ROWS).equals(earlier)


@pytest.mark.parametrize("seed", range(3))
def test_one_row_after_each_of_several_updates_is_that_of_the_whole_table(seed):
    """Events come late, at the time of stored ones, and for new keys."""
    random = np.random.default_rng(seed)
    events = pl.DataFrame(
        {
            "customer": np.append(random.integers(0, 4, 45), [4, 0, 4]),
            "t": random.integers(0, 12, 48),
            "amount": random.normal(size=48),
            "kind": random.choice([*"abc"], 48),
        }
    )
    formulas = [
        "sum(e.amount, last 6 units)",
        "latest(e.kind)",
        "sum(e.amount * age(e))",
        "count(e)",
        "count(o)",
    ]
    rows = pl.DataFrame({"customer": [*range(6)] * 5, "t": np.repeat([3, 6, 9, 11, 12], 6)})

    def pipeline_with(known):
        related = {
            name: {"path": one, "keys": "customer", "time": "t"}
            for name, one in (("e", known), ("o", events[:30]))
        }
        return saved_and_loaded(assemble_related(rows, formulas, time="t", related=related))

    pipeline = pipeline_with(events[:30])
    for end in (36, 42, 48):
        pipeline = pipeline.updated(related={"e": events[end - 6 : end]})
        whole = pipeline_with(events[:end]).transform(rows).to_dicts()
        assert (
            [pipeline.transform(row) for row in rows.to_dicts()]
            == whole
            == pipeline.transform(rows).to_dicts()
        )


def test_newer_targets_move_a_forecasts_origin():
    rows = pl.DataFrame({"t": np.arange(30), "y": np.arange(30.0) ** 2})
    formulas = {"shift": "shift_by(last_mean(y, 1))", "before": "relative(lag(y, 3))"}
    pipeline = saved_and_loaded(assemble_sourced(rows[:25], formulas, target="y", time="t", horizon=2))
    with pytest.raises(autofs.UserError, match="past the horizon"):
        pipeline.transform({"t": 31})
    assert pipeline.updated(history=rows[25:]).transform({"t": 31}) == {
        "shift": 29**2,
        "before": 28**2 - 29**2,
    }


def test_a_keys_second_event_is_added_to_its_first_and_times_of_another_kind_are_refused(caplog):
    days = pl.date_range(date(2024, 1, 1), date(2024, 1, 30), eager=True)
    events = pl.DataFrame({"customer": range(30), "day": days})
    related = {"quits": {"path": events, "keys": "customer", "time": "day"}}
    pipeline = saved_and_loaded(assemble_related(ROWS, ["count(quits)"], time="t", related=related))
    again, row = events[:1].with_columns(day=date(2024, 2, 1)), {"customer": 0, "t": "2024-02-03"}
    assert pipeline.updated(related={"quits": again}).transform(row) == {"f0": 2}
    assert pipeline.updated(related={"quits": events[:0]}).transform(row) == {"f0": 1} and not caplog.records
    with pytest.raises(autofs.UserError, match="of another kind"):
        pipeline.updated(related={"quits": again.with_columns(day=datetime(2024, 2, 1, 14))})
