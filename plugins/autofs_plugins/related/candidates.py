"""The aggregates that an analyst would try on one path, in tiers from the plainest to the most particular."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import polars as pl

from autofs.plugin import Column, Constant, Expression, call
from autofs_plugins._aggregates import added_aggregates, commonest
from autofs_plugins._paths import Path

# Lengths of window, as a number and a unit, by their length in days.
_SPANS = {
    **{minutes / 1440: (minutes, "min") for minutes in (1, 10)},
    **{hours / 24: (hours, "h") for hours in (1, 6)},
    **{float(days): (days, "d") for days in (1, 7, 30, 90, 365, 1095)},
}
_MOST_SPANS, _FIRST_LEVELS, _MOST_LEVELS, _MOST_WORDS = 4, 3, 12, 12
# A whole number is also read as a code if its commonest value fills this share of the rows, or it has so few values.
_CODE_SHARE, _FEW_CODES = 0.2, 5

Window = tuple[Expression, ...]
EVER: Window = ()


def last(*parts: float | str) -> Window:
    return (call("last", *map(Constant, parts)),)


class Candidates:
    """With a ``match``, they read only the events that share one more key with the row."""

    def __init__(self, path: Path, match: Window = ()) -> None:
        self.path, self.match = path, match
        self._screen, self._table, self._rows = path.screen, path.table, path.rows
        time, frame = self._screen.context.time, self._screen.frame
        self._dated = time in frame.columns and frame.schema[str(time)] == pl.Datetime

    def tiers(self) -> list[Callable[[], Iterator[Expression]]]:
        """The first is a probe, which shows whether the path pays."""
        if not self._table.many:
            return [self._lookups]
        if not self.path.is_direct:
            return [self._inner]
        tiers = [self._probe, self._activity, self._added, self._levels, self._inner, self._extremes]
        return [*tiers, self._trends, self._conditions, self._rare_levels]

    def of(self, function: str, value: Expression, window: Window = EVER) -> Expression:
        return call(function, value, *window, *self.match)

    @cached_property
    def named(self) -> dict[Expression, str]:
        """The rhythm of the table's rows, whose formulas would make long names."""
        if self.match:
            return {}
        count, recency, tenure = (
            call(op, self._rows) for op in ("count", "time_since_last", "time_since_first")
        )
        gap = call("divide", call("subtract", tenure, recency), call("subtract", count, 1))
        names = {
            gap: "mean_gap",
            call("divide", recency, gap): "time_since_last_per_mean_gap",
            call("divide", count, tenure): "rate",
            call("subtract", call("time_since_first", self._rows, *last(2)), recency): "last_gap",
        }
        return {node: f"{self.path.name}_{name}" for node, name in names.items()}

    def _lookups(self) -> Iterator[Expression]:
        yield from self.path.columns("number", "boolean", "category", "text")
        yield from self._ages(lambda column: column)
        yield call("time_since_last" if self._table.timed else "count", self._rows)

    def _probe(self) -> Iterator[Expression]:
        if not self.path.is_parent or self.match:
            yield self.of("count", self._rows)
            yield from [self.of("time_since_last", self._rows)] if self._table.timed else ()
            yield from (self.of("count", where(self._rows, test)) for test in self.tests[:_FEW_CODES])
        # Of means that are still alike, as when each row has had one event, the first is kept. This one stays the same.
        yield from (self.of("mean", value, last(1)) for value in self.numbers[:_FEW_CODES] if self._steps)
        usual = self._steps[1] if self._steps and not self.match else EVER
        yield from (self.of("mean", value, usual) for value in (*self.numbers, *self.tests))

    def _activity(self) -> Iterator[Expression]:
        """Counts, recency, tenure, gaps, and the latest values."""
        if not self._table.timed:
            return
        if not self.path.is_parent:
            yield from (self.of("count", self._rows, window) for window in self.spans)
            yield from (self.of("time_since_first", self._rows), *self.named)
            yield from (self.of("time_since_first", self._rows, last(count)) for count in (2, 3, 5))
            yield from (self.of("count", self._rows, last(count)) for count in (1, 3))
        yield from (self.of("mean", value, last(1)) for value in self.numbers)
        yield from (self.of("latest", column) for column in self.path.columns("category"))

    def _added(self) -> Iterator[Expression]:
        """The aggregates that plugins add to the language."""
        for window in (EVER, *self._steps[1:2], *self.spans[-2:]):
            for value_type, kind in (("number", "number"), ("text", "category")):
                for function in added_aggregates(self._screen.context, value_type):
                    yield from (self.of(function, value, window) for value in self.path.columns(kind))

    def _levels(self) -> Iterator[Expression]:
        """Means and shares are over the last few times, which unlike a span never run empty. Sums are over spans."""
        for window in (EVER, *self._steps):
            yield from (self.of("mean", value, window) for value in (*self.numbers, *self.tests))
        if not self.path.is_parent:
            for window in (EVER, *self.spans[::-1]):
                yield from (self.of("sum", value, window) for value in self.numbers)
            for half_life in self._half_lives:
                yield from (self.of("faded_sum", value, half_life) for value in self.path.columns("number"))
        for half_life in self._half_lives:
            yield from (self.of("faded_mean", value, half_life) for value in self.numbers)
        for name in filter(self.path.repeats, self.path.ids):
            yield from (
                self.of("distinct", Column(name, self.path.name), w) for w in (EVER, *self.spans[-2:])
            )

    def _inner(self) -> Iterator[Expression]:
        """A record of each row on the way, such as of each rival, or of each child."""
        path = self.path
        if self.match or (outer := path.outer) is None:
            return
        # A child comes after its parent, so a parent has none yet at its own time.
        if (
            outer in path.joined
            and path.is_direct
            and any(one.table.time for one in path.line[len(outer.line) :])
        ):
            return
        inner = [call("mean", value) for value in (*self.numbers, *self.tests)]
        inner += [call("count", where(self._rows, test)) for test in self.tests[:_FEW_CODES]]
        inner += [] if path.is_parent else [call("count", self._rows)]
        for function in ("mean", "max", "sum"):
            yield from filter(None, (path.averaged(node, function) for node in inner))

    def _extremes(self) -> Iterator[Expression]:
        for window in (EVER, *self._steps[-1:]):
            for function in ("max", "min", "std"):
                yield from (self.of(function, value, window) for value in self.path.columns("number"))
            yield from (self.of("distinct", column, window) for column in self.path.columns("category"))
        yield from self._ages(lambda column: self.of("max", column))
        yield from (self.of("median", value) for value in self.path.columns("number"))
        if self._table.timed and not self.path.is_parent:
            yield from (self.of("sum", value, last(count)) for count in (1, 3) for value in self.numbers)

    def _trends(self) -> Iterator[Expression]:
        """Recent against usual, and ranks among the table's rows of the same time."""
        if not self._table.timed:
            return
        spans = [] if self.path.is_parent else self.spans
        for short, long in zip(spans, (*spans[1:], EVER), strict=False):
            yield call("divide", self.of("count", self._rows, short), self.of("count", self._rows, long))
            yield from (
                call("divide", self.of("sum", x, short), self.of("sum", x, long)) for x in self.numbers
            )
        for short, long in ((last(3), last(10)), (last(10), EVER), (last(1), last(3))):
            for value in self.numbers:
                yield call("subtract", self.of("mean", value, short), self.of("mean", value, long))
        if self._table.time and self.path.repeats(self._table.time, 4):
            for window in (last(1), *self._steps):
                yield from (self.of("mean", call("rank", x), window) for x in self.path.columns("number"))

    def _conditions(self) -> Iterator[Expression]:
        """Aggregates of the rows that have a common level, and words."""
        windows = (EVER, *self._steps[1:2])
        for test in self.tests:
            yield from (self.of("count", where(self._rows, test), window) for window in windows)
        for column in self.path.columns("text"):
            texts = self.path.values(column.name).drop_nulls().head(5000)
            counts = Counter(word for text in texts for word in {*re.findall("[a-z0-9]{3,}", text.lower())})
            for word in sorted(counts, key=lambda word: (-counts[word], word))[:_MOST_WORDS]:
                yield from (self.of("mean", call("has_word", column, Constant(word)), w) for w in windows)
        for test in self.tests:
            for value in self.path.columns("number"):
                if value not in test.args:  # type: ignore[union-attr]
                    yield self.of("mean", where(value, test), (EVER, *self._steps)[-1])
                    yield self.of("sum", where(value, test), windows[-1])

    def _rare_levels(self) -> Iterator[Expression]:
        tests = (test for test in self.levels(_MOST_LEVELS) if test not in self.tests)
        yield from (self.of("count", where(self._rows, test)) for test in tests)

    def _ages(self, date_of: Callable[[Column], Expression]) -> Iterator[Expression]:
        time = Column(str(self._screen.context.time))
        for column in self.path.columns("datetime"):
            yield (
                call("days_between", date_of(column), time) if self._dated else call("date", date_of(column))
            )

    @cached_property
    def margins(self) -> list[Expression]:
        """In a table of two parties, each number of one's own less the other's."""
        numbers = {one.name: one for one in self.path.columns("number")} if self._table.sides else {}
        others = ((one, numbers.get("other" + name.removeprefix("own"))) for name, one in numbers.items())
        return [call("subtract", own, other) for own, other in others if other]

    @cached_property
    def numbers(self) -> list[Expression]:
        return [*self.margins, *self.path.columns("number", "boolean")]

    @cached_property
    def tests(self) -> list[Expression]:
        """Conditions: a category's common levels, a code's commonest, and a number's being missing."""
        tests, path = self.levels(_FIRST_LEVELS), self.path
        for column in (*path.columns("number"), *(Column(name, path.name) for name in path.ids)):
            values = path.values(column.name)
            if values.dtype == pl.Float64 and values.count():
                (code,) = commonest(values, 1)
                tests += (
                    [call("equal", column, Constant(code))]
                    if (values == code).sum() >= _CODE_SHARE * len(values)
                    else []
                )
        for column in path.columns("number", "boolean", "category", "text", "datetime"):
            if 0.05 < path.values(column.name).null_count() / max(path.frame.height, 1) < 0.95:
                tests.append(call("is_missing", column))
        return [*dict.fromkeys([*(call("greater", margin, 0) for margin in self.margins), *tests])]

    def levels(self, most: int) -> list[Expression]:
        """That a category, or a number with few values, has one of its commonest."""
        tests: list[Expression] = []
        for column in self.path.columns("category", "number"):
            values = self.path.values(column.name).drop_nulls()
            if values.dtype == pl.String or values.n_unique() <= _FEW_CODES:
                count = values.n_unique()
                levels = commonest(values, 1 if count <= 2 else _FEW_CODES if count <= _FEW_CODES else most)
                tests += [call("equal", column, Constant(level)) for level in levels]
        return tests

    @cached_property
    def _steps(self) -> list[Window]:
        return [last(3), last(10), last(30)] if self._table.timed else []

    @property
    def _half_lives(self) -> list[Window]:
        return [(call("span", *span.args),) for (span,) in self.spans[1::2]]  # type: ignore[union-attr]

    @cached_property
    def spans(self) -> list[Window]:
        """A few lengths, from about the usual time since a row's last event to that since its first."""
        if not self._table.timed:
            return []
        ends = [self.of(f"time_since_{end}", self._rows) for end in ("last", "first")]
        recency, tenure = self._screen.values(ends)
        low, high = (recency.filter(recency > 0).median() or 0.0), tenure.quantile(0.9) or 0.0
        ladder = _SPANS if self._dated else {3.0**power: (3.0**power, "units") for power in range(-4, 30)}
        fitting = [span for length, span in ladder.items() if low / 4 <= length <= high]  # type: ignore[operator]
        picks = np.linspace(0, len(fitting) - 1, min(_MOST_SPANS, len(fitting))).round()
        return [last(*fitting[int(at)]) for at in picks]


def where(value: Expression, test: Expression) -> Expression:
    return call("where", value, test)
