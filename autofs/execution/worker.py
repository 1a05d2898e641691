"""A worker process: ``python -m autofs.execution.worker``. It reads jobs, and writes what comes of them."""

from __future__ import annotations

import gc
import os
import pickle
import sys
import threading
import time
import traceback
from contextlib import suppress
from typing import Any

import psutil


def end_process_tree(process: psutil.Process) -> None:
    with suppress(psutil.Error):
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.Error):
                member.kill()


def _end_with_parent(parent: int) -> None:
    """It need not be the direct parent: on Windows, a virtual environment's launcher stands between."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    end_process_tree(psutil.Process())


def main() -> None:
    # The pipes move to new descriptors, so that what a plugin prints or reads cannot corrupt them.
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_end_with_parent, args=(int(sys.argv[1]),), daemon=True).start()
    lock = threading.Lock()

    def send(message: Any) -> None:
        with lock:
            pickle.dump(message, outbox)
            outbox.flush()

    # Imports make no garbage, and looking for it takes a tenth of their time.
    gc.disable()
    from autofs.fitting.job_runner import JobRunner
    from autofs.fitting.jobs import Failure

    # Nearly every job needs these, and importing them now overlaps with the driver's reading of the table.
    import lightgbm  # noqa: F401  # isort: skip

    gc.freeze()
    gc.enable()
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        runner = JobRunner(*pickle.load(inbox))
        while True:
            job = pickle.load(inbox)
            try:
                result = runner.run(job, send)
            except Exception as error:
                result = Failure(None, f"{type(error).__name__}: {error}", traceback=traceback.format_exc())
            send(result)


if __name__ == "__main__":
    main()
