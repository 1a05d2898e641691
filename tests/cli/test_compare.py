import json

import numpy as np
import polars as pl
import pytest
import shop_database
from model_server import ModelServer, by_table, names_in, private_environment, scored  # noqa: F401
from running import autofs

RECIPE = """
data: {{path: table.csv, target: y}}
selectors:
  "=HYPERLINK(1) $^$ [/b]": {{plugin: lasso}}
  llm4fs: {{model: openai/local, api_base: "{url}"}}
evaluator: {{linear: {{metric: auroc}}}}
compare: {{splits: 2}}
"""


def test_compare_prints_its_table_writes_its_files_and_overwrites_no_other_comparison(tmp_path):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), schema=["a", "b", "c"], orient="row")
    frame.with_columns(y=pl.col("b") > 0).write_csv(tmp_path / "table.csv")
    out = tmp_path / "out"
    command = ["compare", str(tmp_path / "recipe.yaml"), "--out", str(out)]
    with ModelServer(by_table({"c": 0.9, "b": 0.5})) as server:
        (tmp_path / "recipe.yaml").write_text(RECIPE.format(url=server.url))
        result = autofs(*command)
    assert result.out.index("=HYPERLINK(1) $^$ [/b]") < result.out.index("llm4fs")
    assert "unknown (1 call(s), 1,100 tokens)" in result.out
    assert "About c." in result.out
    scores = pl.read_csv(out / "comparison.csv")
    assert scores.columns == ["selector", "k", "split", "score"]
    assert set(scores["selector"]) == {"'=HYPERLINK(1) $^$ [/b]", "llm4fs"}
    assert scores.height == 2 * 3 * 2
    described = json.loads((out / "comparison.json").read_text())["selectors"][1]
    assert (described["ranking"], described["usage"]["llm_cost_usd"]) == (["c", "b", "a"], None)
    assert (out / "comparison.png").read_bytes().startswith(b"\x89PNG")

    other = autofs(*command, "--set", "compare.splits=3")
    assert (result.code, other.code) == (0, 2)
    assert "compare.splits was 2, and is now 3" in other.err
    assert pl.read_csv(out / "comparison.csv").equals(scores)


def test_on_a_database_generators_are_compared_and_selectors_choose_among_their_aggregates(tmp_path):
    tables = shop_database.shop()
    for name, rows in tables.items():
        rows.write_parquet(tmp_path / f"{name}.parquet")
    related = shop_database.with_paths({name: f"{name}.parquet" for name in tables})

    def model(data):
        if "tables" in data:
            return {"features": [{"name": "usual_price", "formula": "mean(products.price * 1.5)"}]}
        return scored((name, 0.5 * ("price" in name) + len(name) / 200) for name in names_in(data))

    with ModelServer(model) as server:
        local = {"model": "openai/local", "api_base": server.url}
        recipe = {
            "data": {"path": "labels.parquet", "target": "y", "time": "t", "related": related},
            "representations": {"related": {"max_features": 4}, "llm_features": local | {"rounds": 1}},
            "selectors": {"llm4fs": local},
            "compare": {"splits": 2, "sizes": [1, 2]},
        }
        (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
        ran = autofs("compare", tmp_path / "recipe.yaml", "--out", tmp_path / "out")
    assert ran.code == 0, ran.err
    summary = json.loads((tmp_path / "out/comparison.json").read_text())
    found = {one["name"]: one for one in summary["generators"]}
    assert not summary["failures"]
    assert found.keys() == {"related", "llm_features", "related + llm_features"}
    assert all(one["gain"]["mean"] > 0.3 and one["seconds"] > 0 for one in found.values())
    assert found["llm_features"]["usage"]["llm_calls"] == 1 and not found["related"]["usage"]
    assert "price" in summary["selectors"][0]["ranking"][0]
    assert any("products.price" in one.get("formula", "") for one in server.asked[-1]["columns"])
    assert "What each generator adds" in (tmp_path / "out/comparison.html").read_text()


def test_a_generator_s_gain_is_the_same_share_whatever_a_user_s_metric_gives_at_best(tmp_path):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 600))
    pl.DataFrame({"a": a, "b": b, "y": a * b + noise / 10}).write_csv(tmp_path / "table.csv")
    (tmp_path / "scores.py").write_text(
        "def error(y_true, y_pred):\n    return abs(y_true - y_pred).mean()\n"
        "def points(y_true, y_pred):\n    return 100 - 7 * error(y_true, y_pred)\n"
    )
    gains = []
    for name in ("error", "points"):
        recipe = {
            "data": {"path": "table.csv", "target": "y"},
            "plugins": ["scores.py"],
            "representations": {"arithmetic": {}},
            "selectors": {},
            "evaluator": {"lightgbm": {"metric": name}},
            "compare": {"splits": 2},
        }
        (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
        ran = autofs("compare", tmp_path / "recipe.yaml", "--out", tmp_path / name)
        assert ran.code == 0, ran.err
        gains.append(json.loads((tmp_path / name / "comparison.json").read_text())["generators"][0]["gain"])
    assert gains[0]["mean"] > 0.1 and gains[1] == pytest.approx(gains[0])
