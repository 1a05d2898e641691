"""Nine panels on the splits of public leaderboards, beside the best published figures and Chronos-2 alone."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd

import autofs
from autofs.recipe.options import default_plugins
from autofs.recipe.schema import Recipe
from benchmarks.judging import AUTOFS, measure, yardstick

PANELS = """m4_hourly epf_de rohlik_orders m3_yearly m3_monthly nn5_daily car_parts tourism_quarterly
    pasta_sales""".split()  # noqa: SIM905
_LEVELS = np.arange(1, 10) / 10
_CONTEXT = 2048


def published(
    names: Sequence[str], shared: Path, budget: float, keep: Path | None, pretrained: bool
) -> Iterator[dict[str, Any]]:
    rows = []
    for name in names:
        task = yardstick("timed", shared).load(name)
        with tempfile.TemporaryDirectory() as place:
            rows.append(
                _scored(task, Path(place), keep / name if keep else Path(place, "run"), budget, pretrained)
            )
        yield rows[-1]
    means = {
        key: round(geometric_mean(row[key] for row in rows), 3)
        for key in ("over the best", "WQL over the best")
    }
    yield dict.fromkeys(rows[0], "") | {"task": "geometric mean", **means}


def _scored(task: Any, folder: Path, run: Path, budget: float, pretrained: bool) -> dict[str, Any]:
    entry, y = task.entry, task.test[task.entry["target"]]
    task.train.to_parquet(folder / "train.parquet")
    data = {"path": "train.parquet", "target": entry["target"], "time": entry["time_column"]}
    data |= {
        "series": entry["entity_column"],
        "observed": entry["observed"],
        "horizon": entry["horizon"]["steps"],
    }
    recipe: dict[str, Any] = {"data": data | {"quantiles": [*_LEVELS]}, "search": {"budget": budget}}
    recipe["evaluator"] = {"lightgbm": {"metric": "mase"}}
    if pretrained:
        recipe["representations"] = default_plugins(Recipe(**recipe))["representations"] | {"chronos": {}}
    (folder / "recipe.yaml").write_text(json.dumps(recipe))
    took = measure([*AUTOFS, "run", folder / "recipe.yaml", "--out", run])
    pipeline, summary = autofs.load(run), json.loads((run / "summary.json").read_text())
    found = _by_window(
        task, lambda known, rows: pipeline.predict_quantiles(rows, history=known if len(known) else None)
    )
    score, quantiles = task.score(found[:, 0]), found[:, 1:]
    return {
        "task": entry["name"],
        "MASE": round(score, 3),
        **({"Chronos-2 alone": round(task.score(_chronos_alone(task)), 3)} if pretrained else {}),
        "over the best": round(score / _best(entry, "mase"), 3),
        "WQL over the best": round(_quantile_loss(task, quantiles) / _best(entry, "wql"), 3),
        "in the band": f"{y.between(quantiles[:, 0], quantiles[:, -1]).mean():.0%}",
        "verdict": summary["verdict"],
        "trials": summary["trials"],
        "seconds": round(took.seconds),
        "average": summary["average"],
    }


def _best(entry: dict[str, Any], metric: str) -> float:
    return min(one["value"] for one in entry["published"] if one["metric"] == metric)


def _by_window(task: Any, predict: Callable[[pd.DataFrame, pd.DataFrame], Any]) -> np.ndarray:
    """``predict`` gets the test rows that are known at an origin, and those to forecast without what is not."""
    hidden = [task.entry["target"], *task.entry["observed"]]
    parts = [
        pd.DataFrame(np.asarray(predict(known, rows.drop(columns=hidden))), rows.index)
        for known, rows in task.windows()
    ]
    return pd.concat(parts).loc[task.test.index].to_numpy()


def _quantile_loss(task: Any, quantiles: np.ndarray) -> float:
    """Twice the pinball loss over the sum of the targets, as the mean over the levels and the origins."""
    y = task.test[task.entry["target"]]
    off = y.to_numpy()[:, None] - quantiles
    losses = pd.Series(2 * np.maximum(_LEVELS * off, (_LEVELS - 1) * off).mean(axis=1), y.index)
    return float(
        np.mean([losses[rows.index].sum() / y[rows.index].abs().sum() for _, rows in task.windows()])
    )


def _chronos_alone(task: Any) -> np.ndarray:
    """Its median, with the columns that are known ahead."""
    from chronos import Chronos2Pipeline

    entry, model = task.entry, Chronos2Pipeline.from_pretrained("amazon/chronos-2")
    time, series, target, ahead = (
        entry[key] for key in ("time_column", "entity_column", "target", "known_ahead")
    )
    step = {"1h": "h", "1d": "D", "1w": "7D", "1mo": "MS", "1q": "QS", "1y": "YS"}[entry["horizon"]["step"]]

    def predict(known: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
        past = pd.concat([task.train, known])
        both = pd.concat([past, rows]).astype({time: "M8[us]"} | dict.fromkeys([target, *ahead], float))
        wide = both.pivot(index=time, columns=series, values=[target, *ahead]).asfreq(step)
        end, names = wide.index.get_loc(pd.Timestamp(past[time].max())) + 1, pd.Index(rows[series].unique())

        def given(name: Any) -> dict[str, Any]:
            start = max(end - _CONTEXT, int(wide[target, name].notna().to_numpy().argmax()))
            return {
                "target": wide[target, name].to_numpy()[start:end],
                "past_covariates": {one: wide[one, name].to_numpy()[start:end] for one in ahead},
                "future_covariates": {one: wide[one, name].to_numpy()[end:] for one in ahead},
            }

        found, _ = model.predict_quantiles([*map(given, names)], len(wide) - end, [0.5], batch_size=32)
        medians = np.array([one.numpy().ravel() for one in found])
        return medians[
            names.get_indexer(rows[series]), wide.index.get_indexer(pd.to_datetime(rows[time])) - end
        ]

    return _by_window(task, predict)[:, 0]
