"""Windows: which of a source's earlier rows an aggregate reads."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from autofs.table.calendar.units import DAY, SECOND, SPAN_UNITS


class Span(NamedTuple):
    """A length of time, as a formula writes it."""

    length: float
    unit: str

    @property
    def size(self) -> float:
        """In microseconds, or in the units of a time that is a plain number."""
        return self.length * SPAN_UNITS[self.unit]

    @property
    def days(self) -> float:
        """In the unit of an event's age."""
        return self.length if self.unit == "units" else self.size / DAY

    @property
    def is_local(self) -> bool:
        """Days and weeks follow the local clock."""
        return self.unit in ("d", "w") and self.size >= DAY

    def times(self, count: float) -> "Span":
        """So many times as long, in elapsed time."""
        return (
            Span(count * self.length, "units")
            if self.unit == "units"
            else Span(count * self.size / SECOND, "s")
        )


class Frame(NamedTuple):
    """For a row at ``t``, the events from ``t - far`` on and before ``t - near``. These may be arrays over the rows.

    With a ``count``, they are those of so many different times, after the latest ``skip``. With ``of_values``, only
    times that have a value are counted.
    """

    near: Any = 0.0
    far: Any = math.inf
    count: int | None = None  # type: ignore[assignment]
    skip: int = 0
    of_values: bool = False


class Window(NamedTuple):
    """The ``last`` span or ``count`` of times before a cut-off, or what lies ``within`` a span on either side of it.

    The cut-off is the row's time, or so long ``ago``. With no span and no count, it is all the past before that.
    """

    last: Span | None = None
    within: Span | None = None
    count: int | None = None  # type: ignore[assignment]
    of_values: bool = False
    skip: int = 0
    ago: Span | None = None

    @property
    def spans(self) -> list[Span]:
        return [span for span in (self.last, self.within, self.ago) if span]

    def local_distances(self, gap: float) -> list[float]:
        """Those that ``frame`` measures on the local clock."""
        asked: list[float] = []
        self.frame(gap, lambda distance: asked.append(distance) or distance)  # type: ignore[func-returns-value]
        return list(dict.fromkeys(asked))

    def frame(self, gap: float, elapsed: Callable[[float], Any] = float) -> Frame:
        """Nothing within ``gap`` of the row is read. ``elapsed`` gives the time in a distance on the local clock."""
        ago = self.ago.size if self.ago else 0.0
        cutoff = elapsed(ago) if self.ago and self.ago.is_local else ago
        if self.within:
            return Frame(np.maximum(cutoff - self.within.size, gap), cutoff + self.within.size)
        near = np.maximum(cutoff, gap)
        if self.last:
            local = self.last.is_local
            return Frame(near, elapsed(max(ago, gap) + self.last.size) if local else near + self.last.size)
        return Frame(near, math.inf, self.count, self.skip, self.of_values)
