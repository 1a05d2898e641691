"""What the training rows looked like, and warnings about new rows that look very different."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from autofs.table.cells import folded
from autofs.terms import Kind, Notice

if TYPE_CHECKING:
    from autofs.problem.settings import Setting

MAX_LABELS = 5000
# Fewer rows say nothing about where they come from.
MIN_ROWS = 10
_SAMPLE_ROWS = 20_000
_MORE_MISSING, _MORE_UNSEEN, _MORE_OUTSIDE = 0.5, 0.25, 0.25
_TAIL, _FEWEST_NUMBERS = 0.01, 30
# A share counts only if chance would give it less than once in a million times.
_SURPRISE = math.log(1e6)
# The training rows are a sample too, so nothing is taken to be rarer than this.
_RAREST = 0.02


@dataclass(frozen=True)
class Band:
    """Two bounds, and the shares of the training values that lay below and above them."""

    low: float
    high: float
    below: float
    above: float

    @classmethod
    def of(cls, values: np.ndarray, low: float, high: float) -> Band:
        return cls(float(low), float(high), float(np.mean(values < low)), float(np.mean(values > high)))

    @classmethod
    def from_state(cls, state: list[float]) -> Band:
        band = cls(*map(float, state))
        if not (0 <= band.below <= 1 and 0 <= band.above <= 1):
            raise ValueError("a share lies outside 0 to 1")
        return band

    def counts(self, values: np.ndarray) -> np.ndarray:
        """The values below it, those above it, and all."""
        return np.array([np.sum(values < self.low), np.sum(values > self.high), len(values)])

    def is_left(self, counts: np.ndarray) -> bool:
        sides = zip(counts[:2], (self.below, self.above), strict=True)
        return any(_far_above(count, counts[2], usual, _MORE_OUTSIDE) for count, usual in sides)


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """``missing`` is a share of the training rows. Of a category's values, ``unseen`` should lie outside ``labels``.

    A number has a band for its ``values``, and one for the logarithms of their ``sizes``, which leaves out zeros.
    """

    missing: float
    labels: pl.Series | None = None
    unseen: float = 0.0
    values: Band | None = None
    sizes: Band | None = None

    @classmethod
    def of(cls, column: pl.Series, kind: Kind | None, setting: Setting) -> ColumnProfile:
        missing = column.null_count() / len(column)
        if kind == "number" and column.count() >= _FEWEST_NUMBERS:
            numbers = column.drop_nulls().to_numpy()
            values = (
                Band.of(numbers, *np.quantile(numbers, [_TAIL, 1 - _TAIL]))
                if setting.watches_ranges
                else None
            )
            if len(sizes := _log_sizes(numbers)) < _FEWEST_NUMBERS:
                return cls(missing, values=values)
            reach = math.log(setting.drift_factor)
            return cls(
                missing, values=values, sizes=Band.of(sizes, sizes.mean() - reach, sizes.mean() + reach)
            )
        if kind != "category" or missing == 1:
            return cls(missing)
        counts = column.drop_nulls().alias("label").value_counts()
        # Labels seen once are left out, as the model leaves them out, and so are the rarest of very many.
        least = 1 + (counts["count"].sort(descending=True)[MAX_LABELS] if len(counts) > MAX_LABELS else 1)
        # Leave one out: a row's label would be known to the others if it stayed on the list without that row.
        known = counts.filter(pl.col("count") > least)["count"].sum()
        labels = counts.filter(pl.col("count") >= least)["label"].sort()
        return cls(missing, labels, 1 - float(known) / column.count())

    def get_state(self) -> list[Any]:
        labels = None if self.labels is None else self.labels.to_frame()
        return [
            self.missing,
            labels,
            self.unseen,
            *(band and astuple(band) for band in (self.values, self.sizes)),
        ]

    @classmethod
    def from_state(cls, state: list[Any]) -> ColumnProfile:
        missing, labels, unseen, *bands = state
        values, sizes = (None if band is None else Band.from_state(band) for band in bands)
        if not (0 <= missing <= 1 and 0 <= unseen <= 1):
            raise ValueError("a share lies outside 0 to 1")
        return cls(
            missing, None if labels is None else labels.to_series().cast(pl.String), unseen, values, sizes
        )


Profile = Mapping[str, ColumnProfile]


def profile_of(
    frame: pl.DataFrame,
    kinds: Mapping[str, Kind],
    setting: Setting,
    placing: Collection[str | None] = (),
) -> Profile:
    """New rows are meant to have other values of the ``placing`` columns: the time, the group and keys."""
    return {
        name: ColumnProfile.of(
            frame.get_column(name), None if name in placing and kind == "number" else kind, setting
        )
        for name, kind in kinds.items()
    }


class Drift:
    """Counts over all batches of a file, so that one sorted by a column is judged as a whole."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self._rows = profile, 0
        self._missing: Counter[str] = Counter()
        self._unseen: dict[str, float] = dict.fromkeys(profile, 0.0)
        self._examples: dict[str, str] = {}
        self._twins: dict[str, tuple[str, str]] = {}
        self._values, self._sizes = ({name: np.zeros(3) for name in profile} for _ in range(2))
        self._size_sums: dict[str, float] = dict.fromkeys(profile, 0.0)

    def add(self, frame: pl.DataFrame) -> None:
        self._rows += frame.height
        for name, trained in self._profile.items():
            column = frame.get_column(name)
            self._missing[name] += column.null_count()
            if trained.values:
                self._values[name] += trained.values.counts(column.drop_nulls().to_numpy())
            if trained.sizes:
                sizes = _log_sizes(column.drop_nulls().to_numpy())
                self._sizes[name] += trained.sizes.counts(sizes)
                self._size_sums[name] += sizes.sum()
            if trained.labels is None or not (present := column.count()):
                continue
            sample = column.drop_nulls()
            if present > _SAMPLE_ROWS:
                sample = sample.sample(_SAMPLE_ROWS, with_replacement=True, seed=0)
            if len(unseen := sample.filter(~sample.is_in(trained.labels.implode()))):
                self._unseen[name] += len(unseen) / len(sample) * present
                self._examples.setdefault(name, unseen[0])
                if name not in self._twins and (twins := _twins(unseen, trained.labels)):
                    self._twins[name] = twins

    def notices(self) -> Iterator[Notice]:
        for name, trained in self._profile.items():
            missing, present = self._missing[name], self._rows - self._missing[name]
            if _far_above(missing, self._rows, trained.missing, _MORE_MISSING if present else 0):
                yield Notice(
                    "drift",
                    name,
                    f"Column {name!r} is empty in {missing / self._rows:.0%} of the new rows, and was in "
                    f"{trained.missing:.0%} of the training rows. Check where it comes from.",
                )
            elif _far_above(self._unseen[name], present, trained.unseen, _MORE_UNSEEN):
                yield Notice(
                    "drift",
                    name,
                    f"Column {name!r} has unseen categories, such as {self._examples[name][:40]!r}: "
                    f"{self._unseen[name] / present:.0%} of its values were absent or rare in the training rows, "
                    f"where about {trained.unseen:.0%} is usual. Check their spelling, or fit again on newer rows.",
                )
            elif twins := self._twins.get(name):
                yield Notice(
                    "spelling",
                    name,
                    f"Column {name!r} has {twins[0][:40]!r} where the training rows had {twins[1][:40]!r}. "
                    "They count as different, so spell them alike.",
                )
            elif message := self._other_scale(name, trained.sizes) or self._other_range(name, trained.values):
                yield Notice(
                    "drift", name, f"Column {name!r} {message} Check its unit, or refit on newer rows."
                )

    def _other_scale(self, name: str, band: Band | None) -> str | None:
        if band is None or not band.is_left(self._sizes[name]):
            return None
        now, before = self._size_sums[name] / self._sizes[name][2], (band.low + band.high) / 2
        return (
            f"has another scale: its typical size is {_figure(np.exp(now))} in the new rows, and was "
            f"{_figure(np.exp(before))} in the training rows."
        )

    def _other_range(self, name: str, band: Band | None) -> str | None:
        if band is None or not band.is_left(counts := self._values[name]):
            return None
        return (
            f"has another range: {counts[:2].sum() / counts[2]:.0%} of its values lie outside {_figure(band.low)} "
            f"to {_figure(band.high)}, and {band.below + band.above:.0%} did in the training rows."
        )


def _log_sizes(numbers: np.ndarray) -> np.ndarray:
    return np.log(np.abs(numbers[numbers != 0]))


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"


def _far_above(count: float, rows: int, usual: float, margin: float) -> bool:
    """Whether a share exceeds the usual one by the margin, and by more than chance (Chernoff's bound)."""
    if rows < MIN_ROWS or (share := min(1.0, count / rows)) <= usual + margin:
        return False
    usual = min(usual + _RAREST, 1.0)
    if share <= usual:
        return False
    divergence = sum(p * math.log(p / q) for p, q in ((share, usual), (1 - share, 1 - usual)) if p)
    return rows * divergence > _SURPRISE


def _twins(unseen: pl.Series, labels: pl.Series) -> tuple[str, str] | None:
    """An unseen label, and the known one that it spells otherwise."""
    known = {folded(one): one for one in labels}
    new = unseen.unique(maintain_order=True).head(MAX_LABELS)
    return next(((one, known[key]) for one in new if (key := folded(one)) in known), None)
