"""The functions of the language that read a statistic of the training rows which share a row's keys."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from autofs.plugin.expressions.operators import Parameter
from autofs.plugin.expressions.tree import Call, Expression, walk


@dataclass(frozen=True)
class Statistic:
    """``leading`` are the parameters before the keys, of which there is at least one."""

    leading: tuple[Parameter, ...]
    name: str
    uses_target: bool = False


STATISTICS: dict[str, Statistic] = {
    "count_by": Statistic((), "count_by_{keys}"),
    "mean_by": Statistic(("number",), "mean_{0}_by_{keys}"),
    "std_by": Statistic(("number",), "std_{0}_by_{keys}"),
    "distinct_by": Statistic(("any",), "distinct_{0}_by_{keys}"),
    "target_mean_by": Statistic((), "target_mean_by_{keys}", uses_target=True),
    "target_rate_by": Statistic(("text",), "rate_of_{0}_by_{keys}", uses_target=True),
}


def keys_of(node: Call) -> tuple[Expression, ...]:
    return node.args[len(STATISTICS[node.op].leading) :]


def lookups_in(node: Expression) -> list[Call]:
    return [part for part in walk(node) if isinstance(part, Call) and part.op in STATISTICS]


def uses_target(node: Expression) -> bool:
    return any(STATISTICS[part.op].uses_target for part in lookups_in(node))


@dataclass(frozen=True, eq=False)
class Lookup:
    """A fitted statistic: a value for each row of ``keys``, and ``default`` for keys that were never seen.

    The key columns are named ``key0``, ``key1`` and so on. A missing key is a key like any other.
    """

    keys: pl.DataFrame
    values: np.ndarray
    default: float

    def find(self, keys: pl.DataFrame) -> pl.Series:
        table = self.keys.with_columns(value=self.values)
        joined = keys.join(table, on=self.keys.columns, how="left", nulls_equal=True, maintain_order="left")
        return joined["value"].fill_null(self.default)

    def find_one(self, key: tuple[Any, ...]) -> float:
        return self._by_key.get(key, self.default)

    @cached_property
    def _by_key(self) -> dict[tuple[Any, ...], float]:
        return dict(zip(self.keys.iter_rows(), self.values.tolist(), strict=True))
