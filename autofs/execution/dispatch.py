"""Handing jobs to a pool's slots, near their cached blocks, and stopping those that overrun."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field

from autofs.execution.interrupts import uninterrupted
from autofs.execution.pool import InlinePool, Lost, Pool
from autofs.fitting.jobs import Activity, Failure, Job, JobResult

_TICK = 0.1
_MOST_LOSSES = 3


@dataclass(eq=False)
class QueuedJob:
    """A job on its way. It is stopped ``limit`` seconds after it starts."""

    job: Job
    limit: float
    result: JobResult | Failure | None = None
    started: float = 0.0
    activity: Activity = field(default_factory=lambda: Activity(None))
    losses: int = 0


class Dispatcher:
    """``busy`` and ``elapsed`` total the workers' seconds in plugins, and in jobs."""

    def __init__(self, pool: Pool, folds: int) -> None:
        self.pool, self._folds = pool, folds
        self.queue: list[QueuedJob] = []
        self.running: dict[int, QueuedJob] = {}
        self.busy = self.elapsed = 0.0
        self._cached: dict[int, set[tuple[str, object]]] = {}

    def submit(self, job: Job, limit: float) -> QueuedJob:
        self.queue.append(QueuedJob(job, limit))
        return self.queue[-1]

    def cancel(self, ticket: QueuedJob, stop: bool) -> None:
        """Unless ``stop``, a job that has started runs on: final its worker would lose the cache."""
        if ticket in self.queue:
            self.queue.remove(ticket)
        for slot in [slot for slot, running in self.running.items() if running is ticket and stop]:
            self._stop(slot)

    def step(self) -> None:
        """Start what can start, and wait a moment for results."""
        # A result that was received and not yet booked would be waited for again. An inline wait is the job itself.
        with nullcontext() if isinstance(self.pool, InlinePool) else uninterrupted():
            self._step()

    def _step(self) -> None:
        for slot, ticket in self._placements():
            self.queue.remove(ticket)
            self.running[slot], ticket.started = ticket, time.monotonic()
            self._cached.setdefault(slot, set()).update(_blocks(ticket.job))
            self.pool.submit(slot, ticket.job)
        events = self.pool.wait(_TICK)
        for slot, event in events:
            if slot not in self.running:
                continue
            ticket = self.running[slot]
            if isinstance(event, Activity):
                ticket.activity = event
                continue
            del self.running[slot]
            if isinstance(event, JobResult):
                self.busy, self.elapsed = self.busy + event.busy, self.elapsed + event.elapsed
            if not isinstance(event, Lost):
                ticket.result = event
            elif (losses := ticket.losses + 1) < _MOST_LOSSES:
                ticket.losses = losses
                self.queue.insert(0, ticket)
            else:
                ticket.result = Failure(ticket.activity.label, f"its worker died, {losses} times")
        for slot, ticket in list(self.running.items()):
            if time.monotonic() - ticket.started > ticket.limit:
                self._stop(slot)
                reason = (
                    f"it was stopped after {max(ticket.limit, 0):.0f} s, the most that one fit could be given"
                )
                ticket.result = Failure(ticket.activity.label, reason, late=True)

    def _stop(self, slot: int) -> None:
        self.pool.stop(slot)
        del self.running[slot]
        self._cached.pop(slot, None)

    def _placements(self) -> Iterator[tuple[int, QueuedJob]]:
        slots = self.pool.slots
        for ticket in list(self.queue):
            idle, part = [slot for slot in slots if slot not in self.running], ticket.job.part
            if not idle:
                return
            if isinstance(part, int) and len(slots) <= self._folds:
                # Each fold has one home, which then holds all of its blocks.
                idle = [slot for slot in idle if slot == slots[part % len(slots)]]
            if idle:
                blocks = _blocks(ticket.job)
                yield max(idle, key=lambda slot: len(blocks & self._cached.get(slot, set()))), ticket


def _blocks(job: Job) -> set[tuple[str, object]]:
    return {(key, job.part) for key in ("rows", *(step.key for step in job.plan.representations))}
