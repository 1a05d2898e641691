"""Fitting the quantiles to the verdict's held-out errors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from autofs.fitting.fold_context import FoldContext
from autofs.fitting.jobs import JobResult
from autofs.pipeline.quantiles import Quantiles, sizes_of


def calibrated(result: JobResult, fold: FoldContext, prediction: np.ndarray) -> JobResult:
    """With the quantiles, if the recipe asks for any. A forecast's examples get the outermost as their band."""
    problem = fold.problem
    if not problem.quantiles:
        return result
    y, sizes = fold.labels(fold.test_rows), sizes_of(prediction, fold.test, fold.sources)
    lowest = 0.0 if min(y.min(), fold.labels(fold.train_rows).min()) >= 0 else None
    quantiles = Quantiles.fit(problem.quantiles, y, prediction, sizes, lowest)
    if result.naive is None:
        return replace(result, quantiles=quantiles)
    values, section = quantiles.around(prediction, sizes), result.naive.section
    examples = [
        one | {"low": values[rows, 0].tolist(), "high": values[rows, -1].tolist()}
        for one, rows in zip(section["examples"], result.naive.example_rows, strict=True)
    ]
    naive = replace(
        result.naive, section={**section, "examples": examples, "quantiles": [*problem.quantiles]}
    )
    return replace(result, quantiles=quantiles, naive=naive)
