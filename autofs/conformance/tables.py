"""Small made-up tables, each with a signal planted where one sort of plugin would look for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from autofs.plugin import Spec
from autofs.terms import Kind, Role, Task

ROWS = 900
TARGET, TIME, KEY = "y", "when", "shop"
_SHOPS = 150
_WORDS = ("late", "broken", "fine", "quick", "cheap", "small", "kind", "noisy", "clean", "lost", "new", "wet")
_AWKWARD = {
    "a": "price ($)",
    "b": 'größe "net"',
    "c": "[c]",
    "d": "d.1",
    "colour": "a:b {x}",
    "note": "select",
}


@dataclass(frozen=True, eq=False)
class TestTable:
    """``signal`` makes the target, except in the ``canaries``, whose targets nothing can predict."""

    frame: pl.DataFrame
    signal: np.ndarray
    canaries: np.ndarray
    timed: bool = False
    related: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    horizon: int | None = None

    def with_target(self, task: Task) -> pl.DataFrame:
        if task == "clustering":
            return self.frame
        random, y = np.random.default_rng(1), self.signal / self.signal.std()
        y = y + random.normal(0, 0.1, len(y))
        y[self.canaries] = random.choice(y, self.canaries.sum())
        if task != "regression":
            labels = ["no", "yes"] if task == "binary" else ["low", "mid", "top"]
            y = np.array(labels)[y.argsort().argsort() * len(labels) // len(y)]
        return self.frame.hstack([pl.Series(TARGET, y)])

    @property
    def kinds(self) -> dict[str, Kind]:
        """Stated, since a few rows say too little of a column's kind."""
        by_type: dict[Any, Kind] = {pl.Float64: "number", pl.Boolean: "boolean", pl.Datetime: "datetime"}
        return {
            name: by_type.get(dtype.base_type(), "text" if name in ("note", _AWKWARD["note"]) else "category")
            for name, dtype in self.frame.schema.items()
        }

    def messy(self) -> TestTable:
        """With gaps, awkward names, a copy of a column, a huge one, and one that is nearly empty."""
        random, rows = np.random.default_rng(2), self.frame.height
        columns = [
            column.clone().scatter(np.flatnonzero(random.random(rows) < 0.08), None) for column in self.frame
        ]
        first = self.frame["a"]
        columns += [
            first.alias("A"),
            pl.Series("huge", 1e15 * random.normal(size=rows)),
            pl.Series("sparse", [float(i) if i < 3 else None for i in range(rows)]),
        ]
        return replace(self, frame=pl.DataFrame(columns).rename(_AWKWARD))

    def tiny(self) -> TestTable:
        return replace(self, frame=self.frame[:40], signal=self.signal[:40], canaries=self.canaries[:40])


def strange_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """New rows such as training never had: one empty, one all zeros, and one of extreme and unseen values."""

    def values(column: pl.Series) -> list[Any]:
        if column.dtype == pl.Datetime:
            return [None, datetime(1901, 1, 1), datetime(2200, 2, 28, 23, 59)]
        by_type: dict[Any, list[Any]] = {pl.Float64: [0.0, -1e12], pl.Boolean: [False, True]}
        return [None, *by_type.get(column.dtype, ["?", "未知 <b>'value'"])]

    return pl.DataFrame([pl.Series(column.name, values(column), column.dtype) for column in rows])


def tables_for(spec: Spec, role: Role) -> Iterator[TestTable]:
    """The tables to try in turn, until a representation makes some columns."""
    plain = _plain()
    if spec.needs_horizon:
        yield _panel(plain)
        return
    if spec.needs_related:
        yield _related(plain)
    elif spec.needs_time:
        yield _history(plain)
    elif role == "representation":
        yield from (plant(plain) for kind, plant in _PLANTERS if kind in spec.kinds)
    yield replace(plain, timed=spec.needs_time, related=_related(plain).related if spec.needs_related else {})


def _plain() -> TestTable:
    random = np.random.default_rng(0)
    # Two rows share each time, which is where a look back is apt to see too much.
    hours = np.repeat(random.integers(1, 12, ROWS // 2).cumsum(), 2)
    frame = pl.DataFrame(
        {
            **{name: random.uniform(1, 9, ROWS) for name in "abcd"},
            "flag": random.random(ROWS) < 0.5,
            "colour": random.choice(["red", "green", "blue", "grey"], ROWS),
            KEY: [f"s{number}" for number in random.integers(_SHOPS, size=ROWS)],
            "ticket": [f"t{number}" for number in random.permutation(ROWS) // 2],
            "note": [" ".join(random.choice(_WORDS, random.integers(3, 8))) for _ in range(ROWS)],
            TIME: np.datetime64("2024-01-01", "us") + hours * np.timedelta64(1, "h"),
        }
    )
    signal = (
        frame["a"] - frame["b"] / 2 + 3 * (frame["colour"] == "red").cast(int) + 2 * frame["flag"].cast(int)
    )
    return TestTable(frame, signal.to_numpy(), random.random(ROWS) < 0.25)


def _by_shop(frame: pl.DataFrame) -> np.ndarray:
    return np.random.default_rng(3).normal(size=_SHOPS)[frame[KEY].str.slice(1).cast(int).to_numpy()]


def _ratio(table: TestTable) -> TestTable:
    return replace(table, signal=np.sin(3 * (table.frame["a"] / table.frame["b"]).to_numpy()))


def _shops(table: TestTable) -> TestTable:
    return replace(table, signal=_by_shop(table.frame))


def _counts(table: TestTable) -> TestTable:
    return replace(table, signal=table.frame.select(pl.len().over(KEY)).to_numpy()[:, 0].astype(float))


def _hours(table: TestTable) -> TestTable:
    return replace(table, signal=(table.frame[TIME].dt.hour() // 12).to_numpy().astype(float))


def _words(table: TestTable) -> TestTable:
    return replace(table, signal=table.frame["note"].str.contains(_WORDS[0]).to_numpy().astype(float))


def _places(table: TestTable) -> TestTable:
    north, east = np.random.default_rng(4).uniform(0, 1, (2, ROWS))
    frame = table.frame.with_columns(latitude=north, longitude=east)
    return replace(table, frame=frame, signal=np.sin(15 * (north + east)))


def _family(table: TestTable) -> TestTable:
    bills = np.random.default_rng(5).normal(size=(8, ROWS))
    frame = table.frame.with_columns(**{f"bill_{month}": bill for month, bill in enumerate(bills, 1)})
    return replace(table, frame=frame, signal=np.sin(bills.sum(axis=0)))


def _history(table: TestTable) -> TestTable:
    walk = np.repeat(np.random.default_rng(6).normal(size=ROWS // 2).cumsum(), 2)
    return replace(table, signal=np.sin(walk / 3), timed=True)


def _panel(table: TestTable) -> TestTable:
    day, shop = np.divmod(np.arange(ROWS), 3)
    times = np.datetime64("2024-01-01", "us") + day * np.timedelta64(1, "D")
    frame = table.frame.with_columns(
        pl.Series(KEY, [f"s{number}" for number in shop]), pl.Series(TIME, times)
    )
    return replace(table, frame=frame, signal=shop + np.sin(day / 9) + (day % 7 > 4), timed=True, horizon=2)


def _related(table: TestTable) -> TestTable:
    signal = _by_shop(table.frame)
    facts = table.frame.select(KEY, area=signal).unique(maintain_order=True)
    visits = table.frame.select(
        KEY, pl.col(TIME).reverse(), spent=pl.col("c") + signal, item=pl.col(KEY) + " " + pl.col("colour")
    )
    return replace(table, signal=signal, timed=True, related={"shops": facts, "visits": visits})


_PLANTERS: tuple[tuple[Kind, Callable[[TestTable], TestTable]], ...] = (
    ("number", _ratio),
    ("text", _words),
    ("category", _shops),
    ("datetime", _hours),
    ("number", _places),
    ("number", _family),
    ("category", _counts),
)
