"""The plugins that ask a model, inside whole runs."""

import json

import numpy as np
import polars as pl
import pytest
from model_server import KEY, ModelServer, Say, by_table, names_in, private_environment  # noqa: F401

from autofs.errors import UserError
from autofs.recipe.loading import make_recipe
from autofs.run.searching import run_in_folder, run_in_memory
from autofs.run.watcher import Watcher

rng = np.random.default_rng(0)
TABLE = pl.DataFrame({name: rng.uniform(1, 9, 300).round(6) for name in "abcdefgh"}).with_columns(
    y=(3 * pl.col("a") / pl.col("b")).sin() + pl.col("c") / 9
)
model = by_table(dict(zip("abcdefgh", np.linspace(0.9, 0.2, 8).tolist(), strict=True)))


def recipe(server, selector, search, data=None, **fields):
    served = {"model": "deepseek/deepseek-flash", "api_base": server.url}
    fields = {role: dict.fromkeys(names, served | {"n_jobs": 1}) for role, names in fields.items()}
    return make_recipe(
        {
            "data": {"target": "y", "description": "A made-up task.", **(data or {})},
            "selectors": {"llm4fs": served | selector},
            "evaluator": "lightgbm" if fields else "linear",
            "search": {"jobs": 0, "folds": 2, **search},
            **fields,
        }
    )


def test_thirty_trials_ask_once_for_each_fold_and_a_second_search_asks_nothing():
    with ModelServer(model) as server:
        selector = {"mode": "hybrid", "weight": {"low": 0.0, "high": 1.0}}
        made = recipe(server, selector, {"trials": 30, "require": "llm4fs"})
        first = run_in_memory(made, TABLE, Watcher()).summary
        second = run_in_memory(made, TABLE, Watcher()).summary
    assert first["trials"] == 30
    # Two folds and the verdict's fit, whose reply the refit shares.
    assert len(server.bodies) == first["usage"]["llm_calls"] == 3
    assert first["usage"]["llm_cost_usd"] > 0
    assert "llm_calls" not in second["usage"]
    assert first["holdout"] == second["holdout"]
    sent = {row[names_in(asked).index("h")] for asked in server.asked for row in asked["rows"]}
    assert 200 < len(sent) <= 240
    assert server.asked[0]["task"]["description"] == "A made-up task."


def test_two_worker_processes_share_one_call():
    with ModelServer(lambda data: Say(model(data), delay=0.3)) as server:
        made = recipe(server, {}, {"trials": 3, "jobs": 2, "require": "llm4fs"})
        usage = run_in_memory(made, TABLE, Watcher()).summary["usage"]
    assert len(server.bodies) == usage["llm_calls"] == 1
    assert usage["llm_cached_replies"] >= 3


def test_a_saved_pipeline_needs_no_model_and_holds_no_key(tmp_path):
    def both(data):
        if "ratio" in names_in(data):
            return by_table({"ratio": 1.0, "c": 0.9, "a": 0.2})(data)
        return {"features": [{"name": "ratio", "reason": "It is periodic.", "formula": "a / b"}]}

    TABLE.write_csv(tmp_path / "table.csv")
    with ModelServer(both) as server:
        search, data = {"trials": 2, "require": ["llm4fs", "llm_features"]}, {"path": tmp_path / "table.csv"}
        made = recipe(server, {"k": 2}, search, data, representations=["llm_features"])
        result = run_in_folder(made, tmp_path / "run", Watcher())
    features = {feature["name"]: feature for feature in result.summary["features"]}
    assert (features["ratio"]["formula"], features["c"]["reason"]) == ("a / b", "About c.")
    np.testing.assert_allclose(result.pipeline.transform(TABLE)["ratio"], TABLE["a"] / TABLE["b"])
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert '\\"rows\\"' not in json.dumps(server.bodies)


def test_a_failed_model_is_named_in_the_summary_and_ends_a_run_that_requires_it():
    with ModelServer(Say("no", 401)) as server:
        summary = run_in_memory(recipe(server, {}, {"trials": 3}), TABLE, Watcher()).summary
        with pytest.raises(UserError, match="refused the key"):
            run_in_memory(recipe(server, {}, {"trials": 3, "require": "llm4fs"}), TABLE, Watcher())
    assert any("refused the key" in warning["message"] for warning in summary["warnings"])
    assert len(summary["features"]) == 8
