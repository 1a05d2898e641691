"""Typed columns as numbers that distances make sense on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from autofs.plugin import Screen
from autofs_plugins.models.outcome import Outcome

_MOST_LEVELS = 12
_FAR = 5.0

# How one column is spread out: its name, and either the levels to one-hot or the numbers of its scaling.
Scaling = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a model of dense numbers trains on. The most important columns come first."""

    scalings: list[Scaling]
    x: np.ndarray
    outcome: Outcome

    @classmethod
    def of(cls, screen: Screen, most: int) -> Inputs | None:
        """None if there is nothing to train on, or no folds to cross-fit by."""
        outcome, names = (
            Outcome.of(screen),
            screen.columns("number", "boolean", "category", "datetime")[:most],
        )
        scalings = [scaling for name in names if (scaling := fit_scaling(screen.frame.get_column(name)))]
        return cls(scalings, scaled(screen.frame, scalings), outcome) if scalings and screen.cv else None

    @property
    def names(self) -> list[str]:
        return [scaling["name"] for scaling in self.scalings]


def tuning_split(screen: Screen, rows: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled ``rows``, cut into those to fit on and those to stop or tune on.

    With time or groups the cut is one of the core's folds. Otherwise, or if none cuts these rows, it is ``share``.
    """
    for train, test in reversed(screen.cv if screen.context.time or screen.context.group else []):
        fit, check = rows[np.isin(rows, train)], rows[np.isin(rows, test)]
        if len(fit) and len(check):
            return fit, check
    cut = max(1, int(share * len(rows)))
    return rows[min(cut, len(rows) - 1) :], rows[:cut]


def as_numbers(column: pl.Series) -> np.ndarray:
    """Floats with NaN for missing, and times as days."""
    values = column.to_physical().cast(pl.Float64).to_numpy()
    return np.clip(values / 86_400e6 if column.dtype == pl.Datetime else values, -1e100, 1e100)


def common_levels(column: pl.Series, least: int, most: int) -> list[str]:
    counts = (
        column.drop_nulls().alias("level").value_counts().sort("count", "level", descending=[True, False])
    )
    return counts.filter(pl.col("count") >= least)["level"].head(most).to_list()


def level_codes(column: pl.Series, levels: Sequence[str]) -> np.ndarray:
    """Each value's position among the levels, or -1."""
    return column.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def fit_scaling(column: pl.Series) -> Scaling | None:
    """None for a column that has nothing to tell. Long tails are drawn in by an inverse sinh."""
    if column.dtype == pl.String:
        levels = common_levels(column, max(5, len(column) // 100), _MOST_LEVELS)
        return {"name": column.name, "levels": levels} if levels else None
    values = as_numbers(column)
    values = values[~np.isnan(values)]
    if not len(values) or not np.ptp(values):
        return None
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    width = (high - low) / 2 or values.std()
    drawn = np.arcsinh((values - middle) / width)
    return {
        "name": column.name,
        "middle": middle,
        "width": width,
        "mean": drawn.mean(),
        "spread": drawn.std(),
    }


def scaled(frame: pl.DataFrame, scalings: Sequence[Scaling]) -> np.ndarray:
    parts = [np.empty((frame.height, 0))]
    for scaling in scalings:
        column = frame.get_column(scaling["name"])
        if "levels" in scaling:
            parts.append(level_codes(column, scaling["levels"])[:, None] == np.arange(len(scaling["levels"])))
        else:
            drawn = np.arcsinh((as_numbers(column) - scaling["middle"]) / scaling["width"])
            parts.append(
                np.nan_to_num((drawn - scaling["mean"]) / scaling["spread"]).clip(-_FAR, _FAR)[:, None]
            )
    return np.hstack(parts)


def widths(scalings: Sequence[Scaling]) -> list[int]:
    return [len(scaling["levels"]) if "levels" in scaling else 1 for scaling in scalings]
