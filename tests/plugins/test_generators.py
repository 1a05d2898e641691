import numpy as np
import polars as pl
import pytest

from autofs_plugins.arithmetic.transformer import Arithmetic
from autofs_plugins.calendar.transformer import Calendar
from autofs_plugins.coordinates.transformer import Coordinates
from autofs_plugins.families.transformer import Families
from autofs_plugins.groups.transformer import Groups
from autofs_plugins.models.additive import LinearModel
from autofs_plugins.models.blend import BlendedModel
from autofs_plugins.models.forest import ForestModel
from autofs_plugins.models.kernel import KernelModel
from autofs_plugins.models.neighbours import Neighbours
from autofs_plugins.models.network import NetworkModel
from autofs_plugins.models.words import TextModel
from autofs_plugins.target_stats.transformer import TargetStats
from benchmarks.suite.planted import tables


def formulas(transformer):
    return transformer.formulas_


@pytest.mark.parametrize(("number", "plugin"), [(0, Arithmetic), (1, TargetStats), (2, Groups)])
def test_a_planted_feature_is_found_among_50_noise_columns(number, plugin):
    planted, table = list(tables().items())[number]
    assert planted in formulas(plugin(max_features=3).fit(table.drop("y"), table["y"]))


def test_the_days_between_two_dates_are_found():
    random = np.random.default_rng(0)
    ordered = np.datetime64("2020-01-01") + random.integers(0, 1500, 800)
    days = random.integers(1, 20, 800)
    table = pl.DataFrame({"ordered": ordered, "shipped": ordered + days})
    (found,) = formulas(Calendar(max_features=1).fit(table, days + 0.5))
    assert found in ("days_between(ordered, shipped)", "days_between(shipped, ordered)")


def test_the_distance_between_two_places_is_in_kilometres():
    a, b, c, d = np.random.default_rng(0).uniform(0, 1, (4, 1500))
    table = {"pickup_lat": 60 + a, "pickup_lon": b, "dropoffLat": 60 + c, "dropoffLon": d}
    km = np.hypot(111.2 * (a - c), 54.8 * (b - d))
    np.testing.assert_allclose(
        Coordinates(max_features=1).fit_transform(table, km).to_series(), km, rtol=0.01
    )


def test_a_level_is_counted_across_like_categories():
    answers = np.random.default_rng(0).choice(["never", "often", "always"], (900, 12))
    made = Families(max_features=1).fit_transform(
        pl.DataFrame(answers.tolist(), orient="row"), (answers == "often").sum(1) + 0.5
    )
    assert (
        made.columns == ["columns_that_are_often"] and (made.to_series() == (answers == "often").sum(1)).all()
    )


def test_a_count_is_alike_for_training_rows_and_new_ones():
    sizes = np.arange(1, 61)
    shop = np.repeat([f"shop {size}" for size in sizes], sizes)

    class Counts(Groups):
        def choose(self, screen):
            from autofs.plugin import Column, call

            return [call("count_by", Column("shop"))]

    counts = Counts()
    assert counts.fit_transform({"shop": shop}, np.arange(len(shop)) % 2).to_series()[0] == 0
    assert counts.transform({"shop": ["shop 1", "shop 9", "new"]}).to_series().to_list() == [1, 9, 0]


@pytest.mark.parametrize(
    "plugin", [ForestModel, KernelModel, LinearModel, NetworkModel, Neighbours, TextModel]
)
def test_a_models_prediction_is_as_good_on_new_rows_as_out_of_fold(plugin):
    random = np.random.default_rng(0)
    lat, lon = random.uniform(0, 3, (2, 1200))
    words = random.choice(["cosy", "loft", "view", "small", "flat", "quiet", "old", "new"], (1200, 6))
    table = pl.DataFrame(
        {"lat": lat, "lon": lon, "title": [f"{' '.join(row)} {i}" for i, row in enumerate(words)]}
    )
    signal = (words == "view").any(axis=1) * 2.0 if plugin is TextModel else np.sin(4 * (lat + lon)) + lat
    y = signal + random.normal(0, 0.3, 1200)
    model = plugin()
    fitted, new = (
        model.fit_transform(table[:800], y[:800]).to_series(),
        model.transform(table[800:]).to_series(),
    )
    inside, outside = np.corrcoef(fitted, y[:800])[0, 1], np.corrcoef(new, y[800:])[0, 1]
    assert outside > 0.6 and abs(inside - outside) < 0.08


def test_a_blend_gives_calibrated_chances_out_of_fold_and_on_new_rows():
    random = np.random.default_rng(0)
    x = random.normal(size=(1000, 4))
    y = (2 * x + random.gumbel(size=x.shape)).argmax(axis=1)
    truth = np.exp(2 * x) / np.exp(2 * x).sum(axis=1, keepdims=True)
    model, labels = BlendedModel(), np.array(list("abcd"))[y]
    fitted, new = model.fit_transform(x[:600], labels[:600]).to_numpy(), model.transform(x[600:]).to_numpy()
    assert np.abs(fitted - truth[:600]).mean() < 0.05 and np.abs(new - truth[600:]).mean() < 0.05
    np.testing.assert_allclose(new.sum(axis=1), 1)
