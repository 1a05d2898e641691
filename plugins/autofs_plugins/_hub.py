"""Pretrained models from the Hugging Face Hub."""

from __future__ import annotations

from pathlib import Path


def revision_of(model: str, revision: str | None) -> str | None:
    """The commit that a model was loaded from. A folder has none."""
    from transformers.utils import cached_file

    # The Hub's files are kept in a folder that is named for their commit.
    files = Path(str(cached_file(model, "config.json", revision=revision))).parent
    return None if Path(model).is_dir() else files.name
