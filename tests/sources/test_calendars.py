"""Steps follow the rows' own calendar and zone, and a day ends on the labels' clock."""

import os
import time
import warnings
from datetime import date, datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autofs import AutoFS, UserError
from benchmarks.assembling import assemble_sourced, saved_and_loaded
from benchmarks.engines import largest_difference, load_into_postgres

ZONES = [None, "Europe/Berlin", "America/Los_Angeles", "Australia/Sydney", "Asia/Kolkata"]


def times(start, count, every, zone=None):
    first = pl.Series([start]).dt.replace_time_zone(zone, non_existent="null").fill_null(strategy="forward")
    size, unit = int(every.rstrip("hdwmoq")), every.lstrip("0123456789")
    offsets = pl.Series([f"{size * step}{unit}" for step in range(count)])
    return pl.select(t=pl.lit(first).first().dt.offset_by(offsets)).to_series()


def days_where(test, start, count, zone):
    days = times(start, 32 * count, "1d", zone)
    return days.to_frame().filter(test(pl.col("t").dt)).to_series().head(count)


CALENDARS = {
    "hours": lambda start, count, zone: times(start, count, "1h", zone),
    "days": lambda start, count, zone: times(start, count, "1d", zone),
    "weeks": lambda start, count, zone: times(start, count, "1w", zone),
    "quarters": lambda start, count, zone: times(start.replace(day=1), count, "3mo", zone),
    "working days": lambda *rest: days_where(lambda t: t.weekday() <= 5, *rest),
    "Sunday to Thursday": lambda *rest: days_where(lambda t: ~t.weekday().is_in([5, 6]), *rest),
    "half months": lambda *rest: days_where(lambda t: t.day().is_in([1, 15]), *rest),
    "the 15th and the last": lambda *rest: days_where(
        lambda t: (t.day() == 15) | (t.day() == t.days_in_month()), *rest
    ),
    "month ends": lambda *rest: days_where(lambda t: t.day() == t.days_in_month(), *rest),
    "second Tuesdays": lambda *rest: days_where(
        lambda t: (t.weekday() == 2) & t.day().is_between(8, 14), *rest
    ),
    "office hours": lambda start, count, zone: (
        (hours := times(start, 6 * count, "1h", zone))
        .filter(hours.dt.hour().is_between(9, 16) & (hours.dt.weekday() <= 5))
        .head(count)
    ),
}
FORMULAS = [
    "lag(y, 3)",
    "recent_mean(y, 4)",
    "seasonal_mean(y, 2, 2)",
    "steps_ahead(t)",
    "count(past, last 30d)",
]


def forecaster(rows, horizon=3, formulas=FORMULAS, **data):
    named = {f"f{i}": text for i, text in enumerate(formulas)}
    parts = assemble_sourced(rows, named, target="y", task="regression", time="t", horizon=horizon, **data)
    return saved_and_loaded(parts)._parts


def series(moments):
    return pl.DataFrame({"t": moments, "y": np.arange(len(moments)) / 1})


def next_times(moments, horizon, **data):
    return forecaster(series(moments), horizon, ["lag(y, 3)"], **data).sources.future_rows(print)["t"]


@settings(max_examples=80)
@given(st.sampled_from(list(CALENDARS)), st.sampled_from(ZONES), st.integers(0, 800), st.integers(1, 6))
def test_a_forecast_continues_the_rows_own_sequence_and_reads_nothing_later(calendar, zone, day, horizon):
    count = 240 if calendar == "office hours" else 60
    rows = series(CALENDARS[calendar](datetime(2019, 1, 1) + timedelta(days=day), count + horizon, zone))
    parts, new = forecaster(rows.head(count), horizon), rows.tail(horizon)
    found = parts.sources.future_rows(print)["t"]
    assert (found.dtype, found.to_list()) == (new["t"].dtype, new["t"].to_list())
    # With its targets, the same table is forecast a horizon ahead. The last of them is then read by no row.
    assert parts.features(new.drop("y"))["f0"][0] == new["y"][0] - 3
    assert parts.features(new).equals(parts.features(new.with_columns(y=new["y"].scatter(horizon - 1, 1e9))))


@pytest.mark.parametrize("calendar", CALENDARS)
def test_every_engine_counts_the_same_steps(engine, calendar):
    rows = series(CALENDARS[calendar](datetime(2024, 3, 24), 243, "Europe/Berlin")).head(
        243 if "hours" in calendar else 63
    )
    parts = forecaster(rows.head(-3), formulas=[*FORMULAS, "lag(y, 24)", "earlier_mean(y, 2, 24)"])
    rows = rows.with_columns(y=pl.when(pl.col("y") < rows.height - 3).then("y"))
    assert largest_difference(engine.run(parts, rows), parts.features(rows)) < 1e-12


@settings(max_examples=25)
@given(st.sampled_from(ZONES[1:]), st.integers(0, 23), st.sampled_from(["date", "midnight", "utc midnight"]))
def test_no_feature_changes_with_the_events_of_a_day_that_has_not_ended(zone, hour, spelling):
    midnights = times(datetime(2024, 3, 1), 60, "1d", zone)
    labels = pl.DataFrame({"k": 1, "t": midnights.dt.offset_by(f"{hour}h")})
    labels = labels.filter(labels["t"].dt.date() == midnights.dt.date())
    day = {
        "date": midnights.dt.date(),
        "midnight": midnights,
        "utc midnight": midnights.dt.convert_time_zone("UTC"),
    }
    totals = pl.DataFrame({"k": 1, "day": day[spelling], "number": midnights.dt.ordinal_day() / 1})
    related = {"totals": {"path": totals, "keys": "k", "time": "day", "kinds": {"number": "number"}}}
    parts = assemble_sourced(labels, ["max(totals.number)"], time="t", related=related, kinds={"k": "number"})
    assert (
        labels["t"].dt.ordinal_day() - parts.features(labels).to_series()
    ).drop_nulls().unique().to_list() == [1]


def test_every_engine_ends_a_day_on_the_labels_clock(engine):
    labels = pl.DataFrame({"k": 1, "t": times(datetime(2024, 3, 1, 18), 30, "1d", "America/Los_Angeles")})
    totals = pl.DataFrame({"k": 1, "day": labels["t"].dt.date(), "number": np.arange(30.0)})
    related = {"totals": {"path": totals, "keys": "k", "time": "day", "kinds": {"number": "number"}}}
    parts = assemble_sourced(
        labels, {"x": "max(totals.number)"}, time="t", related=related, kinds={"k": "number"}
    )
    assert engine.run(parts, labels, {"totals": totals})["x"].to_list() == [None, *range(29)]


def test_clocks_that_cannot_be_matched_are_refused_until_a_zone_is_named():
    labels = pl.DataFrame({"k": 1, "t": times(datetime(2024, 1, 1, 18), 30, "1d", "America/Los_Angeles")})
    events = pl.DataFrame({"k": 1, "at": times(datetime(2024, 1, 1, 19, 30), 30, "1d")})
    data = {
        "time": "t",
        "related": {"e": {"path": events, "keys": "k", "time": "at"}},
        "kinds": {"k": "number"},
    }
    with pytest.raises(UserError, match=r"data\.zone"):
        assemble_sourced(labels, ["count(e)"], **data)
    parts = assemble_sourced(labels, ["count(e)"], zone="America/Los_Angeles", **data)
    assert parts.features(labels).to_series().to_list() == [*range(30)]


@pytest.mark.parametrize(
    ("kind", "machine"), [("duckdb", "UTC"), ("duckdb", "Asia/Tokyo"), ("postgres", "Asia/Tokyo")]
)
def test_local_midnights_in_a_database_are_whole_days_on_any_machine(
    kind, machine, request, tmp_path, monkeypatch
):
    midnights = times(datetime(2024, 3, 1), 60, "1d", "America/Los_Angeles")
    totals = pl.DataFrame({"k": 1, "day": midnights, "number": np.arange(60.0)})
    labels = pl.DataFrame({"k": 1, "t": midnights.dt.offset_by("18h")})
    if kind == "duckdb":
        with duckdb.connect(address := str(tmp_path / "shop.duckdb")) as connection:
            connection.from_arrow(totals.to_arrow()).create("totals")
    else:
        load_into_postgres(connection := request.getfixturevalue("postgres"), totals, "totals")
        address = f"postgresql://autofs@/postgres?host={connection.info.host}"
    request.addfinalizer(time.tzset)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "TZ", machine)
        time.tzset()
        related = {"totals": {"table": "totals", "keys": "k", "time": "day", "kinds": {"number": "number"}}}
        data = {"time": "t", "database": address, "related": related, "kinds": {"k": "number"}}
        found = assemble_sourced(labels, ["max(totals.number)"], **data).features(labels)
    assert found.to_series().to_list() == [None, *range(59)]


def test_local_days_keep_their_zone_and_their_holidays_across_a_change_of_clocks():
    rows = series(times(datetime(2024, 1, 1), 88, "1d", "Europe/Berlin"))
    parts = forecaster(rows, 5, ["days_to_holiday(t)"], country="DE")
    future = parts.sources.future_rows(print)
    assert future["t"].equals(times(datetime(2024, 3, 29), 5, "1d", "Europe/Berlin"))
    # Good Friday and Easter Monday.
    assert parts.features(future)["f0"].to_list()[:4] == [0, 2, 1, 0]


def test_a_peak_at_eight_stays_at_eight_across_a_change_of_clocks():
    hours = times(datetime(2024, 3, 3), 24 * 28, "1h", "Europe/Berlin")
    rows = pl.DataFrame(
        {
            "t": hours,
            "y": 10 + 50.0 * (hours.dt.hour() == 8) + np.random.default_rng(0).normal(size=len(hours)),
        }
    )
    found = AutoFS(time="t", horizon=24, trials=2, jobs=0).fit(rows, "y").forecast()
    assert found["t"][found["prediction"].arg_max()].hour == 8


@pytest.mark.parametrize(
    ("moments", "following", "data"),
    [
        (np.busday_offset("2024-01-01", np.arange(60)), [date(2024, 3, 25)], {}),
        (
            [date(2020 + m // 12, m % 12 + 1, d) for m in range(36) for d in (1, 15)],
            [date(2023, 1, 1), date(2023, 1, 15)],
            {},
        ),
        ([202000 + week for week in range(1, 54)], [202101, 202102], {}),
        ([202000 + week for week in range(1, 53)], [202053, 202101], {"formats": {"t": "%G%V"}}),
        ([f"2020-W{week:02}" for week in range(1, 54)], ["2021-W01"], {"formats": {"t": "%G-W%V"}}),
        ([year * 100 + month for year in (2021, 2022, 2023) for month in range(1, 13)], [202401, 202402], {}),
        ([f"{year}Q{part}" for year in range(2015, 2024) for part in range(1, 5)], ["2024Q1"], {}),
    ],
)
def test_times_go_on_and_come_back_as_they_were_given(moments, following, data):
    assert next_times(moments, len(following), **data).to_list() == following


@pytest.mark.parametrize(
    "codes",
    [[202000 + n for n in range(1, 54)], [f"{y}Q{q}" for y in range(2015, 2024) for q in (1, 2, 3, 4)]],
)
def test_codes_of_periods_are_read_in_sql(engine, codes):
    if engine.name in ("duckdb", "postgres"):
        parts = forecaster(rows := series(codes))
        assert largest_difference(engine.run(parts, rows), parts.features(rows)) < 1e-12


def test_a_row_dated_far_from_the_others_is_named_in_the_table_and_in_the_history():
    rows = series(times(datetime(2019, 1, 1), 2000, "1d"))
    wrong = rows.with_columns(rows["t"].clone().scatter(1999, datetime(2204, 6, 22)))
    with pytest.raises(UserError, match="2204-06-22"):
        forecaster(wrong)
    with pytest.raises(UserError, match="2204-06-22"):
        forecaster(rows.head(1990)).with_history(wrong.tail(10))


@pytest.mark.parametrize(
    ("country", "year", "message"),
    [("GB", 2020, "GB-ENG"), ("CH", 2020, "CH-ZH"), ("UA", 2022, "2023"), ("DE", 1980, "1980")],
)
def test_holidays_that_the_library_lacks_are_refused_by_region_or_year(country, year, message):
    with pytest.raises(UserError, match=message):
        forecaster(series(times(datetime(year, 1, 1), 700, "1d")), country=country)


def test_a_countrys_holidays_come_without_the_librarys_warnings():
    with warnings.catch_warnings(action="error"):
        parts = forecaster(
            series(times(datetime(2020, 1, 1), 700, "1d")), 3, ["days_to_holiday(t)"], country="IN"
        )
    assert parts.features(pl.DataFrame({"t": [datetime(2021, 1, 25)]})).item() == 1
