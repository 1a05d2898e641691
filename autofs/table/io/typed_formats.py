"""Formats that keep their own names and types: Parquet, JSON, ARFF, and NumPy's and MATLAB's arrays."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.table.frames import clean_name, to_frame, to_series, unique_names
from autofs.table.io.sources import as_utf8, lines, read_text, signature
from autofs.table.limits import check_width

_RECORDS_AT_ONCE = 20_000
_CELLS_AT_ONCE = 4_000_000


def read_parquet(path: Path, whole: bool) -> Iterator[pl.DataFrame]:
    """A file, or a folder's files in the order of their names, with folders such as year=2024 as columns."""
    scans = [_scan_parquet(file, path) for file in (parquet_parts(path) if path.is_dir() else [path])]
    schema = pl.concat(scans, how="diagonal_relaxed").collect_schema()
    check_width(len(schema))
    empty = pl.DataFrame(schema=schema)
    yield _flat_columns(empty)
    for scan in scans:
        for frame in [scan.collect()] if whole else _slices(scan, max(1000, _CELLS_AT_ONCE // len(schema))):
            yield _flat_columns(
                pl.concat([empty, frame], how="diagonal_relaxed") if len(scans) > 1 else frame
            )


def _slices(scan: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
    for start in range(0, scan.select(pl.len()).collect().item(), rows):
        yield scan.slice(start, rows).collect()


def parquet_parts(folder: Path) -> list[Path]:
    files = [
        file
        for file in folder.rglob("*")
        if not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
        and file.is_file()
        and signature(file).startswith(b"PAR1")
    ]
    if not files:
        raise UserError("The folder holds no Parquet file. Name the table's own file.")
    # part-2 comes before part-10.
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(30), file.as_posix()))


def _scan_parquet(file: Path, root: Path) -> pl.LazyFrame:
    scan = pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False)
    pairs = [map(unquote, part.split("=", 1)) for part in file.relative_to(root).parts[:-1] if "=" in part]
    stored = scan.collect_schema()
    return scan.with_columns(
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(key)
        for key, value in pairs
        if key not in stored
    )


def _flat_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """Give each field of a struct its own column, and leave out the row labels that pandas stores."""

    def fields(series: pl.Series) -> Iterator[pl.Series]:
        if series.dtype == pl.Struct:
            for field in series.struct.unnest():
                yield from fields(field.alias(f"{series.name}.{field.name}"))
        elif not series.name.startswith(("__index_level_", "__null_dask_index__")):
            yield _without_extension(series) if isinstance(series.dtype, pl.BaseExtension) else series

    columns = [field for series in frame.get_columns() for field in fields(series)]
    return pl.DataFrame(dict(zip(unique_names([column.name for column in columns]), columns, strict=True)))


def _without_extension(series: pl.Series) -> pl.Series:
    """A pandas period as its text, and any other extension type as what it is stored in."""
    stored, dtype = series.ext.storage(), series.dtype
    if not isinstance(dtype, pl.BaseExtension) or dtype.ext_name() != "pandas.period":
        return stored
    import pandas as pd

    ordinals, frequency = stored.drop_nulls().unique(), json.loads(dtype.ext_metadata() or "{}")["freq"]
    texts = [str(pd.Period(ordinal=ordinal, freq=frequency)) for ordinal in ordinals]
    return stored.replace_strict(ordinals, texts, default=None, return_dtype=pl.String)


def read_json(path: Path, expected: Sequence[str], whole: bool) -> Iterator[pl.DataFrame]:
    """JSON Lines, or one array of objects. Nested objects give columns such as address.city."""
    with as_utf8(path) as text:
        # A key may first appear late in the file, and every batch needs it.
        keys: dict[str, None] = {}
        for record in () if whole else _json_records(text):
            keys.update(dict.fromkeys(record))
            if expected and len(keys) >= len(expected) and all(name in keys for name in expected):
                break
        records = _json_records(text)
        while some := list(islice(records, _RECORDS_AT_ONCE)):
            some[0] = dict.fromkeys(keys) | some[0]
            yield to_frame(some)


def _json_records(path: Path) -> Iterator[dict[str, Any]]:
    offset = 3 * signature(path).startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig") as text:
        one_document = re.match(r"\s*(\[|\{[ \t]*\n)", text.read(1000))
    numbered = (
        [(1, path.read_text(encoding="utf-8-sig"))] if one_document else enumerate(lines(path, offset), 1)
    )
    for number, line in numbered:
        if line.isspace():
            continue
        try:
            value = json.loads(line)
        except json.JSONDecodeError as error:
            place = number + (error.lineno - 1 if one_document else 0)
            raise UserError(
                f"Line {place:,} is not valid JSON ({error.msg}). Correct or remove it."
            ) from None
        for record in value if one_document and isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                raise UserError(
                    f'Line {number:,} holds no JSON object. Write each row as {{"column": value}}.'
                )
            yield _flat_record(record)


def _flat_record(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in record.items():
        name = prefix + (key.strip() if key.isascii() else clean_name(key))
        if isinstance(value, dict):
            flat.update(_flat_record(value, f"{name}."))
        else:
            flat[name] = json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
    return flat


def read_arff(path: Path) -> pl.DataFrame:
    """Weka's format. A nominal attribute is a category, whatever its labels look like."""
    import arff

    text = read_text(path)
    # liac-arff knows no date attributes, and cuts the decimals off an integer attribute's values.
    declaration = r"""(?im)^([ \t]*@attribute[ \t]+(?:'[^'\n]*'|"[^"\n]*"|\S+)[ \t]+)"""
    text = re.sub(declaration + r"date\b.*", r"\1string", text)
    text = re.sub(declaration + r"(?:integer|real|numeric)\b.*", r"\1numeric", text)
    content = arff.loads(re.sub(r"(?im)^[ \t]*(@\w+)\t", r"\1 ", text))
    names = unique_names([name for name, _ in content["attributes"]])
    columns = [to_series([row[at] for row in content["data"]]) for at in range(len(names))]
    return pl.DataFrame(
        {
            name: column.cast(pl.String).cast(pl.Categorical) if isinstance(kind, list) else column
            for name, column, (_, kind) in zip(names, columns, content["attributes"], strict=True)
        }
    )


def read_arrays(path: Path) -> pl.DataFrame:
    """An .npz or .mat file with a matrix X, whose columns are named by position, and labels y or Y."""
    if path.suffix.lower() == ".mat":
        from scipy.io import loadmat

        with path.open("rb") as stream:
            arrays = {name: array for name, array in loadmat(stream).items() if not name.startswith("__")}
    else:
        with np.load(path, allow_pickle=False) as archive:
            arrays = {name: archive[name] if name in ("X", "y", "Y") else None for name in archive.files}
    if "X" not in arrays:
        raise UserError(
            f"There is no array X, only {', '.join(arrays) or 'nothing'}. Save the table as X, labels as y."
        )
    frame = to_frame(arrays["X"])
    y = arrays.get("y", arrays.get("Y"))
    if y is None:
        return frame
    y = y.toarray() if hasattr(y, "toarray") else y
    if y.size != frame.height:
        raise UserError(
            f"X has {frame.height:,} rows, but y has the shape {y.shape}. Save one label for each row."
        )
    # MATLAB keeps each string of a cell array in an array of its own.
    cells = (
        [np.ravel(cell)[0] if np.size(cell) else None for cell in y.ravel()]
        if y.dtype == object
        else y.ravel()
    )
    return frame.hstack([to_series(cells).alias("y")])
