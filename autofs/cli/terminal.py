"""Printing. Results go to standard output, and all else to standard error. Users' text stays text."""

from __future__ import annotations

import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer

from autofs.terms import Notice

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """Spell out the control characters that a terminal would obey."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def say(text: str = "") -> None:
    typer.echo(plain(text))


def note(text: str) -> None:
    # Through sys.stderr as it is now, which a live progress bar replaces so as to print above itself.
    sys.stderr.write(plain(text) + "\n")


def warn(notice: Notice) -> None:
    note(f"Warning: {notice.message}")


def fail(message: str) -> None:
    note(f"Error: {message}")


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(f"Warning: {record.getMessage()}")


@contextmanager
def logs_as_warnings() -> Iterator[None]:
    """Print what the library logs, in the form of any other warning."""
    log, handler = logging.getLogger("autofs"), _Warnings(logging.WARNING)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], right: Iterable[str] = ()) -> None:
    """Aligned columns. No cell is cut or wrapped, so the output can be searched and piped."""
    from rich.cells import cell_len

    cells = [
        list(header),
        *([plain("" if cell is None else str(cell)).replace("\n", " ") for cell in row] for row in rows),
    ]
    widths = [max(cell_len(row[i]) for row in cells) for i in range(len(header))]
    aligned = {header.index(name) for name in right}
    for number, row in enumerate(cells):
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        line = "  ".join(
            pad + cell if i in aligned else cell + pad
            for i, (cell, pad) in enumerate(zip(row, pads, strict=True))
        )
        typer.secho(line.rstrip(), bold=number == 0 or None)
