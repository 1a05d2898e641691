"""Temporary folders for users' rows. Those that a killed process left behind are removed by the next."""

from __future__ import annotations

import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

_PREFIX, _LOCK = "autofs-", ".held"
# The lock has been taken, so a folder whose lock is free has lost its process.
_TAKEN = ".taken"


class TemporaryFolder(tempfile.TemporaryDirectory[str]):
    def __init__(self) -> None:
        _remove_abandoned(tempfile.gettempdir())
        super().__init__(prefix=_PREFIX, ignore_cleanup_errors=True)
        self._lock = FileLock(Path(self.name, _LOCK), thread_local=False)
        self._lock.acquire()
        Path(self.name, _TAKEN).touch()

    def cleanup(self) -> None:
        self._lock.release()
        super().cleanup()


@cache
def _remove_abandoned(parent: str) -> None:
    for mark in Path(parent).glob(f"{_PREFIX}*/{_TAKEN}"):
        # A timeout is an OSError too.
        with suppress(OSError):
            with FileLock(mark.with_name(_LOCK), timeout=0):
                pass
            shutil.rmtree(mark.parent)
