"""A pipeline's features as a module that needs only polars and NumPy."""

from __future__ import annotations

import math
from collections.abc import Iterable

import polars as pl

from autofs.export.runtime import runtime_source
from autofs.export.scope import Export, comment, scope_of, wrapped
from autofs.features.formulas import Formulas
from autofs.language.evaluation import from_other_rows
from autofs.language.functions import added_in
from autofs.language.printing import formula
from autofs.language.tree import Call, Column, Expression
from autofs.pipeline.fitted_pipeline import FittedPipeline

_DTYPES = {pl.Float64: "pl.Float64", pl.String: "pl.String", pl.Datetime: "pl.Datetime('us')"}
_NEEDED = {
    "autofs.table.kinds.schema": ["Schema"],
    "autofs.table.frames": ["to_frame"],
    "autofs.pipeline.containers": ["like"],
    "autofs.language.tree": ["Call", "Column", "Constant"],
    "autofs.language.lookups": ["Lookup"],
    "autofs.features.formulas": ["Formulas"],
}
_TOP = '''"""The features of an autofs pipeline. Needs polars and NumPy.

Call ``transform(frame)``. The runtime comes first, and the columns, formulas and fitted lookups last.
"""

import logging

import numpy as np
import polars as pl


def transform(frame):
    """The features of new rows, in order: pandas for a pandas frame, and polars otherwise."""
    typed = SCHEMA.parse(to_frame(frame), lambda notice: logging.getLogger(__name__).warning(notice.message))
    columns = typed.to_dict()
    for block in BLOCKS:
        columns.update(block.transform(pl.DataFrame(columns)).to_dict())
    return like(pl.DataFrame([columns[name] for name in FEATURES]), frame)


'''


def to_python(parts: FittedPipeline) -> Export:
    scope = scope_of(parts, {}, _obstacle)
    rules = "".join(f"    {rule!r},\n" for rule in scope.schema.to_json())
    data = (
        f"\nFEATURES = [\n    {wrapped([repr(name) for name in scope.outputs], '    ')},\n]\n\n"
        f"SCHEMA = Schema.from_json([\n{rules}])\n\nBLOCKS = []\n" + "".join(map(_block, scope.blocks))
    )
    # Python would take "coding: x" in one of the first two lines for the file's encoding.
    heading = (
        comment("#", ["Not all features of the pipeline are here.", "", *scope.notes]) if scope.notes else ""
    )
    return Export(heading + _TOP + runtime_source(_NEEDED) + data, scope.notes)


def _obstacle(node: Expression) -> str | None:
    if from_other_rows([node]):
        return "it reads other rows, which only the SQL export does"
    return next(
        (f"{name} is a plugin's function, which only the SQL export has" for name in added_in([node])), None
    )


def _block(block: Formulas) -> str:
    lines = ["\nlookups = {}\n"]
    for group in block.tables:
        keys = "".join(f"    {key.name!r}: {_series(key)},\n" for key in next(iter(group.values())).keys)
        lines.append(f"keys = pl.DataFrame({{\n{keys}}})\n")
        for node, lookup in group.items():
            values, default = f"np.array({_list(lookup.values.tolist())})", _literal(lookup.default)
            lines += [
                comment("#", [formula(node)]),
                f"lookups[{_tree(node)}] = Lookup(keys, {values}, {default})\n",
            ]
    lines.append("BLOCKS.append(Formulas({\n")
    for name, tree in block.features.items():
        lines += [comment("    #", [formula(tree)]), f"    {name!r}: {_tree(tree)},\n"]
    return "".join([*lines, "}, lookups))\n"])


def _tree(node: Expression) -> str:
    if isinstance(node, Call):
        return f"Call({node.op!r}, ({', '.join(map(_tree, node.args))}{',' * (len(node.args) == 1)}))"
    return f"Column({node.name!r})" if isinstance(node, Column) else f"Constant({_literal(node.value)})"


def _series(column: pl.Series) -> str:
    return f"pl.Series({_list(column.to_physical())}, dtype={_DTYPES[column.dtype.base_type()]})"


def _list(values: Iterable[object]) -> str:
    return f"[\n        {wrapped([_literal(value) for value in values], ' ' * 8)}\n    ]"


def _literal(value: object) -> str:
    return "np.nan" if isinstance(value, float) and not math.isfinite(value) else repr(value)
