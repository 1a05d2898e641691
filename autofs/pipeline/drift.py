"""What the training rows looked like, and warnings about new rows that look very different."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from autofs.terms import Kind, Notice

MAX_LABELS = 5000
# Fewer rows say nothing about where they come from.
MIN_ROWS = 10
_SAMPLE_ROWS = 20_000
_MORE_MISSING, _MORE_UNSEEN = 0.5, 0.25
# A share counts only if chance would give it less than once in a million times.
_SURPRISE = math.log(1e6)
# The training rows are a sample too, so nothing is taken to be rarer than this.
_RAREST = 0.02


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """``missing`` is a share of the training rows. Of a category's values, ``unseen`` should lie outside ``labels``."""

    missing: float
    labels: pl.Series | None = None
    unseen: float = 0.0

    @classmethod
    def of(cls, column: pl.Series, kind: Kind) -> ColumnProfile:
        missing = column.null_count() / len(column)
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
        return [self.missing, None if self.labels is None else self.labels.to_frame(), self.unseen]

    @classmethod
    def from_state(cls, state: list[Any]) -> ColumnProfile:
        missing, labels, unseen = state
        if not (0 <= missing <= 1 and 0 <= unseen <= 1):
            raise ValueError("a share lies outside 0 to 1")
        return cls(missing, None if labels is None else labels.to_series().cast(pl.String), unseen)


Profile = Mapping[str, ColumnProfile]


def profile_of(frame: pl.DataFrame, kinds: Mapping[str, Kind]) -> Profile:
    return {name: ColumnProfile.of(frame.get_column(name), kind) for name, kind in kinds.items()}


class Drift:
    """Counts over all batches of a file, so that one sorted by a column is judged as a whole."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self._rows = profile, 0
        self._missing: Counter[str] = Counter()
        self._unseen: dict[str, float] = dict.fromkeys(profile, 0.0)
        self._examples: dict[str, str] = {}

    def add(self, frame: pl.DataFrame) -> None:
        self._rows += frame.height
        for name, trained in self._profile.items():
            column = frame.get_column(name)
            self._missing[name] += column.null_count()
            if trained.labels is None or not (present := column.count()):
                continue
            sample = column.drop_nulls()
            if present > _SAMPLE_ROWS:
                sample = sample.sample(_SAMPLE_ROWS, with_replacement=True, seed=0)
            if len(unseen := sample.filter(~sample.is_in(trained.labels.implode()))):
                self._unseen[name] += len(unseen) / len(sample) * present
                self._examples.setdefault(name, unseen[0])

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


def _far_above(count: float, rows: int, usual: float, margin: float) -> bool:
    """Whether a share exceeds the usual one by the margin, and by more than chance (Chernoff's bound)."""
    if rows < MIN_ROWS or (share := min(1.0, count / rows)) <= usual + margin:
        return False
    usual = min(usual + _RAREST, 1.0)
    if share <= usual:
        return False
    divergence = sum(p * math.log(p / q) for p, q in ((share, usual), (1 - share, 1 - usual)) if p)
    return rows * divergence > _SURPRISE
