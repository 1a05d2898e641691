"""When rows lie too far past a source's last event for the measured score to hold."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from autofs.table.calendar.spacing import Spacing
from autofs.table.calendar.units import WEEK
from autofs.terms import Notice

# A row is stale once it is this many of a source's long pauses past its last event.
STALE_PAUSES = 3


@dataclass(frozen=True, eq=False)
class Stale:
    """These ``rows`` of a table are so for a ``cause``, which the ``advice`` would mend.

    ``last`` is the time of a related table's last event.
    """

    rows: np.ndarray
    source: str
    cause: str
    advice: str
    last: float = math.inf

    @property
    def is_of_past(self) -> bool:
        return self.last == math.inf

    def notice(self, outcome: str) -> Notice:
        message = f"{self.rows.sum():,} of {len(self.rows):,} rows {self.cause}, so {outcome}. {self.advice}"
        return Notice("stale", self.source, message)


def long_pause(events: np.ndarray, dated: bool, last_row: float) -> float:
    """Of a related table's different times. It is 0, and no row stale, if the training rows outlast its events.

    Nights and weekends are rare among the distances between a busy shop's orders, so the longest count too. And events
    that are some days old serve better than none.
    """
    if len(events) < 2:
        return 0.0
    longest = np.sort(np.diff(np.sort(events)))[-3:][0]
    pause = max(Spacing.of_numbers(events, dated).pause, longest / 2, dated * WEEK / STALE_PAUSES)
    return 0.0 if last_row - events.max() > STALE_PAUSES * pause else float(pause)
