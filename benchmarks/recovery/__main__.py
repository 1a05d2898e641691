"""python -m benchmarks.recovery [development|later|idle] [--tasks 0,3] [--rows N] [--budget S] [--keep FOLDER]

A run on 30,000 rows has a third more budget.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import combinations, islice
from pathlib import Path
from typing import Any

import lightgbm as lgb
import numpy as np
import polars as pl

import autofs
from benchmarks.judging import AUTOFS
from benchmarks.parts import print_parts
from benchmarks.recovery.tables import IDLE, Case, make_case
from benchmarks.recovery.targets import DEVELOPMENT, LATER, Target

# A feature with this rank correlation is the term, or an equivalent.
_SAME, _MOST_OTHERS, _MOST_LOSS = 0.98, 2, 1.03


def rows_of(part: str, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as name:
        folder = options.keep or Path(name)
        if part == "idle":
            yield from (
                _idle(DEVELOPMENT[seed], seed, folder / f"idle-{seed}", options.budget) for seed in (0, 7)
            )
            return
        passed = []
        for number, target in enumerate(DEVELOPMENT if part == "development" else LATER):
            for rows in options.rows if str(number) in (options.tasks or [str(number)]) else ():
                case = make_case(target, rows, number + 100 * (part == "later"))
                run = _run(
                    case, folder / f"{part}-{number}-{rows}", options.budget * (1 + (rows > 10_000) / 3)
                )
                row = {"target": " ; ".join(target.terms), "rows": rows, **_judged(case, run)}
                passed.append(row["passes"])
                yield row
        print(f"{part}: {sum(passed)} of {len(passed)} runs pass")


def _run(case: Case, folder: Path, budget: float) -> Any:
    folder.mkdir(parents=True)
    case.rows.with_columns(y=case.y).head(case.trained).write_parquet(folder / "rows.parquet")
    data = {**case.data, "path": "rows.parquet", "target": "y", "related": {}}
    for name, table in case.data.get("related", {}).items():
        table["path"].write_parquet(folder / f"{name}.parquet")
        data["related"][name] = table | {"path": f"{name}.parquet"}
    (folder / "recipe.yaml").write_text(json.dumps({"data": data, "search": {"budget": budget}}))
    return autofs.run(folder / "recipe.yaml", out=folder / "run")


def _judged(case: Case, run: Any) -> dict[str, Any]:
    new = [one["name"] for one in run.summary["features"] if one["plugin"] != "raw"]
    tested, true = run.pipeline.transform(case.rows[case.trained :]), case.terms[case.trained :]
    numbers = [name for name in new if tested.schema[name].is_numeric()]
    found = [any(_likeness(term, tested[name]) >= _SAME for name in numbers) for term in true]
    raw = case.rows.drop("customer", "at", strict=False)
    made = pl.concat([run.features.select(new), tested.select(new)], how="vertical_relaxed")
    ratio = _loss(raw.hstack(made) if new else raw, case) / _loss(raw.hstack(case.terms), case)
    others = len(new) - sum(found)
    return {
        "terms found": f"{sum(found)} of {len(found)}",
        "others": others,
        "loss ratio": round(ratio, 3),
        "passes": all(found) and others <= _MOST_OTHERS and ratio <= _MOST_LOSS,
    }


def _likeness(first: pl.Series, second: pl.Series) -> float:
    both = pl.DataFrame({"a": first, "b": second}).drop_nulls()
    return abs(both.select(pl.corr("a", "b", method="spearman")).item()) * (both.height > 0.9 * first.count())


def _loss(columns: pl.DataFrame, case: Case) -> float:
    """The log loss or RMSE of one plain LightGBM, stopped on the last fifth of its rows."""
    x = columns.with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float64).to_numpy()
    stop, end, is_binary = 4 * case.trained // 5, case.trained, case.y.dtype == int
    params = {"objective": "binary" if is_binary else "l2", "num_leaves": 15, "verbose": -1}
    model = lgb.train(
        params,
        lgb.Dataset(x[:stop], case.y[:stop]),
        1000,
        [lgb.Dataset(x[stop:end], case.y[stop:end])],
        callbacks=[lgb.early_stopping(20, verbose=False)],
    )
    found, y = model.predict(x[end:]), case.y[end:]
    return float(
        -np.log(np.where(y, found, 1 - found)).mean() if is_binary else np.mean((found - y) ** 2) ** 0.5
    )


def _idle(target: Target, seed: int, folder: Path, budget: float) -> dict[str, Any]:
    """A hundred formulas of columns that the target does not read."""
    run = _run(make_case(target, 3000, seed), folder, budget)
    texts = (f"{a} {sign} {b}" for sign in "*+-/" for a, b in combinations(IDLE, 2))
    found = json.loads(subprocess.check_output([*AUTOFS, "try", run.folder, *islice(texts, 100), "--json"]))
    helping = sum(one["interval"][0] > 0 for one in found)
    return {"target": " ; ".join(target.terms), "idle formulas": len(found), "said to help": helping}


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("--rows", type=int, nargs="+", default=[3000, 30_000])
print_parts(parser, ("development", "later", "idle"), rows_of, budget=15)
