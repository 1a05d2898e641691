"""The evaluator's scores with some subsets of the same columns, and what one subset gains over another."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autofs.fitting.jobs import ColumnSample, Failure, Job, JobResult
from autofs.fitting.plans import Plan, Step
from autofs.scoring.intervals import gain, interval, mean_and_spread
from autofs.scoring.metrics import Score

# A model's loss moves with the order of its columns as it does when an idle one joins. So one subset is fitted in this
# many orders: their mean is its score, and their spread widens every interval.
ORDERS = 4

Subset = tuple[str, ...]
RunJobs = Callable[[Sequence[Job]], Sequence[JobResult | Failure | None]]


@dataclass(frozen=True)
class Added:
    """A gain, and its interval."""

    gain: float
    low: float
    high: float

    def moved(self, shift: float) -> Added:
        """Its interval is scaled with it, but the lower bound never rises."""
        if not self.gain or (factor := 1 + shift / self.gain) <= 0:
            return Added(self.gain + shift, self.low + shift, self.high + shift)
        scaled = self.part(factor)
        return Added(scaled.gain, min(scaled.low, self.low), min(1.0, max(scaled.high, scaled.gain)))

    def part(self, share: float) -> Added:
        return Added(share * self.gain, share * self.low, share * self.high)

    def as_json(self) -> dict[str, Any]:
        return {"gain": self.gain, "interval": [self.low, self.high]}


class SubsetScores:
    """``repeated`` is the subset that is fitted in several orders."""

    def __init__(
        self,
        samples: Sequence[ColumnSample],
        evaluator: Step,
        repeated: Subset,
        others: Iterable[Subset],
        run: RunJobs,
    ) -> None:
        shuffles = (np.random.default_rng(seed).permutation(len(repeated)) for seed in range(1, ORDERS))
        orders = dict.fromkeys([repeated, *(tuple(repeated[at] for at in places) for places in shuffles)])
        subsets = [subset for subset in dict.fromkeys([repeated, *others, *orders]) if subset]
        results = run([Job(Plan(evaluator), "holdout", columns=one, samples=samples) for one in subsets])
        done = {
            one: found for one, found in zip(subsets, results, strict=True) if isinstance(found, JobResult)
        }
        self.failures = [result for result in results if isinstance(result, Failure)]
        self._scores: dict[Subset, Score | None] = {one: result.score for one, result in done.items()}
        # With no column, the model is a constant.
        self._scores[()] = next((result.chance for result in done.values()), None)
        repeats = [score for order in orders if (score := self._scores.get(order))]
        self._scores[repeated], self._spread = mean_and_spread(repeats) if repeats else (None, 0.0)
        self._fits = {repeated: len(repeats)}

    def added(self, better: Subset, worse: Subset, unit: Subset, confidence: float) -> Added | None:
        """As a share of the loss with the subset ``unit``. None if a fit is lacking."""
        challenger, reference, whole = map(self._scores.get, (better, worse, unit))
        if not (challenger and reference and whole):
            return None
        found = gain([challenger], [reference])
        fits = sum(1 / self._fits.get(side, 1) for side in (better, worse))
        bounds = interval(found, self._spread * fits**0.5 * (1 - found.value), confidence)
        return Added(found.value, *bounds).part(reference.loss / whole.loss if whole.loss else 1.0)
