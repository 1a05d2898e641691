"""Local worker processes. One that hangs, crashes or outgrows its memory is restarted.

They are started as fresh interpreters: LightGBM's OpenMP hangs after a fork, and multiprocessing's spawn
would run the user's script again.
"""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import psutil

from autofs.errors import UserError
from autofs.execution.pool import Event, Lost
from autofs.execution.worker import end_process_tree
from autofs.fitting.jobs import Activity, Failure, Job
from autofs.problem.problem import Problem

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")
_WATCH_SECONDS = 0.05
_MOST_STARTING_SECONDS = 60.0
# A kill comes from outside, and says little of the job. A crash is likely to happen again.
_ATTEMPTS_IF_KILLED, _ATTEMPTS_IF_CRASHED = 10, 2


class _Worker:
    def __init__(self, threads: int, events: SimpleQueue[tuple[_Worker, Any]]) -> None:
        environment = {
            **os.environ,
            **dict.fromkeys(_THREAD_VARIABLES, str(threads)),
            "PYTHONPATH": os.pathsep.join(path or str(os.curdir) for path in sys.path),
        }
        self.process = psutil.Popen(
            [sys.executable, "-P", "-m", "autofs.execution.worker", str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            # Ctrl-C is for the driver, which then still needs its workers to save the best pipeline.
            start_new_session=True,
        )
        self.busy, self.has_problem = False, False
        self.label: str | None = None
        self.starting_since: float | None = time.monotonic()
        self._writer = ThreadPoolExecutor(1)
        threading.Thread(target=self._listen, args=(events,), daemon=True).start()

    def send(self, message: Any) -> None:
        def write() -> None:
            pickle.dump(message, self.process.stdin, protocol=5)
            self.process.stdin.flush()

        self._writer.submit(write)

    def _listen(self, events: SimpleQueue[tuple[_Worker, Any]]) -> None:
        with suppress(Exception), self.process.stdout as pipe:
            while True:
                events.put((self, pickle.load(pipe)))
        events.put((self, None))

    def memory(self) -> int:
        try:
            return self.process.memory_info().rss
        except psutil.Error:
            return 0

    def end(self) -> int:
        end_process_tree(self.process)
        with suppress(OSError, AttributeError):
            # Also reaches what a plugin started and left behind when its worker died.
            os.killpg(self.process.pid, signal.SIGKILL)
        code = self.process.wait()
        self._writer.shutdown(cancel_futures=True)
        with suppress(OSError):
            self.process.stdin.close()
        return code


class ProcessPool:
    """``memory`` is the bytes that all workers may hold together, of which their caches get a quarter."""

    def __init__(self, jobs: int, threads: int, memory: float) -> None:
        self.slots, self.start_seconds = list(range(jobs)), 0.0
        self._threads, self._memory = threads, memory
        self._events: SimpleQueue[tuple[_Worker, Any]] = SimpleQueue()
        self._workers: dict[int, _Worker] = {}
        self._problem: Problem | None = None
        for slot in self.slots:
            self._restart_worker(slot)

    def start(self, problem: Problem) -> None:
        self._problem = problem

    def submit(self, slot: int, job: Job) -> None:
        if slot not in self._workers:
            self._restart_worker(slot)
        worker = self._workers[slot]
        if not worker.has_problem:
            worker.send((self._problem, self._threads, self._memory / 4 / len(self.slots)))
        worker.busy, worker.has_problem, worker.label = True, True, None
        worker.send(job)

    def is_starting(self, slot: int) -> bool:
        since = self._workers[slot].starting_since if slot in self._workers else None
        return since is not None and time.monotonic() < since + _MOST_STARTING_SECONDS

    def wait(self, seconds: float) -> list[Event]:
        try:
            worker, message = self._events.get(timeout=min(seconds, _WATCH_SECONDS))
        except Empty:
            return self._watch_memory()
        slot = next((slot for slot, live in self._workers.items() if live is worker), None)
        if slot is None:
            return []
        if worker.starting_since is not None:
            self.start_seconds, worker.starting_since = time.monotonic() - worker.starting_since, None
        if isinstance(message, Activity):
            worker.label = message.label
            return [(slot, message), *self._watch_memory()]
        if message is not None:
            worker.busy = False
            return [(slot, message)]
        with suppress(psutil.TimeoutExpired):
            # Its pipe closes before it ends, and a kill now would hide its own exit code.
            worker.process.wait(1)
        code = self._workers.pop(slot).end()
        if code < 0 and -code in (signal.SIGTERM, getattr(signal, "SIGKILL", None)):
            lost = Lost(f"its worker process was killed by {signal.Signals(-code).name}", _ATTEMPTS_IF_KILLED)
        else:
            how = f"by {signal.Signals(-code).name}" if code < 0 else f"with exit code {code}"
            lost = Lost(f"it crashed its worker process, which ended {how}", _ATTEMPTS_IF_CRASHED)
        return [(slot, lost)] * worker.busy

    def stop(self, slot: int) -> None:
        if slot in self._workers:
            self._workers.pop(slot).end()

    def close(self) -> None:
        for slot in self.slots:
            self.stop(slot)

    def _restart_worker(self, slot: int) -> None:
        try:
            self._workers[slot] = _Worker(self._threads, self._events)
        except OSError as error:
            self.close()
            raise UserError(
                f"A worker process could not start: {error}. Lower --jobs, or run without workers with --jobs 0."
            ) from error

    def _watch_memory(self) -> list[Event]:
        held = {slot: worker.memory() for slot, worker in self._workers.items()}
        busy = [slot for slot in held if self._workers[slot].busy]
        if not busy or sum(held.values()) <= self._memory:
            return []
        slot = max(busy, key=held.__getitem__)
        label = self._workers[slot].label
        self.stop(slot)
        reason = f"it ran out of memory, past the workers' {self._memory / 1e9:.2g} GB (search.memory)"
        return [(slot, Failure(label, reason))]
