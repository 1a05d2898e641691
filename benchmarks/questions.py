"""python -m benchmarks.questions [PART ...] [--budget S] [--seeds N]

From a question to scores in the database, on the retail tables and on made-up ones.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl

import autofs
from autofs.pipeline.contributions import Contributions
from autofs.pipeline.pipeline import load_parts
from benchmarks import engines
from benchmarks.judging import AUTOFS, measure, yardstick
from benchmarks.parts import print_parts
from benchmarks.peers import interpreter

CHURN, SPENDING = "count(invoices, next 60d) = 0", "sum(invoice_lines.amount, next 60d)"
Rows = Iterator[dict[str, Any]]


@contextmanager
def retail(engine: str, shared: Path) -> Iterator[tuple[Path, str]]:
    """A folder to work in, and the address of the tables, which declare no keys."""
    files = (shared / "data/timed/online_retail_churn").glob("*.parquet")
    tables = {file.stem: pl.read_parquet(file) for file in files if file.stem not in ("train", "test")}
    with tempfile.TemporaryDirectory() as place:
        if engine == "duckdb":
            with closing(duckdb.connect(address := f"{place}/shop.duckdb")) as connection:
                for name, rows in tables.items():
                    connection.from_arrow(rows.to_arrow()).to_table(name)
            yield Path(place), address
            return
        with engines.postgres() as server:
            for name, rows in tables.items():
                engines.load_into_postgres(server, rows, "staged")
                server.execute(f"CREATE TABLE {name} AS SELECT {', '.join(rows.columns)} FROM staged")
            server.execute("DROP TABLE loaded_staged CASCADE")
            yield Path(place), f"postgresql:///postgres?user=autofs&host={server.info.host}"


def _fit(
    address: str, target: str, run: Path, options: argparse.Namespace, *flags: str, days: int = 90
) -> dict[str, Any]:
    question = ["--entity", "customers", "--target", target, "--where", f"count(invoices, last {days}d) > 0"]
    measure([*AUTOFS, "fit", address, *question, "--budget", str(options.budget), "--out", run, *flags])
    return json.loads((run / "summary.json").read_text())  # type: ignore[no-any-return]


def churn(options: argparse.Namespace) -> Rows:
    """The three commands. The given labels are those of the task, and its later rows are the test."""
    from autofs.table.io.databases import DatabaseTable

    task = yardstick("timed", options.shared).load("online_retail_churn")
    given = pl.from_pandas(task.train).select(
        "customer_id", "churn", cutoff=pl.col("time").cast(pl.Datetime("us"))
    )
    for seed, engine in enumerate(["duckdb", "postgres"] * options.seeds):
        with retail(engine, options.shared) as (folder, address):
            summary = _fit(
                address,
                CHURN,
                run := (options.keep or folder) / f"churn-{seed}",
                options,
                "--seed",
                str(seed),
                days=180,
            )
            replay = measure([*AUTOFS, "backtest", run])
            scoring = measure(
                [*AUTOFS, "predict", run, "--as-of", "2011-10-01", "--explain", "3", "--into", "scores"]
            )
            scores = DatabaseTable(address, "scores").read().to_pandas()
            both = given.join(pl.read_parquet(run / "labels.parquet"), ["customer_id", "cutoff"])
            yield {
                "database": engine,
                "given labels that were made alike": f"{(both['churn'] == both[CHURN]).sum():,} of {given.height:,}",
                "test rows scored": f"{task.test['customer_id'].isin(scores['customer_id']).mean():.0%}",
                "AUROC": round(
                    task.score(task.test[["customer_id"]].merge(scores, how="left")["probability_1"]), 4
                ),
                "verdict": summary["verdict"],
                "seconds": f"{summary['seconds']:.0f} + {replay.seconds:.0f} + {scoring.seconds:.0f}",
            }


def spending(options: argparse.Namespace) -> Rows:
    for seed in range(options.seeds):
        with retail("duckdb", options.shared) as (folder, address):
            run = (options.keep or folder) / f"spending-{seed}"
            summary = _fit(address, SPENDING, run, options, "--seed", str(seed))
            measure([*AUTOFS, "predict", run, "--as-of", "2011-10-01", "--out", folder / "scores.parquet"])
            yield {
                **{f"RMSE of {name}": round(summary["holdout"][name]) for name in ("raw", "rule", "best")},
                "rule": summary["rules"][0]["formula"],
                "verdict": summary["verdict"],
                "least prediction": min(pl.read_parquet(folder / "scores.parquet")["prediction"]),
                "pipeline": summary["pipeline"],
            }


def planted_cause(address: Path, customers: int, seed: int = 0) -> None:
    """A customer hardly buys for 40 days after a complaint that was not solved. The rest is noise."""
    random = np.random.default_rng(seed)

    def events(each: int) -> pl.DataFrame:
        hours = random.integers(0, 24 * 365, size := each * customers).astype("m8[h]")
        return pl.DataFrame(
            {"customer_id": random.integers(0, customers, size), "at": np.datetime64("2024", "us") + hours}
        )

    complaints = events(2).with_columns(solved=random.random(2 * customers) < 0.5)
    orders = events(40).with_columns(total=random.lognormal(3, 1, 40 * customers).round(2))
    open_ones = complaints.filter(~pl.col("solved")).select("customer_id", since="at").sort("since")
    orders = orders.sort("at").join_asof(
        open_ones, left_on="at", right_on="since", by="customer_id", check_sortedness=False
    )
    is_put_off = ((pl.col("at") - pl.col("since")).dt.total_days() < 40).fill_null(False)
    tables = {
        "customers": pl.DataFrame(
            {"customer_id": np.arange(customers), "age": random.integers(18, 80, customers)}
        ),
        "complaints": complaints,
        "orders": orders.filter(~is_put_off | pl.Series(random.random(orders.height) < 0.02)).drop("since"),
        "visits": events(10).with_columns(pages=random.integers(1, 30, 10 * customers)),
    }
    with closing(duckdb.connect(address)) as connection:
        for name, rows in tables.items():
            connection.from_arrow(rows.to_arrow()).to_table(name)


def reasons(options: argparse.Namespace) -> Rows:
    """The rows that have the cause are those with such a complaint in the 20 days before the cut-off."""
    with tempfile.TemporaryDirectory() as place:
        planted_cause(address := Path(place, "shop.duckdb"), 2500)
        question = [
            "--entity",
            "customers",
            "--target",
            "count(orders, next 20d) = 0",
            "--set",
            "data.every=1mo",
        ]
        measure(
            [
                *AUTOFS,
                "fit",
                address,
                *question,
                "--budget",
                str(options.budget),
                "--out",
                run := (options.keep or Path(place)) / "reasons",
            ]
        )
        with closing(duckdb.connect(address)) as connection:
            rows = connection.sql(
                """SELECT customer_id, cutoff, EXISTS (FROM complaints c WHERE c.customer_id = customers.customer_id
                AND NOT solved AND c.at < cutoff AND c.at >= cutoff - INTERVAL 20 DAY) AS has_cause
                FROM customers, range(TIMESTAMP '2024-11-20', TIMESTAMP '2024-12-30', INTERVAL 1 DAY) t(cutoff)"""
            ).pl()
        pipeline, parts = autofs.load(run), load_parts(run)
        model = parts.predictor()[1]
        x, boosters, times = model.encoder.encode(parts.features(rows)), Contributions.of(model).boosters, []
        for work in (
            lambda: pipeline.predict(rows),
            lambda: [booster.predict(x, pred_contrib=True) for booster in boosters],
            lambda: pipeline.explain(rows, 3),
        ):
            start, found = time.perf_counter(), work()
            times.append(time.perf_counter() - start)
        total = found.select(pl.sum_horizontal(pl.selectors.starts_with("effect_"))).to_series()
        first = found["reason_1"].filter(rows["has_cause"])
        yield {
            "rows": rows.height,
            "the first reason names the cause": f"{first.str.contains('complaint').mean():.1%}",
            "largest miss of the sum": f"{(total - found['probability_1']).abs().max():.0e}",
            "beyond predict, over LightGBM's contributions": round((times[2] - times[0]) / times[1], 2),
            "example": first[0],
        }


def dbt(options: argparse.Namespace) -> Rows:
    """The exported query as a model, beside ``predict``. It installs dbt-duckdb in an environment of its own."""
    program = interpreter("dbt", ["dbt-duckdb", "dbt-core<1.11"]).with_name("dbt")
    with retail("duckdb", options.shared) as (folder, address):
        _fit(address, CHURN, run := folder / "run", options, "--set", "search.exportable=true")
        (models := folder / "models").mkdir()
        (folder / "dbt_project.yml").write_text(
            "name: shop\nprofile: shop\nflags: {send_anonymous_usage_stats: false}\n"
        )
        output = json.dumps({"type": "duckdb", "path": address})
        (folder / "profiles.yml").write_text(f"shop: {{target: dev, outputs: {{dev: {output}}}}}\n")
        (models / "to_score.sql").write_text(
            "SELECT DISTINCT customer_id, DATE '{{ var(\"as_of\") }}' AS cutoff FROM invoices\n"
            "WHERE time < cutoff AND time >= cutoff - INTERVAL 90 DAY"
        )
        flags = ["--to", "sql", "--predict", "--keep", "customer_id", "--input", "{{ ref('to_score') }}"]
        (models / "churn.sql").write_bytes(subprocess.check_output([*AUTOFS, "export", str(run), *flags]))
        measure([*AUTOFS, "predict", run, "--as-of", "2011-10-01", "--into", "scores"])
        measure(
            [
                program,
                "run",
                "--project-dir",
                folder,
                "--profiles-dir",
                folder,
                "--vars",
                "as_of: '2011-10-01'",
            ]
        )
        with closing(duckdb.connect(address)) as connection:
            query = """SELECT count(*), max(abs(churn.probability_1 - scores.probability_1))
                FROM churn JOIN scores USING (customer_id)"""
            yield dict(zip(("rows", "largest difference"), connection.sql(query).fetchall()[0], strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parts = {part.__name__: part for part in (churn, spending, reasons, dbt)}
    print_parts(parser, [*parts], lambda part, options: parts[part](options))


if __name__ == "__main__":
    main()
