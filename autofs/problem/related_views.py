"""The related tables as plugins see them in their ``Context``."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import polars as pl

from autofs.plugin import Related
from autofs.sources.related.database import Database
from autofs.sources.related.graph import is_timed

_SAMPLED_ROWS = 50_000


class RelatedTables(Mapping[str, Related]):
    """Whole tables that join the main one or, if ``sampled``, a sample of every table. Each is read when asked for."""

    def __init__(self, database: Database, sampled: bool) -> None:
        self._database, self._sampled = database, sampled
        self._read: dict[str, Related] = {}

    def __iter__(self) -> Iterator[str]:
        return (name for name, link in self._database.graph.links.items() if self._sampled or link.to is None)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, name: str) -> Related:
        if name not in {*self}:
            raise KeyError(name)
        if name not in self._read:
            chain, rows = self._database.graph.chain(name), self._database.tables[name]
            link, scan = chain[-1], rows.scan
            if self._sampled and rows.height > _SAMPLED_ROWS:
                scan = scan.gather_every(-(-rows.height // _SAMPLED_ROWS))
            frame = pl.DataFrame(dict(zip(link.schema.kinds, scan.collect(engine="streaming"), strict=True)))
            self._read[name] = Related(
                frame, link.schema.kinds, link.keys, link.time, link.to, not chain[0].unique, is_timed(chain)
            )
        return self._read[name]
