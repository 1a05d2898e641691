"""Running the command line, and small tables to run it on."""

import contextlib
import io
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl

from autofs.cli import main

COMMAND = [sys.executable, "-m", "autofs"]
QUICK = ("--jobs", "0", "--set", "search.folds=2")


@dataclass
class Ran:
    code: int
    out: str
    err: str


def autofs(*arguments):
    """Run a command in this process."""
    out, err, code = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO(), 0
    argv = ["autofs", *map(str, arguments)]
    with (
        mock.patch.object(sys, "argv", argv),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
    out.seek(0)
    return Ran(code, out.read(), err.getvalue())


def autofs_apart(*arguments, **options):
    """Run a command in a new process."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    return Ran(done.returncode, done.stdout, done.stderr)


def fit(table, out, *flags, run=autofs):
    """Fit the target y, and return the summary."""
    ran = run("fit", table, "--target", "y", "--out", out, *flags)
    assert ran.code == 0, ran.err
    return json.loads((out / "summary.json").read_text())


def houses(rows=600, task="regression", seed=0):
    """A table whose target follows a ratio, a category and the hour."""
    random = np.random.default_rng(seed)
    rooms, people = random.uniform(1, 9, (2, rows))
    town = random.integers(0, 12, rows)
    seen = np.datetime64("2024-01-01T00", "us") + random.integers(0, 9000, rows) * np.timedelta64(1, "h")
    night = seen.astype("datetime64[h]").astype(int) % 24 < 8
    y = 2 * np.sin(5 * np.log(rooms / people)) + 0.05 * town + 0.5 * night + random.normal(0, 0.2, rows)
    if task == "binary":
        y = np.where(y > np.median(y), "dear", "cheap")
    elif task == "multiclass":
        y = np.array(["low", "middle", "high"])[np.digitize(y, np.quantile(y, [0.33, 0.66]))]
    floors = random.integers(1, 5, rows)
    columns = {"rooms": rooms, "people": people, "floors": floors, "town": [f"town {t}" for t in town]}
    return pl.DataFrame({**columns, "seen": seen, "y": y})


def copy_thinned_recipes(folder):
    """The shipped recipes, with a few hundred rows of their large tables."""
    source = Path(__file__).parent.parent / "recipes"
    shutil.copytree(source, folder / "recipes", ignore=shutil.ignore_patterns("fetched"))
    for name, rows in {
        "flights": slice(None, None, 40),
        "traffic": slice(-900, None),
        "churn": slice(None, None, 12),
    }.items():
        file = folder / f"recipes/data/{name}.csv.gz"
        pl.read_csv(file, infer_schema=False)[rows].write_csv(file, compression="gzip")


def saved(frame, path):
    frame.write_csv(path) if path.suffix == ".csv" else frame.write_parquet(path)
    return path
