"""The file ``pipeline.autofs``: a zip of JSON, NumPy arrays and text, with a format version and no pickle.

``pipeline.json`` holds the version and a tree in which ``{"$array": member}`` and the like stand for other
members. ``SHA256SUMS`` lists every member's digest.
"""

from __future__ import annotations

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
import polars as pl

from autofs.errors import UserError

FORMAT = 3
MAX_BYTES = 4 * 2**30
_MANIFEST, _SUMS = "pipeline.json", "SHA256SUMS"
_ZIP = b"PK\x03\x04"
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_LONG_TEXT = 10_000
# A column's type is saved under these names, and never as polars prints it, which may change.
_DTYPES = {
    "String": pl.String(),
    "Boolean": pl.Boolean(),
    "Datetime": pl.Datetime("us"),
    "Date": pl.Date(),
    "Float64": pl.Float64(),
    "Float32": pl.Float32(),
    **{name: getattr(pl, name)() for bits in (8, 16, 32, 64) for name in (f"Int{bits}", f"UInt{bits}")},
}


def pack(state: Any, format: int = FORMAT) -> bytes:
    members: dict[str, bytes] = {}
    tree = _flatten(state, members)
    members[_MANIFEST] = json.dumps({"format": format, "pipeline": tree}, allow_nan=False).encode()
    members[_SUMS] = _sums(members)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            # A Parquet file is compressed already.
            method = zipfile.ZIP_STORED if content.startswith(b"PAR1") else zipfile.ZIP_DEFLATED
            # A ZipInfo carries a fixed date, so the same pipeline is the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
    return buffer.getvalue()


def read(file: IO[bytes], source: str) -> bytes:
    """A file's content, unless its first bytes show that it is something else, such as a large table."""
    start = file.read(len(_ZIP))
    if start != _ZIP:
        raise damaged(source, zipfile.BadZipFile("it does not begin as a zip file does"))
    return start + file.read()


def check_size(content: bytes) -> None:
    """Refuse a zip file that would unpack to too much, before anything is unpacked."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_BYTES // 2**30} GB, which is the limit")
        if any(member.compress_type not in _METHODS for member in archive.infolist()):
            raise ValueError("it is compressed by an unknown method")


def unpack(content: bytes, source: str) -> tuple[int, Any]:
    """The file's format, and what it holds."""
    try:
        check_size(content)
        members = {}
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.infolist():
                with archive.open(member) as stream:
                    # Asked for everything, zipfile would inflate it all first, whatever size is stated.
                    members[member.filename] = stream.read(member.file_size + 1)
        manifest = json.loads(members[_MANIFEST])
        if manifest["format"] > FORMAT:
            raise UserError(
                f"{source} has format {manifest['format']}, from a newer autofs; this one reads up to "
                f"{FORMAT}. Upgrade autofs."
            )
        if members.pop(_SUMS) != _sums(members):
            raise UserError(
                f"{source} was altered after it was saved: its checksums differ. Get a fresh copy."
            )
        return manifest["format"], _restore(manifest["pipeline"], members)
    except UserError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        raise damaged(source, error) from error


def damaged(source: str, error: BaseException) -> UserError:
    return UserError(
        f"{source} is damaged, cut short, or not an autofs pipeline ({type(error).__name__}: "
        f"{str(error)[:200]}). Get a fresh copy, or fit again."
    )


def _sums(members: Mapping[str, bytes]) -> bytes:
    return "".join(
        f"{hashlib.sha256(members[name]).hexdigest()}  {name}\n" for name in sorted(members)
    ).encode()


def _flatten(value: Any, members: dict[str, bytes]) -> Any:
    def member(tag: str, suffix: str, content: bytes) -> dict[str, str]:
        name = f"{len(members)}.{suffix}"
        members[name] = content
        return {tag: name}

    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if isinstance(value, str) and len(value) > _LONG_TEXT:
        return member("$text", "txt", value.encode())
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes):
        return member("$bytes", "bin", value)
    if isinstance(value, np.ndarray):
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        return member("$array", "npy", buffer.getvalue())
    if isinstance(value, pl.DataFrame):
        return {"$frame": [_flatten(_column_state(column), members) for column in value.get_columns()]}
    if isinstance(value, list | tuple):
        return [_flatten(item, members) for item in value]
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _flatten(item, members) for key, item in value.items()}
        if all(key is None or isinstance(key, str | int | float) for key in value):
            return {"$pairs": _flatten(list(value.items()), members)}
    raise TypeError(
        f"a {type(value).__name__} cannot be saved: use JSON values, NumPy arrays and polars frames"
    )


def _column_state(column: pl.Series) -> list[Any]:
    dtype = next((name for name, known in _DTYPES.items() if column.dtype == known), None)
    if dtype is None:
        raise TypeError(f"a column of type {column.dtype} cannot be saved")
    # Most methods of a series would read a name such as ^a$ as a pattern.
    name, column = column.name, column.alias("values")
    if column.dtype == pl.String:
        return [name, dtype, json.dumps(column.to_list()), None]
    nulls = column.is_null().arg_true().to_numpy() if column.has_nulls() else None
    return [name, dtype, column.to_physical().fill_null(strategy="zero").to_numpy(), nulls]


def _column(name: str, dtype: str, values: Any, nulls: np.ndarray | None) -> pl.Series:
    if dtype == "String":
        return pl.Series(name, json.loads(values), pl.String)
    column = pl.Series(name, values)
    return (column if nulls is None else column.scatter(nulls, None)).cast(_DTYPES[dtype])


def _restore(node: Any, members: dict[str, bytes]) -> Any:
    """Each member is used up, so a short manifest cannot unpack a large one many times."""
    match node:
        case list():
            return [_restore(item, members) for item in node]
        case {"$float": text}:
            return float(text)
        case {"$text": name}:
            return members.pop(name).decode()
        case {"$bytes": name}:
            return members.pop(name)
        case {"$array": name}:
            return np.lib.format.read_array(io.BytesIO(members.pop(name)), allow_pickle=False)
        case {"$frame": columns}:
            return pl.DataFrame([_column(*column) for column in _restore(columns, members)])
        case {"$pairs": pairs}:
            return dict(_restore(pairs, members))
        case dict():
            return {key: _restore(item, members) for key, item in node.items()}
    return node
