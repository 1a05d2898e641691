"""The HTML report of a run."""

import json
from html import escape
from pathlib import Path

from autofs.files import replacing


def write_report(folder: Path) -> Path:
    """Write ``report.html`` from the files in a run's folder."""
    summary = json.loads((folder / "summary.json").read_bytes())
    with replacing(folder / "report.html") as (draft,):
        draft.write_text(
            f"<!doctype html><meta charset=utf-8><p>{escape(summary['sentence'])}", encoding="utf-8"
        )
    return folder / "report.html"
