"""Time against a thin SVD, growth with the rows, and peak memory. All on one thread."""

from __future__ import annotations

import json
import resource
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.unsupervised import sets
from benchmarks.unsupervised.methods import MAIN_METHODS, load


def seconds(work: Callable[[], object]) -> float:
    """The least CPU time of three calls."""
    times = []
    with threadpool_limits(1):
        for _ in range(3):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    return min(times)


def peak_megabytes(method: str) -> float:
    """This process's peak, imports included, after a fit on 200 × 20,000."""
    load(method)().fit(np.random.default_rng(0).normal(size=(200, 20_000)))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def run(args: Namespace) -> None:
    found: dict[str, dict[str, float]] = {method: {} for method in MAIN_METHODS}
    # First, since a child's peak starts from its parent's size.
    with ProcessPoolExecutor(1, mp_context=get_context("spawn"), max_tasks_per_child=1) as pool:
        peaks = dict(zip(found, pool.map(peak_megabytes, found), strict=True))
    rng = np.random.default_rng(0)
    for name in ("COIL20", "Isolet"):
        x, y = sets.load(name, args.shared)
        svd = seconds(partial(np.linalg.svd, x, full_matrices=False))
        for method, row in found.items():
            fit = load(method)(n_components=len(np.unique(y))).fit
            took = seconds(partial(fit, x))
            row[f"{name}, seconds"], row[f"{name}, × SVD"] = took, took / svd
            if name == "Isolet":
                longer = np.tile(x, (10, 1)) + rng.normal(scale=0.05, size=(10 * len(x), x.shape[1]))
                row["156 → 1,560 rows, ×"] = took / seconds(partial(fit, x[::10]))
                row["1,560 → 15,600 rows, ×"] = seconds(partial(fit, longer)) / took
                row["200 × 20,000, peak MB"] = round(peaks[method])
    (args.out / "speed.json").write_text(json.dumps(found, indent=1))
    print(json.dumps(found, indent=1, ensure_ascii=False))
