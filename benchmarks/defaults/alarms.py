"""What the checks before a search make of each catalogued table, and how long they take."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from autofs import UserError
from autofs.problem.reading import dataset_of
from autofs.problem.setup import choose_sizes, make_problem
from autofs.recipe.loading import make_recipe
from benchmarks.defaults.tables import catalogued


def alarms(shared: Path, names: Collection[str] | None) -> Iterator[dict[str, Any]]:
    """The seconds are those of the split's and the leaks' checks. The first that needs LightGBM imports it too."""
    for entry in catalogued(shared):
        if names and entry.name not in names:
            continue
        recipe = make_recipe({"data": {"target": entry.target}, "search": {"budget": 60}})
        row = {
            "table": entry.name,
            "task": "",
            "split": "refused",
            "at random": "",
            "stricter": "",
            "seconds": "",
        }
        try:
            data = dataset_of(recipe, entry.read())
            started = time.monotonic()
            found = make_problem(recipe, data, choose_sizes(recipe, data)).data.found_split
        except UserError as error:
            yield row | {"stricter": str(error)[:200]}
            continue
        row |= {"task": data.task, "split": "random", "seconds": f"{time.monotonic() - started:.1f}"}
        if found:
            row |= {
                "split": f"{found.by} {found.column or ''}",
                "at random": f"{found.at_random:.3g}",
                "stricter": f"{found.strict:.3g}",
            }
        yield row
