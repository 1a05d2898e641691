"""``features.parquet``: every input row's features in order, with the target."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from autofs.fitting.columns import Columns
from autofs.fitting.fold_context import FoldContext
from autofs.pipeline.fitted_pipeline import FittedPipeline

_CELLS_AT_ONCE = 20_000_000


def cross_fitted_table(fold: FoldContext, columns: Columns) -> bytes:
    """From a refit whose two sides hold every row."""
    data, table = fold.problem.data, columns.train
    if len(fold.test_rows):
        order = np.argsort(np.concatenate([fold.train_rows, fold.test_rows]))
        table = pl.concat([table, columns.test])[order]
    if data.target is not None and data.y is not None:
        table = table.hstack([data.target.decode(data.y[: data.first_validation])])
    buffer = io.BytesIO()
    table[: data.given_rows].write_parquet(buffer, compression_level=1)
    return buffer.getvalue()


def streamed_table(fold: FoldContext, parts: FittedPipeline) -> bytes | Path:
    """For a panel that was refitted on a sample: computed in batches, into a file if the driver can read one."""
    from pyarrow.parquet import ParquetWriter

    problem = fold.problem
    folder = problem.context.scratch if problem.is_local else None
    out = Path(tempfile.mkdtemp(dir=folder), "features.parquet") if folder else io.BytesIO()
    batches = (batch.to_arrow() for batch in _batches(fold, parts))
    first = next(batches)
    texts = [field.name for field in first.schema if "string" in str(field.type)]
    with ParquetWriter(out, first.schema, compression="lz4", use_dictionary=texts) as writer:
        writer.write_table(first)
        for batch in batches:
            writer.write_table(batch)
    return out if isinstance(out, Path) else out.getvalue()


def _batches(fold: FoldContext, parts: FittedPipeline) -> Iterator[pl.DataFrame]:
    data, size = fold.problem.data, _CELLS_AT_ONCE // max(len(parts.outputs), 20)
    assert data.target is not None and data.y is not None
    frame, y = data.table.frame[: data.given_rows], data.y[: data.given_rows]
    for start in range(0, len(y), size):
        features = parts.computed(frame.slice(start, size), None, fold.related)
        yield features.hstack([data.target.decode(y[start : start + size])])
