"""Delimited text. polars reads a whole file of even rows, Arrow streams them, and csv reads the head and the rest."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.table.cells import BLANKS, quoted
from autofs.table.io.layout import HEAD_ROWS, Layout, find_layout
from autofs.table.io.options import ReadOptions
from autofs.table.io.sources import as_utf8, lines, signature
from autofs.table.io.trimming import Piece, trimmed
from autofs.table.limits import MAX_CELL, check_width

_log = logging.getLogger(__name__)

_HEAD_CHARACTERS = 1_000_000
_CELLS_AT_ONCE = 1_000_000
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_QUOTED = re.compile(r'(?<![^,;\t|\r\n ])"(?:[^"]++|"")*+"')
_NUMBER_WITH_COMMA = r" ?[-−(]?[\d.\xa0 ]*\d,\d[^,;\t|\n]{0,12}"
_DECIMAL_COMMA = re.compile(
    rf"(?m)^{_NUMBER_WITH_COMMA}(?=[;\t|])|(?<=[;\t|]){_NUMBER_WITH_COMMA}(?=[;\t|]|$)"
)
# A last line that only comes back as a row of its own if every quote before it was closed.
_END = "\0end\0"


@dataclass(frozen=True)
class _Place:
    offset: int  # in bytes
    line: int  # the number of lines above

    def after(self, text: Sequence[str]) -> "_Place":
        return _Place(self.offset + sum(len(line.encode()) for line in text), self.line + len(text))


def read_delimited(path: Path, options: ReadOptions, expected: Sequence[str], whole: bool) -> Iterator[Piece]:
    """The rows of a text file as strings, in pieces of bounded size unless the `whole` is wanted."""
    with as_utf8(path) as text:
        top = _Place(3 * signature(text).startswith(b"\xef\xbb\xbf"), 0)
        separator = _SEPARATOR_NAMES.get(options.separator or "", options.separator)
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise UserError(f"data.separator is {separator!r}. Give one character, such as ';', or 'tab'.")
        first = next(lines(text, top.offset), "")
        if options.skip is not None:
            top = top.after(list(islice(lines(text, top.offset), options.skip)))
        elif hint := re.fullmatch(r'(?i)"?sep=([!-~\t])"?[,;\t]*\s*', first):
            top, separator = top.after([first]), separator or hint[1]
        sample = list(_bounded(lines(text, top.offset)))
        separator = separator or _separator(sample)
        records = list(_bounded(_records(text, top, separator)))
        check_width(max((len(record) for _, record in records), default=0))
        layout = find_layout([record for _, record in records], options, expected)
        if not layout.names:
            yield Piece(pl.DataFrame())
            return
        above = records[layout.start - 1][0] - top.line if layout.start else 0
        start = top.after(list(islice(lines(text, top.offset), above)))
        padded = separator == " " or f"{separator} " in _QUOTED.sub("", "".join(sample[above:]))
        block = (
            0
            if padded or len(layout.names) == 1
            else max(1 << 22, 8 * max(map(len, sample)), 1000 * len(layout.names))
        )
        frames: Iterable[pl.DataFrame]
        at_once = whole and block and not any(line.endswith("\r") for line in [first, *sample])
        if at_once and (frame := _at_once(text, start, separator, layout.names)) is not None:
            frames = [frame]
        else:
            frames = _frames(text, start, separator, layout, block, keep_blank=bool(expected))
        yield from trimmed(_watched(frames, separator, text, start), layout, new_rows=bool(expected))


def _watched(
    frames: Iterable[pl.DataFrame], separator: str, path: Path, start: _Place
) -> Iterator[pl.DataFrame]:
    """Refuse a cell that holds whole rows, as one does from a stray quote to the next."""
    for frame in frames:
        between = frame.width - 1
        # Prose often has one comma on each line.
        fewest = 2 if between > (separator == ",") else 5
        cells = pl.concat(frame.get_columns())
        cells = cells.filter(cells.str.len_bytes() > fewest * between) if between else cells.clear()
        for cell in cells.filter(cells.str.count_matches("\n", literal=True) >= fewest):
            first, *inner, _ = _QUOTED.sub("", cell).split("\n")
            like_rows = [line.count(separator) == between for line in inner if line.strip()]
            if like_rows and sum(like_rows) >= 0.8 * len(like_rows):
                ends = (
                    line
                    for line, record in _records(path, start, separator)
                    if any(one.startswith(first.strip()) and "\n" in one for one in record)
                )
                last = next(ends, start.line + len(inner) + 2)
                raise UserError(
                    f"A quote in line {last - len(inner) - 1:,}, before {quoted([first])}, is not closed until "
                    f"line {last:,}, so the rows between would be read as one cell. Close or remove these quotes."
                )
        yield frame


def _bounded(items: Iterator) -> Iterator:
    """The first lines or records: fewer where they are long."""
    size = 0
    for count, item in enumerate(islice(items, HEAD_ROWS), 1):
        yield item
        size += len(item) if isinstance(item, str) else sum(map(len, item[1])) + len(item[1])
        if size > _HEAD_CHARACTERS and count >= 6:
            return


def _separator(sample: Sequence[str]) -> str:
    """The mark that splits the most lines alike. A title's marks, and decimal commas, do not count."""
    text = _DECIMAL_COMMA.sub("0", _QUOTED.sub("x", "".join(sample)).replace("\r", "\n"))
    shown = [line for line in text.split("\n") if line.strip(BLANKS)]
    middle = shown[len(shown) // 2] if shown else ""
    if not re.search("[,;\t|]", middle):
        words = middle.split()
        numeric = sum(bool(re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", word)) for word in words)
        return " " if numeric >= 2 and 2 * numeric >= len(words) else ","

    def evenness(mark: str) -> tuple[int, int]:
        counts = Counter(line.count(mark) for line in shown)
        return max(((lines, count) for count, lines in counts.items() if count), default=(0, 0))

    return max(",;\t|", key=evenness)


def _records(path: Path, start: _Place, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the number of its last line."""
    source = lines(path, start.offset)
    if separator == " ":
        source = (line.strip().replace("\t", " ") + "\n" for line in source)
    reader = csv.reader(chain(source, [_END]), delimiter=separator, skipinitialspace=True)
    line = start.line
    try:
        for record in reader:
            if record and record[-1].endswith(_END):
                if record == [_END]:
                    return
                raise UserError(
                    f"A quote in the row at line {line + 1:,} is never closed. Close or remove it."
                )
            line = start.line + reader.line_num
            yield line, record
    except csv.Error:
        raise UserError(
            f"The row at line {line + 1:,} has a cell of more than {MAX_CELL:,} characters, the limit. "
            "Shorten it, or look there for a quote that is not closed."
        ) from None


def _at_once(path: Path, start: _Place, separator: str, names: list[str]) -> pl.DataFrame | None:
    """All rows at polars' speed, or None unless each is sure to have had all of its cells."""
    try:
        frame = pl.read_csv(
            path.absolute(),
            glob=False,
            has_header=False,
            skip_lines=start.line,
            separator=separator,
            schema=dict.fromkeys(names, pl.String),
            null_values="",
            truncate_ragged_lines=False,
        )
    except pl.exceptions.PolarsError:
        return None
    if frame.to_series(-1).has_nulls():
        # polars fills up short rows and blank lines without a word.
        with path.open("rb") as stream:
            stream.seek(start.offset)
            blocks = (np.frombuffer(block, np.uint8) for block in iter(lambda: stream.read(1 << 20), b""))
            count = sum(np.count_nonzero(block == ord(separator)) for block in blocks)
        return frame if count == frame.height * (frame.width - 1) else None
    return frame


def _frames(
    path: Path, start: _Place, separator: str, layout: Layout, block: int, keep_blank: bool
) -> Iterator[pl.DataFrame]:
    """Read at Arrow's speed for as long as the rows are regular, and from there on one by one."""
    import pyarrow as pa

    done, last = 0, None
    if block:
        try:
            for frame in _regular(path, start, separator, layout.names, block):
                if last is not None:
                    done += last.height
                    yield last
                last = frame
            # A quote that is never closed takes the rest of the file into the last cell.
            if last is not None and not (last.height and re.search("[\r\n]", last[-1, -1] or "")):
                yield last
                return
        except pa.ArrowInvalid:
            pass
    one_column = len(layout.names) == 1
    records = (one for one in _records(path, start, separator) if one[1] or (one_column and keep_blank))
    rows = _evened(islice(records, done, None), len(layout.names), separator)
    while some := list(islice(rows, max(100, _CELLS_AT_ONCE // len(layout.names)))):
        cells = pl.Series(list(chain.from_iterable(zip(*some, strict=True))), dtype=pl.String).replace(
            "", None
        )
        yield pl.DataFrame(
            {name: cells.slice(at * len(some), len(some)) for at, name in enumerate(layout.names)}
        )


def _regular(
    path: Path, start: _Place, separator: str, names: list[str], block: int
) -> Iterator[pl.DataFrame]:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    settings = (
        arrow_csv.ReadOptions(column_names=names, block_size=block),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    # Arrow reads ahead in a thread, and closes the file once that has let go of it.
    stream = pa.OSFile(str(path))
    stream.seek(start.offset)
    for part in arrow_csv.open_csv(stream, *settings):
        yield pl.DataFrame(part)


def _evened(records: Iterator[tuple[int, list[str]]], width: int, separator: str) -> Iterator[list[str]]:
    """Records of one length. A short one is filled up, and a long one may only have empty cells to spare."""
    warned = False
    for line, record in records:
        if len(record) > width and "".join(record[width:]).strip(BLANKS):
            raise UserError(
                f"Line {line:,} has {len(record)} cells, and the table has {width} columns. Put quotes "
                f"around cells that contain {separator!r}, or set data.separator, data.skip or data.header."
            )
        if len(record) < width:
            if record and (not "".join(record).strip(BLANKS) or record[0].startswith(("# ", "```"))):
                continue
            if record and not warned:
                _log.warning(
                    "Line %d has only %d of %d cells. The rest are missing.", line, len(record), width
                )
                warned = True
            record += [""] * (width - len(record))
        yield record[:width] if len(record) > width else record
