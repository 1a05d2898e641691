"""Drift warnings on rows like the training ones, and on rows with one column in another unit."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd

import autofs
from autofs.pipeline.drift import Drift
from autofs.table.frames import to_frame
from benchmarks.judging import yardstick

TABLES = ("california", "adult", "king_county", "give_me_credit", "bank")
_SIZES, _SAMPLES = (20, 100, 500, 2000), 20


def measured(name: str, shared: Path) -> dict[str, Any]:
    split = yardstick("judge", shared).load(name, 0)
    fs = autofs.AutoFS(trials=1, task=split.task, jobs=0, settings={"data.split": "random"}).fit(
        split.train, split.y_train
    )
    parts = fs._pipeline._parts

    def named(rows: pd.DataFrame) -> set[str | None]:
        parts.features(to_frame(rows), lambda _: None, drift := Drift(parts.profile))
        return {notice.column for notice in drift.notices()}

    fresh = [split.test.sample(size, random_state=seed) for size in _SIZES for seed in range(_SAMPLES)]
    numbers = [column for column, kind in parts.schema.kinds.items() if kind == "number"]
    rows = split.test.sample(500, random_state=0)
    missed = [one for one in numbers if named(rows.assign(**{one: rows[one] * 1000.0})) != {one}]
    return {
        "table": name,
        "fresh samples with a warning": f"{sum(bool(named(sample)) for sample in fresh)} of {len(fresh)}",
        "columns named when times 1,000": f"{len(numbers) - len(missed)} of {len(numbers)}",
        "missed": ", ".join(missed),
    }
