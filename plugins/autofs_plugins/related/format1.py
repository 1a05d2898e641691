"""The features of related tables as a pipeline of format 1 holds them: windows over its own copy of the events."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from autofs.plugin import Context, UserError
from autofs_plugins._past.admission import side_by_side
from autofs_plugins._past.clock import TimeSpacing, as_numbers
from autofs_plugins._past.events import Events
from autofs_plugins._past.features import PastFeature


class StoredJoins:
    def __init__(self, state: Mapping[str, Any]) -> None:
        self.state, self._joins = state, [_Join(join) for join in state["joins"]]

    @classmethod
    def over(cls, chosen: Sequence[Mapping[str, Any]], context: Context) -> StoredJoins:
        """The features that ``choices`` gave, over the tables of a new run."""
        joins = []
        for join in chosen:
            if (table := context.related.get(join["name"])) is None:
                raise UserError(f"There is no related table {join['name']!r}. Name it under data.related.")
            features = [PastFeature.from_state(feature) for feature in join["features"]]
            names = dict.fromkeys(
                filter(None, (table.time, *(name for one in features for name in one.columns)))
            )
            if lacking := [name for name in names if name not in table.frame.columns]:
                raise UserError(f"The related table {join['name']!r} has no column {lacking[0]!r}.")
            frame = pl.DataFrame([table.frame.get_column(name) for name in names])
            clock = table.time and asdict(TimeSpacing.of(frame.get_column(table.time)))
            joins.append(
                {**join, "frame": frame, "keys": dict(table.keys), "time": table.time, "clock": clock}
            )
        return cls({"time": context.time, "joins": joins})

    @property
    def choices(self) -> list[dict[str, Any]]:
        return [{"name": join["name"], "features": join["features"]} for join in self.state["joins"]]

    @property
    def formulas(self) -> list[str]:
        return [feature["formula"] for join in self.state["joins"] for feature in join["features"]]

    def compute(self, frame: pl.DataFrame, warns: bool) -> pl.DataFrame:
        time = self.state["time"]
        times = np.full(frame.height, np.nan) if time is None else as_numbers(frame.get_column(time))
        return side_by_side(column for join in self._joins for column in join.columns(frame, times, warns))


class _Join:
    def __init__(self, saved: Mapping[str, Any]) -> None:
        frame, time = saved["frame"], saved["time"]
        self._name, self._keys = saved["name"], saved["keys"]
        self._clock = saved["clock"] and TimeSpacing(**saved["clock"])
        self._features = [PastFeature.from_state(feature) for feature in saved["features"]]
        self._events = Events(
            frame, None if time is None else as_numbers(frame.get_column(time)), remember=True
        )

    def columns(self, rows: pl.DataFrame, times: np.ndarray, warns: bool) -> Iterator[pl.Series]:
        if self._clock is not None and warns:
            advice = "To bring newer ones, add them to its file and run the recipe again."
            self._clock.warn_if_stale(self._events.times, times, f"no stored event of {self._name!r}", advice)
        keys = {theirs: rows.get_column(ours) for ours, theirs in self._keys.items()}
        return self._events.columns(self._features, keys, times)
