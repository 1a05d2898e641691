"""The related tables as plugins see them in their ``Context``."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise

import polars as pl

from autofs.plugin import Related
from autofs.sources.related.database import Database
from autofs.sources.related.graph import is_readable, is_timed
from autofs.sources.related.link import Link
from autofs.sources.related.paths import Paths

_SAMPLED_ROWS = 50_000


class RelatedTables(Mapping[str, Related]):
    """Whole tables that join the main one or, if ``sampled``, a sample of every table. Each is read when asked for."""

    def __init__(self, database: Database, sampled: bool) -> None:
        self._database, self._sampled = database, sampled
        self._read: dict[str, Related] = {}
        self._frames: dict[tuple[object, ...], pl.DataFrame] = {}

    def __iter__(self) -> Iterator[str]:
        return (name for name, link in self._database.graph.links.items() if self._sampled or link.to is None)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, name: str) -> Related:
        if name not in self._read:
            if not self._sampled and name not in {*self}:
                raise KeyError(name)
            self._read[name] = self._described(self._database.graph.link(name))
        return self._read[name]

    def below(self, name: str | None) -> list[str]:
        paths = self._database.graph.paths
        return [link.name for link in paths.below(name)] if paths else []

    def _described(self, link: Link) -> Related:
        graph = self._database.graph
        chain, inner, keys = graph.chain(link.name), graph.inner_chain(link.name), self._paths.keys_of(link)
        is_inner = (
            inner
            and inner[0].to
            and not graph.chain(inner[0].to)[0].unique
            and is_readable(inner, graph.chain(inner[0].to))
        )
        size = float(self._height(chain[0]))
        for above, one in pairwise(chain):
            is_child = not (one.unique or one.shared or above.unique)
            size *= self._height(one) / max(1, self._height(above)) if is_child else self._fan_out(one)
        return Related(
            self._frame(link),
            link.schema.kinds,
            link.keys,
            link.time,
            link.to,
            many=not chain[0].unique,
            timed=is_timed(chain),
            table=link.table,
            entities={columns[0]: entity for columns, entity in keys.items() if len(columns) == 1},
            joined=tuple(one.name for one in chain),
            size=size,
            rows=self._height(link),
            is_readable=is_readable(chain),
            inner_to=inner[0].to if is_inner else None,
            fan_out=self._fan_out(link),
            is_labels=link.table == graph.labels,
            sides=tuple(link.sides.roles) if link.sides else (),
        )

    @property
    def _paths(self) -> Paths:
        return self._database.graph.paths or Paths({})

    def _height(self, link: Link) -> int:
        return self._database.rows_of(link).height

    def _fan_out(self, link: Link) -> float:
        return way.fan_out if (way := self._paths.entrance_of(link)) else 1.0

    def _frame(self, link: Link) -> pl.DataFrame:
        if (key := (link.table, *link.schema.kinds)) not in self._frames:
            rows = self._database.rows_of(link)
            scan = rows.scan
            if link.table == self._database.graph.labels:
                # Its rows are of every fold. The target is its last column.
                *others, target = scan.collect_schema()
                classes = scan.select(pl.col(target).unique().sort()).head(
                    0 if link.schema.columns[-1].kind == "number" else _SAMPLED_ROWS
                )
                scan = pl.concat([scan.select(others).clear(), classes], how="diagonal")
            elif self._sampled and rows.height > _SAMPLED_ROWS:
                scan = scan.gather_every(-(-rows.height // _SAMPLED_ROWS))
            self._frames[key] = pl.DataFrame(
                dict(zip(link.schema.kinds, scan.collect(engine="streaming"), strict=True))
            )
        return self._frames[key]
