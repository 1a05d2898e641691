"""A table of events, and its features for any rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby

import numpy as np
import polars as pl

from autofs_plugins._past.clock import as_numbers, unnamed
from autofs_plugins._past.features import PastFeature, Source, Term
from autofs_plugins._past.windows import Bounds, Timeline, Window

Keys = tuple[str, ...]


class Events:
    """The rows of ``frame``, which became known at ``times``. With no times, they were always known.

    With ``remember``, what is sorted for one call is kept for the next.
    """

    def __init__(self, frame: pl.DataFrame, times: np.ndarray | None, remember: bool = False) -> None:
        self.frame, self._remember, self._timed = frame, remember, times is not None
        self.times = np.zeros(frame.height) if times is None else times
        self._known: dict[Keys, tuple[pl.DataFrame, np.ndarray]] = {}
        self._timelines: dict[tuple[Keys, Source], Timeline] = {}

    def columns(
        self, features: Iterable[PastFeature], rows: Mapping[str, pl.Series], times: np.ndarray
    ) -> Iterator[pl.Series]:
        """Each feature for rows with these columns and times. Those of one source are quickest together."""
        for (keys, source), run in groupby(features, lambda feature: (feature.keys, feature.source)):
            yield from self._columns(keys, source, run, rows, times)

    def needed(self, features: Iterable[PastFeature], since: float) -> np.ndarray:
        """The events that these features can read for rows at ``since`` or later."""
        mask = np.zeros(len(self.times), dtype=bool)
        for feature in features:
            timeline = self._timeline(feature.keys, feature.source)
            for term in feature.terms:
                mask[timeline.needed(term.window, since)] = True
        return np.flatnonzero(mask)

    def _columns(
        self,
        keys: Keys,
        source: Source,
        features: Iterable[PastFeature],
        rows: Mapping[str, pl.Series],
        times: np.ndarray,
    ) -> Iterator[pl.Series]:
        cutoffs = times if self._timed else np.ones(len(times))
        timeline, placed = self._timeline(keys, source), ~np.isnan(cutoffs)
        codes = _codes(self._keys(keys)[0], [rows[key] for key in keys], len(times))
        for key in keys:
            placed &= unnamed(rows[key]).is_not_null().to_numpy()

        @cache
        def bounds(window: Window) -> Bounds:
            return timeline.bounds(codes, cutoffs, window)

        def value(term: Term) -> np.ndarray:
            if term.statistic == "own":
                return term.sign * as_numbers(rows[source.name])
            name = "max" if term.statistic in ("label", "elapsed") else term.statistic
            found = timeline.statistic(name, bounds(term.window), times)
            return term.sign * (times - found if term.statistic == "elapsed" else found)

        for feature in features:
            parts = np.array([value(term) for term in feature.terms])
            with np.errstate(all="ignore"):
                total = np.nansum(parts, 0) / (~np.isnan(parts)).sum(0) if feature.averaged else parts.sum(0)
            column = pl.Series(np.where(placed & np.isfinite(total), total, np.nan), nan_to_null=True)
            if feature.terms[0].statistic == "label":
                labels = unnamed(self.frame.get_column(source.name)).drop_nulls().unique().sort()
                column = (
                    labels.gather((column - 1).cast(pl.UInt32)) if len(labels) else column.cast(pl.String)
                )
            yield column.alias(feature.name)

    def _keys(self, keys: Keys) -> tuple[pl.DataFrame, np.ndarray]:
        """The different keys, and each event's place among them."""
        if keys not in self._known:
            columns = [self.frame.get_column(key) for key in keys]
            known = _numbered(columns).unique(maintain_order=True) if keys else pl.DataFrame()
            self._known[keys] = known, _codes(known, columns, len(self.times))
        return self._known[keys]

    def _timeline(self, keys: Keys, source: Source) -> Timeline:
        timeline = self._timelines.get((keys, source))
        if timeline is None:
            timeline = Timeline(self._keys(keys)[1], self.times, self._values(source))
            if self._remember:
                self._timelines[keys, source] = timeline
        return timeline

    def _values(self, source: Source) -> np.ndarray:
        if source.column is None:
            return np.ones(len(self.times))
        column = unnamed(self.frame.get_column(source.column))
        if column.dtype == pl.String:
            column = column.rank("dense") if source.level is None else column == source.level
        return as_numbers(column)


def commonest(column: pl.Series, count: int) -> list[str]:
    counts = column.alias("level").drop_nulls().value_counts()
    return counts.sort("count", "level", descending=[True, False])["level"].head(count).to_list()


def _numbered(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({f"key{i}": column for i, column in enumerate(columns)})


def _codes(known: pl.DataFrame, columns: Sequence[pl.Series], rows: int) -> np.ndarray:
    """Each row's place among the known keys, or -1. A missing key matches nothing."""
    if not columns:
        return np.zeros(rows, dtype=np.int64)
    joined = _numbered(columns).join(known.with_row_index(), known.columns, "left", maintain_order="left")
    return joined["index"].cast(pl.Int64).fill_null(-1).to_numpy()
