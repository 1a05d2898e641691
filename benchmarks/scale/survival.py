"""Runs that are killed, and runs with plugins that hang, crash and hoard memory."""

from __future__ import annotations

import json
import random
import subprocess
import time
from pathlib import Path

import polars as pl
import psutil

import autofs
from benchmarks.judging import measure
from benchmarks.scale.fitting import command, install_unruly, summary, table

_READERS = {
    ".json": lambda path: json.loads(path.read_bytes()),
    ".csv": pl.read_csv,
    ".parquet": pl.read_parquet,
    ".autofs": autofs.load,
}


def kills(folder: Path, count: int = 20) -> str:
    source, out = table(folder, 600, 9), folder / "run"
    journal, chance, kept, killed = out / "journal.log", random.Random(0), b"", 0

    def search(trials: int) -> list[str]:
        plugins = ("--use", "arithmetic", "--use", "tree_importance")
        return command(source, out, "--trials", trials, *plugins, "--jobs", 1, "--set", "search.folds=2")

    # Each command asks for a few trials more, so kills land in start-up, trials, the refit and the writing.
    whole = measure(search(3)).seconds
    while killed < count:
        process = subprocess.Popen(
            search(journal.read_bytes().count(b"\n") + 5),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        time.sleep(chance.uniform(0.3, 1.15) * whole)
        killed += process.poll() is None
        process.kill()
        process.wait()
        now = journal.read_bytes()
        assert now.startswith(kept), "a finished trial was lost"
        kept = now[: now.rfind(b"\n") + 1]
        for path in out.iterdir():
            _READERS.get(path.suffix, Path.read_bytes)(path)
    trials = kept.count(b"\n") + 2
    measure(search(trials))
    repeats = pl.read_csv(out / "leaderboard.csv").select("pipeline", "params").is_duplicated().sum()
    return f"{killed} kills, every file readable, {summary(out)['trials']} of {trials} trials, {repeats} repeated"


def worker_kills(folder: Path, runs: int = 6) -> str:
    """Each run loses all its workers twice: after a random trial, and a moment into its final fits."""
    source, chance, trials = table(folder, 4000, 9), random.Random(0), 4
    plugins = (
        "--use",
        "arithmetic",
        "--use",
        "target_stats",
        "--use",
        "linear_model",
        "--set",
        "search.folds=2",
    )
    measure(command(source, folder / "calm", "--trials", trials, *plugins))
    same = killed = 0
    for number in range(runs):
        out = folder / str(number)
        process = psutil.Popen(
            command(source, out, "--trials", trials, *plugins),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        for finished in (number % trials, trials):
            # The journal's first line is the study's.
            while (
                not (out / "journal.log").exists()
                or (out / "journal.log").read_bytes().count(b"\n") <= finished
            ):
                assert process.poll() is None, "the run ended early"
                time.sleep(0.01)
            time.sleep(chance.uniform(0, 0.5))
            for worker in process.children():
                worker.kill()
                killed += 1
        assert process.wait() == 0
        calm, found = summary(folder / "calm"), summary(out)
        same += all(calm[key] == found[key] for key in ("verdict", "holdout", "features")) and (
            pl.read_parquet(out / "features.parquet").equals(
                pl.read_parquet(folder / "calm/features.parquet")
            )
        )
    return f"{killed} workers killed; {same} of {runs} runs have the calm run's verdict and features"


def unruly(folder: Path, budget: int = 60) -> str:
    install_unruly(folder)
    source, pids = table(folder, 3000, 9), folder / "pids"
    flags = ["--budget", budget, "--use", "arithmetic", "--set", "search.memory=1.2"]
    for name in ("sleeps", "exits", "allocates"):
        flags += ["--use", name, "--set", f"representations.{name}.pids={pids}"]
    took = measure(command(source, folder / "run", *flags))
    alive = [pid for pid in map(int, pids.read_text().split()) if psutil.pid_exists(pid)]
    left = sum(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE for pid in alive)
    autofs.load(folder / "run").predict(pl.read_parquet(source))
    run = summary(folder / "run")
    heard = [warning["message"] for warning in run["warnings"]]
    return f"{took.seconds:.0f} s of {budget}, {run['pipeline']}, {left} processes left, {heard}"
