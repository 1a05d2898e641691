"""ACC and NMI on every set, with one single-threaded process for each set."""

from __future__ import annotations

import json
import time
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.unsupervised import sets
from benchmarks.unsupervised.ledger import Ledger, OutOfTime
from benchmarks.unsupervised.protocol import measure


def measure_set(
    name: str, *, shared: Path, islp: Path | None, out: Path, until: float, only: list[str] | None
) -> str:
    ledger = Ledger(name, *sets.load(name, shared, islp), shared, out, until)
    try:
        with threadpool_limits(1):
            results = measure(ledger, in_papers=name in sets.SEVEN, only=only)
    except OutOfTime:
        return f"{name}: unfinished, run again"
    record = {key: asdict(result) for key, result in results.items()}
    (out / f"{name}.set.json").write_text(json.dumps(record, indent=1))
    return f"{name}: done"


def run(args: Namespace) -> None:
    names = [*sets.SEVEN, *(sets.ISLP if args.islp else ()), *sets.OTHERS]
    job = partial(
        measure_set,
        shared=args.shared,
        islp=args.islp,
        out=args.out,
        until=time.time() + args.seconds,
        only=args.methods,
    )
    with ProcessPoolExecutor(args.jobs, mp_context=get_context("spawn")) as pool:
        for line in pool.map(job, names):
            print(line, flush=True)
