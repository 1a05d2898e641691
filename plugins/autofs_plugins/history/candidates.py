"""The history features that are worth trying on a table, the likeliest first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np
import polars as pl

from autofs.plugin import Column, Expression, Screen, Spacing, aggregate, call
from autofs_plugins._aggregates import added_aggregates

_MOST_ENTITIES, _BEST_ENTITIES, _MOST_PAIRS = 16, 4, 2
_MOST_NUMBERS = 5
# An entity has a past only if it has this many rows on average.
_ENTITY_ROWS = 2
_SEASONS = 4
# In microseconds.
_HALF_HOUR = 1.8e9

Keys = tuple[str, ...]
Named = tuple[str, Expression]


@dataclass(frozen=True)
class Series:
    """One ``value`` of the rows in ``past`` that share some ``keys``. It is known ``gap`` after its row's time."""

    spacing: Spacing
    past: str
    keys: Keys
    value: Expression
    name: str
    gap: float = 0.0

    def recent(self, statistic: str, count: int) -> Named:
        return self._named(f"{statistic}_last_{count}", self._last(statistic, count))

    def lag(self, back: int, statistic: str = "mean") -> Named:
        return self._named(f"lag_{back}", self._last(statistic, 1, back - 1))

    def trend(self) -> Named:
        return self._named("last_change", call("subtract", self._last("mean", 1), self._last("mean", 1, 1)))

    def change(self, count: int) -> Named:
        return self._named(
            f"minus_last_{count}", call("subtract", Column(self.name), self._last("mean", count))
        )

    def rolling(self, statistic: str, span: float) -> Named:
        window = f"last {self.spacing.written(span)}"
        return self._named(
            f"{statistic}_{self._in_name(span)}", aggregate(statistic, self.value, window, self.keys)
        )

    def since(self) -> Named:
        return self._by("time_since_last"), aggregate("time_since_last", Column("", self.past), by=self.keys)

    def seasonal(self, period: float) -> Iterator[Named]:
        """The same moment of the latest periods whose values are known."""
        first, step = int(self.gap // period) + 1, self.spacing.step
        terms, ago = [self._ago((first + i) * period) for i in range(_SEASONS)], self._in_name(first * period)
        yield self._named(f"{ago}_ago", terms[0])
        if (first + _SEASONS) * period <= self.spacing.extent / 2:
            yield self._named(f"mean_{_SEASONS}x{self._in_name(period)}", call("mean_of", *terms))
        if self.spacing.regular:
            # The latest known value, carried forward as the series moved a period ago.
            lead = (self.gap // step + 1) * step
            moved = call("subtract", call("add", self._ago(lead), terms[0]), self._ago(first * period + lead))
            yield self._named(f"projected_from_{ago}_ago", moved)

    def _ago(self, length: float) -> Expression:
        spacing = self.spacing
        slack = max(spacing.step / 2, _HALF_HOUR if spacing.dated and not spacing.regular else 0)
        window = f"within {spacing.written(slack)}, {spacing.written(length)} ago"
        return aggregate("mean", self.value, window, self.keys)

    def _last(self, statistic: str, count: int, skip: int = 0) -> Expression:
        window = f"last {count} value{'s' * (count > 1)}" + f", skip {skip}" * bool(skip)
        return aggregate(statistic, self.value, window, self.keys)

    def _in_name(self, length: float) -> str:
        return self.spacing.written(length).removesuffix(" units")

    def _by(self, name: str) -> str:
        return f"{name}_by_{'_and_'.join(self.keys)}" if self.keys else name

    def _named(self, name: str, node: Expression) -> Named:
        return self._by(f"{self.name}_{name}"), node


def find_entities(screen: Screen, outcome: Series, truth: np.ndarray) -> tuple[list[Keys], list[Keys]]:
    """The columns whose own past tells most of the outcome, with their pairs; and the other ones."""
    frame, context = screen.frame, screen.context

    def repeats(name: str) -> bool:
        column = frame.get_column(name).alias("value")
        if name == context.time or (column.dtype == pl.Float64 and (column != column.floor()).any()):
            return False
        return 1 < column.n_unique() <= frame.height / _ENTITY_ROWS

    names = [*screen.columns("category", "text")[: _MOST_ENTITIES // 2], *screen.columns("number", "boolean")]
    found = list(islice(filter(repeats, names), _MOST_ENTITIES))
    rows, known = frame[screen.rows].to_dict(), pl.Series("truth", truth[screen.rows])
    times = rows[str(context.time)].alias("time")

    @cache
    def memory(keys: Keys) -> float:
        (past,) = screen.values([replace(outcome, keys=keys).recent("mean", 4)[1]])
        likeness = pl.select(pl.corr(past.alias("past"), known)).item() or 0.0
        return float(np.nan_to_num(likeness)) ** 2 * past.count()

    moments = times.n_unique()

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
    spacing: Spacing,
    outcomes: Sequence[Series],
    periods: Sequence[float],
    entities: Sequence[Keys],
    others: Sequence[Keys],
) -> Iterator[Named]:
    """The whole table and ``entities`` get every kind of feature, and ``others`` the plainest."""
    context, spans = screen.context, spacing.spans()
    past, added = str(context.past), added_aggregates(context, "number")

    def column(name: str, keys: Keys) -> Series:
        return Series(spacing, past, keys, Column(name, past), name or "rows")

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
            yield from (series.recent(statistic, count) for statistic in added for count in (8, 32))
        if len(outcomes) > 1:
            yield column(str(context.target), keys).lag(1, "max")
        rows = column("", keys)
        # Over a long span, the whole table's count mostly tells how far the table has come.
        counted = spans if keys else spans[:2]
        yield from (rows.since(), *(rows.rolling("count", span) for span in counted))
    for keys in others:
        for outcome in outcomes[:1]:
            series = replace(outcome, keys=keys)
            yield from (series.lag(1), series.recent("mean", 8))
        yield column("", keys).since()
    numbers = (
        name
        for name in screen.columns("number")
        if name != screen.context.time and screen.frame.get_column(name).alias("value").n_unique() > 2
        if not any(_is_fixed(screen.frame, name, keys) for keys in entities)
    )
    for name in islice(numbers, _MOST_NUMBERS):
        for keys in ((), *entities[:3]):
            if name not in keys:
                series = column(name, keys)
                yield from (series.lag(1), series.change(1), series.change(8))
                yield from (
                    series.recent("mean", 4),
                    *(series.recent(statistic, 8) for statistic in ("std", *added)),
                )
                yield series.rolling("mean", spans[len(spans) // 2])


def _is_fixed(frame: pl.DataFrame, name: str, keys: Keys) -> bool:
    """Whether a column is constant within each series, as a shop's size is. Its lag would only repeat it."""
    columns = pl.DataFrame({str(i): frame.get_column(one) for i, one in enumerate((*keys, name))})
    return columns.n_unique() == columns[:, :-1].n_unique()
