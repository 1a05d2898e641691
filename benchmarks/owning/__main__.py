"""python -m benchmarks.owning [refit] [planted] [drift] [--tasks A,B] [--budget S]"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from benchmarks.judging import SHARED
from benchmarks.markdown import table
from benchmarks.owning import drift, planted, refit

PARTS = ("refit", "planted", "drift")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--tasks", type=lambda text: text.split(","))
    parser.add_argument("--budget", type=float, default=120)
    parser.add_argument("--keep", type=Path, help="A folder to keep the runs in.")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)}")
    names, shared = options.tasks, options.shared
    parts = {
        "refit": (
            refit.measured(name, shared, options.budget, options.keep) for name in names or refit.TASKS
        ),
        "planted": (planted.measured(task) for task in ("regression", "binary")),
        "drift": (drift.measured(name, shared) for name in names or drift.TABLES),
    }
    for part in options.parts:
        rows = []
        for row in parts[part]:
            print(row, file=sys.stderr, flush=True)
            rows.append(row)
        print(f"\n## {part}\n\n{table([*rows[0]], ([*map(str, row.values())] for row in rows))}", flush=True)


main()
