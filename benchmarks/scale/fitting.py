"""Synthetic tables, and the command that fits them."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.judging import AUTOFS


def table(folder: Path, rows: int, columns: int) -> Path:
    """Numbers and five categories. The target follows a ratio, a sum and a cross."""
    random = np.random.default_rng(0)
    x, kinds = random.uniform(1, 9, (columns - 5, rows)), random.integers(0, 40, (5, rows))
    y = (
        np.sin(3 * np.log(x[0] / x[1]))
        + 0.3 * (x[2] + x[3])
        + random.normal(size=(40, 40))[kinds[0], kinds[1]] / 2
    )
    levels = pl.Series([f"level {i}" for i in range(40)])
    data = {
        **{f"x{i}": v for i, v in enumerate(x)},
        **{f"kind{i}": levels.gather(v) for i, v in enumerate(kinds)},
    }
    path = folder / f"{rows}x{columns}.parquet"
    pl.DataFrame({**data, "y": y + random.normal(0, 0.5, rows)}).write_parquet(path)
    return path


def command(source: Path, out: Path, *flags: object) -> list[str]:
    return [*AUTOFS, "fit", str(source), "--target", "y", "--out", str(out), *map(str, flags)]


def summary(out: Path) -> dict[str, Any]:
    return json.loads((out / "summary.json").read_text())


def install_unruly(folder: Path) -> None:
    """Install the tests' misbehaving plugins for the processes started from now on."""
    source = shutil.copytree(Path(__file__).parents[2] / "tests/strangers/unruly", folder / "unruly")
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target", str(folder / "site")]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, str(source)], check=True)
    os.environ["PYTHONPATH"] = str(folder / "site")
    # Dask starts its workers with this process's path.
    sys.path.insert(0, str(folder / "site"))
