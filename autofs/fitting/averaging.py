"""Learning the weights of a forecast's average from a fold's tested rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from autofs.fitting.evaluating import loss_of
from autofs.fitting.fold_context import FoldContext
from autofs.pipeline.average import averaged
from autofs.scoring.metrics import BLOCKS

# Weights are made of up to so many equal shares, which keeps them too coarse to fit noise.
_SHARES = 10


def learned_average(
    fold: FoldContext, prediction: np.ndarray, forecasts: Sequence[np.ndarray], lowest: float | None
) -> tuple[list[float], np.ndarray]:
    """The members' weights, and an average in which each half of the rows has the weights that suit the other."""
    blocks = fold.problem.data.splitter.blocks(fold.test_rows, BLOCKS)
    is_odd = np.unique(blocks, return_inverse=True)[1] % 2 == 1
    loss, everywhere = loss_of(fold), np.ones(len(prediction), bool)

    def best_on(rows: np.ndarray) -> list[float]:
        """Each share goes to the forecast that helps most (Caruana et al., 2004). The first is the evaluator's."""
        counts, each, found = np.zeros(len(forecasts) + 1), np.eye(len(forecasts) + 1), []
        for number in range(1, _SHARES + 1):
            options = [((counts + one) / number)[1:].tolist() for one in each]
            losses = [loss(averaged(prediction, forecasts, one, lowest), rows) for one in options]
            counts[best := int(np.argmin(losses))] += 1
            found.append((losses[best], options[best]))
        return min(found, key=lambda pair: pair[0])[1]

    odd, even = (
        averaged(prediction, forecasts, best_on(other if other.any() else everywhere), lowest)
        for other in (~is_odd, is_odd)
    )
    return best_on(everywhere), np.where(is_odd, odd, even)
