"""What ``history`` and ``related`` share in making candidates."""

from __future__ import annotations

import polars as pl

from autofs.plugin import Context


def commonest(column: pl.Series, count: int) -> list[str]:
    counts = column.alias("level").drop_nulls().value_counts()
    return counts.sort("count", "level", descending=[True, False])["level"].head(count).to_list()


def added_aggregates(context: Context, value_type: str) -> list[str]:
    """The aggregates of the run's plugins that take just one value of this type."""
    return [
        name
        for name, function in context.functions.items()
        if function.role == "aggregate" and len(function.parameters) == 1
        if {value_type, "any"} & {*function.parameters[0].split("|")}
    ]
