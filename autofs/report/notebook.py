"""The short form of a run that a notebook shows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from autofs.report import outcome
from autofs.report.rendering import render


def notebook_summary(summary: Mapping[str, Any]) -> str:
    """An HTML fragment with the verdict, the warnings and the most important features."""
    return render(
        "notebook.html",
        summary=summary,
        headline=outcome.headline(summary),
        explanation=outcome.explanation(summary),
        untested=outcome.untested_by_reason(summary),
        features=outcome.read_features(summary["features"]),
    )
