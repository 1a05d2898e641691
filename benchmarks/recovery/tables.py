"""The rows, events and labels of a made-up target."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from benchmarks.assembling import assemble_sourced
from benchmarks.recovery.targets import Target

IDLE = [f"x{number}" for number in range(8)]
_TESTED, _DAY, _ROWS_A_CUSTOMER = 5000, 86_400, 4
_CURVES = {
    "": lambda z: z,
    "square": np.square,
    "wave": lambda z: np.sin(2 * z),
    "step": np.tanh,
    "size": np.abs,
}


@dataclass(frozen=True)
class Case:
    """The last rows are for the test. ``data`` has the recipe's fields, and ``terms`` the true terms' values."""

    rows: pl.DataFrame
    y: np.ndarray
    terms: pl.DataFrame
    data: dict[str, Any]
    trained: int


def make_case(target: Target, count: int, seed: int) -> Case:
    random, total = np.random.default_rng(seed), count + _TESTED
    columns: dict[str, Any] = {name: random.normal(size=total) for name in (*"abcd", *IDLE[:4])}
    columns |= {name: random.uniform(1, 6, total) for name in (*"pqrs", *IDLE[4:])}
    columns |= {name: random.lognormal(0, 0.5, total) for name in "uv"}
    columns |= {"shop": random.choice([*"ABCDEFGH"], total)}
    names = random.permutation([*columns])[: 99 if not target.is_relational else 3].tolist()
    read = [name for name in "abcdpqrsuv" if any(name in text.split() for text in target.formulas)]
    rows, data = pl.DataFrame({name: columns[name] for name in dict.fromkeys([*names, *read])}), {}
    if target.is_relational:
        rows, data = _with_events(rows, random)
    terms = assemble_sourced(rows, target.formulas, **data).features(rows, lambda _: None)
    parts = (
        _standard(_CURVES[term.rpartition(": ")[0]](_standard(values.fill_null(strategy="mean").to_numpy())))
        for term, values in zip(target.terms, terms, strict=True)
    )
    y = sum(parts) + random.normal(0, target.noise, total)
    return Case(rows, (y > np.median(y)).astype(int) if target.is_binary else y, terms, data, count)


def _with_events(rows: pl.DataFrame, random: np.random.Generator) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Each customer has rates and habits of their own. The rows are in the second of two years, in order."""
    customers, start = rows.height // _ROWS_A_CUSTOMER, np.datetime64("2023-01-01", "s")

    def events(mean: float, **habits: Any) -> dict[str, Any]:
        who = np.repeat(np.arange(customers), random.poisson(random.gamma(4, mean / 4, customers)))
        at = (start + random.integers(0, 730 * _DAY, len(who))).astype("M8[us]")
        values = {name: random.gamma(6, size / 6, customers)[who] for name, size in habits.items()}
        noisy = {name: (one * random.gamma(3, 1 / 3, len(who))).round(2) for name, one in values.items()}
        kind = random.choice(["web", "phone", "shop"], len(who))
        frame = pl.DataFrame({"customer": who, "at": at, "kind": kind, **noisy})
        return {"path": frame, "keys": ["customer"], "time": "at"}

    times = (start + np.sort(random.integers(365 * _DAY, 730 * _DAY, rows.height))).astype("M8[us]")
    rows = rows.with_columns(customer=random.integers(0, customers, rows.height), at=times)
    return rows, {"time": "at", "related": {"orders": events(36, amount=40), "visits": events(60, minutes=8)}}


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()
