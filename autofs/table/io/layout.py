"""Where a table starts on a sheet or in a text file: below any titles, with or without a header."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

from autofs.table.cells import GAPS
from autofs.table.frames import clean_name, unique_names
from autofs.table.io.options import ReadOptions
from autofs.table.kinds import dates, numbers

HEAD_ROWS = 120
COLUMNS_LOOKED_AT = 400
_NUMBER = re.compile(
    rf"[-+−(]?(?:{numbers.CURRENCY})? ?[-+−]?[.,]?\d[\d.,:'’\s]*(?:[eE][-+]?\d+)? ?"
    rf"(?:{numbers.CURRENCY}|{numbers.MEASURES}|[AaPp][Mm])?[-)]?|(?i:true|false|-?inf)"
)
_UNIT = re.compile(rf"[\[(].{{1,16}}[\])]|(?:{numbers.CURRENCY}|{numbers.MEASURES})(?:/\S{{1,6}})?|[-–—]+")
_NUMBERED_NAME = re.compile(r"(?i)(?:x|v|c|f|var|col|column|field) ?_?\d+|[a-z]")
FOOTNOTE = re.compile(r"(?i)```|# |\(\d+ rows?\b|(?:source|notes?|quelle):")

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """The columns of a table, and the position of its first row of data."""

    start: int
    names: list[str]
    header: Row  # as it is written; empty where there is none
    first_is_typed: bool  # whether the first column holds numbers or dates

    @property
    def unnamed(self) -> list[str]:
        return [name for at, name in enumerate(self.names) if not (self.header and self.header[at])]


def find_layout(
    head: Sequence[Sequence[str | None]], options: ReadOptions, expected: Sequence[str]
) -> Layout:
    """Find the header among the first rows. `expected` names the columns that a pipeline was trained on."""
    rows = [[clean_name(cell) for cell in row] for row in head]
    places = [at for at, row in enumerate(rows) if any(row)]
    if not places:
        return Layout(len(rows), [], [], False)
    page = _Page([rows[at] for at in places])
    top, has_header = page.top(options, expected)
    first_is_typed = 0 in page.typed
    if has_header:
        header = page.rows[top]
        last = top + 1 if page.is_units(top + 1) else top
        return Layout(places[last] + 1, unique_names(header), header, first_is_typed)
    width = median_high(map(len, page.rows[top:]))
    names = unique_names(range(width))
    if (
        len(expected) in (width, page.extent)
        and len(expected) <= width
        and not set(expected) <= set(names[: len(expected)])
    ):
        # Exactly the trained columns, without their names or without the target between them.
        names = unique_names([*expected, *[""] * (width - len(expected))])
    return Layout(places[top], names, [], first_is_typed)


def shape_of(cell: str) -> str:
    """What a cell looks like: a gap, a number, a date or a word."""
    if cell.lower() in GAPS:
        return "gap"
    if len(cell) < 80 and _NUMBER.fullmatch(cell) and not re.fullmatch(r"\d\d?\.\d\d?\.\d{4}.*", cell):
        return "number"
    return "date" if any(map(str.isdigit, cell[:30])) and dates.looks_like(cell) else "word"


def _cell(row: Row, at: int) -> str:
    return row[at] if at < len(row) else ""


def _filled(row: Row) -> int:
    return len(row) - row.count("")


class _Page:
    """The first rows that are not empty, judged against the later ones among them, which are surely data."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        body = rows[min(len(rows) // 2, HEAD_ROWS // 4) :]
        self.filled = median_high(map(_filled, body))
        self.extent = median_high(next(at + 1 for at in range(len(row))[::-1] if row[at]) for row in body)
        width, half = max(map(len, body)), COLUMNS_LOOKED_AT // 2
        self.columns = sorted({*range(width)[:half], *range(width)[-half:]})
        self.typed: dict[int, str] = {}
        for at in self.columns if len(rows) > 1 else ():
            shapes = Counter(shape_of(_cell(row, at)) for row in body[:40])
            del shapes["gap"]
            if shapes["number"] + shapes["date"] >= max(1, 0.6 * shapes.total()):
                self.typed[at] = "date" if shapes["date"] > shapes["number"] else "number"

    def top(self, options: ReadOptions, expected: Sequence[str]) -> tuple[int, bool]:
        """The table's first row, and whether it is a header."""
        by_position = bool(expected) and all(
            name.isdigit() and int(name) < 1000 + 2 * len(expected) for name in expected
        )
        if options.header is not False and not by_position and (top := self._naming(expected)) is not None:
            return (top if options.skip is None else 0), True
        if options.skip is not None:
            return 0, self._is_header(0, by_position) if options.header is None else options.header
        top = next((at for at in range(len(self.rows)) if not self._is_sparse(at)), 0)
        if options.header is not False:
            if self._is_header(top, by_position):
                while self._gives_way(top):
                    top += 1
                return top, True
            # A header may have few names, or fewer cells than the rows below it.
            if top and _filled(self.rows[top - 1]) > 1 and self._is_header(top - 1, by_position):
                return top - 1, True
            if options.header:
                return top, True
        return next((at for at in range(top) if not self._is_title(at)), top), False

    def is_units(self, at: int) -> bool:
        if at >= len(self.rows) - 1:
            return False
        if len(dashes := [cell for cell in self.rows[at] if cell]) > 1 and not "".join(dashes).strip("-–— "):
            return True
        return bool(self._misfits(at)) and all(_UNIT.fullmatch(cell) for cell in self.rows[at] if cell)

    def _naming(self, expected: Sequence[str]) -> int | None:
        """The row that has the most of the expected names, if that is half of them."""
        wanted = {name.casefold() for name in expected}
        shared = [len(wanted.intersection(map(str.casefold, row))) for row in self.rows] if wanted else [0]
        return shared.index(max(shared)) if max(shared) >= max(1, len(wanted) / 2) else None

    def _is_sparse(self, at: int) -> bool:
        row = self.rows[at]
        if len(row) >= self.extent and not row[0] and all(row[1 : self.extent]) and self.extent > 1:
            return False  # The header above a column of row numbers.
        return len(row) < self.extent or _filled(row) <= self.filled / 2

    def _is_title(self, at: int) -> bool:
        """Whether a sparse row above headerless data is no data itself."""
        row = self.rows[at]
        return len(row) < self.extent or bool(self._misfits(at)) or bool(FOOTNOTE.match(row[0]))

    def _misfits(self, at: int) -> int:
        """How many of a row's cells are words above numbers or dates, or dates above numbers."""
        shapes = ((shape_of(_cell(self.rows[at], column)), usual) for column, usual in self.typed.items())
        return sum(shape == "word" or (shape, usual) == ("date", "number") for shape, usual in shapes)

    def _recurring(self, at: int, columns: Iterable[int]) -> int:
        """How many of a row's cells come again further down their column."""
        row = self.rows[at]
        below = [other for other in self.rows[at + 1 :] if other != row] or self.rows[at + 1 :]
        return sum(any(_cell(other, c) == row[c] for other in below) for c in columns if _cell(row, c))

    def _is_header(self, at: int, by_position: bool) -> bool:
        row = self.rows[at]
        if self._counts(at):
            return True
        if len(self.rows) == 1:
            return not by_position and all(shape_of(cell) in ("word", "gap") for cell in row)
        typed_cells = sum(bool(_cell(row, column)) for column in self.typed)
        worded = [column for column in self.columns if column not in self.typed and _cell(row, column)]
        if misfits := self._misfits(at):
            return 2 * misfits >= typed_cells or not self._recurring(at, worded)
        if typed_cells or by_position:
            return False
        return 2 * self._recurring(at, worded) < len(worded)

    def _counts(self, at: int) -> bool:
        """Whether a row's numbers are names: 0, 1, 2 as pandas writes them, or years, or wavelengths."""

        def is_series(row: Row) -> bool:
            cells = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 10]
            steps = {after - before for before, after in pairwise(cells)}
            if (
                len(steps) != 1
                or min(steps) <= 0
                or len(cells) < sum(shape_of(cell) == "number" for cell in row)
            ):
                return False
            return (steps == {1} and (cells[0] == 0 or 1900 <= cells[0] <= 2100)) or len(cells) >= 6

        row = self.rows[at][:COLUMNS_LOOKED_AT]
        if not is_series(row) or any(is_series(other[:COLUMNS_LOOKED_AT]) for other in self.rows[at + 1 :]):
            return False
        # 0,1 is as likely a row of data as a header, where other rows have those values.
        return sum(map(str.isdecimal, row)) >= 4 or self._recurring(at, range(len(row))) < 2

    def _gives_way(self, at: int) -> bool:
        """Whether the next row is the better header: it has more names, or these are only X1, X2, …."""
        if at + 2 >= len(self.rows) or self.is_units(at + 1) or 2 * self._misfits(at + 1) <= len(self.typed):
            return False
        row, below = self.rows[at], self.rows[at + 1]
        numbered = len(self.typed) > 1 and all(_NUMBERED_NAME.fullmatch(cell) for cell in row if cell)
        return len(set(below) - {""}) + numbered > len(set(row) - {""}) and not self._recurring(
            at + 1, self.columns
        )
