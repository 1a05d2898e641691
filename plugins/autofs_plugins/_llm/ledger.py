"""What a run has spent, shared by its processes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock

from autofs_plugins._llm.cache import write_json


@dataclass
class Spent:
    calls: int = 0
    dollars: float = 0.0


class Ledger:
    """The totals of one run, in ``folder``. With no folder they are this object's own."""

    def __init__(self, folder: Path | None) -> None:
        self._path = None if folder is None else folder / "llm-ledger.json"
        self._own = Spent()

    @contextmanager
    def open(self) -> Iterator[Spent]:
        """The totals, to check and change while no other process can."""
        if self._path is None:
            yield self._own
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._path.with_suffix(".lock")):
            spent = Spent(**json.loads(self._path.read_bytes())) if self._path.exists() else Spent()
            yield spent
            write_json(self._path, asdict(spent))
