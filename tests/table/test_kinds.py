from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from autofs.errors import UserError
from autofs.table.frames import to_frame
from autofs.table.kinds.description import describe
from autofs.table.kinds.type_table import type_table

NOON = datetime(2024, 1, 31, 12)


def typed(cells, name="x", **settings):
    table = type_table(to_frame({name: cells}), **settings)
    return table.schema.kinds[name], table.frame[name].to_list()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1,234", "1.234,5", "1 000"], [1.5, 1.234, 1234.5, 1000]),
        (["1,234.5", "1,234", "12,34,567", "1'000.5"], [1234.5, 1234, 1234567, 1000.5]),
        (["$5", "-$1,000.25", "($3)"], [5, -1000.25, -3]),
        (["12,5 %", "3%"], [12.5, 3]),
        (["−2", "3-", "１２", " 1e3 "], [-2, -3, 12, 1000]),
        (["1", "n/a", "-", "#DIV/0!", "None", "inf", " ", "2"], [1, *[None] * 6, 2]),
        (["18.30.00", "06.00.00"], [18.5, 6]),
        (["6:30 PM", "12:00 AM"], [18.5, 0]),
        ([0, 1], [0, 1]),
    ],
)
def test_numbers_in_their_spellings(cells, values):
    assert typed(cells) == ("number", values)


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31T12:00:00Z",
        "2024-01-31 17:30:00+05:30",
        "2024-01-31T07:00:00.000-0500",
        "31/01/2024 12:00",
        "1/31/24 12:00 PM",
        "31.01.2024 12.00.00",
        "2024/01/31 12:00",
        "Jan 31st, 2024 7:00 am EST",
        "Wed, 31 Jan 2024 12:00:00 GMT",
        "31-JAN-24 12:00",
        "20240131T120000",
    ],
)
def test_dates_in_their_spellings(cell):
    assert typed([cell, "NA"]) == ("datetime", [NOON, None])


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["Yes", "NO", "yes", None], "boolean"),
        ("x", ["yes", "no", "unknown"], "category"),
        ("x", ["F", "N", "F"], "category"),
        ("x", ["01234", "99501", "01234"], "category"),
        ("x", ["1", "2", "3+"] * 10, "category"),
        ("x", ["1.2.10", "1.3.11"], "category"),
        ("x", [2**60, 2**60 + 1, 2**60], "category"),
        ("x", range(30), "identifier"),
        ("customerID", [17, 5, 92], "identifier"),
        ("x", [f"k-{at}" for at in range(60)], "identifier"),
        ("year", range(1990, 2020), "number"),
        ("paid", [17, 5, 92], "number"),
        ("id", [0.5, 1.5, 2.5], "number"),
        ("date", [20240131, 20240201], "datetime"),
        ("x", [f"a long remark about the item {at}" for at in range(9)], "text"),
        ("x", ["a", "a"], "constant"),
        ("x", [None, None], "constant"),
        ("x", ["a", None], "category"),
    ],
)
def test_kinds(name, cells, kind):
    assert typed(cells, name)[0] == kind


@pytest.mark.parametrize(
    ("cells", "form", "first"),
    [
        (["1,234", "5,678"], "decimal_comma", 1.234),
        (["1,234", "5,678"], "decimal_point", 1234),
        (["01/02/2024", "03/04/2024"], "day_first", datetime(2024, 2, 1)),
        (["01/02/2024", "03/04/2024"], "month_first", datetime(2024, 1, 2)),
        (["01/02/03", "03/04/05"], "%y/%m/%d", datetime(2001, 2, 3)),
    ],
)
def test_an_ambiguous_column_names_the_field_that_settles_it(cells, form, first):
    with pytest.raises(UserError, match=r"data\.formats\.x="):
        typed(cells)
    assert typed(cells, formats={"x": form})[1][0] == first
    assert typed(cells, lenient=["x"])[1] == cells


def test_other_columns_settle_an_open_one():
    cells = {"a": ["1.234", "950"], "b": ["0,5", "2"], "c": ["01/02/2024", None], "d": ["13/02/2024", None]}
    assert type_table(pl.DataFrame(cells)).frame.row(0)[:3] == (1234, 0.5, datetime(2024, 2, 1))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "2", "about 3", "4"], "unreadable"),
        (["$1", "€2"], "unit"),
        (["Male", "male", "Female"], "spelling"),
        (["<=50K", "<=50K.", ">50K"], "spelling"),
        ([-200, 3, -200, 5], "missing"),
    ],
)
def test_doubts_are_reported(cells, kind):
    assert [notice.kind for notice in type_table(pl.DataFrame({"x": cells})).notices] == [kind]


def test_stated_markers_and_kinds():
    assert typed(["-200,0", "1,5", "gone"], missing=[-200, "gone"]) == ("number", [None, 1.5, None])
    assert typed([7.0, 8.0], kinds={"x": "category"}) == ("category", ["7", "8"])
    assert (
        typed([45322.5], kinds={"x": "datetime"})[1]
        == typed([1706702400], kinds={"x": "datetime"})[1]
        == [NOON]
    )
    with pytest.raises(UserError, match="Did you mean 'price'"):
        typed([1, 2], "price", kinds={"prize": "number"})
    with pytest.raises(UserError, match="No cell of column 'x' can be read as a number"):
        typed(["a", "b"], kinds={"x": "number"})


def test_awkward_names_come_back_as_they_are():
    names = ["price ($)", "a:b", "a.b", "{x}", "größe"]
    frame = pl.DataFrame({name: ["1,5", str(at + 2)] for at, name in enumerate(names)})
    table = type_table(frame)
    assert [column["name"] for column in describe(table)] == names
    assert table.schema.parse(frame).equals(table.frame)
    patterns = type_table(to_frame({"^a.*$": ["1,5", "2"], "*": ["yes", "no"]})).frame
    assert patterns.to_dicts()[0] == {"^a.*$ ": 1.5, "* ": True}


def test_pandas_columns_of_every_sort_by_position():
    frame = pd.DataFrame(
        {
            0: pd.Categorical([3, None, 1]),
            "nullable": pd.array([1, None, 3], "Int64"),
            "mixed": np.array([1, "2.5", pd.NA], object),
            "words": ["a", None, "b"],
            "zoned": pd.to_datetime(["2024-01-31 13:00", None, None]).tz_localize("Europe/Paris"),
        },
        index=[5, 5, 2],
    )
    table = type_table(to_frame(frame))
    assert list(table.schema.kinds.values()) == ["category", "number", "number", "category", "datetime"]
    assert table.frame.rows()[:2] == [("3", 1, 1, "a", NOON), (None, None, 2.5, None, None)]


def test_arrays_and_dicts_become_frames():
    assert to_frame(np.eye(2)).to_dicts()[0] == {"0": 1, "1": 0}
    assert to_frame({"a": 1, "b": "x"}).rows() == [(1, "x")]
    assert to_frame([{"a": 1}, {}, {"a": 2.5}])["a"].to_list() == [1, None, 2.5]
    with pytest.raises(UserError, match=r"shape \(3,\)"):
        to_frame(np.zeros(3))


@pytest.mark.parametrize(
    "cells",
    [
        [pd.Timedelta("1 days 23:15:33"), pd.Timedelta(seconds=-30), None],
        ["1 days 23:15:33", "-1 days +23:59:30", ""],
        ["1 day, 23:15:33", "-1 day, 23:59:30", "NA"],
        ["47:15:33", "-0:00:30", None],
    ],
)
def test_a_duration_is_seconds_however_it_is_written(cells):
    assert typed(cells) == ("number", [170133, -30, None])
    schema = type_table(to_frame({"x": cells})).schema
    for new in (pd.Timedelta(hours=2), "0 days 02:00:00", "2:00:00", "7200"):
        assert schema.parse(to_frame({"x": new}))["x"].to_list() == [7200]


def test_periods_and_durations_keep_their_spelling_as_labels():
    cells = pd.Series(pd.period_range("2024-01-01", periods=2, freq="W"))
    assert typed(cells, kinds={"x": "category"})[1][0] == "2024-01-01/2024-01-07"
    assert (
        to_frame({"x": pd.Series(pd.to_timedelta([1], "D")).astype("category")})["x"][0] == "1 days 00:00:00"
    )


def test_a_word_is_a_unit_only_where_most_numbers_have_it():
    plain = [str(number * 1.5) for number in range(500)]
    assert typed([*plain, "1.2 million", "7 est"])[1][-3:] == [748.5, None, None]
    assert typed(["12 PM", "1 PM", "2 PM"] * 9)[0] == typed(["1", "2", "3", "5 plus"] * 9)[0] == "category"
    new = to_frame({"x": ["3\xa0doors", "1 door", "4", "1.2 million"]})
    for cells, values in ((plain, [None, None, 4, None]), (["2 doors", "5 doors"] * 9, [3, 1, 4, None])):
        assert type_table(to_frame({"x": cells})).schema.parse(new)["x"].to_list() == values


def test_a_few_hours_past_a_day_make_times_of_day_durations():
    assert typed(["7:30:00"] * 50 + ["8:00:00"] * 49 + ["30:00:00"])[1][-2:] == [28800, 108000]


@pytest.mark.parametrize("freq", ["h", "D", "W", "M", "Q"])
def test_a_period_is_the_time_at_which_it_starts(freq):
    periods = pd.period_range("2020-01-01", periods=30, freq=freq)
    assert typed(pd.Series(periods)) == ("datetime", [*periods.start_time])


@pytest.mark.parametrize("write", [int, str])
def test_long_amounts_are_numbers_and_long_codes_are_not(write):
    def kind(low, high, name="x"):
        return typed([*map(write, np.random.default_rng(0).integers(low, high, 300))], name)[0]

    assert kind(10**14, 10**17) == "number"
    assert kind(10**16, 10**17) == kind(0, 2**63) == kind(10**14, 10**17, "order_id") == "identifier"
