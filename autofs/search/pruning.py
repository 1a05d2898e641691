"""When a trial is pruned: its folds so far leave it little chance to beat its parent."""

from __future__ import annotations

from collections.abc import Sequence

from autofs.scoring.intervals import gain
from autofs.scoring.metrics import Score
from autofs.search.trials import Trial

# The gain that a trial must promise for each evaluator's fit that its new steps cost.
_PRICE = 0.0002

# New steps that cost more than this many fits get less benefit of the doubt.
_DEAR = 8.0


def should_prune(scores: Sequence[Score], parent: Trial, smaller: bool, cost: float = 0.0) -> bool:
    """Whether the folds so far make it unlikely that the others will repay their ``cost``, in evaluator's fits."""
    so_far = gain(scores, parent.scores)
    if len(scores) == 1:
        return so_far.value + 1.5 * so_far.error < 0
    # The more folds are still to come, the more they can change.
    doubt = min(1.5, (len(parent.scores) - len(scores)) / 4) * _DEAR / max(cost, _DEAR)
    return so_far.value + (doubt + 0.5 * smaller) * so_far.error < _PRICE * cost
