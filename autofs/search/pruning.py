"""When a trial is pruned: its folds so far leave it little chance to beat the best pipeline."""

from __future__ import annotations

from collections.abc import Sequence

from autofs.scoring.intervals import gain
from autofs.scoring.metrics import Score

# The standard errors by which a trial may trail with all its folds to come. Halfway, one that trails by half of
# this goes on to win about one time in twenty.
_TRAILING_ERRORS = 1.5


def should_prune(scores: Sequence[Score], parent: Sequence[Score]) -> bool:
    """``scores`` are a trial's first folds, and ``parent`` all the folds of the trial that it has to beat."""
    so_far, to_come = gain(scores, parent), 1 - len(scores) / len(parent)
    hope = so_far.value + _TRAILING_ERRORS * to_come * so_far.error
    # An exact tie means that no column was made, which on the first fold alone may be chance.
    return hope < 0 or (hope == 0 and len(scores) > 1)
