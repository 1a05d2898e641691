"""Named expressions with their fitted lookups: all that is needed to compute them on new rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import polars as pl

from autofs.plugin.expressions.evaluation import Row, compile_row, evaluate
from autofs.plugin.expressions.lookups import Lookup, keys_of, lookups_in
from autofs.plugin.expressions.printing import formula
from autofs.plugin.expressions.tree import Call, Column, Expression, columns_of
from autofs.terms import Kind


@dataclass(frozen=True, eq=False)
class Formulas:
    features: Mapping[str, Expression]
    lookups: Mapping[Call, Lookup]

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(name for node in self.features.values() for name in columns_of(node)))

    def renamed(self, names: Mapping[str, str]) -> Formulas:
        """Only the features in ``names``, under their new names."""
        features = {new: self.features[old] for old, new in names.items()}
        used = [part for node in features.values() for part in lookups_in(node)]
        return Formulas(features, {part: self.lookups[part] for part in used})

    def transform(self, frame: pl.DataFrame) -> pl.DataFrame:
        @cache
        def leaf(node: Column | Call) -> pl.Series:
            if isinstance(node, Column):
                return frame.get_column(node.name)
            keys = evaluate(list(keys_of(node)), leaf)
            return self.lookups[node].find(pl.DataFrame({f"key{i}": key for i, key in enumerate(keys)}))

        return pl.DataFrame(
            dict(zip(self.features, evaluate(list(self.features.values()), leaf), strict=True))
        )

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
        from autofs.plugin.expressions.parsing import parse

        lookups: dict[Any, Lookup] = {
            parse(entry["formula"], kinds): Lookup(entry["keys"], entry["values"], float(entry["default"]))
            for entry in state["lookups"]
        }
        features = {name: parse(text, kinds) for name, text in state["features"]}
        # Renaming to the same names finds a lookup that the state lacks now, and not at the first row.
        return cls(features, lookups).renamed({name: name for name in features})
