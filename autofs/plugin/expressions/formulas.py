"""Named expressions with their fitted lookups: all that is needed to compute them on new rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from autofs.errors import UserError
from autofs.plugin.expressions.checking import TOO_DEEP, type_of
from autofs.plugin.expressions.evaluation import Row, compile_row, evaluate
from autofs.plugin.expressions.lookups import STATISTICS, Lookup, by_table, keys_of, lookups_in
from autofs.plugin.expressions.printing import formula
from autofs.plugin.expressions.tree import MAX_DEPTH, Call, Column, Expression, columns_of, depth_of
from autofs.terms import Kind

_DTYPES = {"number": pl.Float64(), "text": pl.String(), "time": pl.Datetime("us")}


@dataclass(frozen=True, eq=False)
class Formulas:
    features: Mapping[str, Expression]
    lookups: Mapping[Call, Lookup]

    def __post_init__(self) -> None:
        # A deeper one could be saved, but never loaded.
        if any(depth_of(node) > MAX_DEPTH for node in self.features.values()):
            raise UserError(TOO_DEEP)

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(name for node in self.features.values() for name in columns_of(node)))

    def renamed(self, names: Mapping[str, str]) -> Formulas:
        """Only the features in ``names``, under their new names."""
        features = {new: self.features[old] for old, new in names.items()}
        used = [part for node in features.values() for part in lookups_in(node)]
        return Formulas(features, {part: self.lookups[part] for part in used})

    def transform(self, frame: pl.DataFrame) -> pl.DataFrame:
        found: dict[Call, pl.Series] = {}

        def leaf(node: Column | Call) -> pl.Series:
            return frame.get_column(node.name) if isinstance(node, Column) else found[node]

        for group in self.tables:
            first, lookup = next(iter(group.items()))
            positions = lookup.positions(evaluate(list(keys_of(first)), leaf))
            found.update({node: one.at(positions) for node, one in group.items()})
        return pl.DataFrame(
            dict(zip(self.features, evaluate(list(self.features.values()), leaf), strict=True))
        )

    @cached_property
    def tables(self) -> list[dict[Call, Lookup]]:
        return by_table(self.lookups)

    def transform_row(self, row: Row) -> dict[str, Any]:
        return {name: compute(row) for name, compute in self._compiled}

    @cached_property
    def _compiled(self) -> list[tuple[str, Callable[[Row], Any]]]:
        return [(name, compile_row(node, self.lookups)) for name, node in self.features.items()]

    def get_state(self) -> dict[str, Any]:
        return {
            "features": [[name, formula(node)] for name, node in self.features.items()],
            "lookups": [
                {
                    "formula": formula(node),
                    "keys": found.keys,
                    "values": found.values,
                    "default": found.default,
                }
                for node, found in self.lookups.items()
            ],
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any], kinds: Mapping[str, Kind]) -> Formulas:
        from autofs.plugin.expressions.parsing import parse_any_length

        lookups = {}
        for entry in state["lookups"]:
            node = parse_any_length(entry["formula"], kinds)
            if not (isinstance(node, Call) and node.op in STATISTICS):
                raise ValueError(f"{entry['formula']} is no lookup")
            lookups[node] = Lookup(entry["keys"], entry["values"], float(entry["default"]))
            _check_fit(node, lookups[node], kinds)
        features = {name: parse_any_length(text, kinds) for name, text in state["features"]}
        # Renaming to the same names finds a lookup that the state lacks now, and not at the first row.
        return cls(features, lookups).renamed({name: name for name in features})


def _check_fit(node: Call, lookup: Lookup, kinds: Mapping[str, Kind]) -> None:
    dtypes = [(f"key{i}", _DTYPES[type_of(key, kinds)]) for i, key in enumerate(keys_of(node))]
    if (
        list(lookup.keys.schema.items()) != dtypes
        or (lookup.values.shape, lookup.values.dtype) != ((lookup.keys.height,), float)
        or lookup.keys.is_duplicated().any()
    ):
        raise ValueError(f"the table of {formula(node)} does not fit its keys")
