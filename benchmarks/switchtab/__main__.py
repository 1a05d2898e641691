"""Measure what is not yet in runs/switchtab, and print the figures of docs/benchmarks-parts.md."""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.judging import SHARED
from benchmarks.switchtab import tables
from benchmarks.switchtab.jobs import ALONE, PICTURE, RESULTS, jobs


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
            # Memory that an earlier job freed would hide part of the next one's.
            reuse = 1 if part == "memory" else None
            with ProcessPoolExecutor(
                2, multiprocessing.get_context("spawn"), max_tasks_per_child=reuse
            ) as pool:
                for future in [pool.submit(job.run, until) for job in waiting]:
                    future.result()
    print(tables.render({path.stem: json.loads(path.read_text()) for path in RESULTS.glob("*.json")}))


if __name__ == "__main__":
    main()
