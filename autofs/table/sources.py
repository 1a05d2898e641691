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
from tempfile import TemporaryDirectory
from typing import Any

from autofs.errors import UserError
from autofs.table.limits import MAX_LINE

_BLOCK = 1 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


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
    with stream, TemporaryDirectory() as folder:
        plain = Path(folder, "table" + Path(name).suffix)
        with plain.open("wb") as copy:
            shutil.copyfileobj(stream, copy, _BLOCK)
        yield plain


def _zipped_table(path: Path) -> str:
    """The name of the one file in a zip archive. A workbook is a zip archive too, and gives ""."""
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if "[Content_Types].xml" in names or "content.xml" in names:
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
    with TemporaryDirectory() as folder:
        recoded = Path(folder, "table")
        with (
            path.open(encoding=encoding, newline="") as text,
            recoded.open("w", encoding="utf-8", newline="") as copy,
        ):
            shutil.copyfileobj(text, copy, _BLOCK)
        yield recoded


def _encoding(path: Path) -> str:
    with path.open("rb") as stream:
        # ASCII reads the same in each encoding, so the first block that has more is the one to ask about.
        block = next((block for block in iter(lambda: stream.read(_BLOCK), b"") if not block.isascii()), b"")
        if not block:
            return "utf_8"
        # End on a whole character.
        while (pair := stream.read(2)) and pair[0] >= 0x80 and len(block) < _BLOCK + 1000:
            block += pair
    from charset_normalizer import from_bytes

    matches = from_bytes(block, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    if not matches:
        raise UnicodeError
    # Not best(), which judges by how much the text is like prose: it takes UTF-8's "−5" for Windows' "âˆ’5".
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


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
