"""Exports against ``transform`` and ``predict``, on real tables with awkward rows put among their own.

python -m benchmarks.export --shared ../shared              # features, in DuckDB, PostgreSQL and Python
python -m benchmarks.export --shared ../shared --predict    # predictions, in every dialect
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from autofs import AutoFS
from autofs.export.dialects import DIALECTS
from autofs.export.python import to_python
from autofs.export.sql import to_sql
from autofs.features.formulas import Formulas
from autofs.language.evaluation import evaluate
from autofs.language.lookups import keys_of, lookups_in
from autofs.language.tree import Call, walk
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.pipeline.pipeline import load_parts
from autofs.plugin import Column, formula
from benchmarks import engines
from benchmarks.assembling import assemble

TABLES = ("metro_traffic", "king_county", "airbnb_nyc", "hotel_bookings", "flights")
# A number, two classes and six.
PREDICTED_TABLES = ("king_county", "hotel_bookings", "satimage")
ENGINES = ("DuckDB, Parquet", "DuckDB, CSV", "PostgreSQL", "Python")
PLUGINS = ["arithmetic", "calendar", "groups", "target_stats"]


def spoiled(rows: pl.DataFrame, parts: FittedPipeline) -> pl.DataFrame:
    """In each column, one cell in twenty is missing, and as many are 0 or a label that training never saw."""
    random, kinds, columns = np.random.default_rng(0), parts.schema.kinds, []
    for column in rows.get_columns():
        gone, odd = np.array_split(random.permutation(rows.height)[: rows.height // 10], 2)
        column = column.clone().scatter(np.sort(gone), None)
        if column.dtype.is_numeric():
            column = column.scatter(np.sort(odd), 0)
        elif column.dtype == pl.String and kinds.get(column.name) in ("category", "text"):
            column = column.scatter(np.sort(odd), " never seen ")
        columns.append(column)
    return pl.DataFrame(columns)


def awkward_cases(parts: FittedPipeline, rows: pl.DataFrame) -> dict[str, int]:
    """How often a lookup meets an unseen key, and a formula a divisor of 0."""
    typed, unseen, zeros = parts.schema.parse(rows), 0, 0

    def leaf(node: Any) -> pl.Series:
        return typed.get_column(node.name)

    for block in parts.blocks:
        assert isinstance(block, Formulas)
        for node, lookup in block.lookups.items():
            unseen += int((lookup.positions(evaluate(list(keys_of(node)), leaf)) < 0).sum())
        for part in {part for node in block.features.values() for part in walk(node)}:
            if isinstance(part, Call) and part.op == "divide" and not lookups_in(part.args[1]):
                zeros += int((evaluate([part.args[1]], leaf)[0] == 0).sum())
    return {"unseen": unseen, "zero divisors": zeros}


def read(table: str, shared: Path, rows: int) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, Any]]:
    """Rows to train on, as many others, and the table's entry in the catalogue."""
    entry = next(
        one for one in json.loads((shared / "data/catalog.json").read_text()) if one["name"] == table
    )
    frame = pl.read_parquet(shared / "data" / entry["file"]).drop(list(entry["drop"]))
    frame = frame.drop_nulls(entry["target"]).sample(2 * rows, shuffle=True, seed=0)
    return frame.head(rows), frame.tail(rows).drop(entry["target"]), entry


def searched(train: pl.DataFrame, entry: dict[str, Any]) -> FittedPipeline:
    dated = "datetime" in assemble(train, target=entry["target"]).schema.kinds.values()
    plugins = [name for name in PLUGINS if dated or name != "calendar"]
    settings = {"search.folds": 2, "search.exportable": True, "search.require": plugins}
    model = AutoFS(trials=4, task=entry["task"], use=plugins, jobs=0, settings=settings)
    model.fit(train, entry["target"])
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "pipeline.autofs"))
        return load_parts(Path(folder), with_model=True)


def made_to_a_rule(train: pl.DataFrame, entry: dict[str, Any]) -> FittedPipeline:
    """Ratios, times and lookups of every sort of column, since a short search may find no use for some."""
    kinds = assemble(train, target=entry["target"]).schema.kinds
    numbers, labels, times = (
        [formula(Column(name)) for name in kinds if kinds[name] == kind]
        for kind in ("number", "category", "datetime")
    )
    formulas = [f"{a} / {b}" for a, b in pairwise(numbers)] + [f"date({t}) + hour({t})" for t in times]
    for key in [*labels[:4], numbers[-1]]:
        formulas += [f"target_mean_by({key})", f"{numbers[0]} - mean_by({numbers[0]}, {key}, {numbers[1]})"]
    return assemble(train, {f"x{i}": text for i, text in enumerate(formulas)}, entry["target"])


def compare(parts: FittedPipeline, new: pl.DataFrame, postgres: Any) -> dict[str, float]:
    """The largest difference in each engine. Raises if one is above 1e-6, or if anything but a number differs."""
    new, duck = spoiled(new, parts), to_sql(parts, DIALECTS["duckdb"]).code
    with tempfile.TemporaryDirectory() as folder:
        new.write_csv(file := Path(folder, "rows.csv"))
        found = (
            engines.in_duckdb(duck, new),
            engines.in_duckdb(duck, file),
            engines.in_postgres(postgres, to_sql(parts, DIALECTS["postgres"]).code, new),
            engines.in_python(to_python(parts).code, new),
        )
    expected = parts.features(new)
    return {
        "features": len(parts.outputs),
        "formulas": sum(len(block.features) for block in parts.blocks),
        "lookups": sum(len(block.lookups) for block in parts.blocks if isinstance(block, Formulas)),
        **awkward_cases(parts, new),
        **{name: engines.largest_difference(one, expected) for name, one in zip(ENGINES, found, strict=True)},
    }


def compare_predictions(
    parts: FittedPipeline,
    new: pl.DataFrame,
    runners: Mapping[str, Callable[[str, pl.DataFrame], pl.DataFrame]],
) -> Iterator[dict[str, Any]]:
    """For each dialect, the largest difference of a prediction or a probability. Raises if a label differs."""
    new = spoiled(new, parts)
    expected, boosters = parts.predictions(new), parts.predictor()[1].estimator.boosters_
    for dialect, run in runners.items():
        query, start = to_sql(parts, DIALECTS[dialect], predict=True).code, time.perf_counter()
        found = engines.typed_like(run(query, new), expected)
        seconds = time.perf_counter() - start
        numbers = pl.selectors.float()
        yield {
            "dialect": dialect,
            "formulas": sum(len(block.features) for block in parts.blocks),
            "trees": sum(booster.num_trees() for booster in boosters),
            "megabytes": round(len(query.encode()) / 1e6, 2),
            "seconds": round(seconds, 1),
            "relative": engines.largest_difference(found, expected),
            "absolute": float(np.abs((found.select(numbers) - expected.select(numbers)).to_numpy()).max()),
        }


def feature_results(options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    with engines.postgres() as connection:
        for table in options.tables or TABLES:
            train, new, entry = read(table, options.shared, options.rows)
            for make in (searched, made_to_a_rule):
                yield {
                    "table": table,
                    "pipeline": make.__name__,
                    **compare(make(train, entry), new, connection),
                }


def prediction_results(options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    with engines.postgres() as connection, engines.spark() as session:
        runners = {
            "duckdb": engines.in_duckdb,
            "postgres": partial(engines.in_postgres, connection),
            "sqlite": engines.in_sqlite,
            "spark": partial(engines.in_spark, session),
        }
        for table in options.tables or PREDICTED_TABLES:
            train, new, entry = read(table, options.shared, options.rows)
            parts = searched(train, entry)
            yield from ({"table": table, **found} for found in compare_predictions(parts, new, runners))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--rows", type=int, default=3000, help="training rows, and new rows")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--predict", action="store_true")
    options, results = parser.parse_args(), []
    for result in (prediction_results if options.predict else feature_results)(options):
        results.append(result)
        print(json.dumps(result), flush=True)
    Path("runs").mkdir(exist_ok=True)
    pl.DataFrame(results).write_csv(f"runs/export{'_predictions' * options.predict}.csv")


if __name__ == "__main__":
    main()
