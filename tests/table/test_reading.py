import bz2
import gzip
import lzma
import zipfile
from datetime import date, datetime, time

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from autofs.errors import UserError
from autofs.table.io.options import ReadOptions
from autofs.table.io.reading import read_batches, read_file
from autofs.table.kinds.description import describe
from autofs.table.kinds.type_table import type_table
from autofs.table.limits import MAX_CELL, MAX_COLUMNS
from autofs.table.read_table import read_table

CLEAN = "größe,city,n\n1.5,Paris,1\n2.25,Rome,20\n-3.5,Oslo,7\n"
ROWS = [(1.5, "Paris", 1.0), (2.25, "Rome", 20.0), (-3.5, "Oslo", 7.0)]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return path


SAVED_AS = {
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "european": CLEAN.replace(",", ";").replace(".", ","),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "padded quotes": CLEAN.replace(",", ", ").replace("Rome", '"Rome" '),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Sales, by city\n\n# exported today\n" + CLEAN.replace(",", ";"),
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "numbered names above": "X1,X2,X3\n" + CLEAN,
    "units": CLEAN.replace("n\n", "n\nkg,,m\n", 1),
    "empty rows and columns": CLEAN.replace("\n", ",,\n\n  \n") + ",,,,\n",
    "total and source": CLEAN + "Total,,28\nSource: a survey\n",
    "repeated header": CLEAN.replace("2.25", "größe,city,n\n2.25"),
    "gzip": gzip.compress(CLEAN.encode("cp1252")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_table(saved, form):
    path = saved(SAVED_AS[form])
    frame = read_table(path)
    assert (frame.columns, frame.rows()) == (["größe", "city", "n"], ROWS)
    assert pl.concat(read_batches(path, rows=2)).equals(read_file(path))


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.none() | st.integers(-(10**8), 10**8).map(lambda n: n / 1000),
            st.integers(0, 10**7),
            st.sampled_from(["São Paulo", "a;b", 'say "hi", then', "two\nlines", "Zürich", None]),
            st.dates(date(1950, 1, 1), date(2050, 1, 1)),
            st.booleans(),
        ),
        min_size=2,
        max_size=12,
    )
)
def test_clean_excel_windows_and_european_files_agree(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("forms")
    # The first row shows the decimal mark and the order of day and month.
    rows = [(0.5, 1, "Oslo", date(2020, 1, 31), True), *rows]
    names = ["amount", "count", "place", "day", "paid"]
    clean = pl.DataFrame(rows, names, orient="row")
    clean.write_parquet(folder / "a.parquet")
    clean.write_csv(folder / "b.csv")
    clean.write_ndjson(folder / "c.jsonl")
    workbook(folder / "d.xlsx", data=[["Report"], [], names, *rows])
    windows = clean.write_csv(line_terminator="\r\n", date_format="%-m/%-d/%Y")
    (folder / "e.csv").write_bytes(windows.replace("true", "TRUE").encode("cp1252"))
    european = clean.with_columns(
        pl.col("paid").replace_strict({True: "WAHR", False: "FALSCH"}),
        count=pl.Series([f"{count:,}".replace(",", ".") for count in clean["count"]]),
    )
    european.write_csv(folder / "f.csv", separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    reference = type_table(clean)
    for path in folder.iterdir():
        table = type_table(read_file(path))
        assert describe(table) == describe(reference), path.name
        used = [name for name, kind in table.schema.kinds.items() if kind != "constant"]
        assert table.frame[used].equals(reference.frame[used]), path.name
        assert table.schema.select(used).parse(clean).equals(reference.frame[used]), path.name


@pytest.mark.parametrize(
    ("text", "names", "height"),
    [
        ("1,a\n2,b\n3,a\n", ["0", "1"], 3),
        ("1,5;2,5\n3,5;4,5\n", ["0", "1"], 2),
        ("|junk\n1, a\n2, b\n", ["0", "1"], 2),
        ("p,x,s\ne,x,s\ne,b,y\np,x,y\n", ["0", "1", "2"], 4),
        ("colour,shape\nred,round\nblue,flat\n", ["colour", "shape"], 2),
        ("0,1,2\n.5,.25,7\n.75,.5,9\n", ["0", "1", "2"], 2),
        ("land,2019,2020\nPeru,5,9\nChad,7,3\n", ["land", "2019", "2020"], 2),
        (",a,a,empty\n1,2,3,\n2,5,9,\n", ["Unnamed: 0", "a", "a.1", "empty"], 2),
        ("a,b\n", ["a", "b"], 0),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", ["a", "b", "c"], 3),
        ('a,b\n1,5" nail\n2,"x,y"\n', ["a", "b"], 2),
        ("kind,n\nPart,1\nPart,2\nTotal,9\n", ["kind", "n"], 3),
    ],
)
def test_the_header_and_the_rows_are_found(saved, text, names, height):
    frame = read_file(saved(text))
    assert (frame.columns, frame.height) == (names, height)


def test_stated_options_overrule_what_would_be_found(saved):
    frame = read_file(saved("x:y\na:b\nc:d\n"), ReadOptions(header=False, separator=":", skip=1))
    assert frame.to_dict(as_series=False) == {"0": ["a", "c"], "1": ["b", "d"]}
    assert read_file(saved("5,7\n1,2\n"), ReadOptions(header=True)).columns == ["5", "7"]


@pytest.mark.parametrize(
    ("text", "expected", "columns"),
    [
        ("red,round\n", ["0", "1"], {"0": ["red"], "1": ["round"]}),
        ("7,\n", ["0", "1"], {"0": ["7"], "1": [None]}),
        ("7,8\n9,3\n", ["1", "2"], {"1": ["7", "9"], "2": ["8", "3"]}),
        ("7,x\n", ["a", "b"], {"a": ["7"], "b": ["x"]}),
        ("a,b\n1,\n,\n\n3,\n,\n", ["a", "b"], {"a": ["1", None, "3"], "b": [None] * 3}),
        ("a\n1\n\n3\n", ["a"], {"a": ["1", None, "3"]}),
    ],
)
def test_new_rows_keep_their_columns_and_places(saved, text, expected, columns):
    assert read_file(saved(text), expected=expected).to_dict(as_series=False) == columns


def test_batches_go_on_past_a_short_row_late_in_a_long_file(saved):
    lines = [f"{at},{'x' * 300}" for at in range(45_000)]
    lines[40_000] = "40000"
    batches = list(read_batches(saved("n,text\n" + "\n".join(lines)), rows=20_000))
    assert [batch.height for batch in batches] == [20_000, 20_000, 5_000]
    assert pl.concat(batches)["n"].cast(int).to_list() == list(range(45_000))


def test_a_late_decimal_and_a_late_accent_are_read(saved):
    text = "n,word\n" + "123456,plain\n" * 100_000 + "0.1,café\n"
    assert read_table(saved(text.encode("cp1252"))).row(-1) == (0.1, "café")


def test_utf8_with_many_symbols_is_not_taken_for_another_encoding(saved):
    text = "a,b\n" + "".join(f"−{at}.5,it’s a note\n" for at in range(40))
    assert read_table(saved(text)).row(1) == (-1.5, "it’s a note")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", ["a", "ab", "abc"])
def test_a_long_file_is_read_wherever_a_block_ends_in_a_character(saved, name, encoding):
    cell = "表格" * 20_000
    path = saved((f"{name},n\n" + f"{cell},1\n" * 15).encode(encoding))
    assert read_file(path).rows() == [(cell, "1")] * 15


def test_a_path_is_never_a_pattern(saved):
    saved("a,b\n8,9\n", "t1.csv")
    assert read_file(saved("a,b\n1,2\n", "t[1].csv")).rows() == [("1", "2")]


def test_a_workbook_gives_its_table_sheet_in_full_precision(tmp_path):
    data = [["x", "at", "when"], [1 / 3, time(18, 30), datetime(2020, 1, 2, 3)], ["n/a", time(6), None]]
    path = workbook(tmp_path / "book.xlsx", notes=[["Read me"], ["Made today"]], data=[*data, [1e-12]])
    assert read_table(path).rows() == [
        (1 / 3, 18.5, datetime(2020, 1, 2, 3)),
        (None, 6.0, None),
        (1e-12, None, None),
    ]
    assert read_file(path, ReadOptions(sheet=0)).columns == ["Read me"]
    with pytest.raises(UserError, match="Did you mean 'data'"):
        read_file(path, ReadOptions(sheet="dta"))


def test_a_parquet_folder_is_read_in_order_with_its_partitions(tmp_path):
    for year in (2, 10):
        (tmp_path / f"year={year}").mkdir()
        pl.DataFrame({"x": [year, year + 1]}).write_parquet(tmp_path / f"year={year}" / "part.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path).rows() == [(2, 2), (3, 2), (10, 10), (11, 10)]
    assert pl.concat(read_batches(tmp_path, rows=3)).equals(read_file(tmp_path))


def test_json_lines_with_nested_late_and_mixed_keys(saved):
    path = saved('{"a": 1, "b": {"c": "x"}}\n\n{"a": "2.5", "d": true}\n', "rows.jsonl")
    assert read_table(path).to_dicts() == [
        {"a": 1, "b.c": "x", "d": None},
        {"a": 2.5, "b.c": None, "d": True},
    ]


def test_arff_keeps_nominal_digits_as_categories(saved):
    head = "@relation r\n@attribute 'a b' {1,2}\n@attribute n integer\n@attribute d date 'yyyy-MM-dd'\n"
    frame = read_table(saved(head + "@data\n1,2.5,2020-01-02\n2,?,2020-03-04\n", "r.arff"))
    assert frame.rows() == [("1", 2.5, datetime(2020, 1, 2)), ("2", None, datetime(2020, 3, 4))]


def test_array_files_and_a_zipped_table(tmp_path):
    X = np.arange(6.0).reshape(3, 2)
    np.savez(tmp_path / "a.npz", X=X, y=[1, 2, 1])
    savemat(tmp_path / "a.mat", {"X": X, "Y": [[1], [2], [1]]})
    for name in ("a.npz", "a.mat"):
        assert read_file(tmp_path / name).to_dicts()[1] == {"0": 2, "1": 3, "y": 2}
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("inner.csv", CLEAN)
    assert read_table(tmp_path / "a.zip").rows() == ROWS


BAD_FILES = {
    "is empty": ("t.csv", ""),
    "Line 3 has 3 cells": ("t.csv", "a,b\n1,2\n3,4,5\n6,7\n8,9\n"),
    "never closed": ("t.csv", "a,b\n" + "1,x\n" * 200 + '2,"y\n3,z\n'),
    "100,000 characters": ("t.csv", "a,b\n1," + "x" * (MAX_CELL + 1) + "\n"),
    "limit is 100,000": ("t.csv", ",".join(["1"] * (MAX_COLUMNS + 1))),
    "not text": ("t.csv", bytes(range(256)) * 9),
    "cannot be read": ("t.csv.gz", gzip.compress(CLEAN.encode())[:-9]),
    "not that of a .parquet": ("t.parquet", CLEAN),
    "Line 2 is not valid JSON": ("t.jsonl", '{"a": 1}\n{"a": \n'),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(saved, cause):
    name, content = BAD_FILES[cause]
    with pytest.raises(UserError, match=cause):
        read_table(saved(content, name))


def test_a_missing_file_offers_its_neighbour(saved):
    with pytest.raises(UserError, match=r"does not exist. Did you mean 'table\.csv'"):
        read_file(saved(CLEAN).with_name("tabel.csv"))


@pytest.mark.parametrize("mark", "|;")
@pytest.mark.parametrize("fewest", [1, 3])
def test_lists_within_cells_do_not_decide_the_separator(saved, mark, fewest):
    lists = [mark.join(["Drama", "War", "Crime"][: max(fewest, 1 + i % 3)]) for i in range(60)]
    frame = read_file(saved("id,genres\n" + "".join(f"{7 * i},{cell}\n" for i, cell in enumerate(lists))))
    assert frame["genres"].to_list() == lists


def test_rows_between_two_stray_quotes_are_refused_and_an_address_is_not(saved, caplog):
    def table(odd):
        return saved(
            "a\ttext\ty\n" + "".join(f"{i}\t{odd if i in (5, 25) else 'fine'}\t1\n" for i in range(40))
        )

    assert read_file(table('"Ann Lee\n4 Mill Lane\nYork"')).height == 40 and not caplog.text
    with pytest.raises(UserError, match="line 7, before 'so it began"):
        list(read_batches(table('"so it began')))


@pytest.mark.parametrize("piece", [b"x", b"1\n"], ids=["one line", "short rows"])
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(tmp_path, piece):
    # Members of a gzip file follow one another, and unpack as one.
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(piece * 10_000_000) * 20)
    with pytest.raises(UserError, match="unpacks to over 250 times its size"):
        read_file(tmp_path / "t.csv.gz")
