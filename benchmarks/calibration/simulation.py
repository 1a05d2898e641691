"""Simulated tables, and a large fresh sample of each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

DESIGNS = ("rows", "groups", "snapshots")
_FRESH_ROWS, _GROUP_ROWS, _SNAPSHOTS, _TOWNS = 60_000, 10, 8, 30


@dataclass(frozen=True)
class Case:
    """``strength`` scales the part of the target that ``plugin`` can find. With 0, there is nothing to find."""

    design: str
    task: str
    rows: int
    plugin: str
    strength: float
    seed: int

    @property
    def settings(self) -> dict[str, Any]:
        """What a user would tell autofs of the rows."""
        return {
            "rows": {},
            "groups": {"data.group": "unit", "data.drop": ["unit"]},
            "snapshots": {"data.time": "month", "data.gap": 1},
        }[self.design]


def simulate(case: Case) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The table, and fresh rows: of new groups, or of the same customers in the next month that can be predicted."""
    random = np.random.default_rng(case.seed)
    weights, pairs = random.normal(size=4) / 3, random.normal(size=(_TOWNS, 12))
    size = {"rows": 1, "groups": _GROUP_ROWS, "snapshots": _SNAPSHOTS}[case.design]
    units = case.rows // size
    # A unit keeps one of its columns, and an effect on the target that no column shows.
    traits, hidden = random.normal(size=(2, units + _FRESH_ROWS))

    def draw(unit: np.ndarray, month: np.ndarray) -> pl.DataFrame:
        x = random.normal(size=(8, len(unit)))
        x[3], x[4:6] = traits[unit], np.exp(x[4:6] / 2)
        town, kind = random.integers(0, _TOWNS, len(unit)), random.integers(0, 12, len(unit))
        planted = {
            "arithmetic": 1.4 * np.sin(5 * np.log(x[4] / x[5])),
            "target_stats": pairs[town, kind],
            "linear_model": (x[0] - x[1] + x[2] + x[6] - x[7]) / 2,
        }[case.plugin]
        signal = weights @ x[:4] + case.strength * planted + hidden[unit] / 2
        if case.task == "binary":
            y = (random.logistic(size=len(unit)) < 1.5 * signal).astype(int)
        else:
            y = signal + random.standard_t(8, len(unit)) * 0.75
        columns = {f"x{i}": values for i, values in enumerate(x)}
        columns |= {
            "town": np.char.add("town ", town.astype(str)),
            "kind": np.char.add("kind ", kind.astype(str)),
        }
        places = {"groups": {"unit": unit}, "snapshots": {"unit": unit, "month": month}}.get(case.design, {})
        return pl.DataFrame({**columns, **places, "y": y})

    month, unit = np.divmod(np.arange(units * size), units)
    later = np.arange(_FRESH_ROWS) % units if case.design == "snapshots" else units + np.arange(_FRESH_ROWS)
    return draw(unit, month), draw(later, np.full(_FRESH_ROWS, _SNAPSHOTS + 1))
