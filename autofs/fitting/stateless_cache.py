"""The columns of a representation that learns nothing, computed once for all folds and all local workers."""

from __future__ import annotations

import hashlib
import pickle
from dataclasses import replace

import numpy as np
from filelock import FileLock

from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.jobs import Cost
from autofs.fitting.plans import Step
from autofs.fitting.representing import FittedBlock, represent


def shared_block(fold: FoldContext, step: Step, log: JobLog) -> FittedBlock:
    problem, scratch = fold.problem, fold.problem.context.scratch
    assert scratch is not None
    rows, path = problem.fold_rows, scratch / hashlib.sha256(step.key.encode()).hexdigest()
    # The folder is this run's own, and only its user can write to it.
    with fold.running(step, log):
        lock = FileLock(path.with_suffix(".lock")).acquire()
    with lock:
        if path.exists():
            block = pickle.loads(path.read_bytes())
        else:
            block = represent(FoldContext(problem, 0, fold.threads, split=(rows, rows[:0])), step, log)
            path.with_suffix(".draft").write_bytes(pickle.dumps(block))
            path.with_suffix(".draft").replace(path)
    if not block.features:
        return block
    train, test = (block.train[np.searchsorted(rows, side)] for side in (fold.train_rows, fold.test_rows))
    share = len(fold.train_rows) / len(rows)
    return replace(block, train=train, test=test, cost=Cost(block.cost.seconds * share))
