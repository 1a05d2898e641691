"""Files as untyped frames: strings from text formats, and the stored types from the others."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from autofs.errors import UserError, nearest
from autofs.table.cells import BLANKS, as_text
from autofs.table.io import typed_formats
from autofs.table.io.delimited import read_delimited
from autofs.table.io.options import ReadOptions
from autofs.table.io.sources import signature, unpacked
from autofs.table.io.trimming import Piece
from autofs.table.io.workbooks import read_workbook
from autofs.table.limits import check_cells, check_width

_FOUND_OUT = ReadOptions()
_ARRAYS = (".npz", ".mat")


def read_file(path: Path, options: ReadOptions = _FOUND_OUT, *, expected: Sequence[str] = ()) -> pl.DataFrame:
    """The table in a local file, with unique names and with no titles, empty rows or unnamed empty columns.

    `expected` names the columns that a pipeline was trained on, and marks the rows as new ones.
    """
    pieces = list(_pieces(Path(path), options, expected, whole=True))
    if not pieces:
        return pl.DataFrame()
    frame = stacked([piece.frame for piece in pieces])
    return frame.drop(_empty_columns(frame, set(pieces[0].unnamed) - set(expected)))


def read_batches(
    path: Path, options: ReadOptions = _FOUND_OUT, *, expected: Sequence[str] = (), rows: int = 100_000
) -> Iterator[pl.DataFrame]:
    """The rows of `read_file`, at most `rows` at a time. A table with no rows gives one empty batch.

    Memory is bounded for delimited text, Parquet and JSON Lines.
    """
    path, unused, waiting, any_given = Path(path), None, [], False
    for piece in _pieces(path, options, expected, whole=False):
        if unused is None:
            unused = _empty_columns(piece.frame, set(piece.unnamed) - set(expected))
            # A pipeline needs none of these columns. Anyone else may, if they are filled further down.
            for later in _pieces(path, options, expected, whole=False) if unused and not expected else ():
                unused = _empty_columns(later.frame, unused)
        waiting.append(piece.frame.drop(unused) if unused else piece.frame)
        if sum(map(len, waiting)) >= rows:
            frame = stacked(waiting)
            full = frame.height - frame.height % rows
            yield from frame.head(full).iter_slices(rows)
            waiting, any_given = [frame.slice(full)], True
    frame = stacked(waiting) if waiting else pl.DataFrame()
    if frame.height or not any_given:
        yield frame


def check_fetched(path: Path, how_to_get: str | None) -> None:
    if how_to_get and not path.exists():
        raise UserError(f"The file {path} does not exist. The recipe says to get it so: {how_to_get}")


def stored_labels(path: Path, frame: pl.DataFrame) -> list[str]:
    """The column that a file of arrays keeps beside X, which is no feature even if it is not the target."""
    is_arrays = any(suffix.lower() in _ARRAYS for suffix in path.suffixes[-2:])
    return ["y"] if is_arrays and "y" in frame.columns else []


def _pieces(path: Path, options: ReadOptions, expected: Sequence[str], whole: bool) -> Iterator[Piece]:
    """Read any format, and name the file in every error."""
    if not path.exists():
        near = nearest(path.name, [one.name for one in path.parent.glob("*")])
        raise UserError(
            f"The file {path} does not exist. {near if near.startswith('Did') else 'Check the path.'}"
        )
    if not (path.is_file() or path.is_dir()):
        raise UserError(f"{path} is a pipe or a device. Save the table as a file first.")
    if options.skip is not None and options.skip < 0:
        raise UserError(f"data.skip is {options.skip}. Give the number of rows above the table: 0 or more.")
    try:
        above = 0
        for piece in _by_format(path, options, expected, whole):
            for column in piece.frame.get_columns():
                check_cells(column, above)
            above += piece.frame.height
            yield piece
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except UnicodeError:
        raise UserError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252, nor a workbook or Parquet file. "
            "Save it as CSV in UTF-8."
        ) from None
    except PermissionError:
        raise UserError(f"{path} may not be read. Check its permissions.") from None
    except MemoryError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        # Each format's library has errors of its own for a damaged file.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise UserError(
            f"{path} cannot be read ({cause}). Check that it is whole, or save it again."
        ) from error


def _by_format(path: Path, options: ReadOptions, expected: Sequence[str], whole: bool) -> Iterator[Piece]:
    if path.is_dir():
        yield from map(Piece, typed_formats.read_parquet(path, whole))
        return
    with unpacked(path) as file:
        start, suffix = signature(file), file.suffix.lower()
        if start.startswith(b"PAR1") and (
            suffix in (".parquet", ".pq") or not start.decode("latin-1").isprintable()
        ):
            yield from map(Piece, typed_formats.read_parquet(file, whole))
        elif suffix in _ARRAYS:
            yield Piece(typed_formats.read_arrays(file))
        elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            yield from read_workbook(file, options, expected)
        elif suffix in (".parquet", ".pq", ".xlsx", ".xlsm", ".ods"):
            raise UserError(
                f"The content is not that of a {suffix} file. Save it again, or correct its name."
            )
        elif suffix in (".json", ".jsonl", ".ndjson"):
            yield from map(Piece, typed_formats.read_json(file, expected, whole))
        elif suffix == ".arff":
            yield Piece(typed_formats.read_arff(file))
        else:
            yield from read_delimited(file, options, expected, whole)


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Frames one below the other. A column whose type differs between them becomes text."""
    frames = [frame for frame in frames if frame.height] or frames[:1]
    if all(frame.columns == frames[0].columns and frame.dtypes == frames[0].dtypes for frame in frames[1:]):
        return pl.concat(frames)
    dtypes: dict[str, set[pl.DataType]] = {}
    for frame in frames:
        for name, dtype in frame.schema.items():
            dtypes.setdefault(name, set()).update([] if dtype == pl.Null else [dtype])
    check_width(len(dtypes))
    mixed = {
        name
        for name, found in dtypes.items()
        if len(found) > 1 and not all(one.is_numeric() for one in found)
    }
    alike = [pl.DataFrame([as_text(one) if one.name in mixed else one for one in frame]) for frame in frames]
    return pl.concat(alike, how="diagonal_relaxed")


def _empty_columns(frame: pl.DataFrame, among: set[str]) -> set[str]:
    def is_empty(series: pl.Series) -> bool:
        if series.null_count() == len(series):
            return True
        if series.dtype != pl.String or (series[0] or "").strip(BLANKS):
            return False
        return (series.str.strip_chars(BLANKS) == "").all()

    return {series.name for series in frame.get_columns() if series.name in among and is_empty(series)}
