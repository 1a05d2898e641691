"""The outside judge's gain from each saved pipeline, of which none should lose more than 3%."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from benchmarks.defaults.tables import catalogued
from benchmarks.judging import judge_fit


def losses(
    shared: Path, budget: float, seeds: int, names: Collection[str] | None
) -> Iterator[dict[str, Any]]:
    for entry in catalogued(shared):
        if entry.fields["file"].endswith(".parquet") and entry.name in (names or [entry.name]):
            for seed in range(seeds):
                flags = ["--budget", str(budget), "--seed", str(seed)]
                judged = judge_fit(entry.name, flags, seed, shared, data=entry.folder)
                outcome = {key: judged.summary[key] for key in ("verdict", "pipeline")}
                yield {"table": entry.name, "seed": seed, **outcome, "judge's gain": f"{judged.gain:+.1%}"}
