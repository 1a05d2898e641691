"""Where jobs run. A pool has numbered slots, each with one job at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from autofs.fitting.jobs import Activity, Failure, Job, JobResult
from autofs.problem.problem import Problem


@dataclass(frozen=True)
class Lost:
    """The slot's worker is gone. Its job runs again, and fails for ``reason`` once it has had ``attempts``."""

    reason: str = "its worker died"
    attempts: int = 3


Event = tuple[int, JobResult | Failure | Activity | Lost]


class Pool(Protocol):
    # How long the latest worker took to start.
    start_seconds: float = 0.0

    @property
    def slots(self) -> list[int]:
        """The slots that can take jobs, busy or not."""

    def start(self, problem: Problem) -> None: ...

    def submit(self, slot: int, job: Job) -> None: ...

    def is_starting(self, slot: int) -> bool:
        """Whether the slot's job still waits for its worker to start."""

    def wait(self, seconds: float) -> list[Event]:
        """What has happened, as soon as anything has, or nothing after ``seconds``."""

    def stop(self, slot: int) -> None:
        """End the slot's job. No event comes of it."""

    def close(self) -> None: ...


class InlinePool:
    """Runs each job in the calling process, for debugging and profiling."""

    start_seconds = 0.0

    def __init__(self, threads: int, cache_bytes: float) -> None:
        self.slots = [0]
        self._settings = threads, cache_bytes
        self._job: Job | None = None
        self._run: Callable[[Job], JobResult | Failure]

    def start(self, problem: Problem) -> None:
        from autofs.fitting.job_runner import JobRunner

        self._run = JobRunner(problem, *self._settings).run

    def submit(self, slot: int, job: Job) -> None:
        self._job = job

    def is_starting(self, slot: int) -> bool:
        return False

    def wait(self, seconds: float) -> list[Event]:
        events: list[Event] = [] if self._job is None else [(0, self._run(self._job))]
        self._job = None
        return events

    def stop(self, slot: int) -> None:
        self._job = None

    def close(self) -> None:
        self._job = None
