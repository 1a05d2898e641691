"""The members of a forecast's average, and the windows that they read."""

import numpy as np
import polars as pl
import pytest
from running import autofs
from shop_sales import DAYS, sales, until, week

import autofs as package
from autofs import AutoFS, UserError
from autofs.plugin import Column, Context, Windows
from autofs.problem.reading import make_dataset
from autofs.recipe.schema import Data
from autofs.scoring.objectives import Objective
from autofs_plugins.forecast import simple
from autofs_plugins.forecast.local import Smoothing, Theta
from autofs_plugins.forecast.window_models import WindowLinear, WindowNetwork


def panel_of(y, horizon, **columns):
    """``y`` has a row for each series. A NaN is a step with no row."""
    series, day = np.nonzero(~np.isnan(y))
    rows = {"day": np.datetime64("2024-01-01") + day, "id": series, "y": y[series, day]}
    rows |= {name: values[series, day] for name, values in columns.items()}
    roles = {"target": "y", "time": "day", "series": ["id"], "horizon": horizon, "task": "regression"}
    return make_dataset(Data(**roles, absent="unknown"), pl.DataFrame(rows))


def forecast_by(member, y, horizon, objective="absolute", **columns):
    """Of the last horizon, from the rows before it."""
    data = panel_of(y, horizon, **columns)
    is_old = data.splitter.times[data.rows] <= -horizon
    train, test = data.rows[is_old], data.rows[~is_old]
    setting, panel = data.setting.seen_in(data, train), data.sources.panel
    context = Context(
        "regression",
        data.features,
        objective=Objective(objective),
        time="day",
        forecast=setting.forecast(len(train)),
    )
    fitted = member(context=context).fit(
        Windows.before(
            panel, data.table.frame[train], 1 / np.nanstd(y, 1)[data.splitter.series[train]], -horizon
        )
    )
    return fitted.predict(Windows.at_origins(panel, setting.tested(data, test))[0])


@pytest.mark.parametrize("seed", range(3))
def test_a_window_is_its_series_up_to_its_origin_and_no_later_target(seed):
    random = np.random.default_rng(seed)
    y, price = random.normal(size=(2, 4, 30))
    y[1:, 1:][random.random((3, 29)) < 0.2] = np.nan
    data = panel_of(y, 3, price=price)
    rows = data.table.frame[data.rows[data.splitter.times[data.rows] <= -8]]
    windows = Windows.before(data.sources.panel, rows, None, -8)
    pad = {"pad_width": ((0, 0), (9, 9)), "constant_values": np.nan}
    whole, prices = np.pad(y, **pad), np.pad(np.where(np.isnan(y), np.nan, price), **pad)
    learned = np.where(np.arange(48) <= 30, whole, np.nan)
    found = windows.past(5, 1), windows.values(Column("y"), -1, 4), windows.values(Column("price"), 0, 5)
    for series, origin, past, own, ahead, outcome in zip(
        windows.series, windows.origins + 38, *found, windows.outcomes(), strict=True
    ):
        np.testing.assert_array_equal(past, whole[series, origin - 5 : origin])
        np.testing.assert_array_equal(own, [whole[series, origin], *[np.nan] * 4])
        np.testing.assert_array_equal(ahead, [*prices[series, origin + 1 : origin + 4], np.nan, np.nan])
        np.testing.assert_array_equal(outcome, learned[series, origin + 1 : origin + 4])


def test_the_filter_is_holts_damped_smoothing():
    y = np.random.default_rng(0).normal(size=15).cumsum()
    level, trend, loss = y[0], 0.0, 0.0
    for value in y:
        error = value - level - 0.9 * trend
        level, trend, loss = level + 0.9 * trend + 0.6 * error, 0.9 * trend + 0.2 * error, loss + error**2
    found = simple._Smoother(np.r_[np.nan, np.nan, y][None])(0.6, 0.2)
    assert [one.item() for one in found] == pytest.approx([loss, level, trend])


def test_theta_follows_half_of_a_trend_and_keeps_a_season():
    day = np.arange(77.0)
    found = forecast_by(Theta, np.array([100 + 2 * day, 50 * (1 + day % 7)]), 7)
    assert found[0] == pytest.approx(238 + np.arange(1, 8)) and found[1] == pytest.approx(
        50 * np.arange(1, 8)
    )


def test_each_series_gets_the_simple_forecast_that_suits_it():
    random, day = np.random.default_rng(0), np.arange(140)
    y = np.array([day + 30 * (day % 7), random.normal(50, 5, 140), 3 * (day % 10 == 3)], float)
    drifting, level, sparse = forecast_by(Smoothing, y, 7)
    assert drifting == pytest.approx(y[0, -7:]) and np.abs(level - 50).max() < 4 and sparse.max() < 0.2
    assert 0.1 < forecast_by(Smoothing, y, 7, "squared")[2].mean() < 0.5


@pytest.mark.parametrize("member", [WindowLinear, WindowNetwork])
def test_a_window_model_reads_what_is_known_ahead_in_series_of_any_size(member):
    random, day = np.random.default_rng(0), np.arange(150)
    wind, sizes = random.normal(size=(6, 150)), 10.0 ** np.arange(-2, 4)[:, None]
    y = sizes * (
        1e5 + day / 5 + 3 * (day % 7) + 5 * wind * np.sign(sizes - 2) + random.normal(0, 0.3, (6, 150))
    )
    assert np.abs((forecast_by(member, y, 7, wind=wind) - y[:, -7:]) / sizes).mean(axis=1).max() < 1.6


@pytest.fixture(scope="module")
def averaged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("average")
    until(sales(shops=12), DAYS).drop("visits").write_parquet(folder / "sales.parquet")
    flags = (
        "--target y --time day --series shop --horizon 7 --trials 3 --jobs 0 --use theta --use window_linear"
    )
    ran = autofs("fit", folder / "sales.parquet", *flags.split(), "--out", folder / "run")
    assert ran.code == 0, ran.err
    return folder, ran


def test_the_average_leans_on_the_member_that_helps_and_says_so(averaged):
    folder, ran = averaged
    truth, pipeline = week(sales(shops=12), DAYS), package.load(folder / "run")
    assert (pipeline.predict(truth.drop("y")) / truth["y"] - 1).abs().mean() < 0.05
    assert "window_linear" in ran.out.partition("The forecast is an average")[2].partition("\n\n")[0]
    assert "The forecast is an average" in (folder / "run/report.html").read_text()
    assert "the metric is MASE" in " ".join(ran.err.split())
    assert pipeline.predict(truth.drop("y").head(1).with_columns(shop=pl.lit("new"))).item() > 0
    ran = autofs("export", folder / "run", "--to", "sql", "--predict")
    assert ran.code == 2 and "averaged with" in ran.err


def test_a_refit_keeps_the_members_and_refuses_weights_over_one(averaged, tmp_path):
    folder, new = averaged[0], week(sales(shops=12), DAYS).drop("y")
    flags = folder / "sales.parquet", "--set", "search.jobs=0", "--out"
    assert autofs("refit", folder / "run", *flags, tmp_path / "again").code == 0
    assert package.load(tmp_path / "again").predict(new).equals(package.load(folder / "run").predict(new))
    text = (folder / "run/features.yaml").read_text()
    (tmp_path / "edited.yaml").write_text(
        text.replace("representations:", "representations:\n  smoothing: {weight: 1}")
    )
    ran = autofs("refit", tmp_path / "edited.yaml", *flags, tmp_path / "edited")
    assert ran.code == 2 and "add up to more than 1" in ran.err


def test_chronos_runs_only_where_named_and_is_saved_by_its_revision(tmp_path):
    rows = until(sales(), DAYS).select("day", "shop", "y")
    settings = {"representations": {"chronos": {"model": "amazon/chronos-bolt-tiny"}}, "selectors": {}}
    fs = AutoFS(time="day", series="shop", horizon=7, trials=2, jobs=0, settings=settings).fit(rows, "y")
    assert fs.summary_["average"]["chronos"] > 0.1
    fs.save(tmp_path / "pipeline.autofs")
    loaded = package.load(tmp_path / "pipeline.autofs")
    assert len(loaded._parts.members[0].fitted.estimator.model_["revision"]) == 40
    assert loaded.forecast().equals(fs.forecast())
    settings |= {"representations": {"chronos": {"model": str(tmp_path)}}, "search.require": ["chronos"]}
    with pytest.raises(UserError, match="did not load"):
        AutoFS(time="day", series="shop", horizon=7, trials=2, jobs=0, settings=settings).fit(rows, "y")
