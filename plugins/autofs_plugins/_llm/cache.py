"""Replies on disk, keyed by the whole request, and safe to share between processes."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from filelock import FileLock

from autofs.plugin import UserError


@dataclass(frozen=True)
class Reply:
    """``too_long`` says that the request or its answer did not fit the model's limits."""

    text: str
    too_long: bool = False

    @property
    def is_blank(self) -> bool:
        return not (self.text.strip() or self.too_long)


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "autofs" / "llm"


def file_name(request: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()[:32] + ".json"


def read(path: Path) -> Reply | None:
    try:
        reply = Reply(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    return reply if isinstance(reply.text, str) and not reply.is_blank else None


def read_or_fetch(path: Path, fetch: Callable[[], Reply]) -> tuple[Reply, bool]:
    """The reply, and whether it was on disk. Of the processes that want one reply, only the first fetches."""
    if reply := read(path):
        return reply, True
    lock = FileLock(path.with_suffix(".lock"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise UserError(
            f"Cannot keep replies in {path.parent}: {error.strerror}. Set cache to another folder."
        ) from None
    try:
        if reply := read(path):
            return reply, True
        reply = fetch()
        write_json(path, asdict(reply))
        return reply, False
    finally:
        lock.release()


def write_json(path: Path, content: Any) -> None:
    """Write in one step, readable by the owner alone."""
    with NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, suffix=".part", delete=False) as file:
        json.dump(content, file, indent=1)
    Path(file.name).replace(path)
