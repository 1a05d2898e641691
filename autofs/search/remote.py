"""What runs inside a Dask worker: it keeps a run's table, and a workshop for each of its threads."""

from __future__ import annotations

import pickle
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from autofs.registry import installed
from autofs.search.plans import Failure, Job, Outcome
from autofs.search.problem import Problem
from autofs.search.workshop import Workshop


@dataclass
class _Visit:
    problem: Problem
    cache_bytes: float
    scratch: tempfile.TemporaryDirectory[str]
    workshops: dict[int, Workshop] = field(default_factory=dict)


_visits: dict[str, _Visit] = {}


def missing_plugins(names: list[str]) -> list[str]:
    installed.cache_clear()
    return [name for name in names if name not in installed().plugins]


def receive(run: str, content: bytes, cache_bytes: float) -> None:
    problem, scratch = pickle.loads(content), tempfile.TemporaryDirectory(prefix="autofs-")
    context = replace(problem.context, scratch=Path(scratch.name))
    _visits[run] = _Visit(replace(problem, context=context), cache_bytes, scratch)


def work(run: str, slot: int, job: Job) -> Outcome | Failure:
    visit = _visits[run]
    if slot not in visit.workshops:
        visit.workshops[slot] = Workshop(visit.problem, 1, visit.cache_bytes)
    return visit.workshops[slot].run(job)


def forget(run: str) -> None:
    if run in _visits:
        _visits.pop(run).scratch.cleanup()
