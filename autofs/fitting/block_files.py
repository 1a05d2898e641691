"""Blocks in the run's scratch folder, which local workers share. Only the run's own user can write to it."""

from __future__ import annotations

import hashlib
import os
import pickle
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.jobs import Cost
from autofs.fitting.plans import Step
from autofs.fitting.representing import FittedBlock, represent

# A block is written if it took this long to make, and has at most so many bytes for each second.
_SLOW, _BYTES_A_SECOND = 0.3, 1e7


def lasting_block(fold: FoldContext, step: Step, log: JobLog) -> FittedBlock:
    """One that was slow to make outlasts its worker, which is ended whenever another step overruns."""
    if fold.problem.context.scratch is None:
        return represent(fold, step, log)
    if (path := _path(fold, repr((fold.inputs, step.key, fold.part)))).exists():
        return pickle.loads(path.read_bytes())
    block = represent(fold, step, log)
    if block.member is None and block.cost.seconds > max(_SLOW, block.size / _BYTES_A_SECOND):
        # A full disk only costs the time of making it again.
        with suppress(OSError):
            _write(block, path)
    return block


def shared_block(fold: FoldContext, step: Step, log: JobLog) -> FittedBlock:
    """That of a representation that learns nothing is computed once for all folds."""
    problem, rows, path = fold.problem, fold.problem.fold_rows, _path(fold, step.key)
    with fold.running(step, log):
        lock = FileLock(path.with_suffix(".lock")).acquire()
    with lock:
        if path.exists():
            block = pickle.loads(path.read_bytes())
        else:
            block = represent(FoldContext(problem, 0, fold.threads, split=(rows, rows[:0])), step, log)
            _write(block, path)
    if not block.features:
        return block
    train, test = (block.train[np.searchsorted(rows, side)] for side in (fold.train_rows, fold.test_rows))
    share = len(fold.train_rows) / len(rows)
    return replace(block, train=train, test=test, cost=Cost(block.cost.seconds * share))


def _path(fold: FoldContext, key: str) -> Path:
    assert fold.problem.context.scratch is not None
    return fold.problem.context.scratch / hashlib.sha256(key.encode()).hexdigest()


def _write(block: FittedBlock, path: Path) -> None:
    (draft := path.with_suffix(f".{os.getpid()}")).write_bytes(pickle.dumps(block))
    draft.replace(path)
