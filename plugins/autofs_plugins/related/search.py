"""The search among paths. Each round probes new ones, and goes deeper into those that have paid."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from autofs.plugin import Call, Column, Expression, Screen, call, name_of, walk
from autofs_plugins._paths import Path
from autofs_plugins.related.candidates import Candidates
from autofs_plugins.related.ratings import ratings
from autofs_plugins.related.variants import against_siblings, among, mirrored, narrowed

# Candidates are computed for all the search's rows, and kept for its other folds.
_MOST_CANDIDATES, _FEWEST_CANDIDATES, _MOST_CELLS = 1800, 300, 4e7
# Each round reads its paths' events again, so large tables get fewer rounds.
_MOST_ROUNDS, _MOST_EVENTS = 5, 2e7
# Beyond the recipe's own paths, a candidate that reads so many events counts twice.
_DEAR_EVENTS = 150_000
# So many candidates go on to the next round, and variants are made of the first few.
_SURVIVORS, _LEADERS, _MOST_SIBLINGS = 130, 24, 3
# A path's share of the gain before it has shown any, and the share of a path's promise that one a step longer has.
_HOPE, _BELOW_LOOKUP, _BELOW_EVENTS = 0.01, 0.7, 0.2
_NEXT_TIER, _LEAST_PROMISE = 0.7, 0.02


@dataclass(eq=False)
class Lead:
    """A path, perhaps with one more key, and the ``tiers`` of it that are left to try."""

    of: Candidates
    above: Lead | None
    tiers: list[Callable[[], Iterable[Expression]]] = field(default_factory=list)
    tried: int = 0
    share: float = 0.0

    @property
    def promise(self) -> float:
        if self.above is None:
            return 1.0
        if not self.above.of.path.table.many or self.of.match:
            return _BELOW_LOOKUP * self.above.promise
        return min(_BELOW_LOOKUP, _BELOW_EVENTS + 4 * self.above.share) * self.above.promise

    @property
    def price(self) -> float:
        """Of one of its candidates."""
        path = self.of.path
        return (
            1.0
            if path.name in [*path.screen.context.graph] and not self.of.match
            else 1 + path.cost / _DEAR_EVENTS
        )

    @property
    def worth(self) -> float:
        return (self.share + _HOPE * self.promise) * _NEXT_TIER**self.tried / self.price


class PathSearch:
    """``names`` has those of the candidates whose formulas would make long ones."""

    def __init__(self, screen: Screen) -> None:
        self._screen, self._shortest = screen, Path.shortest(screen)
        self._leads: list[Lead] = []
        self._origins: dict[Expression, Lead] = {}
        self._varied: set[Expression] = set()
        self._keys: dict[Column, int] = {
            Column(key): path.table.entities[own]
            for path in self._shortest
            for key, own in path.table.keys.items()
            if own in path.table.entities
        }
        self.names: dict[Expression, str] = {}
        self._add(self._shortest, None)

    def best(self, limit: int) -> list[Expression]:
        screen, context = self._screen, self._screen.context
        listed = {table.table: table.rows for table in context.graph.values()}
        rounds = int(min(_MOST_ROUNDS, max(1, _MOST_EVENTS / sum(listed.values()))))
        size = min(_MOST_CANDIDATES, max(_FEWEST_CANDIDATES, _MOST_CELLS / screen.frame.height)) / rounds
        kept, earlier = list[Expression](), dict[Expression, float]()
        for number in range(rounds):
            started = time.monotonic()
            new = self._next(kept, int(size), number / max(1, rounds - 1))
            if not (computed := self._computed(new)):
                break
            shares = screen.shares([*kept, *computed], number)
            # One round's part of the rows may flatter a candidate, or hide it.
            shares = {
                node: (share + earlier.get(node, share / 2)) / 2
                for node, share in (dict.fromkeys(kept, 0.0) | shares).items()
            }
            earlier = shares = dict(sorted(shares.items(), key=lambda pair: -pair[1]))
            kept = list(islice(shares, max(_SURVIVORS, limit)))
            for lead in self._leads:
                lead.share = 0.0
            for node in kept:
                self._origins[node].share += shares[node]
            if context.seconds_left < time.monotonic() - started:
                break
        return screen.most_used(kept, limit)

    def _next(self, kept: list[Expression], size: int, progress: float) -> dict[Expression, Lead]:
        """A round's candidates. Early rounds mostly probe, and late ones mostly go deeper."""
        new, spent = dict[Expression, Lead](), 0.0

        def take(lead: Lead, nodes: Iterable[Expression]) -> None:
            nonlocal spent
            fresh = (node for node in nodes if node not in self._origins and node not in new)
            for node in islice(fresh, int(size / lead.price)):
                new[node], spent = lead, spent + lead.price

        def follow(is_probed: bool, order: Callable[[Lead], float], until: float) -> None:
            while spent < until:
                leads = (one for one in self._leads if one.tiers and bool(one.tried) == is_probed)
                if (lead := max(leads, key=order, default=None)) is None or not (
                    is_probed or order(lead) > _LEAST_PROMISE
                ):
                    return
                take(lead, lead.tiers.pop(0)())
                lead.tried += 1
                if not is_probed:
                    self._open(lead)

        for node in (node for node in kept[:_LEADERS] if node not in self._varied):
            if spent < size / 3:
                self._varied.add(node)
                take(self._origins[node], self._variants(node))
        follow(False, lambda one: one.promise / one.price, spent + (size - spent) * (0.8 - 0.6 * progress))
        follow(True, lambda one: one.worth, size)
        return new

    def _computed(self, new: dict[Expression, Lead]) -> list[Expression]:
        """As many as there is time for, path by path."""
        stop, done = time.monotonic() + self._screen.context.seconds_left * 0.7, list[Expression]()
        for lead in Counter(new.values()):
            if done and time.monotonic() > stop:
                break
            self._screen.values(nodes := [node for node, origin in new.items() if origin is lead])
            self._origins |= dict.fromkeys(nodes, lead)
            done += nodes
        return done

    def _add(self, paths: Iterable[Path], above: Lead | None) -> None:
        for path in paths:
            if not path.table.is_labels:
                self._lead(Candidates(path), above)

    def _lead(self, of: Candidates, above: Lead | None) -> None:
        first, *rest = of.tiers()

        def probe() -> Iterator[Expression]:
            self.names |= of.named
            yield from first()
            if of.path.table.sides:
                yield from islice(rated(), 3)
            yield from () if of.match else self._with_the_row(of.path)

        def rated() -> Iterator[Expression]:
            self.names |= (found := dict(ratings(of)))
            yield from found

        self._leads.append(Lead(of, above, [probe, rated, *rest]))

    def _open(self, lead: Lead) -> None:
        """Add the paths that go on from one that has been probed, and the further keys that it can be matched by."""
        path = lead.of.path
        if lead.of.match:
            return
        self._add(path.below, lead)
        keys = {
            Column(name, path.name): path.table.entities[name]
            for name in path.ids
            if name in path.table.entities
        }
        if not path.table.many:
            self._keys |= keys
        elif path.is_direct:
            first = path.joined[0]
            anchors = {Column(name, first.above.name if first.above else "") for name in first.table.keys}
            for own, entity in keys.items():
                for other in (one for one, its in self._keys.items() if its == entity and one not in anchors):
                    match = (call("by", call("equal", own, other)),)
                    self._lead(Candidates(path, match), lead)
                    # What lies beyond that key is the same for all matched events, and what lies before it is not.
                    for above in path.joined[:-1]:
                        self._lead(Candidates(above, match), lead)

    def _with_the_row(self, path: Path) -> Iterator[Expression]:
        """Whether a lookup names the row's own entity, and the row's numbers among its siblings'."""
        kinds = self._screen.context.kinds
        if not path.table.many:
            for name in (name for name in path.ids if name in path.table.entities):
                same = (one for one, entity in self._keys.items() if entity == path.table.entities[name])
                yield from (
                    call("equal", Column(name, path.name), one) for one in same if one.table != path.name
                )
        elif path.is_direct:
            for column in (one for one in path.columns("number") if kinds.get(one.name) == "number"):
                yield from among(Column(column.name), column)

    def _variants(self, node: Expression) -> Iterator[Expression]:
        lead = self._origins[node]
        path = lead.of.path
        if (other := mirrored(node, path, self._shortest)) and self._screen.values([node])[
            0
        ].dtype.is_numeric():
            name = self.names.get(node) or name_of(node)
            yield from (other, difference := call("subtract", node, other))
            self._varied |= {other, difference}
            self.names[difference] = f"{name}_minus_the_other"
        if path.is_direct and isinstance(node, Column | Call) and _is_plain(node):
            like = (
                one for one in self._leads if one.of.path.table.table == path.table.table and not one.of.match
            )
            wider = [
                one for one in like if one is not lead and one.of.path.table.many and one.of.path.is_direct
            ]
            wider = [one for one in wider if one.of.path.cost <= max(path.cost, 4 * _DEAR_EVENTS)]
            wider.sort(key=lambda one: -one.promise - 10 * one.share)
            yield from against_siblings(node, path, (one.of.path for one in wider[:_MOST_SIBLINGS]))
            yield from narrowed(node, [*map(Candidates, path.joined[:-1]), lead.of])


def _is_plain(node: Column | Call) -> bool:
    """Whether it is a lookup, or one aggregate of a path's own columns."""
    reading = ("count", "sum", "mean", "faded_mean", "median", "min", "max", "rating", "rank")
    return isinstance(node, Column) or [
        one for one in walk(node) if isinstance(one, Call) and one.op in reading
    ] == [node]
