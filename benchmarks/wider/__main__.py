"""python -m benchmarks.wider [formulas] [text] [development] [untouched] [fresh] [--release DIR] [--tools A,B]"""

from __future__ import annotations

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median
from typing import Any

import pandas as pd

from benchmarks.judging import judge_fit, raw_loss, yardstick
from benchmarks.parts import print_parts
from benchmarks.suite.runs import peers
from benchmarks.wider import tables

_TOOLS = {
    "formulas": ["formulas"],
    "text": ["everything", "formulas", "skrub", "release"],
    "development": ["everything", "release"],
    "fresh": ["everything"],
    "untouched": ["everything", "formulas", "skrub", "release"],
}


def rows_of(part: str, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    tools = [tool for tool in options.tools or _TOOLS[part] if tool != "release" or options.release]
    found = []
    for name, (data, others) in _tables(part, options.shared).items():
        if name in (options.tasks or [name]):
            found.append({tool: round(100 * _gain(tool, name, data, options), 1) for tool in tools} | others)
            yield {"table": name, **found[-1]}
    for summary in (median, fmean):
        yield {"table": summary.__name__.lstrip("f")} | {
            key: round(summary([row[key] for row in found]), 1) for key in found[0]
        }


def _tables(part: str, shared: Path) -> dict[str, tuple[Path | None, dict[str, float]]]:
    """Each table's folder, and the figures that others have on it."""
    if part == "formulas":
        figures = {
            name: [float(row[tool]) for tool in ("autogluon_tabprep", "openfe") if row[tool]]
            for name, row in peers(shared).items()
        }
        return {name: (None, {"the better peer": max(some)}) for name, some in figures.items() if some}
    if part == "text":
        names = [entry["name"] for entry in json.loads((shared / "data/text/catalog.json").read_text())]
        return {name: (shared / "data/text", {}) for name in names} | {tables.SURVEY: (tables.folder(), {})}
    return {name: (tables.folder(), {}) for name in getattr(tables, part.upper())}


def _gain(tool: str, name: str, data: Path | None, options: argparse.Namespace) -> float:
    if tool == "skrub":
        return _skrub_gain(name, data, options.shared)
    flags = ["--budget", str(options.budget), *["--set", "search.exportable=true"] * (tool == "formulas")]
    keep = options.keep and options.keep.resolve() / f"{name}-{tool}"
    checkout = options.release.resolve() if tool == "release" else None
    return judge_fit(name, flags, 0, options.shared, keep, checkout, data).gain


def _skrub_gain(name: str, data: Path | None, shared: Path) -> float:
    judge = yardstick("judge", shared)
    split = judge.load(name, 0, data or judge.DATA)
    with tempfile.TemporaryDirectory() as folder:
        files = {side: Path(folder, f"{side}.parquet") for side in ("train", "test")}
        for side, file in files.items():
            getattr(split, side).to_parquet(file)
        tables.in_peer_environment("vectorize", folder)
        return 1 - judge.loss(split, *map(pd.read_parquet, files.values())) / raw_loss(name, 0, shared, data)


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("--release", type=Path, help="A checkout of another release to compare with.")
parser.add_argument("--tools", type=lambda text: text.split(","))
print_parts(parser, list(_TOOLS), rows_of, budget=60)
