"""Events that are kept in order of their keys, so that one key's are found without reading the others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from autofs.language.windows import Aggregate, Leaf, leaves_of
from autofs.sources.events import Events
from autofs.sources.related.joining import events_of
from autofs.sources.window import Timeline

Key = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Index:
    """The events of the key with a ``code`` lie from that one of the ``starts`` to the next.

    ``values`` has what the aggregates compute of each event, and the columns of those that read its age.
    """

    codes: Mapping[Key, int]
    starts: np.ndarray
    known: np.ndarray
    values: Mapping[Any, pl.Series]

    @classmethod
    def of(cls, events: pl.DataFrame, keys: pl.DataFrame, nodes: Sequence[Leaf], dated: bool) -> Index:
        """From joined rows in order, whose ``key`` is a position among the ``keys``."""
        leaves = leaves_of(nodes)
        aged = leaves_of(node for node in nodes if Aggregate.of(node).reads_age)
        return cls(
            {key: code for code, key in enumerate(keys.iter_rows())},
            np.searchsorted(events["key"].to_numpy(), np.arange(keys.height + 2)),
            events["known"].to_numpy(),
            {
                **events_of(events, leaves, dated).computed(nodes),
                **{leaf: events.get_column(str(leaves.index(leaf))) for leaf in aged},
            },
        )

    def cut(self, key: Key) -> tuple[np.ndarray, dict[Any, pl.Series]]:
        code = self.codes.get(key, len(self.codes))
        start, end = self.starts[code : code + 2].tolist()
        return self.known[start:end], {
            name: one.slice(start, end - start) for name, one in self.values.items()
        }


def events_of_key(indexes: Sequence[Index], dated: bool, key: Key) -> Events:
    """As those of key 0. Among events of one time, a later index's come last."""
    known, values = indexes[0].cut(key)
    for later, more in (one.cut(key) for one in indexes[1:] if key in one.codes):
        order = np.argsort(known := np.append(known, later), kind="stable")
        known = known[order]
        values = {name: pl.concat([one, more[name]]).gather(order) for name, one in values.items()}
    return Events(Timeline(np.zeros(len(known)), known, dated), values, True, values)
