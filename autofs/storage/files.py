"""Writing files so that each appears whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from autofs.errors import UserError


@contextmanager
def replacing(*paths: Path) -> Iterator[list[Path]]:
    """Give a draft path for each path. They take the paths' places only once all have been written."""
    drafts = [path.with_name(f".{path.name}.{os.getpid()}.draft") for path in paths]
    try:
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield drafts
        for draft in drafts:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        for draft, path in zip(drafts, paths, strict=True):
            draft.replace(path)
    except OSError as error:
        raise UserError(
            f"Cannot write {paths[0]}: {error.strerror or error}. Free some space or choose another place; "
            "what was there before is intact."
        ) from error
    finally:
        for draft in drafts:
            if draft.exists():
                draft.unlink()
