"""python -m benchmarks.calibration [--runs 216] [--first-seed 0]

Each run requires its plugin, so that the verdict is never on the raw columns against themselves. The true gain is
that of the saved pipeline over the raw columns' saved pipeline, on 60,000 fresh rows. Results are appended to
runs/calibration.jsonl, and are not measured again.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from sklearn.metrics import log_loss, root_mean_squared_error

from autofs import AutoFS
from benchmarks.calibration.simulation import DESIGNS, Case, simulate
from benchmarks.markdown import table

Run = dict[str, Any]
# Rows, and the strength of the planted signal.
_SIZES = ((5000, 0.0), (5000, 0.5), (5000, 0.9), (1000, 0.0), (5000, 0.7), (1000, 0.9))
_PLUGINS = ("arithmetic", "target_stats", "linear_model")


def cases(count: int, first_seed: int) -> Iterator[Case]:
    grid = cycle(product(_PLUGINS, _SIZES, DESIGNS, ("regression", "binary")))
    for seed, (plugin, (rows, strength), design, task) in enumerate(islice(grid, count), first_seed):
        yield Case(design, task, rows, plugin, strength, seed)


def measure(case: Case) -> Run:
    rows, fresh = simulate(case)

    def fit(trials: int, required: list[str]) -> tuple[AutoFS, float]:
        settings = {**case.settings, "search.require": required, "search.folds": 2 if trials == 1 else None}
        fs = AutoFS(trials=trials, use=[case.plugin], jobs=0, settings=settings).fit(rows, "y")
        if case.task == "binary":
            return fs, log_loss(fresh["y"], fs.predict_proba(fresh))
        return fs, root_mean_squared_error(fresh["y"], fs.predict(fresh))

    (fs, loss), (_, raw) = fit(2, [case.plugin]), fit(1, [])
    holdout = fs.summary_["holdout"]
    return (
        asdict(case)
        | {"truth": 1 - loss / raw, "verdict": fs.verdict_}
        | {key: holdout[key] for key in ("gain", "interval")}
    )


def report(runs: Sequence[Run]) -> str:
    def share(among: Sequence[Run], holds: Callable[[Run], bool]) -> str:
        count = sum(map(holds, among))
        return f"{count} of {len(among)} ({count / len(among):.1%})" if among else ""

    def is_better(run: Run) -> bool:
        return run["verdict"] == "better"

    rows = []
    for design in (*DESIGNS, "all"):
        own = [run for run in runs if design in (run["design"], "all")]
        # Where the plugin made no column, both sides are one model, and the interval covers 0 for nothing.
        differing = [run for run in own if run["truth"] or any(run["interval"])]
        rows.append(
            [
                design,
                str(len(own)),
                share(differing, lambda run: run["interval"][0] <= run["truth"] <= run["interval"][1]),
                share([run for run in own if run["truth"] <= 0], is_better),
                share([run for run in own if run["truth"] >= 0.05 and run["rows"] == 5000], is_better),
            ]
        )
    header = ["design", "runs", "interval covers", "`better` with no gain", "`better` with 5% or more"]
    return table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--runs", type=int, default=216)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--results", type=Path, default=Path("runs/calibration.jsonl"))
    options = parser.parse_args()
    options.results.parent.mkdir(parents=True, exist_ok=True)
    options.results.touch()
    done = {run["seed"]: run for run in map(json.loads, options.results.read_text().splitlines())}
    wanted = list(cases(options.runs, options.first_seed))
    with options.results.open("a") as file:
        jobs = (delayed(measure)(case) for case in wanted if case.seed not in done)
        for run in Parallel(-1, return_as="generator")(jobs):
            done[run["seed"]] = run
            print(json.dumps(run), file=file, flush=True)
    print(report([done[case.seed] for case in wanted]))


if __name__ == "__main__":
    main()
