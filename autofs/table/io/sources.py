"""Compressed files unpacked, and text recoded as UTF-8, in temporary files."""

import bz2
import gzip
import lzma
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from autofs.errors import UserError
from autofs.table.limits import MAX_COMPRESSION, MAX_LINE, MAX_UNPACKED
from autofs.temporary import TemporaryFolder

_BLOCK = 1 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Two bytes at a time, for the sake of UTF-16.
_UP_TO_ASCII = re.compile(rb"(?s)((?:.[\x80-\xff])*+.{0,2})")


def signature(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(16)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The file itself, or what it holds if it is compressed."""
    start = signature(path)
    stream: Any
    name = path.stem if Path(path.stem).suffix else path.name
    if start.startswith(b"\x1f\x8b"):
        stream = gzip.open(path)  # noqa: SIM115
    elif re.match(rb"BZh\d1AY&SY", start):
        stream = bz2.open(path)  # noqa: SIM115
    elif start.startswith(b"\xfd7zXZ"):
        stream = lzma.open(path)  # noqa: SIM115
    elif start.startswith(b"\x28\xb5\x2f\xfd"):
        import pyarrow as pa

        stream = pa.CompressedInputStream(pa.OSFile(str(path)), "zstd")
    elif start.startswith(b"PK\x03\x04") and path.suffix.lower() != ".npz" and (name := _zipped_table(path)):
        with zipfile.ZipFile(path) as archive:
            stream = archive.open(name)
    else:
        yield path
        return
    with stream, TemporaryFolder() as folder:
        plain = Path(folder, "table" + Path(name).suffix)
        with plain.open("wb") as copy:
            while block := stream.read(_BLOCK):
                copy.write(block)
                _check_unpacked(copy.tell(), path)
        yield plain


def _check_unpacked(size: int, path: Path) -> None:
    if size > max(MAX_UNPACKED, MAX_COMPRESSION * path.stat().st_size):
        raise UserError(
            f"It unpacks to over {MAX_COMPRESSION} times its size, which is the limit. "
            "If you trust it, unpack it yourself and name the result."
        )


def _zipped_table(path: Path) -> str:
    """The name of the one file in a zip archive. A workbook is a zip archive too, and gives ""."""
    with zipfile.ZipFile(path) as archive:
        names, size = archive.namelist(), sum(member.file_size for member in archive.infolist())
    if "[Content_Types].xml" in names or "content.xml" in names:
        _check_unpacked(size, path)
        return ""
    names = [name for name in names if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
    if len(names) != 1:
        raise UserError(f"The archive holds {len(names)} files. Unpack it, and name the one with the table.")
    return names[0]


@contextmanager
def as_utf8(path: Path) -> Iterator[Path]:
    """The text file itself, or a copy of it in UTF-8."""
    encoding = _encoding(path)
    if encoding == "utf_8":
        yield path
        return
    with TemporaryFolder() as folder:
        recoded = Path(folder, "table")
        with (
            path.open(encoding=encoding, newline="") as text,
            recoded.open("w", encoding="utf-8", newline="") as copy,
        ):
            shutil.copyfileobj(text, copy, _BLOCK)
        yield recoded


def read_text(path: Path) -> str:
    return path.read_text(_encoding(path)).removeprefix("\ufeff")


def _encoding(path: Path) -> str:
    # With no chunk to judge as prose, the first encoding that fits wins. Else UTF-8's "−5" passes for "âˆ’5".
    match = from_bytes(
        _sample(path), chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise UnicodeError
    return match.encoding


def _sample(path: Path) -> bytes:
    """The first block that is not ASCII, up to a whole character. The file may be larger than memory."""
    with path.open("rb") as stream:
        blocks = iter(lambda: stream.read(_BLOCK), b"")
        block = next((block for block in blocks if not block.isascii()), b"")
        return block + _UP_TO_ASCII.split(next(blocks, b""), maxsplit=1)[1]


def lines(path: Path, offset: int = 0) -> Iterator[str]:
    """The lines of a UTF-8 file from a byte offset, each with its own line end."""
    with path.open(encoding="utf-8", newline="") as text:
        text.seek(offset)
        while line := text.readline(MAX_LINE + 1):
            if len(line) > MAX_LINE:
                raise UserError(
                    f"A line is longer than {MAX_LINE:,} characters, which is the limit. "
                    "Check that each row is on a line of its own."
                )
            yield line
