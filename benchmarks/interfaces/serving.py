"""One row's time under this checkout and under another release, each with a pipeline of its own search."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.databases.tasks import load, write_recipe
from benchmarks.interfaces.inputs import forecast
from benchmarks.judging import AUTOFS, measure

# Each row has other keys than those before it.
_PROGRAM = """
import statistics, sys, time, autofs, polars
pipeline, times = autofs.load(sys.argv[1]), []
for row in polars.read_parquet(sys.argv[2]).to_dicts():
    started = time.perf_counter()
    pipeline.predict(row)
    times.append(time.perf_counter() - started)
open(sys.argv[3], "w").write(str(1000 * statistics.median(times)))
"""
_ROWS, _PANEL_ROWS = 100, 20_000


def _cases(folder: Path, shared: Path) -> Iterator[tuple[Path, Path, pl.DataFrame]]:
    """Each one's folder, recipe and new rows."""
    for name in ("f1_driver_dnf", "online_retail_churn"):
        (place := folder / name).mkdir()
        task = load(name, shared)
        fields = json.loads((recipe := write_recipe(task, place)).read_text())
        recipe.write_text(json.dumps(fields | {"representations": {"related": {}}, "search": {"trials": 2}}))
        yield place, recipe, pl.read_parquet(place / "test.parquet")
    (place := folder / "forecast").mkdir()
    given = forecast(place, _PANEL_ROWS)
    yield place, given.recipe, given.new


def serving(folder: Path, release: Path, shared: Path) -> Iterator[dict[str, Any]]:
    for place, recipe, rows in _cases(folder, shared):
        rows.head(_ROWS).write_parquet(place / "new.parquet")
        for name, checkout in (("theirs", release), ("ours", None)):
            measure([*AUTOFS, "run", recipe, "--out", place / name], checkout=checkout)
        theirs, ours = _milliseconds(place, "theirs", release), _milliseconds(place, "ours")
        same = _milliseconds(place, "theirs")
        yield {
            "pipeline": place.name,
            "the release, ms": round(theirs, 2),
            "ours, ms": round(ours, 2),
            "ratio": round(ours / theirs, 3),
            "ratio on the release's pipeline": round(same / theirs, 3),
        }


def _milliseconds(place: Path, run: str, checkout: Path | None = None) -> float:
    measure(
        [sys.executable, "-c", _PROGRAM, place / run, place / "new.parquet", place / "ms"], checkout=checkout
    )
    return float((place / "ms").read_text())
