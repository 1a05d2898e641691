"""The aggregates of a search's rows, computed once for all of its folds."""

from __future__ import annotations

import time
from collections.abc import Sequence

import numpy as np
import polars as pl

from autofs.language.tree import Expression
from autofs.language.windows import Leaf
from autofs.sources.events import key_frame, positions
from autofs.sources.related.database import Database


class AggregateCache:
    """Computes each aggregate once, for all of ``rows``, and then serves any of them. Folds share one."""

    def __init__(self, database: Database, frame: pl.DataFrame, rows: Sequence[np.ndarray]) -> None:
        self._database, self._names = database, database.graph.inputs()
        self._rows = self._placing(frame)[np.unique(np.concatenate(rows))].unique(maintain_order=True)
        self._values: dict[Expression, pl.Series] = {}
        self._seconds = 0.0

    def values(self, frame: pl.DataFrame, nodes: Sequence[Leaf]) -> dict[Leaf, pl.Series]:
        found = positions(self._placing(frame), self._rows, nulls_equal=True)
        if (found < 0).any() or not self._database.is_placed_by(nodes, self._names):
            return self._database.values(frame, nodes)
        if new := [node for node in nodes if node not in self._values]:
            rows = pl.DataFrame(dict(zip(self._names, self._rows.get_columns(), strict=True)))
            started = time.monotonic()
            self._values.update(self._database.values(rows, new).items())
            self._seconds += time.monotonic() - started
        at = pl.Series(found).cast(pl.UInt32)
        return {node: self._values[node].gather(at) for node in nodes}

    def seconds_for(self, nodes: Sequence[Leaf]) -> float:
        """These aggregates' share of the time that all aggregates so far have taken."""
        return self._seconds * len(nodes) / max(len(self._values), 1)

    def _placing(self, frame: pl.DataFrame) -> pl.DataFrame:
        return key_frame(frame, self._names)
