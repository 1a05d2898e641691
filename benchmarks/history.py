"""The same search with and without history features, split by time; and the recipe with related tables.

Run it as ``python -m benchmarks.history --shared ../shared``. Finished runs are kept and not redone.
"""

from __future__ import annotations

import argparse
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.judging import AUTOFS, SHARED, measure

TABLES = ("bike_hourly", "metro_traffic")
OTHERS = ("calendar", "target_stats", "groups", "arithmetic")
SETTINGS = ("--trials", "6", "--jobs", "0", "--set", "search.folds=2", "--set", "search.rows=15000")


def search(table: str, gap: str, plugins: tuple[str, ...], shared: Path, out: Path) -> dict[str, Any]:
    entry = next(e for e in json.loads((shared / "data/catalog.json").read_text()) if e["name"] == table)
    run = out / f"{table}-{gap}-{'with' if 'history' in plugins else 'without'}"
    if not (run / "summary.json").exists():
        flags = ["--target", entry["target"], "--time", entry["time_column"], "--set", f"data.gap={gap}"]
        flags += [part for name in entry["drop"] for part in ("--drop", name)]
        flags += [part for name in plugins for part in ("--use", name)]
        measure([*AUTOFS, "fit", shared / "data" / entry["file"], "--out", run, *flags, *SETTINGS])
    return json.loads((run / "summary.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--out", type=Path, default=Path("runs/history"))
    parser.add_argument("--gaps", nargs="+", default=["0d"])
    args = parser.parse_args()
    # Two runs share the cores, and idle threads that spin would slow both many times over.
    os.environ["OMP_WAIT_POLICY"] = "passive"
    print("| table | gap | raw columns | search without | search with history | less error |")
    print("| --- | --- | --- | --- | --- | --- |")
    with ThreadPoolExecutor(2) as pool:
        for table in TABLES:
            for gap in args.gaps:
                runs = [
                    pool.submit(search, table, gap, plugins, args.shared, args.out)
                    for plugins in (OTHERS, (*OTHERS, "history"))
                ]
                without, with_history = (run.result()["holdout"] for run in runs)
                print(
                    f"| {table} | {gap} | {without['raw']:.1f} | {without['best']:.1f} "
                    f"| {with_history['best']:.1f} | {1 - with_history['best'] / without['best']:.1%} |",
                    flush=True,
                )
    flights = args.out / "flights_related"
    measure([*AUTOFS, "run", "recipes/flights_related.yaml", "--out", flights])
    print("\nflights_related:", json.loads((flights / "summary.json").read_text())["sentence"])


if __name__ == "__main__":
    main()
