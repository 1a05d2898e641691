"""python -m benchmarks.forecasts [quality] [series] [walk] [large] [--tasks A,B] [--budget S] [--seeds N]"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.forecasts import made_up, tasks
from benchmarks.judging import SHARED
from benchmarks.markdown import table

PARTS = ("quality", "series", "walk", "large")


def rows_of(part: str, options: argparse.Namespace) -> Iterable[dict[str, Any]]:
    if part in ("walk", "large"):
        return getattr(made_up, part)()
    names = tasks.JUDGED if part == "quality" else tasks.PUBLIC
    return (
        tasks.compare(name, options.shared, options.budget, seed, options.keep)
        for seed in range(options.seeds)
        for name in names
        if name in (options.tasks or names)
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--tasks", type=lambda text: text.split(","))
    parser.add_argument("--budget", type=float, default=120)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="A folder to keep the runs in.")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)}")
    for part in options.parts:
        rows = []
        for row in rows_of(part, options):
            print(row, file=sys.stderr, flush=True)
            rows.append(row)
        print(f"\n## {part}\n\n{table([*rows[0]], ([*map(str, row.values())] for row in rows))}", flush=True)


main()
