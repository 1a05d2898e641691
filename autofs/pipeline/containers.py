"""Handing results back in the kind of container that the rows came in."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl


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
    plain_list = isinstance(rows, list | tuple) and not (rows and isinstance(rows[0], dict))
    return result.to_numpy() if isinstance(rows, np.ndarray) or plain_list else result
