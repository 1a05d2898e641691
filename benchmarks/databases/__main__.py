"""python -m benchmarks.databases [PART ...] [--tasks A,B] [--budget S] [--seeds N] [--keep DIR] [--release DIR]"""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.databases import featuretools_peer, size
from benchmarks.databases.tasks import SHAPES, TASKS, load, on_mondays, score, shuffled
from benchmarks.parts import print_parts

# The tasks of each part that scores some.
_SCORED = {
    "shapes": SHAPES,
    "exportable": SHAPES,
    "quality": TASKS,
    "frozen": ("f1_driver_dnf", "f1_driver_position"),
    "mondays": ("online_retail_churn",),
    "shuffled": (*SHAPES, *TASKS),
}
PARTS = (*_SCORED, "featuretools", "large", "paths", "growth", "one_row", "sql")


def rows_of(part: str, options: argparse.Namespace) -> Iterable[dict[str, Any]]:
    if part == "featuretools":
        yield from featuretools_peer.compare(options.shared, options.budget)
    elif part not in _SCORED:
        yield from getattr(size, part)()
    for seed in range(options.seeds):
        for name in (name for name in _SCORED.get(part, ()) if name in (options.tasks or [name])):
            task = load(name, options.shared)
            task = (
                on_mondays(task)
                if part == "mondays"
                else shuffled(task, seed)
                if part == "shuffled"
                else task
            )
            search = {"budget": options.budget, "seed": seed, "exportable": part == "exportable"}
            keep = options.keep and options.keep / f"{part}-{name}-{seed}"
            yield score(
                task,
                [f"search.{key}={value}" for key, value in search.items()],
                part == "frozen",
                keep,
                options.release,
            )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument(
        "--release", type=lambda text: Path(text).resolve(), help="Run this checkout instead."
    )
    print_parts(parser, PARTS, rows_of, budget=90)


main()
