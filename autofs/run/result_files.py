"""The files that a search and a refit both end with."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from autofs.pipeline.files import with_quantiles
from autofs.problem.dataset import Dataset
from autofs.problem.problem import Problem
from autofs.recipe.schema import Recipe
from autofs.run.feature_file import feature_file_text
from autofs.run.final_fits import FinalResult
from autofs.run.folder import Folder
from autofs.run.summary import leaderboard
from autofs.run.watcher import Warnings
from autofs.search.trials import Trial
from autofs.storage.run_folder import (
    BACKTEST,
    FEATURE_LIST,
    FEATURES,
    LABELS,
    LEADERBOARD,
    PIPELINE,
    ROWS,
    SUMMARY,
)
from autofs.table.calendar.spelling import plainly
from autofs.table.io.spreadsheets import as_text_cells


def result_files(
    recipe: Recipe, problem: Problem, trials: Sequence[Trial], final: FinalResult, summary: Mapping[str, Any]
) -> dict[str, bytes | Path]:
    content, quantiles = final.refit.pipeline, final.scored.quantiles
    return {
        PIPELINE: with_quantiles(content, quantiles) if quantiles else content,
        **({ROWS: final.refit.rows} if final.refit.rows else {}),
        **({LABELS: _labels(problem.data)} if recipe.data.entity else {}),
        FEATURES: final.refit.table,
        FEATURE_LIST: feature_file_text(recipe, problem, final, summary["features"]).encode(),
        LEADERBOARD: as_text_cells(leaderboard(trials, final, problem.metric)).write_csv().encode(),
        SUMMARY: json.dumps(summary, indent=1, ensure_ascii=False).encode(),
    }


def _labels(data: Dataset) -> bytes:
    """A question's rows, in the order of the features'."""
    assert data.target and data.y is not None
    placing = (plainly(one) if one.name != data.time else one for one in data.table.frame)
    labels = pl.Series(data.y, nan_to_null=True)
    if data.target.classes:
        labels = data.target.decode(np.arange(len(data.target.classes))).gather(labels.cast(pl.Int64))
    pl.DataFrame([*placing, labels.alias(data.target.name)]).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def stored(files: Mapping[str, bytes | Path], folder: Folder | None, warnings: Warnings) -> dict[str, bytes]:
    """Write the files, if there is a folder, and give those that stay in memory."""
    if folder:
        warnings.add(folder.write_results(files))
        for name in {ROWS, BACKTEST} - files.keys():
            # They were those of the pipeline that a resumed run has replaced.
            (folder.path / name).unlink(missing_ok=True)
    return {
        name: content if isinstance(content, bytes) else content.read_bytes()
        for name, content in files.items()
        if isinstance(content, bytes) or not folder
    }
