"""Measure what is not yet in runs/switchtab, and print the tables of docs/switchtab.md."""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.judging import SHARED, judge_fit
from benchmarks.switchtab import cost, quality, tables

RESULTS = Path("runs/switchtab")
PICTURE = Path("docs/images/switchtab-tsne.png")
# These use both cores or are timed against each other, so nothing runs beside them.
ALONE = ("judged", "speed")


@dataclass(frozen=True)
class Job:
    name: str
    measure: Callable[..., dict[str, float]]
    arguments: tuple[Any, ...]

    @property
    def path(self) -> Path:
        return RESULTS / f"{self.name}.json"

    def run(self, until: float) -> None:
        if time.time() < until:
            self.path.write_text(json.dumps(self.measure(*self.arguments)))


def judged(shared: Path, table: str) -> dict[str, Any]:
    result = judge_fit(table, ["--use", "switchtab", "--budget", "120"], shared=shared)
    return {"gain": result.gain, "seconds": result.seconds, "verdict": result.summary["verdict"]}


def jobs(shared: Path) -> dict[str, list[Job]]:
    return {
        "judged": [Job(f"judged-{name}", judged, (shared, name)) for name in tables.JUDGED],
        "plug-in": [
            Job(f"plug-in-{name}-{seed}", quality.plug_in, (shared, name, seed))
            for name in tables.PLUG_IN
            for seed in tables.SEEDS
        ],
        "own": [
            Job(f"own-{name}-{encoder}-{switching}", quality.own_score, (shared, name, encoder, switching))
            for name in tables.PUBLISHED
            for encoder, switching in tables.NETWORKS
        ],
        "shuffled": [Job(f"shuffled-{name}", quality.shuffled, (shared, name)) for name in tables.SHUFFLED],
        "picture": [Job("picture", quality.picture, (shared, PICTURE))],
        "speed": [Job(f"speed-{name}", cost.speed, (name == "head",)) for name in tables.TIMED],
        "memory": [Job(f"memory-{rows}", cost.memory, (rows,)) for rows in tables.MEMORY_ROWS],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(jobs(SHARED))}; all by default")
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument(
        "--seconds", type=float, default=float("inf"), help="start no new job after this long"
    )
    options = parser.parse_args()
    known, until = jobs(options.shared), time.time() + options.seconds
    if unknown := set(options.parts) - set(known):
        parser.error(f"there is no part {unknown.pop()!r}")
    RESULTS.mkdir(parents=True, exist_ok=True)
    PICTURE.parent.mkdir(parents=True, exist_ok=True)
    for part in options.parts or known:
        waiting = [job for job in known[part] if not job.path.exists()]
        if part in ALONE:
            for job in waiting:
                job.run(until)
        elif waiting and time.time() < until:
            os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
            with multiprocessing.get_context("spawn").Pool(2) as pool:
                pool.starmap(Job.run, [(job, until) for job in waiting], chunksize=1)
    print(tables.render({path.stem: json.loads(path.read_text()) for path in RESULTS.glob("*.json")}))


if __name__ == "__main__":
    main()
