"""Fitting exactly the features of a ``features.yaml``, stage by stage."""

from __future__ import annotations

from autofs.fitting.columns import Columns
from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.jobs import Listed
from autofs.fitting.representing import FittedBlock, assemble, represent


def represent_listed(fold: FoldContext, listed: Listed, log: JobLog) -> tuple[list[FittedBlock], Columns]:
    """The blocks, and all of their columns beside the raw ones. A stage reads the columns of those before it."""
    blocks: list[FittedBlock] = []
    for number, stage in enumerate(listed.stages):
        on = fold
        if blocks:
            made = assemble(fold, blocks, exact=True)
            new = made.only(made.sources)
            on = fold.extended((str(number),), new.kinds, new.train, new.test, new.scale)
        blocks += [represent(on, one.step, log, one.choice, one) for one in stage]
    return blocks, assemble(fold, blocks, exact=True)
