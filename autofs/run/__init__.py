"""One run, from a recipe to its folder: the driver, the final fits and the summary."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from autofs.run.result import Result


def run(recipe: str | os.PathLike[str], out: str | os.PathLike[str] | None = None) -> Result:
    """Run a recipe file, as ``autofs run`` does. ``out`` is ``runs/<the recipe's name>`` unless given."""
    started, path = time.monotonic(), Path(recipe)
    from autofs.recipe.loading import load_recipe
    from autofs.run.driver import default_folder
    from autofs.run.searching import run_in_folder
    from autofs.run.watcher import Watcher

    result = run_in_folder(load_recipe(path), Path(out or default_folder(path)), Watcher(started=started))
    if result.summary["ended"] == "interrupted":
        raise KeyboardInterrupt(f"The best pipeline so far is saved in {result.folder}.")
    return result
