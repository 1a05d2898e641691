"""Excel and OpenDocument workbooks."""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from autofs.errors import UserError, nearest
from autofs.table.cells import as_text
from autofs.table.io.layout import HEAD_ROWS, Layout, find_layout
from autofs.table.io.options import ReadOptions
from autofs.table.io.trimming import Piece, trimmed

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_log = logging.getLogger(__name__)


def read_workbook(path: Path, options: ReadOptions, expected: Sequence[str]) -> Iterator[Piece]:
    """One sheet, with each column in its cells' type, or as text where they differ."""
    import fastexcel

    # fastexcel logs a warning for each empty column.
    logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)
    book = fastexcel.read_excel(path.read_bytes())
    name, layout, height = _choose(book, options, expected)
    start = (options.skip or 0) + layout.start
    frames = [_body(book, name, start, layout.names)] if layout.names and start < height else []
    yield from trimmed(frames, layout, new_rows=bool(expected))


def _choose(book: "ExcelReader", options: ReadOptions, expected: Sequence[str]) -> tuple[str, Layout, int]:
    """The sheet that was asked for, or else the first visible one with a table of the expected columns."""
    names = book.sheet_names
    if options.sheet is not None:
        wanted = str(options.sheet)
        if wanted not in names and not (wanted.isdecimal() and int(wanted) < len(names)):
            raise UserError(
                f"data.sheet is {options.sheet!r}, which is no sheet here. {nearest(wanted, names)}"
            )
        names = [wanted if wanted in names else names[int(wanted)]]
    found = []
    for name in names:
        sheet = book.load_sheet(
            name, header_row=None, skip_rows=0, n_rows=(options.skip or 0) + HEAD_ROWS, dtypes="string"
        )
        head = sheet.to_polars().rows()[options.skip or 0 :] if sheet.width else []
        layout = find_layout(head, options, expected)
        rows = sheet.total_height - layout.start
        merits = (
            set(expected) <= set(layout.names),
            sheet.visible == "visible",
            sheet.width > 1,
            rows >= 10 or bool(expected),
        )
        found.append(((*merits, rows > 0), (name, layout, sheet.total_height)))
        if all(merits) and rows > 0:
            break
    chosen = max(found, key=lambda one: one[0])[1]
    if len(names) > 1:
        _log.warning("Reading the sheet %r, of %d. Set data.sheet for another.", chosen[0], len(names))
    return chosen


def _body(book: "ExcelReader", name: str, start: int, names: list[str]) -> pl.DataFrame:
    columns = (
        book.load_sheet(name, header_row=None, skip_rows=start, schema_sample_rows=None)
        .to_polars()
        .get_columns()
    )
    # Numbers in a column of mixed cells come as text that is cut to nine decimals. Fetch those in full.
    mixed = [
        at
        for at, column in enumerate(columns)
        if column.dtype == pl.String and column.str.contains(r"^-?(\d+\.\d+|0)$").any()
    ]
    if mixed:
        sheet = book.load_sheet(name, header_row=None, skip_rows=start, dtypes="float")
        floats = sheet.to_polars()
        for at in mixed:
            exact = floats.to_series(at)
            was_cut = (exact != columns[at].cast(pl.Float64, strict=False)).fill_null(False)
            columns[at] = as_text(exact).zip_with(was_cut, columns[at])
    return pl.DataFrame(
        {name: _without_day_zero(column) for name, column in zip(names, columns, strict=True)}
    )


def _without_day_zero(column: pl.Series) -> pl.Series:
    """A time of day is stored as a moment on the day before the calendar starts."""
    if (
        isinstance(column.dtype, pl.Datetime)
        and (column < datetime(1900, 1, 1)).all()
        and (column >= datetime(1899, 12, 30)).all()
    ):
        return column.dt.time()
    return column
