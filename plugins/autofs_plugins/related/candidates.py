"""The aggregates that an analyst would try on one related table, in tiers from the plainest to the most particular."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import polars as pl

from autofs.plugin import Column, Constant, Expression, Screen, call
from autofs_plugins._aggregates import added_aggregates, commonest

TIERS = ("activity", "added", "levels", "extremes", "trends", "conditions")
# Lengths of window, as a number and a unit, by their length in days.
_SPANS = {
    **{minutes / 1440: (minutes, "min") for minutes in (1, 10)},
    **{hours / 24: (hours, "h") for hours in (1, 6)},
    **{float(days): (days, "d") for days in (1, 7, 30, 90, 365, 1095)},
}
_MOST_SPANS, _MOST_LEVELS, _MOST_WORDS = 4, 3, 12
# A whole number is also read as a code if its commonest value fills this share of the rows.
_CODE_SHARE = 0.2
_IDENTIFIER = re.compile(r"(^|[_ ])(?i:id|key|code)$|[a-z0-9](Id|ID)$")

Window = tuple[Expression, ...]
EVER: Window = ()


def _last(*parts: float | str) -> Window:
    return (call("last", *map(Constant, parts)),)


class Candidates:
    """Levels and words come from a sample of the table's rows, up to the last training time if it has its own."""

    def __init__(self, name: str, screen: Screen) -> None:
        context = screen.context
        self._name, self._screen, self._table = name, screen, context.graph[name]
        self._rows, table = Column("", name), self._table
        self._dated = context.time is not None and screen.frame.get_column(context.time).dtype == pl.Datetime
        self._frame = table.frame
        if table.time and context.time:
            end = (
                screen.frame.get_column(context.time).alias("time").cast(table.frame.schema[table.time]).max()
            )
            self._frame = table.frame.filter(table.frame.get_column(table.time).alias("time") < end)
        onward = {key for other in context.graph.values() if other.to == name for key in other.keys}
        own = {c: kind for c, kind in table.kinds.items() if c not in (*table.keys.values(), table.time)}
        # Identifiers have no size, so they are only counted and compared.
        self._ids = [
            c for c, kind in own.items() if kind == "identifier" or c in onward or _IDENTIFIER.search(c)
        ]
        self._kinds = {c: kind for c, kind in own.items() if c not in self._ids}
        self._is_parent = table.to is not None and not self._repeats(list(table.keys.values()))

    @cached_property
    def named(self) -> dict[Expression, str]:
        """The rhythm of the table's rows, whose formulas would make long names."""
        count, recency, tenure = (
            call(op, self._rows) for op in ("count", "time_since_last", "time_since_first")
        )
        gap = call("divide", call("subtract", tenure, recency), call("subtract", count, 1))
        names = {
            gap: "mean_gap",
            call("divide", recency, gap): "time_since_last_per_mean_gap",
            call("divide", count, tenure): "rate",
            call("subtract", call("time_since_first", self._rows, *_last(2)), recency): "last_gap",
        }
        return {node: f"{self._name}_{name}" for node, name in names.items()}

    def of_tier(self, tier: str) -> Iterator[Expression]:
        if self._table.many:
            yield from getattr(self, f"_{tier}")()
        elif tier == TIERS[0]:
            yield from self._lookups()

    def _lookups(self) -> Iterator[Expression]:
        yield from self._columns("number", "boolean", "category", "text")
        yield from self._ages(lambda column: column)
        yield call("time_since_last" if self._table.timed else "count", self._rows)

    def _activity(self) -> Iterator[Expression]:
        """Counts, recency, tenure, gaps, and the latest values."""
        if not self._is_parent:
            yield from (call("count", self._rows, *window) for window in (EVER, *self._spans))
        if not self._table.timed:
            return
        if not self._is_parent:
            yield from (
                call("time_since_last", self._rows),
                call("time_since_first", self._rows),
                *self.named,
            )
            yield from (call("time_since_first", self._rows, *_last(count)) for count in (2, 3, 5))
            yield from (call("count", self._rows, *_last(count)) for count in (1, 3))
        yield from (call("mean", value, *_last(1)) for value in self._numbers)
        yield from (call("latest", column) for column in self._columns("category"))

    def _added(self) -> Iterator[Expression]:
        """The aggregates that plugins add to the language."""
        for window in (EVER, *self._steps[1:2], *self._spans[-2:]):
            for value_type, values in (
                ("number", self._columns("number")),
                ("text", self._columns("category")),
            ):
                for function in added_aggregates(self._screen.context, value_type):
                    yield from (call(function, value, *window) for value in values)

    def _levels(self) -> Iterator[Expression]:
        """Means and shares are over the last few times, which unlike a span never run empty. Sums are over spans."""
        for window in (*self._steps[:2], EVER):
            yield from (call("mean", value, *window) for value in (*self._numbers, *self._shares))
        for window in (EVER, *self._spans[::-1]) * (not self._is_parent):
            yield from (call("sum", value, *window) for value in self._numbers)
        for window in self._steps[2:]:
            yield from (call("mean", value, *window) for value in (*self._numbers, *self._shares))
        for name in self._ids:
            if self._repeats([name]):
                yield from (call("distinct", Column(name, self._name), *w) for w in (EVER, *self._spans[-2:]))

    def _extremes(self) -> Iterator[Expression]:
        for window in (EVER, *self._steps[-1:]):
            for function in ("max", "min", "std"):
                yield from (call(function, value, *window) for value in self._columns("number"))
            yield from (call("distinct", column, *window) for column in self._columns("category"))
        yield from self._ages(lambda column: call("max", column))
        if self._table.timed and not self._is_parent:
            yield from (call("sum", value, *_last(count)) for count in (1, 3) for value in self._numbers)

    def _trends(self) -> Iterator[Expression]:
        """Recent against usual, and ranks among the table's rows of the same time."""
        if not self._table.timed:
            return
        spans = self._spans * (not self._is_parent)
        for short, long in zip(spans, (*spans[1:], EVER), strict=False):
            yield call("divide", call("count", self._rows, *short), call("count", self._rows, *long))
            yield from (call("divide", call("sum", x, *short), call("sum", x, *long)) for x in self._numbers)
        for short, long in ((_last(3), _last(10)), (_last(10), EVER), (_last(1), _last(3))):
            for value in self._numbers:
                yield call("subtract", call("mean", value, *short), call("mean", value, *long))
        if self._table.time and self._repeats([self._table.time], 4):
            for window in (_last(1), *self._steps):
                yield from (call("mean", call("rank", x), *window) for x in self._columns("number"))

    def _conditions(self) -> Iterator[Expression]:
        """Aggregates of the rows that have a common level, and words."""
        windows = (EVER, *self._steps[1:2])
        for test in self._shares:
            yield from (call("count", call("where", self._rows, test), *window) for window in windows)
        for column in self._columns("text"):
            texts = self._frame.get_column(column.name).drop_nulls().head(5000)
            counts = Counter(word for text in texts for word in {*re.findall("[a-z0-9]{3,}", text.lower())})
            for word in sorted(counts, key=lambda word: (-counts[word], word))[:_MOST_WORDS]:
                yield from (call("mean", call("has_word", column, Constant(word)), *w) for w in windows)
        for test in self._shares:
            for value in self._columns("number"):
                if value not in test.args:  # type: ignore[union-attr]
                    yield call("mean", call("where", value, test), *(EVER, *self._steps)[-1])
                    yield call("sum", call("where", value, test), *windows[-1])

    def _columns(self, *kinds: str) -> list[Column]:
        return [Column(name, self._name) for name, kind in self._kinds.items() if kind in kinds]

    def _ages(self, date_of: Callable[[Column], Expression]) -> Iterator[Expression]:
        for column in self._columns("datetime"):
            time = self._screen.context.time
            yield (
                call("days_between", date_of(column), Column(str(time)))
                if self._dated
                else call("date", date_of(column))
            )

    def _repeats(self, names: list[str], times: int = 1) -> bool:
        """Whether the rows outnumber the different values of these columns by more than so many times."""
        rows = pl.DataFrame(
            {str(i): self._table.frame.get_column(name) for i, name in enumerate(names)}
        ).drop_nulls()
        return rows.height > times * rows.n_unique()

    @cached_property
    def _numbers(self) -> list[Column]:
        return self._columns("number", "boolean")

    @cached_property
    def _shares(self) -> list[Expression]:
        """Conditions: a category's common levels, a code's commonest, and a number's being missing."""
        tests: list[Expression] = []
        for name, kind in self._table.kinds.items():
            column, values = Column(name, self._name), self._frame.get_column(name).alias("values")
            if name in self._kinds and kind == "category":
                levels = commonest(values, _MOST_LEVELS if values.n_unique() > 2 else 1)
                tests += [call("equal", column, Constant(level)) for level in levels]
            elif name in (*self._kinds, *self._ids) and kind == "number" and values.count():
                (code,) = commonest(values, 1)
                if (values == code).sum() >= _CODE_SHARE * len(values):
                    tests.append(call("equal", column, Constant(code)))
            if name in self._kinds and 0.05 < values.null_count() / max(len(values), 1) < 0.95:
                tests.append(call("is_missing", column))
        return tests

    @cached_property
    def _steps(self) -> list[Window]:
        return [_last(3), _last(10), _last(30)] * self._table.timed

    @cached_property
    def _spans(self) -> list[Window]:
        """A few lengths, from about the usual time since a row's last event to that since its first."""
        if not self._table.timed:
            return []
        recency, tenure = self._screen.values(
            [call(f"time_since_{end}", self._rows) for end in ("last", "first")]
        )
        low, high = (recency.filter(recency > 0).median() or 0.0), tenure.quantile(0.9) or 0.0
        ladder = _SPANS if self._dated else {3.0**power: (3.0**power, "units") for power in range(-4, 30)}
        fitting = [span for length, span in ladder.items() if low / 4 <= length <= high]  # type: ignore[operator]
        picks = np.linspace(0, len(fitting) - 1, min(_MOST_SPANS, len(fitting))).round()
        return [_last(*fitting[int(at)]) for at in picks]
