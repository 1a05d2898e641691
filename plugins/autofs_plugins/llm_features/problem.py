"""What a model is told of the other rows that formulas may read: tables, the table's own past, and series."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import polars as pl

from autofs.plugin import Context, Related

_MOST_TABLES, _MOST_COLUMNS = 40, 60
_DAY = 86_400
# A value that fewer rows have may be a person's.
_FEWEST_ALIKE = 10


def describe_sources(context: Context, values: int) -> dict[str, Any]:
    """It is the same for every fold. With ``values``, each category has so many of its commonest."""
    facts = {
        "time_column": context.time,
        "tables": [*_tables(context, values)][:_MOST_TABLES],
        "own_past": _own_past(context),
        "forecast": _forecast(context),
    }
    if context.gap and context.time:
        is_dated = context.kinds.get(context.time) == "datetime"
        facts["target_known_after"] = f"{context.gap / _DAY:g} days" if is_dated else f"{context.gap:g} units"
    return {key: value for key, value in facts.items() if value}


def commonest(column: pl.Series, count: int) -> dict[str, list[str]]:
    if not count or column.dtype != pl.String:
        return {}
    counts = column.alias("value").drop_nulls().value_counts().sort("count", "value", descending=True)
    found = counts.filter(pl.col("count") >= _FEWEST_ALIKE)["value"][:count].str.head(60).sort()
    return {"common_values": found.to_list()} if len(found) else {}


def _own_past(context: Context) -> str | None:
    if not (past := context.past):
        return None
    rate = f" The target is a text there, so a class's rate is mean({past}.TARGET = 'CLASS')."
    return (
        f"The table {past} has this table's own earlier rows, with their targets.{rate * bool(context.classes)} "
        f"mean({past}.A, by B, last 5) reads only those that share the column B with the row."
    )


def _tables(context: Context, values: int) -> Iterator[dict[str, Any]]:
    for name, table in context.graph.items():
        above = f"{table.to}." if table.to else ""
        facts = {
            "name": name,
            "description": "The earlier rows' targets."
            if table.is_labels
            else context.descriptions.get(name),
            "joins": " and ".join(f"{name}.{own} = {above}{key}" for key, own in table.keys.items()),
            "rows_for_each_row": "many" if table.many else "one",
            "time": table.time or ("that of the table that it joins" if table.timed else None),
            "columns": [*_columns(context, name, table, values)][:_MOST_COLUMNS],
        }
        if table.is_readable:
            yield {key: value for key, value in facts.items() if value}


def _columns(context: Context, name: str, table: Related, values: int) -> Iterator[dict[str, Any]]:
    for column, kind in table.kinds.items():
        told = context.descriptions.get(f"{name}.{column}") or context.descriptions.get(
            f"{table.table}.{column}"
        )
        is_shown = kind == "category" and column in table.frame.columns
        shown = commonest(table.frame.get_column(column), values) if is_shown else {}
        yield {"name": column, "kind": kind} | ({"description": told} if told else {}) | shown


def _forecast(context: Context) -> dict[str, Any] | None:
    if (forecast := context.forecast) is None:
        return None
    return {
        "series_columns": [*forecast.series],
        "horizon_in_steps": forecast.horizon,
        "step_in_days": forecast.step_seconds and forecast.step_seconds / _DAY,
        "seasons_in_steps": [*forecast.periods],
        "known_only_for_the_past": [*dict.fromkeys([context.target, *forecast.observed])],
        "same_within_a_series": [*forecast.static],
    }
