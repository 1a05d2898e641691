"""What a comparison found, and the statistics on it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import stats

from autofs.scoring.metrics import Metric
from autofs.terms import Notice


@dataclass(frozen=True)
class Estimate:
    """A mean over splits, with its 95% interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Entry:
    """One selector's results.

    ``scores`` has a row for each split and a column for each size. ``merits`` has a row for each split, and
    is higher for the columns that it prefers. ``seconds`` is the mean time of one fit. ``usage`` holds the
    totals that the selector counted, NaN where unknown. ``reasons`` are those of the first split.
    """

    label: str
    scores: np.ndarray
    merits: np.ndarray
    seconds: float
    usage: Mapping[str, float]
    reasons: Mapping[str, str]

    @property
    def stability(self) -> float:
        """The mean rank correlation between its rankings on two splits."""
        return _mean_correlation(combinations(self.merits, 2))


@dataclass(frozen=True, eq=False)
class Generated:
    """The scores of some representations on each split, and their mean number of new ``columns`` and ``seconds``.

    ``first`` has the names and formulas of the first split's.
    """

    label: str
    scores: np.ndarray
    columns: float
    seconds: float
    usage: Mapping[str, float]
    first: Sequence[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Generators and selectors scored on the same splits. ``failures`` gives the error of each that has no entry.

    ``everything`` holds each split's score with all columns, ``raw`` that with no new one, and ``perfect`` the best
    there is. ``test_ratio`` is test rows over training rows. ``usage`` covers those that failed too.
    """

    metric: Metric
    evaluator: str
    columns: tuple[str, ...]
    sizes: tuple[int, ...]
    entries: tuple[Entry, ...]
    everything: np.ndarray
    test_ratio: float
    failures: Mapping[str, str]
    usage: Mapping[str, float]
    warnings: tuple[Notice, ...]
    generated: tuple[Generated, ...]
    raw: np.ndarray
    perfect: np.ndarray

    @property
    def higher_is_better(self) -> bool:
        return self.metric.higher_is_better

    @cached_property
    def ranked(self) -> list[Entry]:
        """The entries by their mean score over all sizes, best first."""
        return sorted(self.entries, key=lambda entry: entry.scores.mean(), reverse=self.higher_is_better)

    def estimate(self, by_split: np.ndarray) -> Estimate:
        """Splits share training rows, so the variance is widened as Nadeau and Bengio (2003) advise."""
        count, mean = len(by_split), float(by_split.mean())
        error = math.sqrt(by_split.var(ddof=1) * (1 / count + self.test_ratio))
        reach = float(stats.t.ppf(0.975, count - 1)) * error
        return Estimate(mean, mean - reach, mean + reach)

    @cached_property
    def ranked_generated(self) -> list[Generated]:
        return sorted(self.generated, key=lambda one: one.scores.mean(), reverse=self.higher_is_better)

    def gain(self, scores: np.ndarray, reference: np.ndarray) -> Estimate:
        """The share of the reference's loss that is saved, split by split."""
        new, old = (np.abs(one - self.perfect) for one in (scores, reference))
        return self.estimate((old - new) / (old.mean() or 1))

    def overall(self, entry: Entry) -> Estimate:
        """The score, averaged over the sizes."""
        return self.estimate(entry.scores.mean(axis=1))

    def against_best(self, entry: Entry) -> Estimate:
        """The overall score less the best entry's, split by split."""
        return self.estimate((entry.scores - self.ranked[0].scores).mean(axis=1))

    def curve(self, entry: Entry) -> list[Estimate]:
        return [self.estimate(by_split) for by_split in entry.scores.T]

    def agreement(self, first: Entry, second: Entry) -> float:
        """The mean rank correlation between two selectors' rankings on the same split."""
        return _mean_correlation(zip(first.merits, second.merits, strict=True))


def _mean_correlation(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
    found = [stats.spearmanr(a, b).statistic for a, b in pairs if (a != a[0]).any() and (b != b[0]).any()]
    return float(np.mean(found)) if found else math.nan
