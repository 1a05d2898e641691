"""The benchmark as separate jobs, each of which keeps its result on disk."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.judging import judge_fit
from benchmarks.switchtab import cost, quality, tables

RESULTS = Path("runs/switchtab")
PICTURE = Path("docs/images/switchtab-tsne.png")
# These use both cores or are timed against each other, so nothing runs beside them.
ALONE = ("judged", "speed")


@dataclass(frozen=True)
class Job:
    name: str
    measure: Callable[..., dict[str, float]]
    arguments: tuple[Any, ...]

    @property
    def path(self) -> Path:
        return RESULTS / f"{self.name}.json"

    def run(self, until: float) -> None:
        if time.time() < until:
            self.path.write_text(json.dumps(self.measure(*self.arguments)))


def judged(shared: Path, table: str) -> dict[str, Any]:
    result = judge_fit(table, ["--use", "switchtab", "--budget", "120"], shared=shared)
    return {"gain": result.gain, "seconds": result.seconds, "verdict": result.summary["verdict"]}


def jobs(shared: Path) -> dict[str, list[Job]]:
    return {
        "judged": [Job(f"judged-{name}", judged, (shared, name)) for name in tables.JUDGED],
        "plug-in": [
            Job(f"plug-in-{name}-{seed}", quality.plug_in, (shared, name, seed))
            for name in tables.PLUG_IN
            for seed in tables.SEEDS
        ],
        "own": [
            Job(f"own-{name}-{encoder}-{switching}", quality.own_score, (shared, name, encoder, switching))
            for name in tables.PUBLISHED
            for encoder, switching in tables.NETWORKS
        ],
        "shuffled": [Job(f"shuffled-{name}", quality.shuffled, (shared, name)) for name in tables.SHUFFLED],
        "picture": [Job("picture", quality.picture, (shared, PICTURE))],
        "speed": [Job(f"speed-{name}", cost.speed, (name == "head",)) for name in tables.TIMED],
        "memory": [Job(f"memory-{rows}", cost.memory, (rows,)) for rows in tables.MEMORY_ROWS],
    }
