"""How the related tables join the main one, and which of them an aggregate reads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from autofs.errors import UserError
from autofs.language.checking import Tables
from autofs.language.functions import role_of
from autofs.language.printing import formula
from autofs.language.spans import Window
from autofs.language.tree import Column, Expression, walk
from autofs.language.windows import Aggregate, Leaf, aggregates_in, column_of, tables_of
from autofs.sources.events import Timing
from autofs.sources.related.link import Link
from autofs.sources.related.paths import Paths
from autofs.table.calendar.clocks import Clock
from autofs.terms import Kind


@dataclass(frozen=True)
class Join:
    """``matched`` is the share of the rows of ``to`` that find a row, and the fan-outs are how many those find."""

    name: str
    to: str | None
    keys: Mapping[str, str]
    time: str | None
    rows: int
    matched: float
    mean_fan_out: float
    max_fan_out: int


class Reading(NamedTuple):
    """An aggregate reads the events of a ``chain`` whose columns ``own`` equal the ``anchors`` of the row."""

    chain: tuple[Link, ...]
    own: tuple[Column, ...]
    anchors: tuple[Column, ...]


@dataclass(frozen=True, eq=False)
class Graph:
    """The links form a tree below the main table, whose ``time`` column holds dates if it is ``dated``.

    ``clock`` is that column's, and ``zone`` the user's for times that name none. The table ``labels`` has the training
    rows' keys and targets. In a run, ``paths`` gives further links by name. A pipeline lists all that it reads.
    """

    links: Mapping[str, Link]
    time: str | None
    dated: bool
    clock: Clock | None = None
    zone: str | None = None
    labels: str | None = None
    paths: Paths | None = None
    _read: dict[tuple[Leaf, Reading | None], Reading] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def timing(self) -> Timing:
        return Timing(self.dated, self.clock.local_zone if self.clock else None)

    @cached_property
    def kinds(self) -> Tables:
        return _Kinds(self)

    def link(self, name: str) -> Link:
        """Raises ``KeyError`` if there is none."""
        if link := self.links.get(name) or (self.paths and self.paths.find(name)):
            return link
        raise KeyError(name)

    def path(self, table: str | None) -> list[Link]:
        """The links from the main table to this one."""
        return [] if table is None else [*self.path(self.link(table).to), self.link(table)]

    def chain(self, table: str) -> list[Link]:
        """The end of a table's path that is joined into its events: down to children, and then up to parents.

        Going down again from a shared key would multiply the rows. Where they have a time, a new chain starts there,
        at their latest key.
        """
        chain: list[Link] = []
        for link in self.path(table):
            goes_on = chain and not chain[0].unique and not (_spreads(chain[-1], link) and is_timed(chain))
            chain = [*chain, link] if goes_on else [link]
        return chain

    def inner_chain(self, table: str) -> list[Link]:
        """What an aggregate inside another reads: from where the path last spreads, or else last goes down.

        It has a value for each row of the link before that. It is empty if the path never goes down.
        """
        path = self.path(table)
        downs = [at for at, link in enumerate(path) if not link.unique]
        spreading = [at for at in downs[1:] if _spreads(path[at - 1], path[at])]
        return path[(spreading or downs or [len(path)])[-1] :]

    def readings(self, nodes: Iterable[Leaf], outer: Reading | None = None) -> dict[Reading, list[Leaf]]:
        """The aggregates that read the same events, together."""
        groups: dict[Reading, list[Leaf]] = {}
        for node in dict.fromkeys(nodes):
            if (node, outer) not in self._read:
                self._read[node, outer] = self.reading(node, outer)
            groups.setdefault(self._read[node, outer], []).append(node)
        return groups

    def inner_readings(self, outer: Reading, leaves: Iterable[Leaf]) -> dict[Reading, list[Leaf]]:
        return self.readings((leaf for leaf in leaves if role_of(leaf) == "aggregate"), outer)

    def reading(self, node: Leaf, outer: Reading | None = None) -> Reading:
        """Raises ``UserError`` if an aggregate, which may stand in an ``outer`` one, does not suit these tables."""
        aggregate = Aggregate.of(node)
        self.timing.check(node)
        inner = [part for part in aggregate.parts if role_of(part) == "aggregate"]
        own = [one for one, _ in aggregate.matches]
        tables = [column_of(part).table for part in (*aggregate.parts, *own) if part not in inner]
        tables += [self._above(part) for part in inner]
        chain = max(map(self.inner_chain if outer else self.chain, tables), key=len)
        first = chain[0]
        reading = Reading(
            tuple(chain),
            (*(Column(name, first.name) for name in first.keys.values()), *own),
            (*(Column(name, first.to or "") for name in first.keys), *(one for _, one in aggregate.matches)),
        )
        if problem := self._problem(aggregate, [*dict.fromkeys(tables)], reading, outer):
            raise UserError(f"{formula(node)} {problem}.")
        for part in inner:
            self.reading(part, reading)
        return reading

    def _above(self, inner: Leaf) -> str:
        """The link for each of whose rows an inner aggregate has a value."""
        parts = Aggregate.of(inner).parts
        tables = (self._above(one) if role_of(one) == "aggregate" else column_of(one).table for one in parts)
        chain = max(map(self.inner_chain, tables), key=len)
        if not chain or chain[0].to is None or self.chain(chain[0].to)[0].unique:
            raise UserError(
                f"An aggregate cannot hold {formula(inner)}, which has one value for a row of the main table."
            )
        return chain[0].to

    def _problem(
        self, aggregate: Aggregate, tables: list[str], reading: Reading, outer: Reading | None
    ) -> str:
        chain, function = reading.chain, aggregate.function
        of_events = [one for one in aggregate.parts if role_of(one) == "event" and column_of(one).name]
        is_windowed = aggregate.window != Window() and function.name != "latest"
        if not {*tables} <= {link.name for link in chain}:
            return f"reads {' and '.join(tables)}, which are not joined row by row"
        if not is_timed(chain) and (is_windowed or function.timed or aggregate.reads_age):
            return f"needs a time, and {chain[-1].name} has none"
        if not is_readable(chain, outer.chain if outer else ()):
            return f"may read later rows, since a table on the way to {chain[-1].name} has no time"
        if any(self.link(column_of(part).table).time is None for part in of_events):
            return "ranks or rates the rows of a table that has no time of its own"
        if aggregate.by:
            return f"has keys of its own. To match one more, write by {formula(Column('KEY', chain[-1].name))} = KEY"
        if outer is None:
            is_latest = chain[0].to is not None and not self.chain(chain[0].to)[0].unique
            if is_latest and len(chain[0].keys) > 1:
                return f"reads the rows of a row's latest {chain[0].to}, which one column must identify"
        elif is_timed(chain) and not is_timed(outer.chain):
            return f"is read as of each row of {outer.chain[-1].name}, which has no time"
        elif not {one.table for one in reading.anchors} <= {link.name for link in outer.chain}:
            return f"can only be matched with a row of {outer.chain[-1].name}"
        return ""

    def reads_labels(self, node: Expression) -> bool:
        tables = (self.link(name).table for name in tables_of(node) if name in self.kinds)
        return self.labels is not None and self.labels in tables

    def watched(self) -> list[Link]:
        """A link for each table whose events can go stale."""
        links = (link for link in self.links.values() if link.pause and not link.unique)
        return [*{(link.table, link.time): link for link in links}.values()]

    def inputs(self) -> list[str]:
        """The main table's columns that place a row."""
        keys = [key for link in self.links.values() if link.to is None for key in link.keys]
        is_needed = self.time is not None and (self.paths or is_timed(self.links.values()))
        return list(dict.fromkeys([*keys, *([str(self.time)] if is_needed else [])]))

    def only(self, nodes: Iterable[Expression]) -> Graph:
        """The links and columns that these expressions need."""
        read = {part for node in aggregates_in(nodes) for part in _related(node)}
        found = {link.name: link for name in sorted({one.table for one in read}) for link in self.path(name)}
        for link in found.values():
            read |= {Column(name or "", link.name) for name in (*link.keys.values(), link.time, link.target)}
            read |= {Column(name, link.to or "") for name in link.keys}
        links = {
            name: found[name].without(
                one for one in found[name].schema.kinds if Column(one, name) not in read
            )
            for name in dict.fromkeys([*self.links, *found])
            if name in found
        }
        return replace(self, links=links, paths=None)

    def to_json(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("time", "dated", "zone", "labels")}
        links = [link.to_json() for link in self.links.values()]
        return plain | {"links": links, "clock": self.clock and asdict(self.clock)}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Graph:
        links = {link["name"]: Link.from_json(link) for link in saved["links"]}
        return cls(**{**saved, "links": links, "clock": saved["clock"] and Clock(**saved["clock"])})


class _Kinds(Mapping[str, Mapping[str, Kind]]):
    """Of any link. Only the listed ones are counted."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def __getitem__(self, name: str) -> Mapping[str, Kind]:
        return self._graph.link(name).schema.kinds

    def __iter__(self) -> Iterator[str]:
        return iter(self._graph.links)

    def __len__(self) -> int:
        return len(self._graph.links)


def is_timed(chain: Iterable[Link]) -> bool:
    return any(link.time for link in chain)


def is_readable(chain: Sequence[Link], outer: Sequence[Link] = ()) -> bool:
    """Whether each link that needs its parent's time has that parent beside it, or in the ``outer`` aggregate."""
    for at, link in enumerate(chain):
        parents = [one for one in chain[at + 1 : at + 2] if one.unique]
        parents += [one for one in (*chain, *outer) if one.name == link.to and not link.shared]
        if link.timed_with is not None and not any(
            one.time and one.table in link.timed_with for one in parents
        ):
            return False
    return True


def _spreads(above: Link, link: Link) -> bool:
    return not link.unique and (above.unique or link.shared)


def _related(node: Expression) -> Iterator[Column]:
    return (part for part in walk(node) if isinstance(part, Column) and part.table)
