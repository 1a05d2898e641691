"""How the related tables join the main one, and which of them an aggregate reads."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from autofs.errors import UserError
from autofs.language.checking import Tables
from autofs.language.printing import formula
from autofs.language.spans import Window
from autofs.language.tree import Call, Column, Expression, walk
from autofs.language.windows import Aggregate, aggregates_in, tables_of
from autofs.sources.events import Timing
from autofs.table.calendar.clocks import Clock
from autofs.table.calendar.day_end import KnownAt
from autofs.table.kinds.schema import Schema


@dataclass(frozen=True, eq=False)
class Link:
    """A related table. ``keys`` maps the columns of the table ``to``, or of the main one, to its own.

    ``source`` is its name in a database, in parts, and ``reading`` holds its file's options. With ``unique`` it
    had one row for each key. ``known`` puts its times on the main table's clock.
    ``pause`` is a long distance between two of its times.
    """

    name: str
    to: str | None
    keys: Mapping[str, str]
    time: str | None
    schema: Schema
    source: Sequence[str]
    reading: Mapping[str, Any]
    unique: bool = False
    known: KnownAt = field(default_factory=KnownAt)
    pause: float = 0.0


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


@dataclass(frozen=True, eq=False)
class Graph:
    """The links form a tree below the main table, whose ``time`` column holds dates if it is ``dated``.

    ``clock`` is that column's, and ``zone`` the user's for times that name none.
    """

    links: Mapping[str, Link]
    time: str | None
    dated: bool
    clock: Clock | None = None
    zone: str | None = None

    @property
    def timing(self) -> Timing:
        return Timing(self.dated, self.clock.local_zone if self.clock else None)

    @cached_property
    def kinds(self) -> Tables:
        return {name: link.schema.kinds for name, link in self.links.items()}

    def path(self, table: str | None) -> list[Link]:
        """The links from the main table to this one."""
        return [] if table is None else [*self.path(self.links[table].to), self.links[table]]

    def chain(self, table: str) -> list[Link]:
        """The end of a table's path that is joined into its events: down to children, and then up to parents.

        Going down again from a parent would multiply the rows, so a new chain starts there, at its latest key.
        """
        chain: list[Link] = []
        for link in self.path(table):
            chain = (
                [*chain, link]
                if chain and not chain[0].unique and (link.unique or not chain[-1].unique)
                else [link]
            )
        return chain

    def chain_of(self, node: Column | Call) -> list[Link]:
        """The chain that an aggregate reads. Raises ``UserError`` if it does not suit these tables."""
        tables = tables_of(node)
        chain = max(map(self.chain, tables), key=len)
        aggregate = Aggregate.of(node)
        ranked = [part.args[0] for part in walk(node) if isinstance(part, Call) and part.op == "rank"]
        is_windowed = aggregate.window != Window() and aggregate.function.name != "latest"
        self.timing.check(node)
        if not {*tables} <= {link.name for link in chain}:
            problem = f"reads {' and '.join(tables)}, which are not joined row by row"
        elif not is_timed(chain) and (is_windowed or aggregate.function.timed or aggregate.reads_age):
            problem = f"needs a time, and {chain[-1].name} has none"
        elif any(self.links[tables_of(column)[0]].time is None for column in ranked):
            problem = "ranks the rows of a table that has no time of its own"
        elif aggregate.by:
            problem = "has keys of its own, so it takes no by"
        else:
            return chain
        raise UserError(f"{formula(node)} {problem}.")

    def anchors(self, chain: list[Link]) -> list[Column]:
        """What gives a row of the main table its keys into a chain."""
        return [Column(name, chain[0].to or "") for name in chain[0].keys]

    def inputs(self) -> list[str]:
        """The main table's columns that place a row."""
        keys = [key for link in self.links.values() if link.to is None for key in link.keys]
        is_needed = self.time is not None and any(link.time for link in self.links.values())
        return list(dict.fromkeys([*keys, *([str(self.time)] if is_needed else [])]))

    def only(self, nodes: Iterable[Expression]) -> Graph:
        """The tables and columns that these expressions need."""
        read = {part for node in aggregates_in(nodes) for part in walk(node) if isinstance(part, Column)}
        links = {link.name: link for column in read for link in self.path(column.table)}
        for link in links.values():
            read |= {Column(name or "", link.name) for name in (*link.keys.values(), link.time)}
            read |= {Column(name, link.to or "") for name in link.keys}
        kept = {
            name: replace(
                link, schema=link.schema.select(c for c in link.schema.kinds if Column(c, name) in read)
            )
            for name, link in self.links.items()
            if name in links
        }
        return replace(self, links=kept)

    def to_json(self) -> dict[str, Any]:
        links = [
            {**vars(link), "schema": link.schema.to_json(), "known": asdict(link.known)}
            for link in self.links.values()
        ]
        return {
            "links": links,
            "time": self.time,
            "dated": self.dated,
            "clock": self.clock and asdict(self.clock),
            "zone": self.zone,
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Graph:
        links = [
            Link(**{**link, "schema": Schema.from_json(link["schema"]), "known": KnownAt(**link["known"])})
            for link in saved["links"]
        ]
        return cls(
            {link.name: link for link in links},
            saved["time"],
            saved["dated"],
            saved["clock"] and Clock(**saved["clock"]),
            saved["zone"],
        )


def is_timed(chain: list[Link]) -> bool:
    return any(link.time for link in chain)
