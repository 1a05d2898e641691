"""How many features are enough, from the losses with the first few."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from autofs.scoring.intervals import gain
from autofs.scoring.metrics import Score

_COUNTS, _MOST_TESTS = (1, 2, 3, 4, 5, 6, 9, 14, 22, 32, 48, 72, 110, 160, 240), 5
# Twice the features are clearly better if they save this share of the loss and this many standard errors. However noisy
# the folds are, they need save no more than a part of the lead over the raw table, or than the last share.
_LEAST_SAVING, _ERRORS, _OF_THE_LEAD, _ALWAYS_CLEAR = 0.0015, 0.5, 0.05, 0.007
# Fewer features also hold the gain if they give up only that part of the lead, and no more than this share of the loss
# or so many standard errors.
_MOST_GIVEN_UP, _UNCLEAR_ERRORS = 0.015, 1.5


class Counts:
    """``scores`` has the folds' for each count that was tested. With the ``most``, they ``lead`` the raw table so."""

    def __init__(self, fewest: int, most: int, scores: Sequence[Score], lead: float) -> None:
        self.scores, self._most, self._lead = {most: scores}, most, max(0.0, lead)
        self._fewest, self._price = fewest, _LEAST_SAVING
        self._slack = _OF_THE_LEAD * self._lead / max(1 - self._lead, 1e-9)

    def add(self, count: int, scores: Sequence[Score]) -> None:
        if len(self.scores) == 1:
            noise = _ERRORS * gain(scores, self.scores[self._most]).error
            self._price += min(noise, _OF_THE_LEAD * self._lead, _ALWAYS_CLEAR)
        self.scores[count] = scores

    def best(self) -> int:
        return self._best_of(self.scores)

    def prefers(self, count: int, scores: Sequence[Score]) -> bool:
        """Whether so many other features, with these scores, are better than the best count."""
        return self._best_of({**self.scores, count + 0.5: scores}) == count + 0.5

    def to_test(self) -> int | None:
        """The middle one of those that could be the best. Each can hope for the loss of the next larger known one."""
        hopes = {
            one: self.scores[min(known for known in self.scores if known > one)]
            for one in _COUNTS
            if self._fewest <= one < self._most and one not in self.scores
        }
        waiting = [one for one, hope in hopes.items() if self._best_of(self.scores | {one: hope}) == one]
        return waiting[len(waiting) // 2] if waiting and len(self.scores) <= _MOST_TESTS else None

    def _best_of(self, scores: Mapping[Any, Sequence[Score]]) -> Any:
        worth_it = min(scores, key=lambda count: (self._priced(count, scores[count]), count))
        lowest = min(scores.values(), key=_loss)

        def holds(own: Sequence[Score]) -> bool:
            behind = gain(own, lowest)
            return -behind.value <= min(self._slack, max(_MOST_GIVEN_UP, _UNCLEAR_ERRORS * behind.error))

        return min(count for count, own in scores.items() if count == worth_it or holds(own))

    def _priced(self, count: float, scores: Sequence[Score]) -> float:
        return _loss(scores) * (1 + self._price * math.log2(max(count, 1)))


def _loss(scores: Sequence[Score]) -> float:
    return sum(score.loss for score in scores)
