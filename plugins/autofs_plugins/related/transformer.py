"""The representation of related tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from autofs.plugin import FrameTransformer, Related, Screen, UserError
from autofs_plugins._past.admission import admit, side_by_side
from autofs_plugins._past.clock import TimeSpacing, as_numbers
from autofs_plugins._past.events import Events
from autofs_plugins._past.features import PastFeature
from autofs_plugins.related.candidates import candidates


@dataclass(frozen=True, eq=False)
class _Join:
    """A related table with the features that are read from it. ``time`` is its own column."""

    name: str
    frame: pl.DataFrame
    keys: Mapping[str, str]
    time: str | None
    clock: TimeSpacing | None
    features: Sequence[PastFeature]

    def events(self, remember: bool = False) -> Events:
        times = None if self.time is None else as_numbers(self.frame.get_column(self.time))
        return Events(self.frame, times, remember)

    @cached_property
    def indexed(self) -> Events:
        return self.events(remember=True)

    def columns(self, events: Events, rows: pl.DataFrame, times: np.ndarray) -> Iterator[pl.Series]:
        return events.columns(self.features, self.keyed(rows), times)

    def keyed(self, rows: pl.DataFrame) -> dict[str, pl.Series]:
        return {theirs: rows.get_column(ours) for ours, theirs in self.keys.items()}

    def only(self, features: Sequence[PastFeature]) -> _Join:
        read = {self.time, *(name for feature in features for name in feature.columns)}
        frame = pl.DataFrame([column for column in self.frame.get_columns() if column.name in read])
        return replace(self, frame=frame, features=features)


class RelatedTables(FrameTransformer):
    """Columns from the tables in ``context.related``, joined by their keys.

    A table with one row for each key is looked up, and one with several is aggregated. A table with a time
    gives its latest values and aggregates over windows, from events strictly before each row's time.

    Examples
    --------
    >>> import numpy as np, polars as pl
    >>> from autofs.plugin import Context, Related
    >>> shops = pl.DataFrame({"id": np.arange(400.0), "area": np.random.default_rng(0).uniform(1, 9, 400)})
    >>> table = Related(shops, {"id": "number", "area": "number"}, keys={"shop": "id"})
    >>> context = Context("regression", {"shop": "number"}, related={"shops": table})
    >>> sales = pl.DataFrame({"shop": shops["id"]})
    >>> RelatedTables(context=context).fit_transform(sales, shops["area"].to_numpy() ** 2).columns
    ['shops_area']
    """

    def learn(self, screen: Screen) -> pl.DataFrame:
        frame, context = screen.frame, screen.context
        if not context.related:
            raise UserError("There is no related table. Name one under data.related.")
        self.time_ = context.time
        time = None if self.time_ is None else frame.get_column(self.time_)
        joins = [_join(name, table, time) for name, table in context.related.items()]
        for join in joins:
            if not join.events().matches(tuple(join.keys.values()), join.keyed(frame)):
                context.warn(f"No row finds its {' and '.join(join.keys)} in {join.name!r}. Check the keys.")

        def choose() -> list[tuple[int, dict[str, Any]]]:
            sample = frame[screen.rows]
            streams = [join.columns(join.events(), sample, self._times(sample)) for join in joins]
            # The tables take turns, so that a wide one cannot crowd the others out.
            turns = zip_longest(
                *([(i, feature) for feature in join.features] for i, join in enumerate(joins))
            )
            tried = [pair for turn in turns for pair in turn if pair]
            admitted = admit(screen, (next(streams[i]) for i, _ in tried), self.max_features)
            return [(tried[at][0], asdict(tried[at][1])) for at in admitted]

        winners = [(i, PastFeature.from_state(state)) for i, state in screen.once("features", choose)]
        kept = [join.only([feature for j, feature in winners if j == i]) for i, join in enumerate(joins)]
        self.joins_ = [join for join in kept if join.features]
        return self.compute(frame)

    @property
    def formulas_(self) -> list[str]:
        return [feature.formula for join in self.joins_ for feature in join.features]

    def compute(self, frame: pl.DataFrame) -> pl.DataFrame:
        check_is_fitted(self, "joins_")
        times = self._times(frame)
        for join in self.joins_:
            # Only a saved pipeline warns, or a search would do so for every fold.
            if join.clock is not None and self.context is None:
                advice = "To bring newer ones, add them to its file and run the recipe again."
                join.clock.warn_if_stale(
                    join.indexed.times, times, f"no stored event of {join.name!r}", advice
                )
        return side_by_side(
            column for join in self.joins_ for column in join.columns(join.indexed, frame, times)
        )

    def get_state(self) -> dict[str, Any]:
        joins = [
            {
                **{field: getattr(join, field) for field in ("name", "frame", "keys", "time")},
                "clock": join.clock and asdict(join.clock),
                "features": [asdict(feature) for feature in join.features],
            }
            for join in self.joins_
        ]
        return {"time": self.time_, "names": self.names_, "joins": joins}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.time_, self.names_ = state["time"], state["names"]
        self.joins_ = [
            _Join(
                **{field: join[field] for field in ("name", "frame", "keys", "time")},
                clock=join["clock"] and TimeSpacing(**join["clock"]),
                features=[PastFeature.from_state(feature) for feature in join["features"]],
            )
            for join in state["joins"]
        ]

    def _times(self, frame: pl.DataFrame) -> np.ndarray:
        return (
            np.full(frame.height, np.nan) if self.time_ is None else as_numbers(frame.get_column(self.time_))
        )


def _join(name: str, table: Related, time: pl.Series | None) -> _Join:
    if table.time is not None and time is None:
        raise UserError(f"The related table {name!r} has a time, so the rows need one. Name it in data.time.")
    clock = None if table.time is None else TimeSpacing.of(table.frame.get_column(table.time))
    dated = time is not None and time.dtype == pl.Datetime
    return _Join(
        name, table.frame, table.keys, table.time, clock, list(candidates(name, table, clock, dated))
    )
