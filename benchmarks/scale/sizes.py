"""Time and memory on large tables. Memory is the peak of the driver and its workers together."""

from pathlib import Path

from benchmarks.judging import measure
from benchmarks.scale.fitting import command, summary, table


def _budgeted(folder: Path, rows: int, columns: int, budget: int) -> str:
    took = measure(command(table(folder, rows, columns), folder / "run", "--budget", budget))
    run = summary(folder / "run")
    return (
        f"{took.seconds:.0f} s of {budget}, {took.peak_gb:.2f} GB, {run['trials']} trials, {run['pipeline']}, "
        f"{run['verdict']} by {run['holdout']['gain']:.1%}, warnings {[w['message'] for w in run['warnings']]}"
    )


def tall(folder: Path) -> str:
    return _budgeted(folder, 1_000_000, 30, 300)


def wide(folder: Path) -> str:
    return _budgeted(folder, 500, 20_000, 120)


def growth(folder: Path) -> str:
    flags = ("--trials", 2, "--use", "arithmetic", "--set", "search.folds=2")
    small, large = (
        measure(command(table(folder, rows, 30), folder / str(rows), *flags)) for rows in (10_000, 100_000)
    )
    return (
        f"10 × rows: {large.seconds / small.seconds:.1f} × time, {large.peak_gb / small.peak_gb:.1f} × memory"
    )
