"""A database's foreign keys: those that it declares, or else those that its tables suggest."""

from __future__ import annotations

import logging
from contextlib import closing

import polars as pl

from autofs.errors import UserError
from autofs.problem.event_times import SAMPLE
from autofs.problem.proposed_keys import Sample, proposed_keys
from autofs.table.io.databases import DatabaseTable, Key, read_keys, table_names

# The rows of each table that keys are proposed from.
_PROPOSING_ROWS = 500_000

log = logging.getLogger("autofs")


def keys_of(address: str, root: str = "", labels: pl.DataFrame | None = None) -> list[Key]:
    """``labels`` are the rows of the table ``root``, or of a file. Those of a file or a view declare no keys."""
    keys = read_keys(address)
    is_declared = any(key.parent for key in keys)
    keys += [] if labels is None else _keys_by_name(keys, root, {*labels.columns})
    has_root = labels is None or any(key.parent and root in (key.table, key.parent) for key in keys)
    if is_declared and has_root:
        return keys
    samples = (
        (name, readable_sample(address, name, _PROPOSING_ROWS))
        for name in table_names(address)
        if name != root
    )
    tables = {name: Sample(rows, rows.height < _PROPOSING_ROWS) for name, rows in samples if rows is not None}
    tables |= {} if labels is None else {root: Sample(labels, True)}
    proposed = proposed_keys(tables, [root] if is_declared else [*tables], keys, root)
    known = {(key.table, key.columns) for key in keys if key.parent}
    return [*keys, *(key for key in proposed if (key.table, key.columns) not in known)]


def readable_sample(address: str, table: str, rows: int = SAMPLE) -> pl.DataFrame | None:
    """A table's first rows. One that cannot be read is named in a warning."""
    try:
        with closing(DatabaseTable(address, table).batches(rows)) as batches:
            return next(batches)
    except UserError as error:
        log.warning(f"The table {table!r} is left out. {error}")
        return None


def _keys_by_name(keys: list[Key], root: str, columns: set[str]) -> list[Key]:
    """Labels with no foreign key are matched with the primary keys whose names they have."""
    if any(key.parent and key.table == root for key in keys):
        return []
    primary = [key for key in keys if not key.parent and key.table != root and key.columns != ("id",)]
    names = [key.columns for key in primary]
    found = (key for key in primary if names.count(key.columns) == 1 and {*key.columns} <= columns)
    return [Key(root, key.columns, key.table, key.columns) for key in found]
