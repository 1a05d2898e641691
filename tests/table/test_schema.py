import json
import subprocess
import sys
from datetime import UTC, date, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autofs.errors import UserError
from autofs.table.cells import labels
from autofs.table.frames import to_frame
from autofs.table.kinds.schema import Schema
from autofs.table.kinds.type_table import type_table

TRAINING = {
    "n": ["1,5", "2", "-200"],
    "code": ["01234", "99501", "01234"],
    "word": ["a", "7", "b"],
    "phone": ["Yes", "No", "No line"],
    "paid": ["yes", "no", "no"],
    "day": ["31/01/2024", "01/02/2024", None],
}
SCHEMA = type_table(pl.DataFrame(TRAINING), missing=[-200]).schema
ROWS = st.fixed_dictionaries(
    {
        "n": st.none() | st.floats() | st.integers(-300, 300) | st.sampled_from(["2,5", "x", " 3", -200]),
        "code": st.none() | st.integers(0, 99999) | st.sampled_from(["01234", 1234.0, "AB1"]),
        "word": st.none() | st.text(max_size=4) | st.sampled_from([7, 7.0, "7.0", "NA", 0.5, "e\u0301"]),
        "phone": st.none() | st.booleans() | st.sampled_from(["true", "No", "No line"]),
        "paid": st.none() | st.booleans() | st.sampled_from(["Yes", "n", 1, 0.0, "perhaps"]),
        "day": st.none()
        | st.dates(date(1900, 1, 1))
        | st.datetimes(datetime(1900, 1, 1), timezones=st.sampled_from([None, UTC]))
        | st.sampled_from(["2024-02-30", "2024-01-31T12:00:00.1234567+01:00", "03/04/2024", "2024-05-06"]),
    }
)


def schema_of(cells):
    return type_table(pl.DataFrame({"x": cells})).schema


@pytest.mark.parametrize("missing", [[], [-200]])
@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(ROWS, min_size=1, max_size=4))
def test_a_row_alone_gives_what_it_gives_in_a_batch(missing, rows):
    schema = type_table(pl.DataFrame(TRAINING), missing=missing).schema
    assert [schema.parse_row(row) for row in rows] == schema.parse(to_frame(rows)).to_dicts()


def test_new_rows_in_native_types_any_order_and_with_extras():
    new = pl.DataFrame(
        {
            "extra": 1,
            "day": date(2024, 4, 3),
            "PAID": 1,
            "word": 7.0,
            "code": 1234,
            "n": 1.234,
            "phone": False,
        }
    )
    assert SCHEMA.parse(new).rows() == [(1.234, "01234", "7", "No", True, datetime(2024, 4, 3))]


def test_a_missing_column_is_named():
    with pytest.raises(UserError, match=r"lack the column 'word'.*Did you mean 'words'"):
        SCHEMA.parse(pl.DataFrame(TRAINING).rename({"word": "words"}))


def test_unreadable_cells_become_null_with_a_warning():
    notices = []
    assert schema_of(["1 kg", "2 kg"]).parse(pl.DataFrame({"x": ["3", "?", "lots", "4 lb"]}), notices.append)[
        "x"
    ].to_list() == [3, None, None, None]
    assert "2 cells" in notices[0].message


@pytest.mark.parametrize(
    ("training", "open_cell", "neighbour", "value"),
    [
        ([0.5, 2.0], "1,234", "2,5", 1.234),
        ([950, 4000], "1.234", "1.234.567", 1234),
        ([date(2024, 1, 1), date(2024, 2, 2)], "03/04/2024", "13/04/2024", datetime(2024, 4, 3)),
    ],
)
def test_an_open_cell_is_an_error_unless_its_neighbours_settle_it(training, open_cell, neighbour, value):
    with pytest.raises(UserError, match="neither the training rows nor"):
        schema_of(training).parse_row({"x": open_cell})
    assert schema_of(training).parse(pl.DataFrame({"x": [open_cell, neighbour]}))["x"][0] == value


@pytest.mark.parametrize(
    ("training", "new"),
    [(["1.234,5", "2"], ["1.234", "2.5"]), (["31/01/2024", None], ["03/04/2024", "04/13/2024"])],
)
def test_new_rows_that_speak_against_the_rule_are_refused(training, new):
    with pytest.raises(UserError, match="not written as the training rows were"):
        schema_of(training).parse(pl.DataFrame({"x": new}))


def test_a_schema_survives_json_and_a_damaged_one_is_refused():
    saved = json.loads(json.dumps(SCHEMA.to_json()))
    assert Schema.from_json(saved) == SCHEMA
    for damaged in ({}, [{"name": "a"}], [{**saved[0], "digits": 10**9}], [{**saved[0], "x": 1}], saved * 2):
        with pytest.raises(UserError, match="damaged"):
            Schema.from_json(damaged)


def test_none_and_unknown_are_labels():
    assert labels(pl.Series([" None", "unknown", "?", "7.0"])).to_list() == ["None", "unknown", None, "7"]


def test_parsing_new_rows_imports_no_other_table_library():
    code = (
        "import sys; from autofs.table.kinds.schema import Schema; import autofs.table.io.reading;"
        "Schema.from_json([{'name': 'x', 'kind': 'number'}]).parse_row({'x': '1,5'});"
        "assert not {'pandas', 'duckdb', 'pyarrow', 'scipy', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_categorys_yes_and_no_come_back_from_booleans():
    schema = Schema.from_json(SCHEMA.select(["phone"]).to_json())
    assert schema.parse(pl.DataFrame({"phone": [True, False, None]}))["phone"].to_list() == [
        "Yes",
        "No",
        None,
    ]
    own = type_table(pl.DataFrame({"phone": ["true", "Yes", "Yes", "perhaps"]})).schema
    assert own.parse(pl.DataFrame({"phone": [True]})).item() == "true"
