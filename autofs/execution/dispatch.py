"""Handing jobs to a pool's slots, retrying those whose worker is lost, and stopping those that overrun."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from autofs.execution.interrupts import uninterrupted
from autofs.execution.pool import InlinePool, Lost, Pool
from autofs.fitting.jobs import Activity, Failure, Job, JobResult

_TICK = 0.1


@dataclass(eq=False)
class QueuedJob:
    """A job that waits, runs or has its ``result``. It is stopped ``limit`` seconds after it starts."""

    job: Job
    limit: float
    result: JobResult | Failure | None = None
    started: float = 0.0
    activity: Activity = field(default_factory=lambda: Activity(None))
    losses: int = 0
    cancelled: bool = False


class Dispatcher:
    """``busy`` and ``elapsed`` total the workers' seconds in plugins, and in jobs."""

    def __init__(self, pool: Pool, folds: int, on_failure: Callable[[Job, Failure], None]) -> None:
        self.pool, self._folds, self._on_failure = pool, folds, on_failure
        self.queue: list[QueuedJob] = []
        self.running: dict[int, QueuedJob] = {}
        self.busy = self.elapsed = 0.0
        self._cached: dict[int, set[tuple[str, object]]] = {}

    def submit(self, job: Job, limit: float) -> QueuedJob:
        self.queue.append(QueuedJob(job, limit))
        return self.queue[-1]

    def cancel(self, queued: QueuedJob, stop: bool) -> None:
        """Unless ``stop``, a job that has started runs on: ending its worker would lose the cache."""
        queued.cancelled = True
        if queued in self.queue:
            self.queue.remove(queued)
        for slot in [slot for slot, running in self.running.items() if running is queued and stop]:
            self._stop(slot)

    def run_all(
        self, jobs: Sequence[Job], limit: float, tick: Callable[[], None], left: Callable[[], float]
    ) -> list[JobResult | Failure | None]:
        """Each job's result, or None if the seconds that are ``left`` ran out first. ``tick`` calls ``step``."""
        queued = [self.submit(job, limit) for job in jobs]
        try:
            while any(one.result is None for one in queued) and left() > 0:
                tick()
        finally:
            for one in queued:
                self.cancel(one, stop=False)
        return [one.result for one in queued]

    def seconds(self) -> dict[str, float]:
        return {"all": round(self.elapsed, 2), "plugins": round(self.busy, 2)}

    def step(self) -> None:
        """Start what can start, and wait a moment for results."""
        # A result that was received and not yet booked would be waited for again. An inline wait is the job itself.
        with nullcontext() if isinstance(self.pool, InlinePool) else uninterrupted():
            self._step()

    def _step(self) -> None:
        for slot, queued in self._placements():
            self.queue.remove(queued)
            self.running[slot], queued.started = queued, time.monotonic()
            self._cached.setdefault(slot, set()).update(_blocks(queued.job))
            self.pool.submit(slot, queued.job)
        events = self.pool.wait(_TICK)
        for slot, event in events:
            if slot not in self.running:
                continue
            queued = self.running[slot]
            if isinstance(event, Activity):
                queued.activity = event
                continue
            del self.running[slot]
            if isinstance(event, JobResult):
                self.busy, self.elapsed = self.busy + event.busy, self.elapsed + event.elapsed
            if isinstance(event, Lost):
                self._retry(slot, queued, event)
                continue
            queued.result = event
            if isinstance(event, Failure):
                self._on_failure(queued.job, event)
        for slot, queued in list(self.running.items()):
            if self.pool.is_starting(slot):
                queued.started = time.monotonic()
            elif time.monotonic() - queued.started > queued.limit:
                self.stop_late(
                    queued, f"it was stopped after {queued.limit:.0f} s, the most that one fit could be given"
                )

    def stop_late(self, queued: QueuedJob, reason: str) -> None:
        self.cancel(queued, stop=True)
        queued.result = Failure(queued.activity.label, reason, late=True)

    def _retry(self, slot: int, queued: QueuedJob, lost: Lost) -> None:
        self._cached.pop(slot, None)
        queued.losses += 1
        if queued.losses >= lost.attempts:
            queued.result = Failure(queued.activity.label, f"{lost.reason}, {queued.losses} times")
        elif not queued.cancelled:
            queued.activity = Activity(None)
            self.queue.insert(0, queued)

    def _stop(self, slot: int) -> None:
        self.pool.stop(slot)
        del self.running[slot]
        self._cached.pop(slot, None)

    def _placements(self) -> Iterator[tuple[int, QueuedJob]]:
        slots = self.pool.slots
        for queued in list(self.queue):
            idle, part = [slot for slot in slots if slot not in self.running], queued.job.part
            if not idle:
                return
            if isinstance(part, int) and len(slots) <= self._folds:
                # Each fold has one home, which then holds all of its blocks.
                idle = [slot for slot in idle if slot == slots[part % len(slots)]]
            if idle:
                blocks = _blocks(queued.job)
                yield max(idle, key=lambda slot: len(blocks & self._cached.get(slot, set()))), queued


def _blocks(job: Job) -> set[tuple[str, object]]:
    return {(key, job.part) for key in ("rows", *(step.key for step in job.plan.representations))}
