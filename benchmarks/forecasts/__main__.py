"""python -m benchmarks.forecasts [PART ...] [--tasks A,B] [--budget S] [--seeds N] [--no-peer]"""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from typing import Any

from benchmarks.forecasts import backtest, made_up, published, tasks
from benchmarks.parts import print_parts

PARTS = ("published", "pretrained", "quality", "series", "backtest", "walk", "many", "large")


def rows_of(part: str, options: argparse.Namespace) -> Iterable[dict[str, Any]]:
    if part in ("published", "pretrained"):
        panels = options.tasks or published.PANELS
        return published.published(panels, options.shared, options.budget, options.keep, part == "pretrained")
    if part == "backtest":
        return backtest.backtest()
    if part in ("walk", "many", "large"):
        return getattr(made_up, part)()
    names = tasks.JUDGED if part == "quality" else tasks.PUBLIC
    return (
        tasks.compare(name, options.shared, options.budget, seed, options.keep, not options.no_peer)
        for seed in range(options.seeds)
        for name in names
        if name in (options.tasks or names)
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--no-peer", action="store_true")
    print_parts(parser, PARTS, rows_of, budget=60)


main()
