"""The training rows' own features, which ``transform`` gives when it is handed those rows again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from autofs.sources.repeats import fingerprints

# Fewer rows are a request to serve, and nothing to train a model on.
_FEWEST_ROWS = 20


@dataclass(frozen=True, eq=False)
class CrossFitted:
    """``values`` were computed without each row's own target. Those ``of_past`` need no more than earlier targets."""

    prints: np.ndarray
    values: pl.DataFrame
    of_past: Sequence[str]

    def __post_init__(self) -> None:
        if len(self.prints) != self.values.height:
            raise ValueError("its training rows do not fit their features")

    @cached_property
    def _known(self) -> pl.DataFrame:
        return _in_turn(self.prints).with_row_index("stored")

    def put_into(self, features: pl.DataFrame, rows: pl.DataFrame, has_targets: bool) -> pl.DataFrame:
        """The ``features`` of typed ``rows``, with the stored values for those that were trained on."""
        if rows.height < _FEWEST_ROWS:
            return features
        pairs = (
            _in_turn(fingerprints(rows))
            .with_row_index("given")
            .join(self._known, ["print", "turn"])
            .sort("given")
        )
        # New rows equal a training row about as often as those equal each other.
        by_chance = int(self._known["print"].is_duplicated().sum()) / len(self.prints)
        needed = rows.height * (by_chance + (1 - by_chance) / 4) + 3 * (rows.height * by_chance) ** 0.5
        if pairs.height < min(max(_FEWEST_ROWS, needed), len(self.prints)):
            return features
        sources = np.arange(rows.height)
        sources[pairs["given"].to_numpy()] = rows.height + pairs["stored"].to_numpy()
        stored = {name for name in self.values.columns if not (has_targets and name in self.of_past)}
        return pl.DataFrame(
            [
                pl.concat([one, self.values.get_column(one.name)]).gather(sources)
                if one.name in stored
                else one
                for one in features.get_columns()
            ]
        )


def _in_turn(prints: np.ndarray) -> pl.DataFrame:
    """Equal rows are told apart by their order."""
    return pl.DataFrame({"print": prints}).with_columns(turn=pl.int_range(pl.len()).over("print"))
