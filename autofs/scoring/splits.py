"""Every split of the rows: the holdout, the folds, and the inner folds of plugins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

Split = tuple[np.ndarray, np.ndarray]
# A sample of a panel has at least one series for each block of the jackknife.
FEWEST_SERIES = 40


@dataclass(frozen=True, eq=False)
class Splitter:
    """Cuts rows at random within ``strata``, between ``groups``, or forward in ``times``.

    The arrays cover the whole table, and methods take and return row numbers in it. With times, a test row
    is later than every training row by more than ``gap``. With groups, none is on both sides.
    Groups are numbered from 0 or 1. ``series`` numbers the series of a panel, which samples keep whole.
    ``given`` are the user's own splits. Where rows come in no fixed order, ``places`` stands in for their numbers.
    """

    seed: int
    strata: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    gap: float = 0.0
    series: np.ndarray | None = None
    given: Sequence[Split] = field(default=(), kw_only=True)
    places: np.ndarray | None = field(default=None, kw_only=True)

    def given_within(self, rows: np.ndarray) -> list[Split]:
        """What is left of the user's splits among these rows."""
        return _two_sided(
            [(train[np.isin(train, rows)], test[np.isin(test, rows)]) for train, test in self.given]
        )

    def holdout(self, rows: np.ndarray) -> list[Split]:
        """About a fifth of the rows to test on: in one split, in two halves of long-lived groups, or in none."""
        if self.times is not None:
            random = np.random.default_rng([self.seed, 1000])
            periods = (self.apart(period, random) for period in reversed(self._forward(rows, 4)))
            return next(filter(None, periods), [])
        splits = self.folds(rows, 5, salt=1000)
        if self.groups is not None:
            # One part may hold a group that is most of the table.
            splits.sort(key=lambda split: -abs(len(split[1]) - len(rows) / 5))
        return splits[-1:]

    def folds(self, rows: np.ndarray, count: int, salt: int = 0) -> list[Split]:
        """Splits whose test parts do not overlap. Forward in time, the earliest rows are in none of them."""
        random = np.random.default_rng([self.seed, salt])
        if self.times is not None:
            return [apart for split in self._forward(rows, count) for apart in self.apart(split, random)]
        part = self._deal(rows, count, random)
        return _two_sided([(rows[part != i], rows[part == i]) for i in range(count)])

    def nearest_folds(self, rows: np.ndarray, count: int, salt: int = 0) -> list[Split]:
        """Folds within training rows. If the rules allow none, the gap gives way, then time, then the groups.

        Such folds only steer a fit. The rows that judge it are still cut by all the rules.
        """
        untimed = replace(self, times=None)
        splitters = (self, replace(self, gap=0.0), untimed, replace(untimed, groups=None))
        return next(filter(None, (splitter.folds(rows, count, salt) for splitter in splitters)), [])

    def inner(self, rows: np.ndarray, count: int) -> list[Split]:
        """Folds of ``rows``, which must be sorted, as positions among them. The user's serve where they can."""
        given = self.given_within(rows)
        folds = given if _can_cross_fit(given, len(rows)) else self.nearest_folds(rows, count, salt=2000)
        return [(np.searchsorted(rows, train), np.searchsorted(rows, test)) for train, test in folds]

    def sample(self, rows: np.ndarray, size: int) -> np.ndarray:
        """At most ``size`` of the rows. So that history stays whole, they are whole series, and the latest rows."""
        if len(rows) <= size:
            return rows
        random = np.random.default_rng([self.seed, 3000])
        if self.series is not None:
            order = random.permutation(self.series.max() + 1)
            lengths = np.bincount(self.series[rows], minlength=len(order))[order]
            count = max(FEWEST_SERIES, np.searchsorted(lengths.cumsum(), size, side="right"))
            rows = rows[np.isin(self.series[rows], order[:count])]
        if self.times is not None:
            return np.sort(rows[np.argsort(self.times[rows], kind="stable")[-size:]])
        order = self._shuffled(rows, random)
        return np.sort(rows[order[np.linspace(0, len(rows) - 1, size).astype(int)]])

    def usable(self, rows: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """Those of some further ``rows`` that may join ``train`` without telling of ``test``."""
        if self.times is not None and len(test):
            rows = rows[self.times[rows] <= self.times[train].max()]
        if self.groups is not None:
            rows = rows[~np.isin(self.groups[rows], self.groups[test])]
        return rows

    def blocks(self, rows: np.ndarray, count: int) -> np.ndarray:
        """For each row, one of ``count`` blocks that are about independent of each other.

        A group, or else a row without a time, always falls in the same block, so that one which repeated
        folds test twice still counts once.
        """
        if self.groups is not None:
            block = self.groups[rows].astype(int) % count
            if np.ptp(block) > 0:
                return block
        places = rows if self.places is None else self.places[rows]
        scattered = ((places.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(40)).astype(int)
        if self.times is None:
            return scattered % count
        # Half as many stretches of time, so that each is long enough to hold errors that go together.
        stretches = count // 2
        if self.series is not None and len(np.unique(self.times[rows])) < stretches:
            # A few snapshots of many series.
            return self.series[rows] % count
        return np.argsort(np.lexsort((scattered, self.times[rows]))) * stretches // len(rows)

    def _shuffled(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        order = random.permutation(len(rows))
        order = order if self.places is None else np.argsort(self.places[rows])[order]
        return order if self.strata is None else order[np.argsort(self.strata[rows[order]], kind="stable")]

    def _deal(self, rows: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        if self.groups is None:
            part = np.empty(len(rows), dtype=int)
            part[self._shuffled(rows, random)] = np.arange(len(rows)) % count
            return part
        _, first, group, sizes = np.unique(
            self.groups[rows], return_index=True, return_inverse=True, return_counts=True
        )
        # Large groups go first and the deal turns back at each end, which evens out the parts.
        if self.places is not None:
            by_place = np.argsort(self.places[rows])
            first = by_place[np.unique(group[by_place], return_index=True)[1]]
        order = self._shuffled(rows[first], random)
        order = order[np.argsort(-np.log2(sizes[order]).astype(int), kind="stable")]
        turn = np.arange(len(sizes)) % (2 * count)
        part = np.empty(len(sizes), dtype=int)
        part[order] = random.permutation(count)[np.minimum(turn, 2 * count - 1 - turn)]
        return part[group]

    def _forward(self, rows: np.ndarray, count: int) -> list[Split]:
        assert self.times is not None
        times = self.times[rows]
        # A test part can only start where the gap leaves rows to train on.
        possible = times[times - self.gap > times.min()] if len(times) else times
        if not len(possible):
            return []
        starts = np.quantile(times, np.arange(1, count + 1) / (count + 1), method="higher")
        if starts[0] < possible.min():
            starts = np.quantile(possible, np.arange(count) / count, method="higher")
        starts = np.unique(starts)
        return [
            (rows[times < start - self.gap], rows[(times >= start) & (times < end)])
            for start, end in zip(starts, [*starts[1:], np.inf], strict=True)
        ]

    def apart(self, split: Split, random: np.random.Generator) -> list[Split]:
        """Take the tested groups out of the training rows. Groups that span time are tested half by half."""
        if self.groups is None:
            return _two_sided([split])
        groups, (train, test) = self.groups, split

        def without(tested: np.ndarray) -> Split:
            return train[~np.isin(groups[train], groups[tested])], tested

        if len(without(test)[0]) >= len(train) / 2:
            return _two_sided([without(test)])
        half = np.isin(groups[test], random.permutation(np.unique(groups[test]))[::2])
        return _two_sided([without(test[half]), without(test[~half])])


def _can_cross_fit(splits: Sequence[Split], rows: int) -> bool:
    """They test each row once, or go forward through the rows."""
    if len(splits) < 2:
        return False
    tested = np.concatenate([test for _, test in splits])
    is_forward = all(train[-1] < test[0] for train, test in splits)
    return len(np.unique(tested)) == len(tested) and (is_forward or len(tested) == rows)


def _two_sided(splits: list[Split]) -> list[Split]:
    return [(train, test) for train, test in splits if len(train) and len(test)]
