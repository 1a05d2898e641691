"""Choosing the pool that a recipe asks for, sized to the machine and the table."""

from __future__ import annotations

import os
import pickle
from contextlib import suppress
from pathlib import Path

import psutil

from autofs.errors import UserError
from autofs.execution.pool import InlinePool, Pool
from autofs.execution.processes import ProcessPool
from autofs.problem.problem import Problem
from autofs.recipe.schema import Search

_MOST_JOBS = 4
# What a worker holds before it has any data, and the copies of the table that a refit makes.
_WORKER_BYTES, _TABLE_COPIES = 250e6, 4
# Above this, threads serve about as well as processes, and need no second copy of the table.
_LARGE_TABLE = 100e6
_SMALL_TABLE = 0.5e6


def cores() -> int:
    """Those that this process may use, under its affinity and a container's quota."""
    import joblib

    return joblib.cpu_count()


def free_memory(cgroup: Path = Path("/sys/fs/cgroup")) -> float:
    """The machine's free bytes, or what is left of a container's limit, under version 2 or 1 of cgroups."""
    free = float(psutil.virtual_memory().available)
    for limit, usage, field in (
        ("memory.max", "memory.stat", "anon"),
        ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
    ):
        # With no limit, the file is absent or says "max".
        with suppress(OSError, ValueError, KeyError):
            used = dict(line.split() for line in (cgroup / usage).read_text().splitlines())[field]
            free = min(free, int((cgroup / limit).read_text()) - int(used))
    return free


def threads_for(table_bytes: float, jobs: int = 1) -> int:
    """The threads of each worker. On a small table more than one only adds waiting, on a busy machine a lot."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    share = max(1, cores() // jobs) if table_bytes > _SMALL_TABLE else 1
    return min(share, int(asked)) if asked.isdigit() and int(asked) else share


def open_pool(settings: Search, problem: Problem, folds: int, plugins: list[str]) -> Pool:
    table_bytes = problem.data.table.frame.estimated_size()
    if settings.cluster or settings.jobs != 0:
        try:
            pickle.dumps((problem.own, problem.metric))
        except Exception as error:
            raise UserError(
                f"Your own code cannot be sent to worker processes: {error}. Run without workers, with jobs=0."
            ) from error
    if settings.cluster:
        from autofs.execution.cluster import ClusterPool

        return ClusterPool(settings.cluster, [name for name in plugins if problem.plugin(name).package])
    memory = settings.memory * 1e9 if settings.memory else 0.6 * free_memory()
    if settings.jobs == 0:
        return InlinePool(threads_for(table_bytes), memory / 4)
    each = _WORKER_BYTES + _TABLE_COPIES * table_bytes
    jobs = settings.jobs or (1 if table_bytes > _LARGE_TABLE else min(cores(), folds, _MOST_JOBS))
    if settings.jobs is None:
        jobs = max(1, min(jobs, int(memory / each)))
    if jobs * each > memory:
        raise UserError(
            f"This table needs about {jobs * each / 1e9:.2g} GB in {jobs} worker(s), and {memory / 1e9:.2g} GB "
            f"may be used. Raise search.memory{', lower --jobs' * (jobs > 1)}, or leave out columns with --drop."
        )
    return ProcessPool(jobs, threads_for(table_bytes, jobs), memory)
