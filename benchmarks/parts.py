"""The command line and the output of a benchmark whose parts each give a table."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.judging import SHARED
from benchmarks.markdown import table

RowsOf = Callable[[str, argparse.Namespace], Iterable[dict[str, Any]]]


def print_parts(
    parser: argparse.ArgumentParser, parts: Sequence[str], rows_of: RowsOf, budget: float = 120
) -> None:
    """``parser`` has the benchmark's own options, and gets the shared ones here."""
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--tasks", type=lambda text: text.split(","))
    parser.add_argument("--budget", type=float, default=budget)
    parser.add_argument("--keep", type=Path, help="A folder to keep the runs in.")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part {min(unknown)}")
    for part in options.parts:
        rows = []
        for row in rows_of(part, options):
            print(row, file=sys.stderr, flush=True)
            rows.append(row)
        if rows:
            cells = ([*map(str, row.values())] for row in rows)
            print(f"\n## {part}\n\n{table([*rows[0]], cells)}", flush=True)
