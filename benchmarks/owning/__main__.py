"""python -m benchmarks.owning [refit] [planted] [drift] [--tasks A,B] [--budget S]"""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from typing import Any

from benchmarks.owning import drift, planted, refit
from benchmarks.parts import print_parts

PARTS = ("refit", "planted", "drift")


def rows_of(part: str, options: argparse.Namespace) -> Iterable[dict[str, Any]]:
    names, shared = options.tasks, options.shared
    if part == "refit":
        return (refit.measured(name, shared, options.budget, options.keep) for name in names or refit.TASKS)
    if part == "planted":
        return map(planted.measured, ("regression", "binary"))
    return (drift.measured(name, shared) for name in names or drift.TABLES)


print_parts(argparse.ArgumentParser(usage=__doc__), PARTS, rows_of)
