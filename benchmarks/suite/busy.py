"""The suite's tables that are ``better`` on an idle machine, again with a busy loop on one core."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import psutil

from benchmarks.judging import measure
from benchmarks.scale.fitting import command, summary, table
from benchmarks.suite.runs import BUDGET, Results


def main(results: Results, names: Sequence[str]) -> None:
    loop = psutil.Popen([sys.executable, "-c", "while True: pass"])
    try:
        loop.cpu_affinity(loop.cpu_affinity()[:1])
        with tempfile.TemporaryDirectory() as name:
            took = measure(command(table(Path(name), 1500, 9), Path(name, "run"), "--budget", 5))
            print(
                f"--budget 5 on 1,500 rows: {summary(Path(name, 'run'))['pipeline']} in {took.seconds:.1f} s"
            )
        for name in names:
            if results.find(tool="autofs", table=name, seed=0, budget=BUDGET, verdict="better"):
                results.measure(name, tool="busy")
    finally:
        loop.kill()
