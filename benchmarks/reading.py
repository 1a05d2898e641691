"""How long reading, typing and the leak warnings take, against ``polars.read_csv`` on the same file.

Run as ``python -m benchmarks.reading --shared ../shared``. The raw results go to ``runs/reading.json``.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from autofs.table.kinds.type_table import type_table
from autofs.table.leaks import find_leaks
from autofs.table.read_table import read_table

ROWS = 1_000_000


def seconds(job: Callable[[], object], repeats: int) -> float:
    """The best of a few runs, which is the least disturbed by other work."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def noise(rows: int, columns: int) -> pl.DataFrame:
    values = np.random.default_rng(0).normal(size=(rows, columns)).round(6)
    return pl.from_numpy(values, [f"x{at}" for at in range(columns)], orient="row")


def time_reading(name: str, frame: pl.DataFrame, repeats: int, european: bool = False) -> dict[str, object]:
    separator = ";" if european else ","
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        frame.write_csv(path, separator=separator, decimal_comma=european)
        polars = seconds(lambda: pl.read_csv(path, separator=separator, decimal_comma=european), repeats)
        autofs = seconds(lambda: read_table(path), repeats)
    return {"read": name, "shape": frame.shape, "polars": polars, "autofs": autofs, "ratio": autofs / polars}


def time_leaks(rows: int, columns: int, repeats: int) -> dict[str, object]:
    table = type_table(noise(rows, columns))
    y = np.random.default_rng(1).integers(2, size=rows)
    found: list[object] = []
    took = seconds(lambda: found.extend(find_leaks(table, y, "binary")), repeats)
    return {"leaks": "noise", "shape": (rows, columns), "autofs": took, "warnings": len(found) // repeats}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    repeats, results = arguments.repeats, []

    def report(result: dict[str, object]) -> None:
        results.append(result)
        print({key: round(v, 2) if isinstance(v, float) else v for key, v in result.items()}, flush=True)

    for name in ("flights", "adult"):
        frame = pl.read_parquet(arguments.shared / "data" / "tables" / f"{name}.parquet")
        report(time_reading(name, frame.sample(ROWS, with_replacement=True, seed=0), repeats))
    report(time_reading("floats", noise(ROWS, 10), repeats))
    report(time_reading("floats with decimal commas", noise(ROWS, 10), repeats, european=True))
    report(time_reading("wide", noise(100, 20_000), 1))
    for rows, columns in ((40_000, 80), (ROWS, 30), (500, 20_000)):
        report(time_leaks(rows, columns, 1))
    Path("runs").mkdir(exist_ok=True)
    Path("runs", "reading.json").write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
