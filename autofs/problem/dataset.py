"""A recipe's table once it is read: its typed columns, its target, its setting and its sources."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from autofs.problem.settings import Setting
from autofs.scoring.splits import Splitter
from autofs.sources.related.graph import Join
from autofs.sources.sources import Sources
from autofs.table.kinds.schema import Table
from autofs.table.kinds.target import Target
from autofs.terms import Kind, Notice, Task


@dataclass(frozen=True)
class FoundSplit:
    """A split that the rows showed a need for, with a quick model's error under a random one and under it."""

    by: Literal["time", "group", "order"]
    column: str | None
    at_random: float
    strict: float


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every input row, in order. ``rows`` are those fit to train on, and ``unlabelled`` lack only a target.

    ``features`` are the raw columns that reach the model. ``table`` also holds identifiers, and a time or
    group column that the recipe drops. In a forecast it has each row's origin too. The user's
    validation rows come last, from ``first_validation`` on, and ``validation`` are those fit to be tested.
    ``time`` and ``group`` split the rows, whether they were named or found. ``set_aside`` has the other dropped
    columns, typed. The ``placing`` columns only place a row, and reach only a raw model that has no others. Only a
    database's table never ``has_order``. After the ``given_rows`` come any that a forecast's table lacked.
    """

    table: Table
    features: Mapping[str, Kind]
    dropped: tuple[str, ...]
    columns: tuple[str, ...]
    task: Task
    target: Target | None
    y: np.ndarray | None
    weights: np.ndarray | None
    rows: np.ndarray
    unlabelled: np.ndarray
    splitter: Splitter
    setting: Setting
    sources: Sources
    notices: tuple[Notice, ...]
    weight: str | None = None
    joins: Sequence[Join] = ()
    validation: np.ndarray = field(default_factory=lambda: np.arange(0))
    first_validation: int | None = None
    zones: Mapping[str, str] = field(default_factory=dict)
    time: str | None = None
    group: str | None = None
    found_split: FoundSplit | None = None
    set_aside: pl.DataFrame = field(default_factory=pl.DataFrame)
    placing: tuple[str, ...] = ()
    has_order: bool = True
    given_rows: int | None = None

    @property
    def labelled(self) -> np.ndarray:
        return np.concatenate([self.rows, self.validation])

    @property
    def times(self) -> pl.Series | None:
        """Each row's time, as dates or numbers."""
        frame = self.table.frame if self.time in self.table.frame.columns else self.set_aside
        if self.time is None or self.time not in frame.columns:
            return None
        return (
            times if (times := frame.get_column(self.time)).dtype == pl.Datetime else times.cast(pl.Float64)
        )

    @property
    def learned_from(self) -> dict[str, Kind]:
        """The ``features``. Those that only the raw model reads count as constant."""
        return {name: "constant" if name in self.placing else kind for name, kind in self.features.items()}
