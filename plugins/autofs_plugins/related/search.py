"""The search among paths. Each round probes new ones, and goes deeper into those that have paid."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from itertools import islice

from autofs.plugin import Call, Column, Expression, Screen, call, walk
from autofs_plugins._paths import Path
from autofs_plugins.related.candidates import Candidates, Window
from autofs_plugins.related.leads import Lead
from autofs_plugins.related.ratings import ratings
from autofs_plugins.related.variants import among, variants, with_matches

# Candidates are computed for all the search's rows, and kept for its other folds. Few rows can rank only few.
_MOST_CANDIDATES, _FEWEST_CANDIDATES, _MOST_CELLS = 1800, 300, 4e7
# Each round reads its paths' events again, so large tables get fewer rounds.
_MOST_ROUNDS, _MOST_EVENTS, _SMALLEST_ROUND = 5, 2e7, 150
# So many candidates go on to the next round, and variants are made of the first few.
_SURVIVORS, _LEADERS = 130, 24
# A path is probed only if it has this promise, and followed only if this share of the rows finds anything by it.
_NEARLY_ALL = 0.9
_LEAST_PROMISE, _LEAST_FOUND = 0.02, 0.002


class PathSearch:
    """``names`` has those of the candidates whose formulas would make long ones."""

    def __init__(self, screen: Screen) -> None:
        self._screen, self._shortest = screen, Path.shortest(screen)
        self._listed = {name: table.table for name, table in screen.context.graph.items()}
        self._leads: list[Lead] = []
        self._origins: dict[Expression, Lead] = {}
        self._varied: set[Expression] = set()
        # The row's own keys and those that it looks up, each with its entity.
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
        events = sum({table: context.graph[name].rows for name, table in self._listed.items()}.values())
        rows = screen.frame.height
        count = max(_FEWEST_CANDIDATES, min(_MOST_CANDIDATES, _MOST_CELLS / rows, rows))
        rounds = int(max(1, min(_MOST_ROUNDS, _MOST_EVENTS / events, max(3, count / _SMALLEST_ROUND))))
        size = count / rounds
        kept: dict[Expression, float] = {}
        for number in range(rounds):
            started = time.monotonic()
            if not (new := self._round([*kept], int(size), number / max(1, rounds - 1))):
                break
            kept = self._survivors(kept, screen.shares([*kept, *new], number), max(_SURVIVORS, limit))
            if context.seconds_left < time.monotonic() - started:
                break
        return [*dict.fromkeys(self._matched(screen.most_used([*kept], limit)))]

    def _matched(self, nodes: list[Expression]) -> list[Expression]:
        """Where a second key changes little yet, as in a student's first course, it is matched for when it will."""
        matches: dict[str, Window] = {}
        read = {part.table for node in nodes for part in walk(node) if isinstance(part, Column)}
        for of in (
            lead.of
            for lead in self._leads
            if lead.of.match and lead.of.path.name in read and lead.of.path.is_direct
        ):
            if of.path.table.timed and of.path.name not in matches and not of.path.is_coarse:
                both = self._screen.values([of.of("count", of.path.rows), call("count", of.path.rows)])
                if both[0].sum() >= _NEARLY_ALL * float(both[1].sum()) > 0:
                    matches[of.path.name] = of.match
        self.names |= {with_matches(node, matches): self.names[node] for node in nodes if node in self.names}
        matched = (with_matches(node, matches) for node in nodes)
        return [new if self._screen.can_read(new) else old for new, old in zip(matched, nodes, strict=True)]

    def _survivors(
        self, earlier: dict[Expression, float], found: dict[Expression, float], count: int
    ) -> dict[Expression, float]:
        """One round's part of the rows may flatter a candidate or hide it, so earlier rounds count too."""
        now = dict.fromkeys(earlier, 0.0) | {
            node: share * self._origins[node].plainness for node, share in found.items()
        }
        shares = {node: (share + earlier.get(node, share / 2)) / 2 for node, share in now.items()}
        kept = dict(islice(sorted(shares.items(), key=lambda pair: -pair[1]), count))
        for lead in self._leads:
            lead.share = 0.0
        for node, share in kept.items():
            self._origins[node].share += share
        return kept

    def _round(self, leaders: list[Expression], size: int, progress: float) -> list[Expression]:
        """New candidates, computed while there is time. Early rounds mostly probe, and late ones go deeper."""
        screen, new, spent = self._screen, dict[Expression, Lead](), 0.0
        stop = time.monotonic() + 0.6 * screen.context.seconds_left

        def take(lead: Lead, nodes: Iterable[Expression]) -> list[Expression]:
            nonlocal spent
            fresh = (node for node in nodes if node not in self._origins and node not in new)
            taken = list(islice(filter(screen.can_read, dict.fromkeys(fresh)), int(size / lead.price) + 1))
            new.update(dict.fromkeys(taken, lead))
            spent += max(1, len(taken)) * lead.price
            return taken

        def best_lead(is_probed: bool, until: float) -> Lead | None:
            leads = (one for one in self._leads if one.tiers and bool(one.tried) == is_probed)
            lead = max(leads, key=lambda one: one.worth, default=None)
            is_wanted = lead and (is_probed or lead.worth > _LEAST_PROMISE)
            return lead if is_wanted and spent < until and not (new and time.monotonic() > stop) else None

        for node in (node for node in leaders[:_LEADERS] if node not in self._varied and spent < size / 3):
            self._varied.add(node)
            take(self._origins[node], self._variants(node))
        probing, probed = spent + (size - spent) * (0.8 - 0.5 * progress), set[Expression]()
        while lead := best_lead(False, probing):
            probed.update(nodes := take(lead, lead.tiers.pop(0)()))
            lead.tried = 1
            if self._finds_anything(lead.of, nodes):
                self._open(lead)
            else:
                lead.tiers.clear()
        while lead := best_lead(True, size):
            take(lead, lead.tiers.pop(0)())
            lead.tried += 1
        for lead in dict.fromkeys(new.values()):
            nodes = [node for node, origin in new.items() if origin is lead]
            nodes = nodes if time.monotonic() < stop else [node for node in nodes if node in probed]
            screen.values(nodes)
            self._origins |= dict.fromkeys(nodes, lead)
        return [node for node in new if node in self._origins]

    def _finds_anything(self, of: Candidates, probe: list[Expression]) -> bool:
        if not of.path.is_direct or (of.path.is_coarse and not of.match):
            return True
        counts = self._screen.values([*probe, of.of("count", of.path.rows)])[-1]
        return (counts > 0).sum() >= _LEAST_FOUND * len(counts)

    def _add(self, paths: Iterable[Path], above: Lead | None) -> None:
        for path in (path for path in paths if not path.table.is_labels):
            self._lead(Candidates(path), above)

    def _lead(self, of: Candidates, above: Lead | None) -> None:
        first, *rest = of.tiers()

        def rated() -> list[Expression]:
            self.names |= (found := dict(ratings(of)))
            return [*found]

        def probe() -> Iterator[Expression]:
            self.names |= of.named
            yield from first()
            yield from () if of.match else self._with_the_row(of.path)
            yield from rated()[:3] if of.path.table.sides else ()

        # A coarse path serves as a row's siblings, and as a way to others.
        tiers = [tuple] if of.path.is_coarse and not of.match else [probe, rated, *rest]
        self._leads.append(Lead(of, above, of.path.name in self._listed and not of.match, tiers))  # type: ignore[arg-type]

    def _open(self, lead: Lead) -> None:
        """Add the paths that go on from one that has been probed, and the further keys that it can be matched by."""
        path = lead.of.path
        if lead.of.match:
            return
        self._add(path.below, lead)
        keys = {
            Column(name, path.name): entity
            for name, entity in path.table.entities.items()
            if name in path.ids
        }
        if not path.table.many:
            self._keys |= keys
        elif path.is_direct and path.joined[0].is_of_the_row:
            for own in (one for one in keys if path.repeats(one.name)):
                others = (
                    one
                    for one, entity in self._keys.items()
                    if entity == keys[own] and one not in path.anchors
                )
                for match in ((call("by", call("equal", own, other)),) for other in others):
                    # A child is matched by its parent's key too.
                    for one in (
                        one
                        for one in (path.joined if path.is_parent else [path])
                        if self._can_match(one, match)
                    ):
                        self._lead(Candidates(one, match), lead)

    def _can_match(self, path: Path, match: Window) -> bool:
        return self._screen.can_read(call("count", path.rows, *match))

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
        others = [one.of.path for one in self._leads if not one.of.match]
        for variant in variants(node, self._origins[node].of, self._shortest, others):
            if isinstance(variant, Call) and variant.op == "subtract" and variant.args[0] == node:
                self._varied |= {variant, variant.args[1]}
            yield variant
