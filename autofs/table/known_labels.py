"""The labels that a column's rule remembers, so that new rows may have them in another letter case."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from heapq import nlargest

import polars as pl

from autofs.table.entities import named_like_person, names_people
from autofs.table.kinds.clues import named_like_id
from autofs.table.kinds.schema import Schema, Table

# Exported SQL lists them all.
MOST_KNOWN = 1000


def with_known_labels(table: Table, keys: Collection[str | None]) -> Table:
    """The ``keys``, ids and people are left as they are: their case may matter, and no pipeline should list them."""
    rules = (
        replace(rule, known=_known(column))
        if rule.kind == "category" and rule.name not in keys and not _names_rows(column)
        else rule
        for rule, column in zip(table.schema.columns, table.frame.get_columns(), strict=True)
    )
    return replace(table, schema=Schema(tuple(rules)))


def _names_rows(column: pl.Series) -> bool:
    return named_like_id(column.name) or named_like_person(column.name) or names_people(column)


def _known(column: pl.Series) -> tuple[str, ...]:
    """The commonest labels that have letters and recur, but for those that the column itself has in two cases."""
    counts = dict(column.alias("label").drop_nulls().value_counts().iter_rows())
    # By way of lower case, ẞ and ß have the same upper case.
    upper = {label: label.lower().upper() for label in counts if label.lower() != label.upper()}
    twins = Counter(upper.values())
    clear = [label for label in upper if counts[label] > 1 and twins[upper[label]] == 1]
    return tuple(sorted(nlargest(MOST_KNOWN, clear, key=lambda label: (counts[label], label))))
