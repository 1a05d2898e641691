"""Where an old file is upgraded. It is brought to today's form as it is loaded, and is left as it is on disk.

No other code knows that older formats exist. Each step takes plain data of one format and gives that of the next.
"""

from __future__ import annotations

from typing import Any

from autofs.errors import UserError
from autofs.storage.migrations import pipelines
from autofs.storage.migrations.feature_lists import with_former_defaults, with_windows_as_formulas
from autofs.storage.migrations.runs import (
    lost_choices,
    resume_warnings,
    upgraded_estimator,
    upgraded_identity,
    upgraded_summary,
    upgraded_trial,
)

__all__ = [
    "FEATURE_LIST_VERSION",
    "lost_choices",
    "resume_warnings",
    "upgraded_estimator",
    "upgraded_feature_list",
    "upgraded_identity",
    "upgraded_pipeline",
    "upgraded_summary",
    "upgraded_trial",
    "with_former_defaults",
]

FEATURE_LIST_VERSION = 2
_PIPELINE_STEPS = (pipelines.from_1_to_2, pipelines.from_2_to_3)


def upgraded_pipeline(format: int, state: dict[str, Any]) -> dict[str, Any]:
    for step in _PIPELINE_STEPS[format - 1 :]:
        state = step(state)
    return state


def upgraded_feature_list(fields: dict[str, Any], source: str) -> dict[str, Any]:
    """One with no version is taken for the first."""
    version = fields.get("version", 1)
    if isinstance(version, int) and version > FEATURE_LIST_VERSION:
        raise UserError(f"{source} has version {version}, from a newer autofs. Upgrade autofs.")
    if version != 1:
        return fields
    try:
        return with_former_defaults(with_windows_as_formulas(fields)) | {"version": 2}
    except (AttributeError, LookupError, TypeError, ValueError):
        # It was edited, and reading it names the mistake.
        return fields | {"version": 2}
