"""Measuring one table under the judge, once."""

from __future__ import annotations

import csv
import json
import shutil
from pathlib import Path
from typing import Any

from benchmarks.judging import judge_fit

CURVE_TABLES = ("california", "amazon_access", "metro_traffic", "titanic", "phoneme")
BUDGET = 30
_SMALL = 5000


def peers(shared: Path) -> dict[str, dict[str, str]]:
    lines = (shared / "yardstick/peers.csv").read_text().splitlines()
    return {row["table"]: row for row in csv.DictReader(line for line in lines if not line.startswith("#"))}


def catalogue(shared: Path) -> dict[str, dict[str, Any]]:
    entries = json.loads((shared / "data/catalog.json").read_text())
    return {entry["name"]: entry for entry in entries if entry["file"].startswith("tables/")}


def suite_tables(shared: Path) -> list[str]:
    return list(peers(shared))


def unseen_tables(shared: Path) -> list[str]:
    return [name for name in catalogue(shared) if name not in peers(shared)]


class Results:
    def __init__(self, path: Path, shared: Path) -> None:
        self.path, self.shared = path, shared
        self.rows = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def is_small(self, table: str) -> bool:
        return catalogue(self.shared)[table]["rows"] < _SMALL

    def find(self, **wanted: Any) -> list[dict[str, Any]]:
        return [row for row in self.rows if all(row.get(key) == value for key, value in wanted.items())]

    def add(self, row: dict[str, Any]) -> None:
        self.rows.append(row)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as file:
            file.write(json.dumps(row) + "\n")
        print(json.dumps(row), flush=True)

    def measure(
        self,
        table: str,
        seed: int = 0,
        budget: int = BUDGET,
        sampler: str = "tpe",
        tool: str = "autofs",
        checkout: Path | None = None,
    ) -> None:
        case = {"tool": tool, "table": table, "seed": seed, "budget": budget, "sampler": sampler}
        if self.find(**case):
            return
        folder = self.path.resolve().parent / self.path.stem / f"{tool}-{table}-{seed}-{budget}-{sampler}"
        shutil.rmtree(folder, ignore_errors=True)
        flags = ["--budget", str(budget), "--set", f"search.sampler={sampler}"]
        judged = judge_fit(table, flags, seed, self.shared, keep=folder, checkout=checkout)
        summary = judged.summary
        self.add(
            {
                **case,
                "gain": round(100 * judged.gain, 2),
                "interval": [round(100 * bound, 2) for bound in summary["holdout"]["interval"]],
                "verdict": summary["verdict"],
                "seconds": round(judged.seconds, 1),
                "peak_gb": round(judged.peak_gb, 2),
                "new_columns": sum(feature["plugin"] != "raw" for feature in summary["features"]),
                "own_gain": round(100 * summary["holdout"]["gain"], 2),
                "listed_gains": round(100 * sum(one["gain"] or 0 for one in summary["features"]), 2),
                "gains_on_sample": round(100 * (summary.get("gain_on_sample") or 0), 2),
                "trials": summary["trials"],
                "pipeline": summary["pipeline"],
                "unfinished": bool(summary.get("unfinished")),
                "in_plugins": round(
                    summary["worker_seconds"]["plugins"] / summary["worker_seconds"]["all"], 3
                ),
            }
        )
