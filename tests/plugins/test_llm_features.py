import json

import numpy as np
import polars as pl
import pytest
import shop_database
from model_server import ModelServer, Say, private_environment  # noqa: F401

from autofs import AutoFS
from autofs.plugin import UserError
from autofs_plugins._llm.briefing import without_values
from autofs_plugins.llm_features.transformer import LLMFeatures

rng = np.random.default_rng(0)
X = pl.DataFrame(
    {
        "mass (kg)": rng.uniform(40, 120, 500),
        "height": rng.uniform(1.4, 2.1, 500),
        "noise": rng.normal(size=500),
        "town": rng.choice(["private-a", "private-b"], 500),
    }
)
BMI = (X["mass (kg)"] / X["height"] ** 2).to_numpy()
Y = np.sin(BMI / 2) + 0.1 * rng.normal(size=500)
GOOD = '"mass (kg)" / power(height, 2)'


def proposing(*formulas, name="body mass index"):
    return {"features": [{"name": name, "reason": "Doctors use it.", "formula": text} for text in formulas]}


def fit(server, **params):
    return LLMFeatures(model="openai/local", api_base=server.url, **params).fit(X, Y)


def test_a_later_round_is_told_the_outcomes_and_only_what_helps_is_kept():
    with ModelServer(proposing("noise > 0", "weight / height"), proposing(GOOD), {"features": []}) as server:
        fitted = fit(server, rounds=5)
    outcomes = {one["formula"]: one["outcome"] for one in server.asked[2]["earlier"]}
    assert len(server.bodies) == 3
    assert outcomes.pop("weight / height").startswith("refused: There is no column 'weight'")
    assert outcomes == {"noise > 0": "did not help", GOOD: "helped"}
    gains = {one["formula"]: float(one["gain"][:-1]) for one in server.asked[2]["earlier"] if "gain" in one}
    assert gains[GOOD] > 10 > 2 > gains["noise > 0"]
    assert fitted.reasons_ == {"body_mass_index": "Doctors use it."}
    np.testing.assert_allclose(fitted.transform(X).to_numpy()[:, 0], BMI)
    assert "private-" not in json.dumps(server.bodies)


def test_code_and_file_access_are_refused_and_do_nothing(tmp_path):
    made, secret = tmp_path / "made", tmp_path / "secret.csv"
    secret.write_text("value\nclassified\n")
    hostile = [
        f"__import__('pathlib').Path('{made}').touch()",
        f"open('{made}', 'w')",
        f"height + (select value from read_csv('{secret}'))",
        f"length(read_text('{secret}')) + height",
        f"height; copy (select 1) to '{made}'",
        "lambda row: row.height",
        "height.__class__",
        "(" * 200 + "height" + ")" * 200,
        "height + " * 5_000 + "1",
        "town = '\x1b[2J'",
        "target_rate_by('no such class', town)",
        "height",
    ]
    with ModelServer(proposing(*hostile, GOOD, name="=cmd|' /C calc'!A0")) as server:
        fitted = fit(server)
    assert len(fitted.refused_) == len(hostile)
    assert fitted.transform(X).columns == ["cmd_C_calc_A0"]
    assert not made.exists()
    assert "classified" not in json.dumps(server.bodies)


def test_a_cut_off_reply_is_asked_again_for_fewer():
    with ModelServer(Say(proposing("noise * height"), finish="length"), proposing(GOOD)) as server:
        assert fit(server, rounds=1).transform(X).width == 1
    assert "up to 10 columns" in server.bodies[1]["messages"][0]["content"]


@pytest.mark.parametrize(("reply", "message"), [("No idea.", "no formulas"), ('{"features": [', "cut off")])
def test_a_model_that_gives_no_formulas_is_named(reply, message):
    with ModelServer(reply) as server, pytest.raises(UserError, match=f"openai/local .*{message}"):
        fit(server)


def local(server, **params):
    given = {"model": "openai/local", "api_base": server.url, **params}
    return {f"representations.llm_features.{name}": value for name, value in given.items()}


def test_on_a_database_the_model_is_told_the_tables_and_its_aggregates_are_guarded_and_kept():
    tables, price = shop_database.shop(), "mean(products.price)"
    first = proposing("sum(line.n, last 90 days)", "mean_by(count(Orders), customer)", "customer * 2 + y")
    with ModelServer(lambda data: proposing(price) if "earlier" in data else first) as server:
        words = {"data.descriptions": {"products.price": "In pounds."}}
        fs = shop_database.fit(tables, ["llm_features"], **local(server), **words)
    assert price in [one["formula"] for one in fs.summary_["features"]] and fs.verdict_ == "better"
    told = {one["name"]: one for one in server.asked[0]["tables"]}
    assert (told["lines"]["joins"], told["Orders"]["time"]) == ("lines.order_id = Orders.id", "placed")
    assert {"name": "price", "kind": "number", "description": "In pounds."} in told["products"]["columns"]
    assert "time_since_last(orders): the days since" in server.bodies[0]["messages"][0]["content"]
    assert sum("earlier" not in data for data in server.asked) == 1
    slip, future, target = (one["outcome"] for one in server.asked[1]["earlier"])
    assert "sum(lines.n, last 90d)" in slip and "future" in future and "target" in target


def test_in_a_forecast_it_is_told_the_series_and_what_the_search_has_and_may_propose_lags():
    day = np.arange(300).repeat(2)
    y = np.tile(rng.normal(size=(13, 2)), (24, 1))[:300].ravel() + 0.1 * rng.normal(size=600)
    rows = pl.DataFrame({"day": np.datetime64("2024-01-01") + day, "shop": ["a", "b"] * 300, "y": y})
    with ModelServer(proposing("lag(y, 13)", "y")) as server:
        settings = {"search.folds": 2, "search.require": ["forecast", "llm_features"], **local(server)}
        fs = AutoFS(
            trials=2, use=["forecast", "llm_features"], time="day", series=["shop"], horizon=3, jobs=0
        )
        fs.set_params(settings=settings).fit(rows, "y")
    forecast, later = server.asked[0]["forecast"], server.asked[1]
    assert (forecast["series_columns"], forecast["horizon_in_steps"]) == (["shop"], 3)
    assert later["existing"] and "gain" in later["earlier"][0] and "refused" in later["earlier"][1]["outcome"]


def test_a_categorys_values_are_sent_only_if_asked_for():
    with ModelServer(proposing(GOOD)) as server:
        fit(server, rounds=1, values=5)
    assert server.asked[0]["columns"][-1]["common_values"] == ["private-a", "private-b"]


def test_the_searchs_formulas_are_sent_without_the_cells_that_they_test_for():
    formula = "count(orders where orders.kind = 'it''s' and orders.shop = 17 and orders.n >= 2, last 30d)"
    assert (
        without_values(formula)
        == "count(orders where orders.kind = … and orders.shop = … and orders.n >= 2, last 30d)"
    )
