"""Jobs on a dask.distributed cluster. Each thread of each worker is a slot; workers may come and go."""

from __future__ import annotations

import logging
import pickle
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any

from autofs.errors import UserError
from autofs.execution import dask_worker
from autofs.execution.pool import Event, Lost
from autofs.fitting.jobs import Failure, Job
from autofs.problem.problem import Problem

_CONNECT_SECONDS = 10
_REFRESH_SECONDS = 1.0
# How long the run waits with no worker at all, and a stopped job for its thread to end by itself.
_EMPTY_SECONDS, _DRAIN_SECONDS = 60.0, 1.0
_CACHE_BYTES = 1e9


class ClusterPool:
    start_seconds = 0.0

    def __init__(self, address: str, plugins: list[str]) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise UserError("--cluster needs Dask. Install autofs with its extra: autofs[dask].") from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UserError(f"No Dask scheduler answers at {address} ({error}). Check the address.") from None
        self._address, self._plugins, self._run = address, plugins, uuid.uuid4().hex
        self._problem = b""
        self._numbers = count()
        self._addresses: dict[int, str] = {}
        self._futures: dict[int, Any] = {}
        self._draining: dict[int, float] = {}
        self._results: SimpleQueue[tuple[int, Any, Any]] = SimpleQueue()
        self._background = ThreadPoolExecutor(4)
        self._refreshed = self._had_workers = time.monotonic()

    @property
    def slots(self) -> list[int]:
        return [slot for slot in self._addresses if slot not in self._draining]

    def start(self, problem: Problem) -> None:
        self._problem = pickle.dumps(problem, protocol=5)
        with suppress(TimeoutError):
            self._client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        self._refresh_workers(strict=True)
        if not self._addresses:
            raise UserError(f"The scheduler has no worker. Start some with: dask worker {self._address}")

    def submit(self, slot: int, job: Job) -> None:
        future = self._client.submit(
            dask_worker.work, self._run, slot, job, workers=[self._addresses[slot]], pure=False
        )
        self._futures[slot] = future
        future.add_done_callback(lambda done: self._background.submit(self._fetch, slot, done))

    def is_starting(self, slot: int) -> bool:
        return False

    def wait(self, seconds: float) -> list[Event]:
        events = self._refresh_workers() if time.monotonic() > self._refreshed + _REFRESH_SECONDS else []
        with suppress(Empty):
            while True:
                slot, future, result = self._results.get(timeout=0 if events else seconds)
                if self._futures.get(slot) is future:
                    del self._futures[slot]
                    if self._draining.pop(slot, None) is None:
                        events.append((slot, result))
        return events

    def stop(self, slot: int) -> None:
        if slot in self._futures:
            self._draining[slot] = time.monotonic()

    def close(self) -> None:
        with suppress(Exception):
            patience = time.monotonic() + 3 * _DRAIN_SECONDS
            while time.monotonic() < patience and not all(future.done() for future in self._futures.values()):
                time.sleep(0.05)
            # A thread cannot be ended, so a worker that is still busy with our job is restarted.
            self._restart(
                {self._addresses[slot] for slot, future in self._futures.items() if not future.done()}
            )
            self._client.run(dask_worker.forget, self._run, on_error="ignore")
        self._client.close()
        self._background.shutdown(wait=False, cancel_futures=True)

    def _fetch(self, slot: int, future: Any) -> None:
        try:
            result = future.result()
        except Exception as error:
            gone = future.cancelled() or type(error).__name__ == "KilledWorker" or isinstance(error, OSError)
            result = Lost() if gone else Failure(None, f"{type(error).__name__}: {error}")
        self._results.put((slot, future, result))

    def _restart(self, addresses: set[str]) -> None:
        for address in addresses:
            with suppress(Exception):
                self._client.restart_workers([address], timeout=_CONNECT_SECONDS, raise_for_error=False)

    def _refresh_workers(self, strict: bool = False) -> list[Event]:
        """Take in the workers that have joined, and give up the jobs of those that have gone."""
        self._refreshed = now = time.monotonic()
        stuck = [slot for slot, since in self._draining.items() if now > since + _DRAIN_SECONDS]
        self._draining |= dict.fromkeys(stuck, float("inf"))
        self._background.submit(self._restart, {self._addresses[slot] for slot in stuck})
        try:
            threads = self._client.nthreads()
        except Exception as error:
            raise UserError(
                f"The Dask scheduler is gone ({error}). Run the command again to resume."
            ) from None
        events: list[Event] = []
        for slot in [slot for slot, address in self._addresses.items() if address not in threads]:
            del self._addresses[slot]
            if (future := self._futures.pop(slot, None)) is not None:
                future.cancel()
                if self._draining.pop(slot, None) is None:
                    events.append((slot, Lost()))
        joined = self._send_problem(sorted(threads.keys() - self._addresses.values()), strict)
        self._addresses |= {
            next(self._numbers): address for address in joined for _ in range(threads[address])
        }
        if self.slots:
            self._had_workers = time.monotonic()
        elif now > self._had_workers + _EMPTY_SECONDS:
            raise UserError("No Dask worker is left. Start some, and run the command again to resume.")
        return events

    def _send_problem(self, addresses: list[str], strict: bool) -> list[str]:
        """Send the table to those of the workers that have every plugin."""
        if not addresses:
            return []
        ready = []
        for address, missing in self._on_each(addresses, dask_worker.missing_plugins, self._plugins).items():
            if not missing:
                ready.append(address)
            elif strict:
                lack = (
                    f"the plugin {', '.join(missing)}" if isinstance(missing, list) else f"autofs ({missing})"
                )
                raise UserError(
                    f"The Dask worker {address} lacks {lack}. Install the same packages on every worker."
                )
        answers = (
            self._on_each(ready, dask_worker.receive, self._run, self._problem, _CACHE_BYTES) if ready else {}
        )
        for address, error in answers.items():
            if error is not None and strict:
                raise UserError(
                    f"The Dask worker {address} cannot read the run ({type(error).__name__}: {error}). "
                    f"{self._other_versions(address)}Install the same versions on every worker."
                )
        return [address for address, error in answers.items() if error is None]

    def _other_versions(self, address: str) -> str:
        theirs = self._on_each([address], dask_worker.versions).get(address)
        return "".join(
            f"It has {name} {theirs.get(name)}, and this machine {own}. "
            for name, own in dask_worker.versions().items()
            if isinstance(theirs, dict) and theirs.get(name) != own
        )

    def _on_each(self, addresses: list[str], function: Any, *args: Any) -> dict[str, Any]:
        return self._client.run(function, *args, workers=addresses, on_error="return")
