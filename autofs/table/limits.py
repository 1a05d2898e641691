"""The largest table shapes that are accepted."""

import polars as pl

from autofs.errors import UserError

MAX_COLUMNS = 100_000
MAX_CELL = 100_000  # characters
MAX_LINE = 32_000_000  # characters
# A compressed file may unpack to this many bytes, or to this many times its size if that is more.
MAX_UNPACKED, MAX_COMPRESSION = 100_000_000, 250


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that each row is on a line of its own, or leave some columns out."
        )


def check_cells(column: pl.Series, rows_above: int = 0) -> None:
    # Counting bytes is far quicker than counting characters, and never gives less.
    if column.dtype != pl.String or (len(column) < 10_000 and column.estimated_size() <= MAX_CELL):
        return
    if (
        column.str.len_bytes().fill_null(0).to_numpy().max() > MAX_CELL
        and (long := column.str.len_chars() > MAX_CELL).any()
    ):
        raise UserError(
            f"Column {column.name!r} has a cell of more than {MAX_CELL:,} characters, which is the limit, "
            f"in row {rows_above + long.arg_true()[0] + 1:,}. Shorten it, or look there for a "
            "quote that is not closed."
        )
