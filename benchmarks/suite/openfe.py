"""OpenFE on the same split, from its own environment, and our engine's rate beside its own."""

from __future__ import annotations

import json
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import pandas as pd

from autofs.screening.rounds import Rounds
from autofs_plugins.arithmetic.transformer import Arithmetic
from autofs_plugins.groups.transformer import Groups
from autofs_plugins.target_stats.transformer import TargetStats
from benchmarks.judging import measure, raw_loss, yardstick
from benchmarks.peers import interpreter
from benchmarks.suite.runs import Results

# OpenFE calls arguments that scikit-learn dropped in 1.6, and relies on pandas 2's object strings.
_REQUIREMENTS = ("openfe==0.0.12", "scikit-learn==1.5.*", "pandas<3", "pyarrow", "matplotlib")
_TIMINGS = 3


def compare(table: str, results: Results, limit: float) -> None:
    if results.find(tool="openfe", table=table):
        return
    judge = yardstick("judge", results.shared)
    split, row = judge.load(table), {"tool": "openfe", "table": table}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        split.train.assign(**{split.target: split.y_train}).to_parquet(folder / "train.parquet")
        split.test.to_parquet(folder / "test.parquet")
        script = Path(__file__).with_name("openfe_worker.py")
        try:
            # With -P the script's folder is not searched, where this file would hide the package.
            measure(
                [interpreter("openfe", _REQUIREMENTS), "-P", script, folder, split.target, split.task], limit
            )
        except TimeoutError:
            results.add({**row, "seconds": f"over {limit:g}"})
            return
        took = json.loads((folder / "took.json").read_text())
        loss = judge.loss(
            split, *(pd.read_parquet(folder / f"{part}_out.parquet") for part in ("train", "test"))
        )
    # Our scoring lasts a fraction of a second, so one timing of it is noisy.
    timings = sorted((our_rate(split) for _ in range(_TIMINGS)), key=lambda timing: timing["scoring_rate"])
    rate, ours = took["candidates"] / took["seconds"], timings[_TIMINGS // 2]
    gain = 100 * (1 - loss / raw_loss(table, 0, results.shared))
    ratios = {"scoring_ratio": ours["scoring_rate"] / rate, "ratio": ours["our_rate"] / rate}
    figures = {"gain": gain, **took, "rate": rate, **ours, **ratios}
    results.add({**row, **{key: round(value, 1) for key, value in figures.items()}})


def our_rate(split: Any) -> dict[str, float]:
    """Candidates a second of three plugins: while they are computed and scored, and over the whole fits."""
    scored, score = 0, Rounds.scores

    def counting(rounds: Rounds, *arguments: Any) -> Any:
        nonlocal scored, scoring
        started, scores = time.monotonic(), score(rounds, *arguments)
        scored, scoring = (
            scored + int((scores[0] > float("-inf")).sum()),
            scoring + time.monotonic() - started,
        )
        return scores

    scoring, started = 0.0, time.monotonic()
    with mock.patch.object(Rounds, "scores", counting):
        for plugin in (Arithmetic, TargetStats, Groups):
            plugin(n_jobs=2).fit(split.train, split.y_train)
    return {
        "our_candidates": scored,
        "our_rate": scored / (time.monotonic() - started),
        "scoring_rate": scored / scoring,
    }
