"""python -m benchmarks.suite [PART ...] [--tables a,b] [--report]

Each result is appended to runs/suite/results.jsonl as it comes, and is not measured again.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from benchmarks.judging import SHARED
from benchmarks.suite import busy, openfe, planted, tables, turns
from benchmarks.suite.runs import BUDGET, CURVE_TABLES, Results, suite_tables, unseen_tables

PARTS = ("suite", "unseen", "release", "beside", "turns", "busy", "budgets", "samplers", "openfe", "planted")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=["suite"])
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--tables", type=lambda text: text.split(","))
    parser.add_argument("--seeds", type=int, default=3, help="for tables under 5,000 rows")
    parser.add_argument("--results", type=Path, default=Path("runs/suite/results.jsonl"))
    parser.add_argument(
        "--release",
        type=Path,
        help="a checkout of another commit: with twice the budget for release, and the same for beside",
    )
    parser.add_argument("--openfe-seconds", type=float, default=120)
    parser.add_argument("--report", action="store_true", help="print the tables, and measure nothing")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)}")
    if {"release", "beside"} & {*options.parts} and not options.release:
        parser.error("the parts release and beside need --release")
    results, shared = Results(options.results, options.shared), options.shared
    for part in () if options.report else options.parts:
        if part in ("suite", "unseen"):
            names = options.tables or (suite_tables if part == "suite" else unseen_tables)(shared)
            for seed in range(options.seeds):
                for name in names:
                    if seed == 0 or results.is_small(name):
                        results.measure(name, seed)
        elif part == "release":
            for name in options.tables or suite_tables(shared)[:12]:
                results.measure(name, budget=2 * BUDGET, tool="release", checkout=options.release.resolve())
        elif part == "beside":
            for name in options.tables or suite_tables(shared):
                results.measure(name, tool="beside", checkout=options.release.resolve())
        elif part == "turns":
            for name in options.tables or ["california"]:
                turns.main(name, shared)
        elif part == "busy":
            busy.main(results, options.tables or suite_tables(shared))
        elif part == "planted":
            planted.main()
        else:
            for name in options.tables or CURVE_TABLES:
                if part == "budgets":
                    for budget in (15, 60, 120):
                        results.measure(name, budget=budget)
                elif part == "samplers":
                    results.measure(name, budget=60)
                    results.measure(name, budget=60, sampler="random")
                else:
                    openfe.compare(name, results, options.openfe_seconds)
    tables.report(results)


main()
