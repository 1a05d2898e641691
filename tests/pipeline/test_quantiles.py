"""Quantiles hold their share of new rows, whatever the rows' scale, and never cross."""

import json

import numpy as np
import polars as pl
import pytest
from running import QUICK, autofs, fit, houses, saved

from autofs import AutoFS, UserError
from autofs.pipeline.quantiles import Quantiles

FULL_CARE = True


def test_a_regressions_band_holds_its_share_of_small_and_of_large_targets():
    random = np.random.default_rng(0)
    x = random.uniform(0, 4, 8000)
    rows = pl.DataFrame({"x": x, "y": np.exp(x + 0.3 * random.normal(size=8000))})
    model = AutoFS(trials=1, jobs=0, settings={"data.quantiles": [0.9, 0.1], "search.folds": 2}).fit(
        rows[:5000], "y"
    )
    found = model.predict_quantiles(new := rows[5000:])
    assert found.columns == ["prediction", "quantile_0.1", "quantile_0.9"]
    is_inside = new["y"].is_between(found["quantile_0.1"], found["quantile_0.9"])
    assert all(0.74 < is_inside.filter(part).mean() < 0.86 for part in (new["x"] < 1, new["x"] > 3))
    assert model.predict_quantiles(new.row(3, named=True)) == pytest.approx(found.row(3, named=True))


def test_a_forecasts_band_widens_with_the_steps_and_follows_each_series_scale(tmp_path):
    random, (step, series) = np.random.default_rng(0), np.divmod(np.arange(46 * 300), 300)
    walks = random.normal(size=(46, 300)).cumsum(axis=0) * 10.0 ** (np.arange(300) % 3) + 5000
    rows = pl.DataFrame({"t": step, "s": series, "y": walks.ravel()})
    roles = [
        "--time",
        "t",
        "--series",
        "s",
        "--horizon",
        "6",
        "--metric",
        "mase",
        "--use",
        "forecast",
        "--trials",
        "2",
    ]
    more = ["--set", "data.quantiles=[0.1, 0.9]", "--set", "evaluator.lightgbm.n_estimators=20", *QUICK]
    fit(saved(rows.filter(step < 40), tmp_path / "t.parquet"), tmp_path / "run", *roles, *more)
    found = pl.read_csv(autofs("forecast", tmp_path / "run").out.encode()).join(rows, ["t", "s"])
    found = found.with_columns(is_inside=pl.col("y").is_between("quantile_0.1", "quantile_0.9"))
    for part in (pl.col("t") < 42, pl.col("t") > 43, pl.col("s") % 3 == 0, pl.col("s") % 3 == 2):
        assert 0.7 < found.filter(part)["is_inside"].mean() < 0.9
    assert '<polyline class="band s0"' in (tmp_path / "run/report.html").read_text().split('id="forecast"')[1]
    assert json.loads((tmp_path / "run/summary.json").read_text())["forecast"]["quantiles"] == [0.1, 0.9]


@pytest.mark.parametrize("seed", range(20))
def test_quantiles_are_finite_in_order_and_not_below_a_floor(seed):
    random = np.random.default_rng(seed)
    y, prediction, new = random.poisson(random.choice([0.01, 0.3, 50]), (3, random.choice([1, 4, 900]))) * 1.0
    quantiles = Quantiles.fit([0.05, 0.5, 0.6], y, prediction, prediction[:, None], 0.0)
    values = quantiles.around(1e6 * new, 1e6 * new[:, None])
    assert np.isfinite(values).all() and (np.diff(values) >= 0).all() and values.min() >= 0


@pytest.mark.parametrize(
    ("levels", "task", "message"), [([90], "regression", "less than 1"), ([0.9], "binary", "a number")]
)
def test_wrong_quantiles_are_refused(levels, task, message):
    with pytest.raises(UserError, match=message):
        AutoFS(trials=1, jobs=0, settings={"data.quantiles": levels}).fit(houses(task=task), "y")
