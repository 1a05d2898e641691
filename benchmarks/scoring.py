"""How long ``predict`` takes beside LightGBM's own call, and how the commands' memory grows with a file.

python -m benchmarks.scoring speed|memory --shared ../shared
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import polars as pl

from autofs import load
from autofs.pipeline.fitted_pipeline import FittedPipeline
from benchmarks.assembling import assemble, saved_and_loaded
from benchmarks.judging import AUTOFS, measure

TARGET = "arr_delay"
COLUMNS = [
    *("month", "day", "sched_dep_time", "sched_arr_time", "carrier", "flight", "tailnum", "origin", "dest"),
    *("distance", "hour", "minute", "time_hour"),
]
KEYS = ["carrier", "tailnum", "origin, dest", "origin, date(time_hour)", "carrier, flight"]
FORMULAS = [
    *(f"{lookup}{keys})" for keys in KEYS for lookup in ("target_mean_by(", "count_by(")),
    *(f"distance - mean_by(distance, {key})" for key in ("carrier", "origin, hour")),
    *("std_by(sched_dep_time, dest)", "distinct_by(dest, tailnum)", "target_mean_by(dest, month)"),
    *(f"{part}(time_hour)" for part in ("weekday", "week", "day_of_year")),
    *("sched_arr_time - sched_dep_time", "distance / (sched_arr_time - sched_dep_time)", "log(distance)"),
    *("hour * 60 + minute", "sin(hour / 3.82)", "cos(hour / 3.82)", "mod(minute, 5)", "distance * hour"),
    *(
        "hour >= 17 and month in (6, 7, 12)",
        "floor(sched_arr_time / 100)",
        "prefix(tailnum, 2)",
        "length(tailnum)",
    ),
]


def side_by_side(
    ours: Callable[[int], object], theirs: Callable[[int], object], turns: int
) -> dict[str, float]:
    """Median times of two calls that take turns, so that a busy machine slows both alike."""
    times: tuple[list[float], list[float]] = ([], [])
    for turn in range(turns):
        for call, kept in zip((ours, theirs), times, strict=True):
            start = time.perf_counter()
            call(turn)
            kept.append(time.perf_counter() - start)
    a, b = map(median, times)
    return {"autofs ms": round(a * 1e3, 3), "LightGBM ms": round(b * 1e3, 3), "ratio": round(a / b, 2)}


def speed(parts: FittedPipeline, file: Path, new: pl.DataFrame) -> dict[str, object]:
    """LightGBM is given the finished matrix, and one thread for one row, which is its quickest."""
    pipeline, model = load(file), parts.predictor()[1]
    (booster,), x = model.estimator.boosters_, model.encoder.encode(parts.features(new))
    dicts, singles = new.head(2000).to_dicts(), [x[i : i + 1].copy() for i in range(2000)]
    frame, texts = new.to_pandas(), new.head(2000).cast(pl.String).to_dicts()

    def one(turn: int) -> object:
        return booster.predict(singles[turn], num_threads=1)

    def batch(rows: int) -> dict[str, float]:
        part = x[:rows].copy()
        return side_by_side(lambda _: pipeline.predict(new[:rows]), lambda _: booster.predict(part), 5)

    return {
        "trees": booster.num_trees(),
        "one dict": side_by_side(lambda turn: pipeline.predict(dicts[turn]), one, len(dicts)),
        "one dict of text": side_by_side(lambda turn: pipeline.predict(texts[turn]), one, len(texts)),
        f"{len(x):,} rows, polars": side_by_side(
            lambda _: pipeline.predict(new), lambda _: booster.predict(x), 3
        ),
        f"{len(x):,} rows, pandas": side_by_side(
            lambda _: pipeline.predict(frame), lambda _: booster.predict(x), 3
        ),
        **{f"{rows:,} rows, polars": batch(rows) for rows in (5000, 1000)},
    }


def memory(file: Path, new: pl.DataFrame, sizes: list[int]) -> dict[str, object]:
    found: dict[str, object] = {}
    for command, suffix in (("predict", "csv"), ("transform", "parquet")):
        for size in sizes:
            table, rows = file.with_name(f"rows.{suffix}"), pl.concat([new.lazy()] * (size // new.height))
            rows.sink_csv(table) if suffix == "csv" else rows.sink_parquet(table)
            took = measure([*AUTOFS, command, file, table, "--out", file.with_name(f"out.{suffix}")])
            found[f"{command}, {size:,} rows of {suffix}"] = {
                "file GB": round(table.stat().st_size / 1e9, 2),
                "peak GB": round(took.peak_gb, 2),
                "seconds": round(took.seconds, 1),
            }
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "memory"])
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument(
        "--sizes", type=int, nargs="+", default=[1_000_000, 5_000_000], help="rows, for memory"
    )
    options = parser.parse_args()
    flights = pl.read_parquet(options.shared / "data/tables/flights.parquet").drop_nulls(TARGET)
    flights = flights.sample(150_000, shuffle=True, seed=0)
    new = flights.tail(100_000 if options.part == "memory" else 20_000).select(COLUMNS)
    # More trees flatter the ratios, and do not bear on memory.
    model = {"n_estimators": 10 if options.part == "memory" else 100}
    parts = assemble(flights.head(50_000).select(*COLUMNS, TARGET), FORMULAS, TARGET, model)
    with tempfile.TemporaryDirectory() as folder:
        saved_and_loaded(parts).save(file := Path(folder, "pipeline.autofs"))
        found = speed(parts, file, new) if options.part == "speed" else memory(file, new, options.sizes)
    report = json.dumps({"formulas": len(FORMULAS), **found}, indent=1)
    Path("runs").mkdir(exist_ok=True)
    Path(f"runs/scoring-{options.part}.json").write_text(report)
    print(report)


if __name__ == "__main__":
    main()
