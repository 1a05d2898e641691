import json

import numpy as np
import polars as pl
import pytest
from model_server import ModelServer, Say, by_table, names_in, private_environment  # noqa: F401
from scipy import stats
from sklearn.linear_model import LinearRegression

from autofs.compare import plan
from autofs.compare.comparing import compare
from autofs.compare.files import score_table
from autofs.errors import UserError
from autofs.problem.reading import make_dataset, read_source
from autofs.recipe.loading import make_recipe

model = by_table({"strong": 0.9, "weak": 0.6, "noise": 0.3, "mark": 0.1})


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        rng.normal(size=(300, 4)).round(3), schema=["noise", "weak", "mark", "strong"], orient="row"
    )
    signal = 3 * frame["strong"] + frame["weak"] + 0.3 * rng.normal(size=300)
    frame = frame.with_columns(mark=rng.permutation(300) + 0.5, y=signal)
    frame.write_parquet(tmp_path / "table.parquet")
    return frame


@pytest.fixture
def recipe(table, tmp_path):
    def make(selectors, data=None, **fields):
        data = {"path": tmp_path / "table.parquet", "target": "y", **(data or {})}
        return make_recipe({"data": data, "selectors": selectors, "evaluator": "linear", **fields})

    return make


def splits_of(recipe):
    return plan.splits_of(recipe, make_dataset(recipe.data, read_source(recipe.data)))


def served(server, **params):
    return {"plugin": "llm4fs", "model": "openai/local", "api_base": server.url, **params}


def test_a_real_selector_beats_chance_and_scores_match_a_separate_fit(recipe, table):
    made = recipe(["random", "lasso", "mrmr"])
    found = compare(made)
    chance, lasso, mrmr = found.entries
    assert found.sizes == (1, 2, 3, 4)
    assert found.ranked[-1] is chance
    assert chance.stability < 0.5 < lasso.stability
    assert found.agreement(lasso, mrmr) > 0.7
    assert score_table(found).shape == (3 * 4 * 5, 4)
    np.testing.assert_array_equal(chance.scores[:, -1], found.everything)
    x, y = table.select("strong").to_numpy(), table["y"].to_numpy()
    errors = [
        LinearRegression().fit(x[train], y[train]).predict(x[test]) - y[test]
        for train, test in splits_of(made)
    ]
    np.testing.assert_allclose(lasso.scores[:, 0], np.sqrt(np.mean(np.square(errors), axis=1)), rtol=0.02)
    plain = stats.t.ppf(0.975, 4) * stats.sem(lasso.scores.mean(axis=1))
    assert found.overall(lasso).high - lasso.scores.mean() == pytest.approx(1.5 * plain)


@pytest.mark.parametrize("data", [{}, {"time": "mark"}], ids=["shuffled", "in time"])
def test_no_ranking_is_scored_on_a_row_that_the_model_was_sent(recipe, table, data):
    with ModelServer(model) as server:
        made = recipe({"llm": served(server, mode="hybrid")}, data)
        compare(made)
    assert len(server.bodies) == 5
    for asked, (train, test) in zip(server.asked, splits_of(made), strict=True):
        sent = {row[names_in(asked).index("mark")] for row in asked["rows"]}
        assert len(sent) == min(200, len(train))
        assert not sent & set(table["mark"][test])


def test_listed_choices_become_settings_and_a_failed_one_is_named_and_left_out(recipe):
    with ModelServer(model) as server, ModelServer(Say("no", 401)) as locked:
        selectors = {"llm": served(server, mode=["text", "grounded"]), "locked": served(locked)}
        found = compare(recipe(selectors, compare={"sizes": [0.25, 2, 99], "splits": 2}))
        with pytest.raises(UserError, match=r"locked failed.*refused the key"):
            compare(recipe(selectors, search={"require": "locked"}))
    assert found.sizes == (1, 2, 4)
    assert [(one.label, one.usage["llm_calls"]) for one in found.entries] == [
        ("llm mode=text", 1),
        ("llm mode=grounded", 2),
    ]
    assert "refused the key" in found.failures["locked"]
    assert found.usage["llm_calls"] == 4
    assert "rows" not in json.dumps(server.asked)


def test_a_selector_whose_ranking_depends_on_k_is_fitted_at_every_size(recipe, monkeypatch):
    from autofs_plugins.baselines.floors import Variance

    # Only at k = 2 does it choose well, which no other size's ranking would show.
    merits = {1: [4, 3, 2, 1], 2: [1, 3, 2, 4], 3: [2, 3, 4, 1]}
    monkeypatch.setattr(Variance, "_score", lambda self, x: np.array(merits[self.k], dtype=float))
    scores = compare(recipe(["variance"])).entries[0].scores
    assert (scores[:, 1] < 0.5).all()
    assert (scores[:, [0, 2]] > 2).all()


def test_selectors_without_a_target_are_compared_by_the_clustering_evaluator(recipe):
    found = compare(
        recipe(["variance", "lasso"], {"target": None}, evaluator="clustering", compare={"splits": 2})
    )
    assert found.metric.name == "neighbour_error"
    assert found.failures == {"lasso": "it needs a target."}


@pytest.mark.parametrize(
    ("selectors", "fields", "message"),
    [
        ({}, {}, "no selectors"),
        (["lasso"], {"compare": {"sizes": [2.5]}}, "share is at most 1.0"),
        (["llm4fs"], {}, "No selector is left.*No model is named"),
        ({"lasso": {"random_state": list(range(101))}}, {}, "more than 100"),
    ],
)
def test_a_recipe_that_cannot_be_compared_is_named(recipe, selectors, fields, message):
    with pytest.raises(UserError, match=message):
        compare(recipe(selectors, **fields))
