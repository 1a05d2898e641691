"""A path from the main table to a related one, as the plugins that search them see it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from heapq import heappop, heappush
from itertools import count

import polars as pl

from autofs.plugin import Column, Expression, Screen, call

_FEW_UNITS = 40
_IDENTIFIER = re.compile(r"(^|[_ ])(?i:id|key|code)$|[a-z0-9](Id|ID)$")


class Path:
    """``above`` is the path that is one step shorter."""

    def __init__(self, name: str, above: Path | None, screen: Screen) -> None:
        self.name, self.above, self.screen = name, above, screen
        self.table, self.rows = screen.context.graph[name], Column("", name)
        self.line: list[Path] = [*(above.line if above else ()), self]

    @classmethod
    def shortest(cls, screen: Screen) -> list[Path]:
        return [cls(name, None, screen) for name in screen.context.paths(None)]

    @cached_property
    def below(self) -> list[Path]:
        return [Path(name, self, self.screen) for name in self.screen.context.paths(self.name)]

    @cached_property
    def joined(self) -> list[Path]:
        """Those that an aggregate of it reads row by row."""
        return self.line[-len(self.table.joined) :]

    @cached_property
    def outer(self) -> Path | None:
        """The path for each of whose rows an inner aggregate of it has a value."""
        at = next((at for at, one in enumerate(self.line) if one.name == self.table.inner_to), None)
        if at is None or (
            any(one.table.time for one in self.line[at + 1 :]) and not self.line[at].table.timed
        ):
            return None
        return self.line[at]

    @property
    def multiplies(self) -> bool:
        """Whether joining it repeats its rows, as the friends of friends do."""
        return self.table.size > 1.01 * max(one.table.rows for one in self.joined)

    @property
    def is_direct(self) -> bool:
        """Whether its aggregates are features as they stand. Others are averaged over the rows of ``outer`` first."""
        first = self.joined[0]
        is_of_latest = not first.is_of_the_row
        if not self.table.is_readable or (is_of_latest and len(first.table.keys) > 1):
            return False
        if (
            is_of_latest
            and first.above
            and not (first.above.is_direct and first.above.joined[0].is_of_the_row)
        ):
            return False
        return not (self.multiplies and self.outer)

    @property
    def is_of_the_row(self) -> bool:
        """Whether its key is the row's own or is looked up, and not that of a latest event."""
        return self.above is None or not self.above.table.many

    @property
    def cost(self) -> float:
        """About the events that one pass over it reads."""
        if self.is_direct or self.outer is None:
            return self.table.size
        return self.outer.cost + max(one.table.rows for one in self.line[len(self.outer.line) :])

    def averaged(self, inner: Expression, function: str = "mean", mean: str = "mean") -> Expression | None:
        """An aggregate of it as a feature: the ``function`` of its values for the outer rows, and so on upwards."""
        if (outer := self.outer) is None:
            return None
        node = call(function, inner)
        return node if outer.is_direct else outer.averaged(node, mean, mean)

    def feature(self, node: Expression, mean: str = "mean") -> Expression | None:
        return node if self.is_direct else self.averaged(node, mean, mean)

    @cached_property
    def anchors(self) -> list[Column]:
        """What gives a row its key into the joined paths."""
        first = self.joined[0]
        return [Column(name, first.above.name if first.above else "") for name in first.table.keys]

    @cached_property
    def is_coarse(self) -> bool:
        """Whether so few different keys and times read it that an aggregate would only tell a model which it has."""
        if self.above and self.above.table.many:
            return self.above.is_coarse
        time, frame = self.screen.context.time, self.screen.frame
        placing = [*self.anchors, *([Column(time)] if time in frame.columns else [])]
        units = pl.DataFrame({str(at): one for at, one in enumerate(self.screen.values(placing))}).n_unique()
        return self.table.many and time is not None and units < min(_FEW_UNITS, frame.height / _FEW_UNITS)

    @property
    def is_parent(self) -> bool:
        """Each row before it finds at most one here."""
        return self.above is not None and self.table.fan_out == 1

    @cached_property
    def frame(self) -> pl.DataFrame:
        """A sample of its rows, up to the last training time if it has its own."""
        table, time = self.table, self.screen.context.time
        if not (table.time and time in self.screen.frame.columns):
            return table.frame
        end = self.screen.frame.get_column(time).alias("time").cast(table.frame.schema[table.time]).max()
        return table.frame.filter(table.frame.get_column(table.time).alias("time") < end)

    @cached_property
    def ids(self) -> list[str]:
        """Identifiers have no size, so they are only counted and compared."""
        table = self.table
        return [
            name
            for name, kind in table.kinds.items()
            if name not in (*table.keys.values(), table.time)
            if kind == "identifier" or name in table.entities or _IDENTIFIER.search(name)
        ]

    def columns(self, *kinds: str) -> list[Column]:
        """Those of these kinds that neither place nor identify a row."""
        placing = {*self.table.keys.values(), self.table.time, *self.ids}
        return [
            Column(name, self.name)
            for name, kind in self.table.kinds.items()
            if kind in kinds and name not in placing
        ]

    def values(self, name: str) -> pl.Series:
        return self.frame.get_column(name).alias("values")

    def repeats(self, name: str, times: float = 1) -> bool:
        """Whether the rows outnumber a column's different values by more than so many times."""
        values = self.values(name).drop_nulls()
        return len(values) > times * values.n_unique()


def nearest_paths(screen: Screen, most_rows: float, most_steps: float) -> Iterator[Path]:
    """Paths, those of the fewest steps first. Beyond one that reads over ``most_rows``, none is given."""
    order, waiting = count(), list[tuple[float, int, Path]]()

    def add(paths: list[Path], steps: float) -> None:
        for path in paths:
            # A step to a parent adds no rows.
            heappush(waiting, (steps + (0.5 if path.table.fan_out == 1 else 1), next(order), path))

    add(Path.shortest(screen), 0)
    while waiting:
        steps, _, path = heappop(waiting)
        if steps <= most_steps and path.cost <= most_rows:
            yield path
            add(path.below, steps)
