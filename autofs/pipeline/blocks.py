"""A fitted representation's columns, as a pipeline keeps them: formulas, or a plugin's estimator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from autofs.features.formulas import Formulas
from autofs.language.checking import NO_TABLES, Tables, type_of
from autofs.language.evaluation import RelatedValues
from autofs.language.functions import role_of
from autofs.language.lookups import Lookup, keys_of
from autofs.language.printing import formula
from autofs.language.tree import Call, Expression
from autofs.own_code import NO_CODE, OwnCode
from autofs.pipeline.fitted import Fitted
from autofs.terms import Kind

_KEY_DTYPES = {"number": pl.Float64(), "text": pl.String(), "time": pl.Datetime("us")}


NO_FORMULAS = Formulas({}, {})


@dataclass(frozen=True, eq=False)
class Opaque:
    """Columns that only their plugin can compute. ``features`` gives each one's position in its output.

    It is given the values of the formulas that it ``reads`` as further columns, each named by its text.
    """

    fitted: Fitted
    features: Mapping[str, int]
    reads: Formulas = NO_FORMULAS

    @property
    def inputs(self) -> list[str]:
        return list(self.fitted.encoder.kinds)

    def renamed(self, names: Mapping[str, str]) -> Opaque:
        return replace(self, features={new: self.features[old] for old, new in names.items()})

    def transform(
        self, frame: pl.DataFrame, y: np.ndarray | None = None, related: RelatedValues | None = None
    ) -> pl.DataFrame:
        x = self.fitted.encoder.encode(frame)
        if self.reads.features:
            x = x.hstack(self.reads.transform(frame, related))
        if self.fitted.spec.needs_time:
            output = self.fitted.estimator.transform(x, np.full(frame.height, np.nan) if y is None else y)
        else:
            output = self.fitted.estimator.transform(x)
        columns = output_columns(output, frame.height)
        return pl.DataFrame({name: columns[position] for name, position in self.features.items()})


Block = Formulas | Opaque


def compute(
    block: Block, frame: pl.DataFrame, y: np.ndarray | None, related: RelatedValues | None = None
) -> pl.DataFrame:
    return (
        block.transform(frame, y, related) if isinstance(block, Opaque) else block.transform(frame, related)
    )


def formulas_in(block: Block) -> list[Expression]:
    """Its features, or what its plugin reads."""
    return [*(block.reads if isinstance(block, Opaque) else block).features.values()]


def block_state(block: Block) -> dict[str, Any]:
    if isinstance(block, Opaque):
        return {
            "estimator": block.fitted.get_state(),
            "features": block.features,
            "reads": [*block.reads.features],
        }
    features = [[name, formula(node)] for name, node in block.features.items()]
    lookups = [
        {"formula": formula(node), "keys": found.keys, "values": found.values, "default": found.default}
        for node, found in block.lookups.items()
    ]
    return {"formulas": {"features": features, "lookups": lookups}}


def block_from_state(
    state: Mapping[str, Any], kinds: Mapping[str, Kind], tables: Tables = NO_TABLES, own: OwnCode = NO_CODE
) -> Block:
    if "formulas" in state:
        return _formulas_from_state(state["formulas"], kinds, tables)
    features = {name: int(at) for name, at in state["features"].items()}
    return Opaque(
        Fitted.from_state(state["estimator"], own), features, read_formulas(state["reads"], kinds, tables)
    )


def read_formulas(texts: Sequence[str], kinds: Mapping[str, Kind], tables: Tables) -> Formulas:
    """Those that a plugin reads."""
    state = {"features": [[text, text] for text in texts], "lookups": []}
    return _formulas_from_state(state, kinds, tables) if texts else NO_FORMULAS


def _formulas_from_state(state: Mapping[str, Any], kinds: Mapping[str, Kind], tables: Tables) -> Formulas:
    from autofs.language.parsing import parse_any_length

    lookups = {}
    for entry in state["lookups"]:
        node = parse_any_length(entry["formula"], kinds, tables)
        if not (isinstance(node, Call) and role_of(node) == "lookup"):
            raise ValueError(f"{entry['formula']} is no lookup")
        lookups[node] = lookup = Lookup(entry["keys"], entry["values"], float(entry["default"]))
        dtypes = [
            (f"key{i}", _KEY_DTYPES[type_of(key, kinds, tables)]) for i, key in enumerate(keys_of(node))
        ]
        if (
            list(lookup.keys.schema.items()) != dtypes
            or (lookup.values.shape, lookup.values.dtype) != ((lookup.keys.height,), float)
            or lookup.keys.is_duplicated().any()
        ):
            raise ValueError(f"the table of {formula(node)} does not fit its keys")
    features = {name: parse_any_length(text, kinds, tables) for name, text in state["features"]}
    # Renaming to the same names finds a lookup that the state lacks now, and not at the first row.
    return Formulas(features, lookups).renamed({name: name for name in features})


def kinds_of(block: Block, kinds: Mapping[str, Kind], tables: Tables) -> dict[str, Kind | None]:
    """The kind of each of a block's columns, where it can be told before they are computed."""
    if isinstance(block, Opaque):
        block.fitted.encoder.check(kinds)
        return dict.fromkeys(block.features)
    return {
        name: "category" if type_of(node, kinds, tables) == "text" else "number"
        for name, node in block.features.items()
    }


def output_columns(output: Any, rows: int) -> list[pl.Series]:
    """A transformer's output as columns of finite numbers or of text."""
    if hasattr(output, "iloc"):
        output = pl.from_pandas(output.rename(columns=str) if output.ndim == 2 else output.to_frame())
    if isinstance(output, pl.DataFrame):
        columns = output.get_columns()
    else:
        matrix = np.asarray(output.toarray() if hasattr(output, "toarray") else output, dtype=float)
        columns = [pl.Series(column) for column in (matrix[:, None] if matrix.ndim == 1 else matrix).T]
    if columns and len(columns[0]) != rows:
        raise ValueError(f"it returned {len(columns[0])} rows for {rows}")
    return [_typed(column) for column in columns]


def _typed(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    column = (column.to_physical() if column.dtype.is_temporal() else column).cast(pl.Float64)
    finite = column.is_finite().fill_null(True)
    return column if finite.all() else column.set(~finite, None)
