import json

import numpy as np
import polars as pl
from model_server import ModelServer, by_table, private_environment  # noqa: F401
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
