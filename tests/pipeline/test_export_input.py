"""An export reads the table as users have it, and gives what transform gives."""

import sqlite3
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from math import inf, nan

import polars as pl
import pytest

from autofs.export.dialects import DIALECTS
from autofs.export.sql import to_sql
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.table.kinds.rules import ColumnRule
from autofs.table.kinds.schema import Schema
from autofs.table.known_labels import MOST_KNOWN
from benchmarks.assembling import assemble
from benchmarks.engines import in_duckdb, in_postgres, in_sqlite, largest_difference

PLAIN_ENGINES = ("sqlite", "spark")
MOMENTS = pl.Series([datetime(2024, 2, 29, 13, 5, 7, 250), datetime(1960, 1, 1), None])
DATES = [
    *("2012-10-02 09:00:00", "20141013T000000", "2018-10-19", "2013-01-01T10:00:00Z", " 2020-05-06 7:08 "),
    *("2020-05-06T07:08:09.123456789+05:30", "2020-05-06 07:08:09-03", "20200506", "2020/5/6", "2020-05"),
    *(
        "6 May 2020",
        "Tue, 3rd März 2020 1:02 pm CET",
        "May 6, 2020 12:00 AM",
        "31.12.20",
        "1.2.2020",
        "13/01/2020",
    ),
    *("01/13/99", "2020年5月6日", "43831.5", "1600000000", "1600000000123", "2020-12-31 24:00:00"),
    *(
        "2023-02-29",
        "2024-02-29",
        "2023-04-31",
        "2023-02-30",
        "2023-13-01",
        "2020-01-01 25:00",
        "0000-00-00",
        "soon",
        "1.2.10",
        "NA",
        "",
        None,
    ),
]
WRITTEN = [
    *(
        "1",
        " 2.5 ",
        "-.5",
        "+3.",
        "1e3",
        "1E-400",
        "1e400",
        "1e999999",
        "007",
        "1 234",
        "1'234.5",
        "12,345.6",
    ),
    *("1,5", "1.234,5", "1,23,456", "(5)", "5-", "−4", "TRUE", "false", "1.234", "1_000", "0x10", "12abc"),
    *("inf", "NaN", "NA", "?", "-", ".", "none", "e5", "", " ", None),
]
LABELS = [
    " a",
    "a\xa0",
    "a\xa0b",
    "e\u0301",
    "a\r\nb",
    "7.0",
    "7,00",
    "1.000",
    "-3.00000",
    "NA",
    "None",
    "?",
    "",
    None,
]
CASES = {
    "number": [
        ({}, [1.5, nan, inf, -inf, 1e-320, 1.7e308, None]),
        ({}, pl.Series([0.1, nan, 16777216.0], dtype=pl.Float32)),
        ({}, [7, 2**62 + 1, None]),
        ({}, [Decimal("1.234"), Decimal("-1000.100"), None]),
        ({}, [True, False, None]),
        ({"comma_is_decimal": True, "point_is_decimal": False}, [Decimal("1.234"), Decimal("20.500")]),
        ({"point_is_decimal": True}, WRITTEN),
        ({"comma_is_decimal": False}, ["1,234", "1.23", "12,345.5"]),
        ({"comma_is_decimal": True, "point_is_decimal": False}, ["1,234", "1.234", "12.345,5", "-0,5"]),
        ({"unit": "$", "comma_is_decimal": False}, ["$1,200.50", "-$3", "($4)", "5 $", "6", "€7"]),
        ({"unit": "day"}, ["1 day", "2 days", "3", "4 weeks"]),
        ({"unit": "doors"}, ["1 door", "2\xa0doors", "3", "4 million"]),
        ({"unit": "m2"}, ["12 m²", "13m2"]),
        ({"missing": ("-999", "x1")}, ["-999", "-999.0", "x1", "5"]),
        ({"missing": ("-999",)}, [-999, 5]),
        ({"format": "clock"}, ["7:30", "12:15 AM", "1:00:30.5pm", "18.00.00", "25:00", "late", None]),
        ({"format": "clock"}, [time(7, 30, 1), None]),
        (
            {"format": "duration"},
            ["1 days 23:15:33", "-1 day, 23:00:00.5", "47:15", "-0:00:30", "2 days", "90.5", "soon", None],
        ),
    ],
    "boolean": [
        ({}, [True, False, None]),
        ({}, ["Yes", " no ", "Y", "f", "TRUE", "SÍ", "1", "0.0", "maybe", "NA", None]),
        ({}, [1, 0, 2, None]),
        ({}, [1.0, 0.0, nan]),
    ],
    "category": [
        ({}, LABELS),
        ({}, [7, -3, None]),
        ({}, [7.0, 2.5, nan, inf, 1e16, -0.0, None]),
        ({}, [True, False]),
        ({"yes": "Yes", "no": "N"}, [True, False, None]),
        (
            {"known": ("HS-grad", "München", "Straße", "it's", "m"), "yes": "Yes"},
            ["hs-GRAD", "MÜNCHEN", "münchen", "STRASSE", "IT'S", " M", "HS-grad", "Other", "true", None],
        ),
        ({"known": ("White", "Acme Inc.")}, ["WHITE.", "Ｗｈｉｔｅ", "acme inc", "White..", None]),
        ({"known": tuple(f"Town {i}" for i in range(MOST_KNOWN))}, ["TOWN 999", "Town 1", "town"]),
        ({}, [date(2020, 1, 2)]),
        ({}, pl.Series(["b", None], dtype=pl.Categorical)),
        ({"digits": 5}, [501, 12345, 123456]),
        ({"digits": 5, "missing": ("0", "n.v.")}, ["00501", "501", "5a", "0", "n.v."]),
    ],
    "datetime": [
        ({}, MOMENTS),
        ({}, MOMENTS.dt.cast_time_unit("ns")),
        ({}, MOMENTS.dt.replace_time_zone("Asia/Kolkata")),
        ({}, MOMENTS.dt.date()),
        ({}, DATES),
        ({}, [20141013, 43831, 1600000000, 5]),
        ({}, [20141013.0, nan]),
        ({"format": "month_first"}, ["7/1/2015", "12/31/2015 23:59", "2015-01-07"]),
        ({"format": "day_first"}, ["7/1/2015", "31/12/2015 23:59"]),
        ({"format": "month_first", "month_dots": True}, ["7.1.2015"]),
        ({"format": "%d%b%Y:%H:%M:%S"}, ["05JAN2020:10:11:12", "31FEB2020:00:00:00", "2020-01-02"]),
        ({"format": "%y|%j %I%M %p"}, ["20|366 0130 PM", "21|366 0130 PM"]),
        ({"missing": ("1900-01-01",)}, ["1900-01-01", "1900-01-02"]),
        ({"missing": ("1900-01-01",)}, [date(1900, 1, 1), date(1900, 1, 2)]),
    ],
}


def reading(columns):
    names = tuple(column.name for column in columns)
    return FittedPipeline(Schema(tuple(columns)), names, (), names, None, None)


@cache
def plain_cases(kind):
    """Without the cells that stop a query in SQLite with a message."""
    cases = []
    for rule, cells in CASES[kind]:
        if kind == "category" and cells[0] is True:
            # SQLite stores it as 1, which is another label.
            continue
        query, column = (
            to_sql(reading([ColumnRule("x", kind, **rule)]), DIALECTS["sqlite"]).code,
            pl.Series("x", cells),
        )
        plain = []
        for at in range(len(column)):
            try:
                in_sqlite(query, column.slice(at, 1).to_frame())
                plain.append(at)
            except sqlite3.OperationalError as error:
                assert " in column ''x'' " in str(error)
        cases += [(rule, column.gather(plain))] * bool(column.gather(plain).count())
    return cases


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("number", [1.5, 7, True, " 2.5 ", "-.5", "1e3", "007", "NA", "", "-999"]),
        ("boolean", [True, 0, "Yes", " no ", "maybe"]),
        ("category", [" a", "a\xa0b", "7.0", 2.5, 501, date(2020, 1, 2)]),
        ("datetime", [*DATES[:4], DATES[5], 20141013, 1600000000, *MOMENTS, "NA"]),
    ],
)
def test_sqlite_and_spark_take_the_common_spellings(kind, cells):
    plain = [cell for _, column in plain_cases(kind) for cell in column]
    assert not [cell for cell in cells if cell not in plain]


@pytest.mark.parametrize("kind", CASES)
def test_columns_of_any_type_and_spelling_are_read_as_transform_reads_them(exported, kind):
    cases = plain_cases(kind) if exported.engine in PLAIN_ENGINES else CASES[kind]
    columns = [ColumnRule(f"{kind} {i}", kind, **rule) for i, (rule, _) in enumerate(cases)]
    frames = [pl.DataFrame({one.name: cells}) for one, (_, cells) in zip(columns, cases, strict=True)]
    height = max(map(len, frames))
    rows = pl.DataFrame([one.to_series().extend_constant(None, height - len(one)) for one in frames])
    expected = reading(columns).features(rows, lambda notice: None)
    assert all(column.count() for column in expected)
    assert largest_difference(exported(reading(columns), rows), expected) == 0


@pytest.mark.parametrize("kind", CASES)
def test_one_dict_is_read_as_a_batch_reads_it(kind):
    for rule, cells in CASES[kind]:
        parts, rows = reading([ColumnRule("x", kind, **rule)]), pl.DataFrame({"x": cells})
        expected = parts.features(rows, lambda notice: None).to_dicts()
        assert [parts.one_row.features(row) for row in rows.to_dicts()] == expected


def test_the_settings_of_a_session_change_nothing(postgres):
    rows = pl.DataFrame({"t": MOMENTS, "z": MOMENTS.dt.replace_time_zone("UTC"), "s": ["a\\'", "7.0", "b"]})
    parts = reading(
        [ColumnRule("t", "datetime"), ColumnRule("z", "datetime"), ColumnRule("s", "category", ("a\\'",))]
    )
    settings = (
        "SET DateStyle = 'SQL, DMY'; SET TimeZone = 'America/St_Johns'; SET standard_conforming_strings = off"
    )
    in_postgres(postgres, "SELECT 1 AS one", rows)
    postgres.execute(settings)
    try:
        postgres.execute("CREATE TEMPORARY TABLE result AS " + to_sql(parts, DIALECTS["postgres"]).code)
    finally:
        postgres.execute("RESET ALL")
    assert postgres.execute("SELECT * FROM result").fetchall() == parts.features(rows).rows()


@pytest.mark.parametrize(
    ("kind", "cell", "message"),
    [("number", "1,234", "may have a decimal comma"), ("datetime", "01/02/2024", "day or the month first")],
)
def test_a_cell_with_two_readings_stops_the_query(database, kind, cell, message):
    dialect, run = database
    message = "is no plain" if dialect in PLAIN_ENGINES else message
    # The engines' errors share no class. SQLite's doubles the quotes.
    with pytest.raises(Exception, match=f"{cell} in column '+x'+ .*{message}"):
        run(to_sql(reading([ColumnRule("x", kind)]), DIALECTS[dialect]).code, pl.DataFrame({"x": [cell]}))


def test_a_csv_file_that_duckdb_typed_itself(tmp_path):
    lines = [
        f"{i % 7},{('Yes', 'No')[i % 2]}, town {i % 3} ,201410{10 + i % 9}T000000,{i or 'NA'}"
        for i in range(60)
    ]
    (file := tmp_path / "rows.csv").write_text("\n".join(["code,flag,town,sold,size", *lines]))
    rows = pl.read_csv(file, infer_schema=False)
    parts = assemble(
        rows,
        ["mean_by(size, code, town)", "size / 7 + flag", "weekday(sold)"],
        kinds={"code": "category", "size": "number"},
    )
    assert (
        largest_difference(in_duckdb(to_sql(parts, DIALECTS["duckdb"]).code, file), parts.features(rows)) == 0
    )
