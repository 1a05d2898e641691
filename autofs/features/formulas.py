"""Named expressions with their fitted lookups: all that is needed to compute them on new rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from autofs.errors import UserError
from autofs.language.evaluation import (
    RelatedValues,
    Row,
    compile_row,
    evaluate,
    from_other_rows,
    related_values,
)
from autofs.language.functions import FUNCTIONS, calls_in
from autofs.language.lookups import Lookup, by_table, keys_of, lookups_in
from autofs.language.marks import spelt_out
from autofs.language.tree import MAX_DEPTH, TOO_DEEP, Call, Column, Expression, columns_of, depth_of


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

    @cached_property
    def spelt_out(self) -> dict[str, Expression]:
        """The features as they are computed, with ``relative`` written out."""
        return dict(zip(self.features, spelt_out([*self.features.values()]), strict=True))

    def renamed(self, names: Mapping[str, str]) -> "Formulas":
        """Only the features in ``names``, under their new names."""
        features = {new: self.features[old] for old, new in names.items()}
        used = [part for node in features.values() for part in lookups_in(node)]
        return Formulas(features, {part: self.lookups[part] for part in used})

    def transform(self, frame: pl.DataFrame, related: RelatedValues | None = None) -> pl.DataFrame:
        found = related_values(self.leaves, frame, related)

        def leaf(node: Column | Call) -> pl.Series:
            return frame.get_column(node.name) if isinstance(node, Column) and not node.table else found[node]

        for group in self.tables:
            first, lookup = next(iter(group.items()))
            positions = lookup.positions(evaluate(list(keys_of(first)), leaf))
            found.update({node: one.at(positions) for node, one in group.items()})
        return pl.DataFrame(dict(zip(self.features, evaluate([*self.spelt_out.values()], leaf), strict=True)))

    @cached_property
    def leaves(self) -> list[Column | Call]:
        """What they read of other rows."""
        return from_other_rows([*self.features.values()])

    @cached_property
    def tables(self) -> list[dict[Call, Lookup]]:
        return by_table(self.lookups)

    @cached_property
    def has_row_form(self) -> bool:
        """Whether ``transform_row`` can compute them. A plugin's function may have no form for single values."""
        return all(FUNCTIONS[one.op].value for one in calls_in(self.spelt_out.values(), "row"))

    def transform_row(self, row: Row) -> dict[str, Any]:
        return {name: compute(row) for name, compute in self._compiled}

    @cached_property
    def _compiled(self) -> list[tuple[str, Callable[[Row], Any]]]:
        return [(name, compile_row(node, self.lookups)) for name, node in self.spelt_out.items()]
