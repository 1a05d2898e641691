"""How a table was read, column by column."""

from typing import Any

from autofs.table.kinds.schema import Table


def describe(table: Table) -> list[dict[str, Any]]:
    """Each column's name, kind and count of missing cells, with the range of numbers and times."""
    described = []
    for column, series in zip(table.schema.columns, table.frame.get_columns(), strict=True):
        entry: dict[str, Any] = {"name": column.name, "kind": column.kind, "missing": series.null_count()}
        if column.kind in ("number", "datetime"):
            ends: dict[str, Any] = {"min": series.min(), "max": series.max()}
            as_iso = column.kind == "datetime" and series.count()
            entry |= {key: end.isoformat() if as_iso else end for key, end in ends.items()}
        described.append(entry)
    return described
