"""python -m benchmarks.forecasts [quality] [series] [backtest] [walk] [large] [--tasks A,B] [--budget S] [--seeds N]"""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from typing import Any

from benchmarks.forecasts import backtest, made_up, tasks
from benchmarks.parts import print_parts

PARTS = ("quality", "series", "backtest", "walk", "large")


def rows_of(part: str, options: argparse.Namespace) -> Iterable[dict[str, Any]]:
    if part == "backtest":
        return backtest.backtest()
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
    parser.add_argument("--seeds", type=int, default=1)
    print_parts(parser, PARTS, rows_of)


main()
