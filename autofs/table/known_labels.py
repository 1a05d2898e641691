"""The labels that a column's rule remembers, so that new rows may spell them otherwise."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from heapq import nlargest

import polars as pl

from autofs.table.cells import ascii_lower, spellings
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
    """The commonest labels that have letters and recur, but for those that the column itself spells in two ways."""
    counts = dict(column.alias("label").drop_nulls().value_counts().iter_rows())
    recurring = (label for label, count in counts.items() if count > 1 and label.lower() != label.upper())
    common = {
        label: spellings(label)
        for label in nlargest(MOST_KNOWN, recurring, key=lambda label: (counts[label], label))
    }
    claims = Counter(spelt for label in counts for spelt in common.get(label) or [ascii_lower(label)])
    return tuple(sorted(label for label in common if all(claims[spelt] == 1 for spelt in common[label])))
