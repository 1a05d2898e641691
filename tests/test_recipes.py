"""Every shipped recipe runs on what a clone holds, with its language models on a loopback server."""

import importlib.util
import io
import json
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from model_server import ModelServer, names_in, private_environment, scored  # noqa: F401
from running import QUICK, autofs, copy_thinned_recipes

from autofs import load, read_table
from autofs.recipe.loading import load_recipe
from benchmarks.engines import in_duckdb

ROOT = Path(__file__).parent.parent
RECIPES = sorted(path.relative_to(ROOT) for path in (ROOT / "recipes").rglob("*.yaml"))


def fetch_made_up_rows(data, folder):
    """Run the fetching script with made-up rows in place of each download."""
    spec = importlib.util.spec_from_file_location("fetch_data", ROOT / "scripts/fetch_data.py")
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    names = [*data.descriptions] or ["age", "income", "debt"]
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, len(names))), columns=names)
    rows[data.target] = (rows[names[0]] > 0).astype(int)
    content = rows.to_csv(sep=";", index=False).encode()
    for name in ("bank-full.csv", "bank.zip"):
        with ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr(name, content)
        content = packed.getvalue()
    (folder / "download.zip").write_bytes(content)
    script.OUT, script.BANK = data.path.parent, (folder / "download.zip").as_uri()
    script.fetch_openml = lambda **_: SimpleNamespace(frame=rows)
    script.main(data.how_to_get.split()[2:])


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.stem)
def test_a_shipped_recipe_runs(recipe, tmp_path, monkeypatch):
    copy_thinned_recipes(tmp_path)
    monkeypatch.chdir(tmp_path)
    data, compares = load_recipe(recipe).data, recipe.parent.name == "llm4fs"
    assert data.path.is_relative_to(tmp_path)
    if data.how_to_get:
        assert "python scripts/fetch_data.py" in autofs("compare", recipe).err
        fetch_made_up_rows(data, tmp_path)
    settings = (
        ["compare.splits=2", "compare.sizes=[2]"] if compares else ["search.trials=2", "search.budget=null"]
    )
    settings += ["representations.switchtab.max_epochs=2"] * (recipe.stem == "switchtab")
    flags = [f"--set={one}" for one in settings] + [*QUICK] * (not compares)
    with ModelServer(lambda data: scored((name, 1 / len(name)) for name in names_in(data))) as server:
        monkeypatch.setenv("AUTOFS_LLM_API_BASE", server.url)
        monkeypatch.setenv("AUTOFS_LLM_MODEL", "openai/mine")
        ran = autofs("compare" if compares else "run", recipe, "--out", "out", *flags)
    assert ran.code == 0, ran.err
    if compares:
        assert {*pd.read_csv("out/comparison.csv")["selector"]} >= {*load_recipe(recipe).selectors}
        assert {body["model"] for body in server.bodies} == {"mine"}
    else:
        assert {*pd.read_csv("out/leaderboard.csv")["state"]} <= {"complete", "pruned"}


def test_the_demo_gains_clearly_from_readable_features_with_no_warning(tmp_path):
    ran = autofs("run", ROOT / "recipes/quickstart.yaml", "--out", tmp_path / "run", "--jobs", 0)
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert summary["verdict"] == "better" and summary["holdout"]["gain"] > 0.1
    assert len(summary["features"]) >= 3 and "Warning" not in ran.err
    assert any("past." in one["formula"] for one in summary["features"])
    query = autofs("export", tmp_path / "run", "--to", "sql", "--predict").out
    rows = read_table(ROOT / "recipes/data/traffic.csv.gz")
    exported = in_duckdb(query, rows)["prediction"]
    assert exported.to_numpy() == pytest.approx(load(tmp_path / "run").predict(rows))
