"""python -m benchmarks.defaults [in_use] [alarms] [periods] [harm] [--tasks A,B] [--budget S] [--seeds N]"""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from typing import Any

from benchmarks.defaults import alarms, harm, in_use, periods
from benchmarks.parts import print_parts


def rows_of(part: str, options: argparse.Namespace) -> Iterable[dict[str, Any]]:
    if part == "periods":
        return periods.coverage()
    if part == "alarms":
        return alarms.alarms(options.shared, options.tasks)
    if part == "harm":
        return harm.losses(options.shared, options.budget, options.seeds, options.tasks)
    return (in_use.measure(name, options.shared, options.budget) for name in options.tasks or in_use.TABLES)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    print_parts(parser, ("in_use", "alarms", "periods", "harm"), rows_of, budget=20)
