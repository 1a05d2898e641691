"""What the search among paths knows of one of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from autofs.plugin import Expression
from autofs_plugins.related.candidates import Candidates

# Beyond the recipe's own paths, a candidate that reads so many events counts twice.
_DEAR_EVENTS = 400_000
# The share of a path's promise that passes to one a step longer: after a lookup, and after events that have not paid.
_BELOW_LOOKUP, _BELOW_EVENTS = 0.7, 0.3
# A path's share of the gain before it has shown any. Each tier is hoped to add less than the last.
_HOPE, _NEXT_TIER = 0.02, 0.7
# What a candidate's gain counts for, with each further step down.
_LONGER = 0.6


@dataclass(eq=False)
class Lead:
    """A path, perhaps with one more key. ``tiers`` are left to try, and ``share`` is its part of the gain."""

    of: Candidates
    above: Lead | None
    is_listed: bool
    tiers: list[Callable[[], Iterable[Expression]]] = field(default_factory=list)
    tried: int = 0
    share: float = 0.0

    @property
    def promise(self) -> float:
        if self.above is None:
            return 1.0
        if not self.above.of.path.table.many:
            return _BELOW_LOOKUP * self.above.promise
        # Going down from a child, or up to its parent, reads the same events more closely.
        is_near = len(self.of.path.joined) > 1 and not (self.of.path.multiplies or self.of.match)
        return min(_BELOW_LOOKUP, _BELOW_EVENTS * (1 + is_near) + 2 * self.above.share) * self.above.promise

    @property
    def price(self) -> float:
        """Of one of its candidates."""
        return 1.0 if self.is_listed else 1 + self.of.path.cost / _DEAR_EVENTS

    @property
    def plainness(self) -> float:
        """Like columns share their gain, so that of a longer path has to have more."""
        return _LONGER ** sum(
            not one.is_parent for one in self.of.path.line[1:] if one.above and one.above.table.many
        )

    @property
    def worth(self) -> float:
        """Of trying its next tier."""
        if not self.tried:
            return self.promise / self.price**0.5
        return (self.share + _HOPE * self.promise) * _NEXT_TIER**self.tried / self.price
