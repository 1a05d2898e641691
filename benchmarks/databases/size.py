"""Time and memory on a made-up shop, as its events grow."""

from __future__ import annotations

import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl

import autofs
from autofs.export.dialects import DIALECTS
from autofs.export.sql import to_sql
from benchmarks.assembling import assemble_related, saved_and_loaded
from benchmarks.engines import in_duckdb, largest_difference
from benchmarks.judging import AUTOFS, measure
from benchmarks.reading import seconds

_DAY, _SNAPSHOTS = 86_400, 5
_BY_HAND = (
    "count(orders, last 30d)",
    "sum(orders.amount, last 90d)",
    "mean(orders.amount, last 10)",
    "max(orders.amount)",
    "time_since_last(orders)",
    "mean(orders.way = 'card')",
)


def write_shop(folder: Path, events: int, labels: int, skewed: bool = False) -> Path:
    """A year of orders, and monthly labels that follow the last 30 days. If ``skewed``, one customer has half."""
    random, customers = np.random.default_rng(0), labels // _SNAPSHOTS
    who = random.permutation(customers)[(random.random(events) ** 1.5 * customers).astype(int)]
    who[: events // 2 * skewed] = 0
    seconds, amount = random.integers(0, 365 * _DAY, events), random.lognormal(3, 1, events).round(2)
    start = np.datetime64("2024-01-01", "us")
    way = pl.Series(["card", "cash", "voucher", "refund"]).gather(random.integers(0, 4, events))
    orders = {"customer": who, "at": start + seconds * np.timedelta64(1, "s"), "amount": amount, "way": way}
    pl.DataFrame(orders | {"items": random.integers(1, 9, events)}).write_parquet(folder / "orders.parquet")
    snapshots = []
    for day in range(365 - 30 * _SNAPSHOTS, 365, 30):
        recent = (seconds < day * _DAY) & (seconds >= (day - 30) * _DAY)
        spent = np.log1p(np.bincount(who[recent], amount[recent], customers))
        churn = spent + random.normal(0, spent.std(), customers) < spent.mean()
        now = np.full(customers, start + np.timedelta64(day, "D"))
        snapshots.append(pl.DataFrame({"customer": np.arange(customers), "at": now, "churn": churn}))
    pl.concat(snapshots).write_parquet(folder / "labels.parquet")
    related = {"orders": {"path": "orders.parquet", "keys": ["customer"], "time": "at"}}
    data = {"path": "labels.parquet", "target": "churn", "time": "at", "related": related}
    (path := folder / "recipe.yaml").write_text(json.dumps({"data": data}))
    return path


def _run(folder: Path, events: int, labels: int, *settings: str, skewed: bool = False) -> dict[str, Any]:
    flags = [word for setting in settings for word in ("--set", setting)]
    took = measure(
        [*AUTOFS, "run", write_shop(folder, events, labels, skewed), "--out", folder / "run", *flags]
    )
    summary = json.loads((folder / "run/summary.json").read_text())
    return {
        "events": f"{events:,}",
        "labels": f"{labels:,}",
        "seconds": round(took.seconds, 1),
        "GB": round(took.peak_gb, 1),
        "verdict": summary["verdict"],
        "new columns": sum(feature["plugin"] != "raw" for feature in summary["features"]),
    }


_RELATED_ALONE = ("search.trials=2", "representations.related={}", "search.require=related")


def large() -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as name:
        yield _run(Path(name), 20_000_000, 1_000_000, "search.budget=600")


def paths() -> Iterator[dict[str, Any]]:
    """Labels with six keys to one table, which ten tables of events refer to. One of the 60 paths tells the target."""
    random, start, people, rows = np.random.default_rng(0), np.datetime64("2024-01-01", "s"), 3000, 10_000
    keys, times = random.integers(0, people, (6, rows)), start + random.integers(200 * _DAY, 365 * _DAY, rows)
    with tempfile.TemporaryDirectory() as name:
        folder, trait = Path(name), random.normal(size=people)
        with duckdb.connect(folder / "tables.duckdb") as connection:
            connection.execute(
                f"CREATE TABLE people (id INT PRIMARY KEY); INSERT INTO people FROM range({people})"
            )
            for number in range(10):
                who = random.integers(0, people, 50_000)
                at, amount = start + random.integers(0, 365 * _DAY, len(who)), random.normal(size=len(who))
                events = pl.DataFrame(
                    {"who": who, "at": at.astype("M8[us]"), "amount": amount + trait[who] * (number == 7)}
                )
                columns = 'who INT REFERENCES people, "at" TIMESTAMP, amount DOUBLE'
                connection.execute(f"CREATE TABLE events{number} ({columns})")
                connection.from_arrow(events.to_arrow()).insert_into(f"events{number}")
            roles = ", ".join(f"role{number} INT REFERENCES people" for number in range(6))
            connection.execute(f'CREATE TABLE labels ({roles}, "at" TIMESTAMP, y DOUBLE)')
            y = trait[keys[4]] + 0.3 * random.normal(size=rows)
            labels = pl.DataFrame([*keys, times.astype("M8[us]"), y])
            connection.from_arrow(labels.to_arrow()).insert_into("labels")
        data = {
            "database": "tables.duckdb",
            "table": "labels",
            "target": "y",
            "time": "at",
            "related": "auto",
        }
        (folder / "recipe.yaml").write_text(json.dumps({"data": data, "search": {"budget": 30}}))
        took = measure([*AUTOFS, "run", folder / "recipe.yaml", "--out", folder / "run"])
        summary = json.loads((folder / "run/summary.json").read_text())
        first = max(summary["features"], key=lambda one: one["importance"])["formula"]
        gain = f"{summary['holdout']['gain']:.0%}"
        yield {
            "seconds": round(took.seconds),
            "verdict": summary["verdict"],
            "gain": gain,
            "first feature": first,
        }


def growth() -> Iterator[dict[str, Any]]:
    """The whole run of two trials, and then ``transform`` alone, on the same labels."""
    for events in (2_000_000, 20_000_000):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            row = _run(folder, events, 200_000, *_RELATED_ALONE)
            rows, out = folder / "labels.parquet", folder / "out.parquet"
            took = measure([*AUTOFS, "transform", folder / "run", rows, "--out", out])
            yield row | {"transform": round(took.seconds, 1)}


def one_row() -> Iterator[dict[str, Any]]:
    """One pipeline's milliseconds for a row, as its stored events grow. The first call sorts them, and is apart."""
    with tempfile.TemporaryDirectory() as name:
        _run(folder := Path(name), 100_000, 10_000, *_RELATED_ALONE, skewed=True)
        pipeline = autofs.load(folder / "run")
        fitted = pipeline._parts
        for events in (100_000, 1_000_000, 10_000_000):
            write_shop(folder, events, events // 10, skewed=True)
            pipeline, seconds = (
                saved_and_loaded(fitted.with_related({"orders": folder / "orders.parquet"}, None)),
                [],
            )
            for customer in (0, *[0] * 50, *range(1, 51)):
                started = time.monotonic()
                pipeline.predict({"customer": customer * (events // 5000 - 1), "at": "2024-12-01"})
                seconds.append(time.monotonic() - started)
            heavy, new = (round(1000 * statistics.median(part), 1) for part in (seconds[1:51], seconds[51:]))
            yield {
                "events": f"{events:,}",
                "first call, s": round(seconds[0], 1),
                "key with half": heavy,
                "new keys": new,
            }


def sql() -> Iterator[dict[str, Any]]:
    """The exported query in DuckDB against ``transform``, for 1,000 labels on a key that has 50,000 events."""
    with tempfile.TemporaryDirectory() as name:
        _run(folder := Path(name), 100_000, 10_000, *_RELATED_ALONE, skewed=True)
        orders = pl.read_parquet(folder / "orders.parquet").filter(customer=0)
        rows = orders.sample(1000, seed=0).select("customer", "at")
        related = {"orders": {"path": orders, "keys": "customer", "time": "at"}}
        pipelines = {
            "a search's": autofs.load(folder / "run")._parts.with_related({"orders": orders}, None),
            "six by hand": assemble_related(
                rows, _BY_HAND, time="at", related=related, kinds={"customer": "number"}
            ),
        }
        with duckdb.connect() as connection:
            for table, frame in (("input", rows), ("orders", orders)):
                connection.from_arrow(frame.to_arrow()).create(table)
            for title, parts in pipelines.items():
                query = to_sql(parts, DIALECTS["duckdb"]).code
                largest_difference(in_duckdb(query, rows, {"orders": orders}), parts.features(rows))
                # Each starts from unsorted events.
                in_sql = seconds(lambda: connection.execute(query).fetchall(), 5)  # noqa: B023
                in_memory = seconds(lambda: parts.features(rows), 5)  # noqa: B023
                times = {"SQL, s": round(in_sql, 3), "transform, s": round(in_memory, 3)}
                yield {
                    "pipeline": title,
                    "features": len(parts.outputs),
                    **times,
                    "ratio": round(in_sql / in_memory, 1),
                }
