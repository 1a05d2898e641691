"""Leaving out the rows that are no data: empty ones, repeats of the header, totals and notes."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from autofs.table.cells import BLANKS, as_text, object_text
from autofs.table.frames import clean_name
from autofs.table.io.layout import COLUMNS_LOOKED_AT, FOOTNOTE, Layout, Row, shape_of
from autofs.table.kinds import numbers

_log = logging.getLogger(__name__)

_TOTAL = re.compile(r"(?i)(?:grand )?totals?:?|sum:?|summe|gesamt|all|overall")
_STATISTIC = re.compile(r"(?i)(?:average|avg|mean|median|min(?:imum)?|max(?:imum)?|count|mittelwert):?")
# A last row is looked at further if it is no less than the sum of so many rows above it.
_LAST_ROWS = 50


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of a file. An `unnamed` column that is empty throughout is no part of the table."""

    frame: pl.DataFrame
    unnamed: Sequence[str] = ()


def trimmed(frames: Iterable[pl.DataFrame], layout: Layout, new_rows: bool) -> Iterator[Piece]:
    """The frames' rows of data. The last frame is held back, since totals and notes may end it.

    Among new rows, an empty row between others stays: it gets a prediction, and later rows keep their places.
    """
    unnamed, held = layout.unnamed, None
    for frame in frames:
        if layout.header and len(layout.header) > 1 and len(repeats := _rows_equal(frame, layout.header)):
            frame = _without(frame, repeats)
        empty = _rows_equal(frame, [""] * frame.width)
        filled = frame.height - len(empty)
        if not new_rows:
            frame = _without(frame, empty)
        if held is not None and filled >= 3:
            yield Piece(held, unnamed)
            held = None
        held = frame if held is None else pl.concat([held, frame])
    if held is None:
        held = pl.DataFrame(schema=dict.fromkeys(layout.names, pl.String))
    held = _above_footer(held, layout)
    if (
        not new_rows
        and held.width > 1
        and held.height
        and _TOTAL.fullmatch(clean_name(object_text(held[0, 0])))
        and _sums_up(held.reverse(), True)
    ):
        _log.warning("The row of sums above the table is left out.")
        held = held.slice(1)
    yield Piece(held, unnamed)


def _rows_equal(frame: pl.DataFrame, cells: Row) -> np.ndarray:
    """The rows that hold just these cells. Each column is asked only about the rows that are left."""
    rows = np.arange(frame.height)
    if frame.width and (first := frame.to_series()).dtype == pl.String:
        # Comparing is far quicker than stripping. Blanks sort before any other character.
        rows = ((first == cells[0]) | (first < "!")).fill_null(True).arg_true().to_numpy().astype(np.int64)
    for series, cell in zip(frame.iter_columns(), cells, strict=True):
        if not len(rows):
            break
        left = series if len(rows) == frame.height else series.gather(rows)
        if left.dtype == pl.String:
            same = (left.str.strip_chars(BLANKS) == cell).fill_null(not cell)
        else:
            same = left.is_null() & (not cell)
        rows = rows[same.to_numpy()]
    return rows


def _without(frame: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    if not len(rows):
        return frame
    keep = np.ones(frame.height, bool)
    keep[rows] = False
    return frame.filter(pl.Series(keep))


def _above_footer(frame: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    filled = np.delete(np.arange(frame.height), _rows_equal(frame, [""] * frame.width))
    end = len(filled)
    while end > max(1, len(filled) - 10) and frame.width > 1:
        first, *rest = (clean_name(object_text(cell)) for cell in frame.row(int(filled[end - 1])))
        is_note = not any(rest) and (
            FOOTNOTE.match(first) or (layout.first_is_typed and shape_of(first) == "word")
        )
        above = (
            as_text(frame.to_series().gather(filled[max(0, end - 6) : end - 1])).drop_nulls()
            if _STATISTIC.fullmatch(first)
            else ()
        )
        is_note = is_note or any(_TOTAL.fullmatch(label.strip()) for label in above)
        if not (is_note or _sums_up(frame.head(int(filled[end - 1]) + 1), bool(_TOTAL.fullmatch(first)))):
            break
        _log.warning(
            "The row below the table that starts with %r is left out.",
            next(filter(None, [first, *rest]), "")[:40],
        )
        end -= 1
    return frame.head(int(filled[end - 1]) + 1) if end else frame


def _sums_up(frame: pl.DataFrame, is_named: bool) -> bool:
    """Whether the last row holds sums of the rows above it. Unless it ``is_named`` a total, they must be exact."""
    columns = [
        as_text(series) for series in frame.get_columns()[:COLUMNS_LOOKED_AT] if not series.dtype.is_nested()
    ]
    if not columns or (is_named and (columns[0] == columns[0][-1]).sum() > 1):
        return False
    tails = numbers.scan_numbers([column.tail(_LAST_ROWS) for column in columns])
    large = [
        column
        for column, scan in zip(columns, tails, strict=True)
        if any(abs(values[-1]) >= 0.99 * abs(np.nansum(values[:-1])) > 0 for values in _readings(scan))
    ]
    sums = 0
    for scan in numbers.scan_numbers(large):
        for values in _readings(scan):
            above, terms = float(np.nansum(values[:-1])), np.count_nonzero(np.nan_to_num(values[:-1]))
            # In a long file only the last rows are at hand, and their sum is less than the total.
            is_more = is_named and len(values) > 1000 and values[-1] > above > 0
            # Among a few small numbers, or ones of both signs, one may be the others' sum by chance.
            is_telling = (
                terms > 1 if is_named else terms >= 10 and abs(above) > 3 * np.nanmax(np.abs(values[:-1]))
            )
            if is_telling and (is_more or np.isclose(values[-1], above, rtol=1e-3)):
                sums += 1
                break
    return sums > 0


def _readings(scan: numbers.Numbers) -> tuple[np.ndarray, np.ndarray]:
    return scan.values, scan.settled(False, False)
