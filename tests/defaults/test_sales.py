"""Sales as they are recorded: no row on a day with no sale, and series that end at different dates."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from autofs import AutoFS, UserError
from autofs.problem.reading import make_dataset
from autofs.problem.setup import choose_sizes, make_problem
from autofs.recipe.loading import make_recipe

ROLES = {"time": "day", "series": ["item"], "horizon": 7}
RANDOM = np.random.default_rng(0)
COUNTS, LEVELS, KEPT = (
    RANDOM.poisson(0.3, (120, 20)),
    RANDOM.normal(50, 3, (120, 20)),
    RANDOM.random((120, 20)),
)


def sold(y):
    day, item = np.nonzero(y)
    return pl.DataFrame({"day": np.datetime64("2024-01-01") + day, "item": item, "y": y[day, item]})


def dataset(rows, **data):
    return make_dataset(make_recipe({"data": {"target": "y", **ROLES, **data}}).data, rows)


def test_counts_without_their_zeros_are_forecast_at_their_rate():
    rows = sold(COUNTS)
    fs = AutoFS(**ROLES, trials=2, jobs=0, use=["forecast"], settings={"search.require": ["forecast"]})
    assert len(fs.fit_transform(rows, "y")) == rows.height
    assert fs.forecast()["prediction"].mean() == pytest.approx(0.3, abs=0.05)
    newer = pl.DataFrame({"day": [date(2024, 5, 20)], "item": [3], "y": [1]})
    made = fs.forecast(newer)
    assert made.height == 140 and made["day"].min() == date(2024, 5, 21)


@pytest.mark.parametrize(
    ("y", "is_zero"),
    [
        (COUNTS, True),
        (RANDOM.poisson(2.5, (120, 20)), True),
        (RANDOM.poisson(0.05, (120, 20)), True),
        (RANDOM.poisson(40, (120, 20)) * (KEPT > 0.2), False),
        (LEVELS * (KEPT > 0.5), False),
        ((LEVELS - 50) * (KEPT > 0.5), False),
        (COUNTS + 1, False),
    ],
)
def test_what_an_absent_row_means_is_found_from_the_rows(y, is_zero):
    assert (dataset(sold(y)).y == 0).any() == is_zero


def test_amounts_with_many_absent_rows_are_asked_about():
    rows = sold(COUNTS * RANDOM.lognormal(2, 0.7, COUNTS.shape))
    with pytest.raises(UserError, match=r"steps have no row.*data\.absent=zero"):
        dataset(rows)
    assert (dataset(rows, absent="Zero").y == 0).mean() > 0.7 and dataset(rows, absent="unknown").y.all()


def test_no_column_tells_which_rows_were_added():
    rows = sold(COUNTS + (np.arange(20) == 0))
    rows = rows.with_columns(
        price=RANDOM.random(rows.height), size=pl.col("item") % 3, feast=pl.col("day").dt.day() > 25
    )
    data = dataset(rows)
    assert data.sources.past_only == ("price",) and "price" not in data.features
    frame = data.table.frame
    assert (frame["size"] == frame["item"] % 3).all() and (
        frame["feast"] == (frame["day"].dt.day() > 25)
    ).all()
    assert not frame["feast"].null_count()


def test_each_series_is_forecast_from_its_own_end():
    y = np.arange(120.0)[:, None] + LEVELS / 50
    y[-3:, 1] = y[-30:, 2] = 0
    fs = AutoFS(**ROLES, trials=2, jobs=0, use=["forecast"]).fit(sold(y), "y")
    for item, end in ((0, 119), (1, 116), (2, 89)):
        made = fs.forecast().filter(item=item)
        assert made["day"].to_list() == [date(2024, 1, 1) + timedelta(end + step) for step in range(1, 8)]
        assert made["prediction"].to_numpy() == pytest.approx(end + np.arange(2, 9), abs=1)


@pytest.mark.parametrize(
    ("y", "metric"),
    [(LEVELS, "rmse"), (LEVELS * np.arange(1, 21), "mase"), (COUNTS * np.arange(1, 21) - 1e-300, "rmsse")],
)
def test_series_of_unlike_sizes_get_a_metric_that_is_free_of_scale(y, metric):
    recipe = make_recipe({"data": {"target": "y", **ROLES}})
    data = make_dataset(recipe.data, sold(y).with_columns(pl.col("y").round(6)))
    assert make_problem(recipe, data, choose_sizes(recipe, data)).metric.name == metric
