"""A related table as one path reaches it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from autofs.table.calendar.day_end import KnownAt
from autofs.table.kinds.schema import Schema

# What a table that is read from both sides calls the two parties, and the role that the first had.
OWN, OTHER, SIDE = "own_id", "other_id", "side"


@dataclass(frozen=True)
class Sides:
    """Each row of a table with two parties stands twice, once as each of its ``roles`` sees it.

    ``columns`` gives, for a column that differs, the table's own for each role.
    """

    roles: Sequence[str]
    columns: Mapping[str, Sequence[str]]


@dataclass(frozen=True, eq=False)
class Link:
    """``keys`` maps the columns of the link ``to``, or of the main table, to its own.

    Links with one ``table`` share its rows. ``source`` is its name in a database, in parts, and ``reading`` holds its
    file's options. With ``unique`` it had one row for each key, and with ``shared`` the link ``to`` had several.
    ``known`` puts its times on the main table's clock. ``pause`` is a long distance between two of its times. One
    that has no time and may hold later rows is read only beside a parent among the tables that it is ``timed_with``.
    A row of the labels counts only if it has a ``target``.
    """

    name: str
    to: str | None
    keys: Mapping[str, str]
    time: str | None
    schema: Schema
    source: Sequence[str]
    reading: Mapping[str, Any]
    table: str
    unique: bool = False
    known: KnownAt = field(default_factory=KnownAt)
    pause: float = 0.0
    shared: bool = False
    timed_with: Sequence[str] | None = None
    sides: Sides | None = None
    target: str | None = None

    def stored_names(self, name: str) -> Sequence[str]:
        """The columns of its table that this one is read from."""
        if self.sides is None:
            return [name]
        return [] if name == SIDE else self.sides.columns.get(name, [name])

    def without(self, names: Iterable[str]) -> Link:
        gone = set(names)
        return replace(self, schema=self.schema.select(one for one in self.schema.kinds if one not in gone))

    def to_json(self) -> dict[str, Any]:
        sides = self.sides and asdict(self.sides)
        return {**vars(self), "schema": self.schema.to_json(), "known": asdict(self.known), "sides": sides}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Link:
        schema, sides = Schema.from_json(saved["schema"]), saved.get("sides") and Sides(**saved["sides"])
        return cls(**{**saved, "schema": schema, "known": KnownAt(**saved["known"]), "sides": sides})


def stored_schema(links: Iterable[Link]) -> Schema:
    """The columns that these links read of their one table."""
    rules = {
        name: replace(rule, name=name)
        for link in links
        for rule in link.schema.columns
        for name in link.stored_names(rule.name)
    }
    return Schema(tuple(rules.values()))


def by_table(links: Iterable[Link]) -> dict[str, list[Link]]:
    groups: dict[str, list[Link]] = {}
    for link in links:
        groups.setdefault(link.table, []).append(link)
    return groups


def table_stem(entry: str) -> str:
    """The table's own name, in that of an entry such as ``matches_by_home_id``."""
    return re.split("_by_|_of_", entry)[0]
