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
from autofs.sources.related.graph import Reading


class AggregateCache:
    """Computes each aggregate once, for all of ``rows``, and then serves any of them. Folds share one."""

    def __init__(self, database: Database, frame: pl.DataFrame, rows: Sequence[np.ndarray]) -> None:
        self._database, self._names = database, database.graph.inputs()
        self._rows = self._placing(frame)[np.unique(np.concatenate(rows))].unique(maintain_order=True)
        self._values: dict[Expression, pl.Series] = {}
        # The seconds that each pass over some events took, and its number of aggregates.
        self._calls: dict[Reading, list[tuple[float, int]]] = {}

    def values(self, frame: pl.DataFrame, nodes: Sequence[Leaf]) -> dict[Leaf, pl.Series]:
        found = positions(self._placing(frame), self._rows, nulls_equal=True)
        if (found < 0).any() or not self._database.is_placed_by(nodes, self._names):
            return self._database.values(frame, nodes)
        if new := [node for node in nodes if node not in self._values]:
            rows = pl.DataFrame(dict(zip(self._names, self._rows.get_columns(), strict=True)))
            for reading, group in self._database.graph.readings(new).items():
                started = time.monotonic()
                self._values.update(self._database.values(rows, group).items())
                self._calls.setdefault(reading, []).append((time.monotonic() - started, len(group)))
        at = pl.Series(found).cast(pl.UInt32)
        return {node: self._values[node].gather(at) for node in nodes}

    def seconds_for(self, nodes: Sequence[Leaf]) -> float:
        """About what these aggregates take with no cache: for each pass the quickest so far, or their share if more."""
        total = 0.0
        for reading, group in self._database.graph.readings(nodes).items():
            seconds, counts = np.array(self._calls.get(reading, [(0.0, 1)])).T
            total += max(seconds.min(), seconds.sum() * len(group) / counts.sum())
        return total

    def _placing(self, frame: pl.DataFrame) -> pl.DataFrame:
        return key_frame(frame, self._names)
