"""A clock whose readings a refit can repeat, so that training which a deadline shaped gives the same model again."""

from __future__ import annotations

import time
from bisect import bisect_right
from dataclasses import dataclass, field


@dataclass
class Pace:
    """Call it once for each step of work. ``marks`` has the call at which each of ``parts`` of the time was spent."""

    seconds: float
    parts: int
    marks: list[int]
    is_repeat: bool
    _calls: int = 0
    _started: float = field(default_factory=lambda: time.monotonic())
    _last: float = 0.0

    def __call__(self) -> float:
        """The share of the time that is spent. It is 1 if a step as long as the last would end late."""
        self._calls += 1
        if not self.is_repeat:
            spent = time.monotonic() - self._started
            is_late, self._last = 2 * spent - self._last >= self.seconds, spent
            reached = self.parts if is_late else int(self.parts * spent / self.seconds)
            self.marks += [self._calls] * (reached - len(self.marks))
        return bisect_right(self.marks, self._calls) / self.parts
