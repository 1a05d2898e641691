"""A fitted lookup: a statistic of the training rows for each value of some keys."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from autofs.language.functions import FUNCTIONS, calls_in, role_of
from autofs.language.tree import Call, Expression

# Up to this many rows, a dict answers sooner than a join starts.
_FEW_ROWS = 2000


def keys_of(node: Call) -> tuple[Expression, ...]:
    return node.args[len(FUNCTIONS[node.op].parameters) - 1 :]


def lookups_in(node: Expression) -> list[Call]:
    return list(calls_in([node], "lookup"))


def is_target_statistic(node: Expression) -> bool:
    return isinstance(node, Call) and role_of(node) == "lookup" and FUNCTIONS[node.op].compute is None


def uses_target(node: Expression) -> bool:
    return any(map(is_target_statistic, lookups_in(node)))


@dataclass(frozen=True, eq=False)
class Lookup:
    """A fitted statistic: a value for each row of ``keys``, and ``default`` for keys that were never seen.

    The key columns are named ``key0``, ``key1`` and so on. A missing key is a key like any other.
    """

    keys: pl.DataFrame
    values: np.ndarray
    default: float

    def find_one(self, key: tuple[Any, ...]) -> float | None:
        value = float(self._with_default[self._position.get(key, -1)])
        return value if math.isfinite(value) else None

    def positions(self, keys: list[pl.Series]) -> np.ndarray:
        """Where each row's keys stand in the table, with -1 for those never seen."""
        if len(keys[0]) <= _FEW_ROWS:
            position = self._position.get
            return np.array(
                [position(key, -1) for key in zip(*(one.to_list() for one in keys), strict=True)], int
            )
        rows = pl.DataFrame(dict(zip(self.keys.columns, keys, strict=True)))
        table = self.keys.with_row_index("at")
        joined = rows.join(table, on=self.keys.columns, how="left", nulls_equal=True, maintain_order="left")
        return joined["at"].cast(pl.Int64).fill_null(-1).to_numpy()

    def at(self, positions: np.ndarray) -> pl.Series:
        return pl.Series(self._with_default[positions])

    @cached_property
    def _with_default(self) -> np.ndarray:
        return np.append(self.values, self.default)

    @cached_property
    def _position(self) -> dict[tuple[Any, ...], int]:
        return {key: position for position, key in enumerate(self.keys.iter_rows())}


def by_table(lookups: Mapping[Call, Lookup]) -> list[dict[Call, Lookup]]:
    """Lookups grouped by their keys, so that one join serves each group."""
    groups: dict[tuple[Expression, ...], list[dict[Call, Lookup]]] = {}
    for node, lookup in lookups.items():
        alike = groups.setdefault(keys_of(node), [])
        for group in alike:
            if next(iter(group.values())).keys.equals(lookup.keys):
                group[node] = lookup
                break
        else:
            alike.append({node: lookup})
    return [group for alike in groups.values() for group in alike]
