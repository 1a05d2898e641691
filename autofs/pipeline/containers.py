"""The kinds of container that rows come in, and handing results back in the same kind."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl


def is_row(rows: Any) -> bool:
    """Whether this is one dict of values, and not a dict of columns or any other table."""
    return (
        isinstance(rows, Mapping)
        and not hasattr(rows, "toarray")
        and not (
            rows
            and all(
                isinstance(one, list | tuple | range) or getattr(one, "shape", ()) for one in rows.values()
            )
        )
    )


def is_positional(rows: Any) -> bool:
    """Whether a table's columns have no names."""
    if isinstance(rows, list | tuple):
        return bool(rows) and not isinstance(rows[0], Mapping)
    return rows.dtype.names is None if isinstance(rows, np.ndarray) else hasattr(rows, "toarray")


def like(result: pl.DataFrame | pl.Series, rows: Any) -> Any:
    """pandas with its index for pandas, NumPy for arrays and lists of lists, and polars for the rest."""
    if hasattr(rows, "iloc"):
        converted = result.to_pandas()
        converted.index = rows.index
        if isinstance(result, pl.DataFrame):
            names = {str(name): name for name in rows.columns}
            converted.columns = [names.get(name, name) for name in result.columns]
            # scikit-learn refuses a frame whose names are of mixed types.
            if len({isinstance(name, str) for name in converted.columns}) > 1:
                converted.columns = result.columns
        return converted
    return result.to_numpy() if isinstance(rows, np.ndarray) or is_positional(rows) else result
