"""python -m benchmarks.models [gains] [rare] [noise] [--tasks A,B] [--budget S]"""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from typing import Any

from benchmarks.models import gains, metrics
from benchmarks.parts import print_parts


def rows_of(part: str, options: argparse.Namespace) -> Iterable[dict[str, Any]]:
    if part == "gains":
        return gains.rows(options.shared, options.budget, options.tasks)
    return getattr(metrics, part)(options.shared)


print_parts(argparse.ArgumentParser(usage=__doc__), ("gains", "rare", "noise"), rows_of, budget=30)
