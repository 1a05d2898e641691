"""Running ``autofs fit`` under the outside judge in the shared folder."""

from __future__ import annotations

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd
import psutil

SHARED = Path("../shared")
AUTOFS = (sys.executable, "-m", "autofs")
# The judge splits at random.
RANDOM = ("--set", "data.split=random")
# A checkout without this file always does, and has no such setting.
_FINDS_SPLITS = "autofs/problem/from_evidence.py"


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gb: float


@dataclass(frozen=True)
class Judged:
    """``gain`` is the judge's, on rows that autofs never saw. ``summary`` is the run's own."""

    gain: float
    raw_loss: float
    seconds: float
    peak_gb: float
    summary: dict[str, Any]


@dataclass(frozen=True)
class Features:
    train: pd.DataFrame
    test: pd.DataFrame
    took: Measured
    summary: dict[str, Any]


@cache
def yardstick(name: str, shared: Path = SHARED) -> ModuleType:
    """Import ``judge`` or ``clustering`` from the shared folder."""
    spec = importlib.util.spec_from_file_location(name, shared / "yardstick" / f"{name}.py")
    assert spec is not None and spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def measure(
    command: Sequence[str | Path], limit: float | None = None, checkout: Path | None = None
) -> Measured:
    """Run a command to its end, watching the memory of it and its children together.

    With ``checkout``, the autofs in that folder is the one that runs.
    """
    if checkout and not (checkout / "autofs.egg-info").exists():
        # Without its own list of entry points, it would be given this checkout's plugins.
        describe = [sys.executable, "-c", "import setuptools; setuptools.setup()", "--quiet", "egg_info"]
        subprocess.run(describe, cwd=checkout, check=True)
    paths = {"PYTHONPATH": f"{checkout}{os.pathsep}{checkout / 'plugins'}"} if checkout else {}
    started, peak = time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(
            [str(part) for part in command], stdout=log, stderr=log, cwd=checkout, env=os.environ | paths
        )
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                if limit and time.monotonic() - started > limit:
                    for member in family:
                        member.kill()
                    raise TimeoutError(f"{command[0]} ran past {limit} s")
            except psutil.Error:
                pass
            time.sleep(0.1)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{log.read()}")
    return Measured(time.monotonic() - started, peak / 1e9)


def raw_loss(table: str, seed: int, shared: Path = SHARED, data: Path | None = None) -> float:
    """The judge's loss on the raw columns, kept on disk since it never changes."""
    kept = Path("runs/judge") / f"{table}-{seed}.json"
    if not kept.exists():
        judge = yardstick("judge", shared)
        split = judge.load(table, seed, data or judge.DATA)
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(judge.loss(split, split.train, split.test)))
    return json.loads(kept.read_text())


def judge_fit(
    table: str,
    flags: Sequence[str],
    seed: int = 0,
    shared: Path = SHARED,
    keep: Path | None = None,
    checkout: Path | None = None,
    data: Path | None = None,
) -> Judged:
    """Fit on the judge's training rows with these flags, transform its test rows, and have it score them.

    ``data`` is the folder of the table's catalogue, if that is not the suite's.
    """
    judge = yardstick("judge", shared)
    split = judge.load(table, seed, data or judge.DATA)
    made = make_features(split, flags, keep, checkout)
    raw, took = raw_loss(table, seed, shared, data), made.took
    return Judged(
        1 - judge.loss(split, made.train, made.test) / raw, raw, took.seconds, took.peak_gb, made.summary
    )


def make_features(
    split: Any, flags: Sequence[str], keep: Path | None = None, checkout: Path | None = None
) -> Features:
    """The features of both sides of the judge's split, from a fit on its training rows."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run, train, test = keep or folder / "run", folder / "train.parquet", folder / "test.parquet"
        split.train.assign(**{split.target: split.y_train}).to_parquet(train)
        split.test.to_parquet(test)
        took = measure(
            [
                *AUTOFS,
                "fit",
                train,
                "--target",
                split.target,
                "--task",
                split.task,
                "--out",
                run,
                *RANDOM * (checkout is None or (checkout / _FINDS_SPLITS).exists()),
                *flags,
            ],
            checkout=checkout,
        )
        measure([*AUTOFS, "transform", run, test, "--out", folder / "features.parquet"], checkout=checkout)
        return Features(
            pd.read_parquet(run / "features.parquet").drop(columns=split.target),
            pd.read_parquet(folder / "features.parquet"),
            took,
            json.loads((run / "summary.json").read_text()),
        )
