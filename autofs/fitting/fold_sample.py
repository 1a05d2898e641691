"""Some rows of a fold, on which a plugin has a cheap first turn."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.plans import Step
from autofs.fitting.representing import FittedBlock, represent
from autofs.problem.problem import FEWEST_INNER_FOLDS
from autofs.problem.settings import sampled
from autofs.scoring.metrics import Score

# So many rows are tested for each that is trained on. Testing is the cheaper of the two.
_TESTED = 1.5


class FoldSample:
    """``score`` is that of the plan whose ``blocks`` were made on the ``whole`` fold, once it is known."""

    def __init__(self, key: Hashable, whole: FoldContext, blocks: Sequence[FittedBlock], rows: int) -> None:
        problem, sides = whole.problem, (whole.train_rows, whole.test_rows)
        train, test = sampled(problem.data.splitter, sides, rows)
        test = np.random.default_rng(problem.seed).permutation(test)[: int(_TESTED * rows)]
        trained, tested = np.flatnonzero(np.isin(sides[0], train)), np.flatnonzero(np.isin(sides[1], test))
        split = sides[0][trained], sides[1][tested]
        self.key = key
        self.score: Score | None = None
        self.fold = FoldContext(problem, whole.part, whole.threads, FEWEST_INNER_FOLDS, split, whole.sources)
        self.blocks = [
            replace(one, train=one.train[trained], test=one.test[tested]) if one.features else one
            for one in blocks
        ]

    def block(self, fold: FoldContext, step: Step, log: JobLog) -> FittedBlock:
        return next((one for one in self.blocks if one.step.key == step.key), None) or represent(
            fold, step, log
        )
