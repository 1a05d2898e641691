"""The history features that are worth trying on a table, the likeliest first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np
import polars as pl

from autofs.plugin import Screen
from autofs_plugins._past.clock import MINUTE, TimeSpacing, unnamed
from autofs_plugins._past.events import Events, Keys
from autofs_plugins._past.features import PastFeature, Source, Term
from autofs_plugins._past.windows import Window

_MOST_ENTITIES, _BEST_ENTITIES, _MOST_PAIRS = 16, 4, 2
_MOST_NUMBERS = 5
# An entity has a past only if it has this many rows on average.
_ENTITY_ROWS = 2
_SEASONS = 4


@dataclass(frozen=True)
class Series:
    """One source within one entity, whose values are known ``horizon`` after their row's time."""

    clock: TimeSpacing
    keys: Keys
    source: Source
    horizon: float = 0.0

    def recent(self, statistic: str, count: int) -> PastFeature:
        words = f"{statistic} of {self.source.words} over the last {count} times"
        return self._feature(f"{statistic}_last_{count}", words, self._steps(statistic, 0, count))

    def lag(self, back: int, statistic: str = "mean") -> PastFeature:
        words = f"{self.source.words} {f'{back} times ago' if back > 1 else 'the last time'}"
        return self._feature(f"lag_{back}", words, self._steps(statistic, back - 1, back))

    def trend(self) -> PastFeature:
        terms = self._steps("mean", 0, 1), self._steps("mean", 1, 2, -1)
        return self._feature(
            "last_change", f"{self.source.words} the last time, less the time before", *terms
        )

    def change(self, count: int) -> PastFeature:
        before = f"mean over the last {count} times" if count > 1 else "value the last time"
        terms = self._steps("own", 0, 0), self._steps("mean", 0, count, -1)
        return self._feature(f"minus_last_{count}", f"{self.source.words} less its {before}", *terms)

    def rolling(self, statistic: str, span: float) -> PastFeature:
        length, window = self.clock.spell(span), Window(0, self.horizon + span, horizon=self.horizon)
        words = f"{statistic} of {self.source.words} over the last {length}"
        return self._feature(f"{statistic}_{length}", words, Term(statistic, window))

    def since(self) -> PastFeature:
        words = f"{'seconds' if self.clock.dated else 'time'} since the last row"
        return replace(self._feature("", words, self._steps("age", 0, 1)), name=self._by("time_since_last"))

    def seasonal(self, period: float) -> Iterator[PastFeature]:
        """The same moment of the latest periods whose values are known."""
        first, source, spell = int(self.horizon // period) + 1, self.source.words, self.clock.spell
        terms, ago = [self._ago((first + i) * period) for i in range(_SEASONS)], spell(first * period)
        yield self._feature(f"{ago}_ago", f"{source} {ago} ago", terms[0])
        if (first + _SEASONS) * period <= self.clock.extent / 2:
            words = f"mean of {source} at this point of the last {_SEASONS} periods of {spell(period)}"
            yield replace(self._feature(f"mean_{_SEASONS}x{spell(period)}", words, *terms), averaged=True)
        if self.clock.regular:
            # The latest known value, carried forward as the series moved a period ago.
            lead = (self.horizon // self.clock.step + 1) * self.clock.step
            words = f"{source} {spell(lead)} ago, plus its change over that stretch {ago} earlier"
            earlier = replace(self._ago(first * period + lead), sign=-1)
            yield self._feature(f"projected_from_{ago}_ago", words, self._ago(lead), terms[0], earlier)

    def _ago(self, length: float) -> Term:
        clock = self.clock
        slack = max(clock.step / 2, 30 * MINUTE if clock.dated and not clock.regular else 0)
        return Term("mean", Window(length - slack, length + slack, horizon=self.horizon))

    def _steps(self, statistic: str, near: int, far: int, sign: int = 1) -> Term:
        return Term(statistic, Window(near, far, steps=True, horizon=self.horizon), sign)

    def _by(self, name: str) -> str:
        return f"{name}_by_{'_and_'.join(self.keys)}" if self.keys else name

    def _feature(self, name: str, words: str, *terms: Term) -> PastFeature:
        if self.keys:
            words += f", for the same {' and '.join(self.keys)}"
        if self.horizon:
            words += f", as known {self.clock.spell(self.horizon)} earlier"
        return PastFeature(self._by(f"{self.source.name}_{name}"), words, self.keys, self.source, terms)


def find_entities(screen: Screen, events: Events, outcome: Series) -> tuple[list[Keys], list[Keys]]:
    """The columns whose own past tells most of the outcome, with their pairs; and the other ones."""
    frame, context = screen.frame, screen.context

    def repeats(name: str) -> bool:
        column = unnamed(frame.get_column(name))
        if name == context.time or (column.dtype == pl.Float64 and (column != column.floor()).any()):
            return False
        return 1 < column.n_unique() <= frame.height / _ENTITY_ROWS

    names = [*screen.columns("category", "text")[: _MOST_ENTITIES // 2], *screen.columns("number", "boolean")]
    found = list(islice(filter(repeats, names), _MOST_ENTITIES))
    rows, times = events.frame[screen.rows].to_dict(), events.times[screen.rows]
    truth = unnamed(rows[str(outcome.source.column)])
    truth = (truth if outcome.source.level is None else truth == outcome.source.level).cast(pl.Float64)

    @cache
    def memory(keys: Keys) -> float:
        (past,) = events.columns([replace(outcome, keys=keys).recent("mean", 4)], rows, times)
        likeness = pl.select(pl.corr(past.alias("past"), truth)).item() or 0.0
        return float(np.nan_to_num(likeness)) ** 2 * past.count()

    moments = len(np.unique(times))

    def is_calendar(name: str) -> bool:
        """Rows at one time agree on it, like a season. Its own past would only tell the model the date."""
        shared = len(times) >= _ENTITY_ROWS * moments
        return shared and pl.DataFrame({"time": times, "value": rows[name]}).n_unique() == moments

    ranked = sorted(((name,) for name in found if not is_calendar(name)), key=memory, reverse=True)
    best = [keys for keys in ranked[:_BEST_ENTITIES] if memory(keys) >= memory(ranked[0]) / 3]
    # A pair, such as the hour on working days, must tell more than the best column does alone.
    pairs = [(*keys, name) for keys in best[:1] for name in found if name not in keys]
    pairs = sorted((pair for pair in pairs if memory(pair) > memory(best[0])), key=memory, reverse=True)
    if context.group is not None and (context.group,) not in best:
        best.insert(0, (context.group,))
    return [*best, *pairs[:_MOST_PAIRS]], [keys for keys in ranked if keys not in best]


def candidates(
    screen: Screen,
    clock: TimeSpacing,
    outcomes: Sequence[Series],
    periods: Sequence[float],
    entities: Sequence[Keys],
    others: Sequence[Keys],
) -> Iterator[PastFeature]:
    """The whole table and ``entities`` get every kind of feature, and ``others`` the plainest."""
    spans = clock.spans()
    for keys in ((), *entities):
        for outcome in outcomes:
            series = replace(outcome, keys=keys)
            yield from (series.lag(1), series.recent("mean", 4), series.recent("mean", 32))
            yield from (series.rolling("mean", span) for span in spans)
            for period in periods:
                yield from islice(series.seasonal(period), None if len(outcomes) == 1 else 1)
            if len(outcomes) == 1:
                yield from (series.lag(2), series.lag(3), series.trend())
                yield from (series.recent(statistic, 8) for statistic in ("mean", "std", "min", "max"))
        if len(outcomes) > 1:
            yield replace(series, source=Source(series.source.column)).lag(1, "label")
        rows = Series(clock, keys, Source())
        # Over a long span, the whole table's count mostly tells how far the table has come.
        counted = spans if keys else spans[:2]
        yield from (rows.since(), *(rows.rolling("count", span) for span in counted))
    for keys in others:
        for outcome in outcomes[:1]:
            series = replace(outcome, keys=keys)
            yield from (series.lag(1), series.recent("mean", 8))
        yield Series(clock, keys, Source()).since()
    numbers = (
        name
        for name in screen.columns("number")
        if name != screen.context.time and unnamed(screen.frame.get_column(name)).n_unique() > 2
        if not any(_is_fixed(screen.frame, name, keys) for keys in entities)
    )
    for name in islice(numbers, _MOST_NUMBERS):
        for keys in ((), *entities[:3]):
            if name not in keys:
                series = Series(clock, keys, Source(name))
                yield from (series.lag(1), series.change(1), series.change(8))
                yield from (series.recent("mean", 4), series.recent("std", 8))
                yield series.rolling("mean", spans[len(spans) // 2])


def _is_fixed(frame: pl.DataFrame, name: str, keys: Keys) -> bool:
    """Whether a column is constant within each series, as a shop's size is. Its lag would only repeat it."""
    columns = pl.DataFrame({str(i): frame.get_column(one) for i, one in enumerate((*keys, name))})
    return columns.n_unique() == columns[:, :-1].n_unique()
