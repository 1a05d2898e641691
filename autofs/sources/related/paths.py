"""Every path through the related tables. There is no end to them, so one is made when its name is asked for.

Keys that a recipe joins, directly or not, name one entity. A step leaves a table by a key and enters a table by a key
of the same entity. A path's name is that of its steps, with two underscores between them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from autofs.sources.related.link import OTHER, OWN, Link
from autofs.table.kinds.clues import is_named_for, role_of_key

STEP = "__"


@dataclass(frozen=True, eq=False)
class Entrance:
    """A way into a table, by the key of an ``entity``, which ``link`` maps to itself.

    A row that enters finds ``fan_out`` rows on average. It ``is_mirror`` if each row is there reversed too, so that
    another entrance gives the same.
    """

    link: Link
    entity: int
    fan_out: float
    is_mirror: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.link.keys.values())


@dataclass(frozen=True, eq=False)
class Paths:
    """``listed`` are the recipe's own links, and ``main`` gives the entity of each of the main table's keys.

    A path ends at the table ``labels``.
    """

    listed: Mapping[str, Link]
    entrances: Sequence[Entrance] = ()
    main: Mapping[tuple[str, ...], int] = field(default_factory=dict)
    labels: str | None = None
    _steps: dict[str | None, dict[str, Link]] = field(default_factory=dict, init=False, repr=False)

    def find(self, name: str) -> Link | None:
        if name in self.listed:
            return self.listed[name]
        above = [name[:at] for at in reversed(range(len(name))) if name.startswith(STEP, at)]
        starts = (
            start for start in (*above, None) if start is None or start in self._steps or self.find(start)
        )
        return next((self.steps(start)[name] for start in starts if name in self.steps(start)), None)

    def steps(self, name: str | None) -> dict[str, Link]:
        """The links that the recipe does not list, from this one or from the main table."""
        if name not in self._steps:
            above, steps = None if name is None else self.find(name), dict[str, Link]()
            listed = {self._identity(link) for link in self.listed.values()}
            for step, link in self._onward(above):
                if self._identity(link) not in listed:
                    step = step if name is None else f"{name}{STEP}{step}"
                    while step in steps or step in self.listed:
                        step += "2"
                    steps[step] = replace(link, name=step)
            self._steps[name] = steps
        return self._steps[name]

    def below(self, name: str | None) -> list[Link]:
        """The different links from this one, listed or not."""
        listed = (link for link in self.listed.values() if link.to == name)
        kept = [link for link in listed if not ((way := self.entrance_of(link)) and way.is_mirror)]
        return [*kept, *self.steps(name).values()]

    def entrance_of(self, link: Link) -> Entrance | None:
        return next((one for one in self._into(link) if one.columns == tuple(link.keys.values())), None)

    def keys_of(self, link: Link | None) -> dict[tuple[str, ...], int]:
        """The keys that a link has, or the main table, each with its entity."""
        if link is None:
            return dict(self.main)
        keys = {one.columns: one.entity for one in self.entrances if one.link.table == link.table}
        if link.sides:
            keys[OTHER,] = next(self._into(link)).entity
        return {columns: entity for columns, entity in keys.items() if {*columns} <= link.schema.kinds.keys()}

    def _into(self, link: Link) -> Iterator[Entrance]:
        return (one for one in self.entrances if (one.link.table, one.link.sides) == (link.table, link.sides))

    def _onward(self, above: Link | None) -> Iterator[tuple[str, Link]]:
        if above and above.table == self.labels:
            return
        unique = {one.columns for one in self._into(above) if one.link.unique} if above else set()
        for columns, entity in self.keys_of(above).items():
            # The table before it has that key too.
            if above and columns == tuple(above.keys.values()):
                continue
            ways = [one for one in self.entrances if one.entity == entity and not one.is_mirror]
            for way in ways:
                is_itself = above and way.link.table == above.table and way.columns == columns
                if not (is_itself and way.link.unique):
                    keys = dict(zip(columns, way.columns, strict=True))
                    shared = above is not None and columns not in unique
                    link = replace(way.link, to=above.name if above else None, keys=keys, shared=shared)
                    yield self._step_name(above, columns, way), link

    def _step_name(self, above: Link | None, columns: tuple[str, ...], way: Entrance) -> str:
        """Such as ``users``, ``user_badges`` or ``question_posts_by_parent``. No value of a row bears on it."""
        table, role = way.link.table, role_of_key(columns)
        is_plain = is_named_for(table, role) or (above is not None and is_named_for(above.table, role))
        others = [one for one in self.entrances if one.link.table == table and one.entity == way.entity]
        own_role = role_of_key(way.columns)
        is_one_of_several = (
            sum(not one.is_mirror for one in others) > 1
            and way.columns != (OWN,)
            and not is_named_for(table, own_role)
        )
        return (table if is_plain else f"{role}_{table}") + (f"_by_{own_role}" if is_one_of_several else "")

    def _identity(self, link: Link) -> tuple[object, ...]:
        """A key that a parent only hands on counts as that of the table before it."""
        to, columns = link.to, tuple(link.keys)
        while to and (above := self.find(to)) and above.unique and columns == tuple(above.keys.values()):
            to, columns = above.to, tuple(above.keys)
        return to, columns, link.table, tuple(link.keys.values())
