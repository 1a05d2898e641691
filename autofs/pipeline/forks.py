"""A process that was forked after polars had started its threads lacks them, and would wait for them for ever."""

from __future__ import annotations

import os
import threading
from functools import cache

import polars as pl

from autofs.errors import UserError

_FIRST_PROCESS, _PATIENCE_SECONDS = os.getpid(), 5.0


def require_threads() -> None:
    if os.getpid() != _FIRST_PROCESS and not _has_threads(os.getpid()):
        raise UserError(
            "This process was forked after polars had started, and polars cannot work in it. Load the pipeline after "
            "the fork, as gunicorn does without --preload, or start processes with spawn."
        )


@cache
def _has_threads(process: int) -> bool:
    query = pl.LazyFrame({"a": [1, 2]}).group_by("a").len()
    probe = threading.Thread(target=query.collect, daemon=True)
    probe.start()
    probe.join(_PATIENCE_SECONDS)
    return not probe.is_alive()
