"""python -m benchmarks.databases [quality] [frozen] [featuretools] [large] [growth] [one_row] [--seeds N]"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.databases import featuretools_peer, size
from benchmarks.databases.tasks import TASKS, score
from benchmarks.judging import SHARED
from benchmarks.markdown import table

PARTS = ("quality", "frozen", "featuretools", "large", "growth", "one_row", "sql")


def rows_of(part: str, options: argparse.Namespace) -> Iterable[dict[str, Any]]:
    if part == "featuretools":
        return featuretools_peer.compare(options.shared, options.budget)
    if part not in ("quality", "frozen"):
        return getattr(size, part)()
    names = [name for name in options.tasks if part == "quality" or name.startswith("f1")]
    return (
        score(
            name, options.shared, part == "frozen", [f"search.budget={options.budget}", f"search.seed={seed}"]
        )
        for seed in range(options.seeds)
        for name in names
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--tasks", type=lambda text: text.split(","), default=TASKS)
    parser.add_argument("--budget", type=float, default=120)
    parser.add_argument("--seeds", type=int, default=1)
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
