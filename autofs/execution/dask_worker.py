"""What runs inside a Dask worker: it keeps a run's table, and a runner for each of its threads."""

from __future__ import annotations

import pickle
import platform
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path

from autofs.fitting.job_runner import JobRunner
from autofs.fitting.jobs import Failure, Job, JobResult
from autofs.problem.problem import Problem
from autofs.registry import installed
from autofs.temporary import TemporaryFolder


@dataclass
class _RunState:
    problem: Problem
    cache_bytes: float
    scratch: TemporaryFolder
    runners: dict[int, JobRunner] = field(default_factory=dict)


_runs: dict[str, _RunState] = {}


def missing_plugins(names: list[str]) -> list[str]:
    installed.cache_clear()
    return [name for name in names if name not in installed().plugins]


def versions() -> dict[str, str]:
    """Of the packages whose objects travel to the workers."""
    packages = ("autofs", "numpy", "polars", "scikit-learn", "lightgbm", "pydantic", "cloudpickle")
    return {"Python": platform.python_version()} | {name: metadata.version(name) for name in packages}


def receive(run: str, content: bytes, cache_bytes: float) -> None:
    problem, scratch = pickle.loads(content), TemporaryFolder()
    context = replace(problem.context, scratch=Path(scratch.name))
    _runs[run] = _RunState(replace(problem, context=context), cache_bytes, scratch)


def work(run: str, slot: int, job: Job) -> JobResult | Failure:
    state = _runs[run]
    if slot not in state.runners:
        state.runners[slot] = JobRunner(state.problem, 1, state.cache_bytes)
    return state.runners[slot].run(job)


def forget(run: str) -> None:
    if run in _runs:
        _runs.pop(run).scratch.cleanup()
