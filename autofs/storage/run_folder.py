"""The files of a run's folder, and the version of their format."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from autofs.errors import UserError
from autofs.storage.migrations import upgraded_identity, upgraded_summary

FORMAT = 3

IDENTITY = "run.json"
JOURNAL = "journal.log"
RECIPE = "recipe.yaml"
PIPELINE = "pipeline.autofs"
# The rows of the user's tables that a pipeline reads are in a file of this ending beside it.
ROWS_ENDING = ".rows"
ROWS = PIPELINE + ROWS_ENDING
FEATURES = "features.parquet"
FEATURE_LIST = "features.yaml"
LEADERBOARD = "leaderboard.csv"
SUMMARY = "summary.json"
REPORT = "report.html"
LABELS = "labels.parquet"
BACKTEST = "backtest.csv"
ERRORS = "errors.log"


def read_identity(folder: Path) -> dict[str, Any] | None:
    """What ``run.json`` holds, if the folder has one. A folder of a newer format is refused."""
    if not (path := folder / IDENTITY).is_file():
        return None
    try:
        saved = json.loads(path.read_bytes())
        newer = saved["format"] > FORMAT
        whole = newer or (isinstance(saved["recipe"], dict) and isinstance(saved["sizes"], dict))
        saved = saved if newer else upgraded_identity(saved)
    except (ValueError, KeyError, TypeError):
        whole = False
    if not whole:
        raise UserError(f"{path} is damaged. Get a fresh copy, or fit again with another --out.")
    if newer:
        raise UserError(
            f"{folder} has format {saved['format']}, from a newer autofs; this one reads up to {FORMAT}. "
            "Upgrade autofs."
        )
    return saved


def read_summary(content: bytes) -> dict[str, Any]:
    return upgraded_summary(json.loads(content))
