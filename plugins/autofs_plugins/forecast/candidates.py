"""What a forecaster would try: lags, seasons, windows, trends, like days, parents, events, the calendar."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from autofs.plugin import Column, Constant, Expression, Screen, call, name_of
from autofs_plugins._aggregates import commonest
from autofs_plugins._local_time import local_time

_DAY = 86_400
_MOST_PARENTS, _MOST_COLUMNS, _MOST_FLAGS = 3, 12, 3
# A column with up to this many values marks kinds of day, such as promotions.
_FEW_VALUES = 6
_SEASONS = 8
# Each part of the calendar, with the longest step that it varies in, and the days of data that it takes to tell
# its effect from the passing of time.
_CALENDAR = {
    "minute": (1800, 0),
    "hour": (_DAY / 2, 0),
    "weekday": (6 * _DAY, 0),
    "day": (27 * _DAY, 120),
    "days_to_month_end": (7 * _DAY, 120),
    "days_to_quarter_end": (7 * _DAY, 360),
    "month": (200 * _DAY, 500),
    "day_of_year": (14 * _DAY, 500),
}


class Candidates:
    """All lengths are in steps."""

    def __init__(self, screen: Screen) -> None:
        assert screen.context.forecast is not None
        self._screen, self._forecast = screen, screen.context.forecast
        self._target, self._time = Column(str(screen.context.target)), Column(str(screen.context.time))
        self._horizon, self._periods = self._forecast.horizon, self._forecast.periods
        self.steps_ahead = call("steps_ahead", self._time)
        self._names: dict[Expression, str] = {}
        # About a quarter of a year of weeks, a month of days, or a week of hours.
        short = [period for period in self._periods if period <= 24]
        self.level_steps = max(
            self._horizon, 7 * short[-1] if 24 in short else 4 * short[-1] if 7 in short else 12
        )

    def name_of(self, node: Expression) -> str | None:
        """A short name for a long formula."""
        if node not in self._names and getattr(node, "op", "") == "relative":
            inner = self._names.get(node.args[0])  # type: ignore[union-attr]
            return inner and f"{inner}_relative"
        return self._names.get(node)

    def all(self, relative: bool) -> list[Expression]:
        """The likeliest first, since of two that are nearly alike the first is kept."""
        sizes = [*self.simple_forecasts(), *self._lags(), *self._extremes()]
        nodes = [call("relative", node) if relative else node for node in sizes]
        others = (self._calendar(), self._trends(), self._parents(), self._other_columns())
        return list(dict.fromkeys([*nodes, *(node for some in others for node in some)]))

    def own_means(self) -> list[Expression]:
        return [call("last_mean", self._target, count) for count in self._windows]

    def parent_means(self) -> list[Expression]:
        return [call("last_mean", parent, self.level_steps) for parent in self._parent_values]

    def simple_forecasts(self) -> list[Expression]:
        """Recent means, the same step in earlier seasons, that moved with the level since, and like days."""
        y, found = self._target, self.own_means()
        last, usual = call("last_mean", y, 1), call("last_mean", y, 4 * self.level_steps)
        for left in (0.1, 0.3, 0.6):
            # The last value's distance from the usual one fades, to this share at the horizon.
            share = call("power", float(f"{left ** (1 / self._horizon):.3g}"), self.steps_ahead)
            faded = call("add", usual, call("multiply", share, call("subtract", last, usual)))
            found.append(self._named(faded, f"{y.name}_last_fading_to_{left:.0%}".replace("%", "_percent")))
        for period in self._periods:
            found += [call("seasonal_mean", y, period, count) for count in (1, 2, 4, _SEASONS)]
            back = self._visible(period)
            for count in dict.fromkeys((1, min(4, period), min(self.level_steps, period))):
                found += self._moved(call("lag", y, back), call("earlier_mean", y, count, back), count)
                # Several seasons average out what was chance in one.
                seasons = (y, period, _SEASONS)
                found += self._moved(
                    call("seasonal_mean", *seasons), call("seasonal_level", *seasons, count), count
                )
        for keys in self._like_days:
            alike = call("alike", y, *map(Column, (*self._forecast.series, *keys)))
            for count in (2, 8):
                found.append(
                    self._named(call("last_mean", alike, count), f"{y.name}_last_{count}_with_same_{keys[0]}")
                )
        return found

    def _moved(self, earlier: Expression, then: Expression, count: int) -> Iterator[Expression]:
        """An earlier value, moved or scaled by how the mean of ``count`` steps has changed since ``then``."""
        now, name = call("recent_mean", self._target, count), name_of(earlier)
        yield self._named(
            call("add", earlier, call("subtract", now, then)), f"{name}_moved_by_recent_{count}"
        )
        if self._screen.y is not None and self._screen.y.min() >= 0:
            yield self._named(
                call("multiply", earlier, call("divide", now, then)), f"{name}_scaled_by_recent_{count}"
            )

    def _lags(self) -> Iterator[Expression]:
        y = self._target
        # The values just before the last, whatever the distance.
        yield from (call("earlier_mean", y, 1, back) for back in (1, 2, 3))
        yield call("lag", y, self._horizon)
        for period in self._periods:
            back = self._visible(period)
            around = [call("lag", y, back + offset) for offset in (-1, 0, 1) if back + offset > 0]
            yield from around
            yield self._named(call("mean_of", *around), f"{y.name}_mean_around_lag_{back}")
            yield call("lag", y, back + period)
            yield from (call("earlier_mean", y, count, back) for count in (4, self.level_steps))

    def _extremes(self) -> Iterator[Expression]:
        for count in dict.fromkeys((max(4, self.level_steps // 4), self.level_steps)):
            yield from (call(f"recent_{end}", self._target, count) for end in ("min", "max"))

    def _trends(self) -> Iterator[Expression]:
        y, steps = self._target, self.level_steps
        spread = call("divide", call("recent_std", y, steps), call("abs", call("recent_mean", y, steps)))
        yield self._named(spread, f"{y.name}_variation_{steps}")
        for count in dict.fromkeys((1, 4, steps)):
            yield self._ratio(
                call("recent_mean", y, count),
                call("earlier_mean", y, count, count),
                f"{y.name}_trend_{count}",
            )
        for period in self._periods:
            now, then = call("recent_mean", y, steps), call("earlier_mean", y, steps, period)
            yield self._ratio(now, then, f"{y.name}_growth_over_{period}")
        yield self._named(
            call("steps_since", call("equal", call("is_missing", y), 0)), f"steps_since_{y.name}_known"
        )
        if self._screen.y is not None and (self._screen.y == 0).mean() > 0.02:
            yield call("steps_since", y)
            yield from (call("recent_mean", call("equal", y, 0), count) for count in (steps, 4 * steps))

    def _parents(self) -> Iterator[Expression]:
        """How the shop or the item as a whole has moved, and how it moved from here in earlier seasons."""
        steps = self.level_steps
        for parent in self._parent_values:
            name, level = name_of(parent), call("recent_mean", parent, steps)
            yield call("relative", call("last_mean", parent, 1))
            yield self._ratio(call("last_mean", parent, 1), level, f"{name}_last_against_recent")
            yield self._ratio(
                call("last_mean", parent, 1), call("earlier_mean", parent, 1, 3), f"{name}_trend"
            )
            for period in self._periods:
                back = self._visible(period)
                then = call("earlier_mean", parent, min(steps, period), back)
                yield self._ratio(call("lag", parent, back), then, f"{name}_season_{back}")
                yield self._ratio(
                    call("recent_mean", parent, min(steps, period)), then, f"{name}_growth_over_{back}"
                )

    def _calendar(self) -> Iterator[Expression]:
        if (step := self._forecast.step_seconds) is None:
            yield from (call("mod", self._time, period) for period in self._periods)
            return
        times = self._screen.frame.get_column(self._time.name).alias("time")
        days = np.ptp(times.drop_nulls().to_numpy()) / np.timedelta64(1, "D")
        for part, (longest, fewest_days) in _CALENDAR.items():
            if step <= longest and days >= fewest_days:
                yield call(part, local_time(self._screen.context, self._time.name))
        if self._forecast.has_holidays:
            yield from (call(f"days_{way}_holiday", self._time) for way in ("to", "since"))

    def _other_columns(self) -> Iterator[Expression]:
        """Events with their leads and lags, numbers against their usual value, and the past of observed columns."""
        steps = self.level_steps
        for name, event in self._events.items():
            yield from (
                self._named(call(f"steps_{way}", event), f"steps_{way}_{name}") for way in ("until", "since")
            )
            yield from (call(way, event, 1) for way in ("lead", "lag"))
            yield from (call("lag", event, self._visible(period)) for period in self._periods[-2:])
        numbers = [Column(name) for name in self._varying("number") if name not in self._events]
        for x in numbers[:_MOST_COLUMNS]:
            yield self._named(call("subtract", x, call("recent_mean", x, steps)), f"{x.name}_against_recent")
            for back in (1, *(max(2, period // part) for period in self._periods[:1] for part in (4, 1))):
                yield self._named(call("subtract", x, call("lag", x, back)), f"{x.name}_change_over_{back}")
            yield call("lead", x, 1)
        observed = [name for name, kind in self._forecast.observed.items() if kind in ("number", "boolean")]
        for x in map(Column, observed[: 2 * _MOST_COLUMNS]):
            last, usual = call("last_mean", x, 1), call("recent_mean", x, steps)
            yield from (
                last,
                usual,
                self._named(call("subtract", last, usual), f"{x.name}_last_against_recent"),
            )
            yield from (call("seasonal_mean", x, period, 1) for period in self._periods[:1])

    def _visible(self, period: int) -> int:
        """The first multiple of a period that every step of the horizon can look back by."""
        return -(-self._horizon // period) * period

    def _named(self, node: Expression, name: str) -> Expression:
        self._names[node] = name
        return node

    def _ratio(self, now: Expression, then: Expression, name: str) -> Expression:
        """A target that is often negative has no meaningful ratio, so its difference is taken."""
        is_signed = self._screen.y is not None and (self._screen.y < 0).mean() > 0.02
        return self._named(call("subtract" if is_signed else "divide", now, then), name)

    def _varying(self, *kinds: str) -> list[str]:
        """The columns that are known ahead and change within a series, the most important first."""
        fixed = (*self._forecast.static, self._time.name)
        return [name for name in self._screen.columns(*kinds) if name not in fixed and name.strip() == name]  # type: ignore[arg-type]

    @cached_property
    def _windows(self) -> list[int]:
        return sorted({1, 2, 4, 8, self.level_steps, 4 * self.level_steps, *self._periods})

    @cached_property
    def _events(self) -> dict[str, Expression]:
        """For each column with few values, a test that the row's is not the commonest."""
        events: dict[str, Expression] = {}
        for name in self._varying("boolean", "number", "category"):
            values = self._screen.frame.get_column(name).alias("values")
            if 1 < values.drop_nulls().n_unique() <= _FEW_VALUES and len(events) < _MOST_FLAGS:
                (usual,) = commonest(values, 1)
                is_flag = values.dtype != pl.String and usual == 0
                events[name] = Column(name) if is_flag else call("unequal", Column(name), Constant(usual))
        return events

    @cached_property
    def _like_days(self) -> list[tuple[str, ...]]:
        return [(name,) for name in self._events]

    @cached_property
    def _parent_values(self) -> list[Expression]:
        """The target's mean over all series, and over those that share a column which names many of them."""
        frame, forecast = self._screen.frame, self._forecast
        if not forecast.series:
            return []
        count = pl.DataFrame({str(i): frame.get_column(n) for i, n in enumerate(forecast.series)}).n_unique()
        sizes = {name: frame.get_column(name).n_unique() for name in forecast.static if name in frame.columns}
        # Two columns that part the series alike, such as a shop and its size, are one parent.
        names = {sizes[name]: name for name in reversed(sizes) if 1 < sizes[name] <= count / 2}
        keys = [names[size] for size in sorted(names, reverse=True)[:_MOST_PARENTS]]
        groups = [*([Column(key)] for key in keys), []] if count > 1 else []
        return [call("alike", self._target, *group) for group in groups]
