"""A scaffold installs, passes its own tests and the check, and is ranked in a run."""

import os
import re
import runpy
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest
from installing import install
from running import QUICK, autofs, fit, houses, saved

from autofs.registry import installed
from autofs.terms import ROLES

ROOT = Path(__file__).parent.parent.parent


@pytest.fixture
def add(tmp_path, monkeypatch):
    def installed_here(package):
        site = install(package, tmp_path / "installed")
        monkeypatch.syspath_prepend(site)
        monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
        installed.cache_clear()

    monkeypatch.chdir(tmp_path)
    yield installed_here
    installed.cache_clear()


@pytest.mark.parametrize("kind", ROLES)
def test_a_scaffold_works_as_it_is_written(kind, add, tmp_path):
    name = f"my_{kind}"
    assert autofs("plugins", "new", name, "--kind", kind).code == 0
    add(package := tmp_path / f"autofs-my-{kind}")
    tests = runpy.run_path(package / "tests" / f"test_{name}.py")
    assert len([test() for title, test in tests.items() if title.startswith("test_")]) == 2
    summary = fit(
        saved(houses(200), tmp_path / "t.csv"), tmp_path / "run", "--use", name, "--trials", 2, *QUICK
    )
    board = pl.read_csv(tmp_path / "run/leaderboard.csv").drop_nulls("score")
    assert (board["params"] + board["pipeline"]).str.contains(name).any()
    assert not [warning for warning in summary["warnings"] if name in warning["message"]]
    assert autofs("predict", tmp_path / "run", tmp_path / "t.csv").code == 0


def test_the_manual_leads_from_nothing_to_a_ranked_trial(add, tmp_path):
    shutil.copytree(ROOT / "recipes/data", "recipes/data")
    pl.read_csv("recipes/data/flights.csv.gz")[::40].write_csv(
        "recipes/data/flights.csv.gz", compression="gzip"
    )
    page = (ROOT / "docs/plugins.md").read_text(encoding="utf-8").partition("## Representations")[0]
    for code in re.findall(r"^```\w+\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if named := re.match(r"# (\S+\.py)\n", code):
            Path(named[1]).write_text(code, encoding="utf-8")
            continue
        for program, *words in map(shlex.split, code.splitlines()):
            if program == "pip":
                add(Path(words[-1]))
            else:
                ran = autofs(*words, *QUICK * (words[0] == "fit"))
                assert ran.code == 0 and "skipped" not in ran.out, ran
    board = pl.read_csv("runs/remainders/leaderboard.csv").drop_nulls("score")
    assert "raw + remainders" in board["pipeline"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["../up"], "cannot name a plugin"),
        (['a"b'], "cannot name a plugin"),
        (["lasso"], "is taken"),
        (["plugins"], "is taken"),
        (["mine", "--kind", "selecter"], "Did you mean 'selector'?"),
        (["mine", "--out", "."], "nothing was overwritten"),
    ],
)
def test_a_bad_request_writes_nothing(arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("README.md").write_text("mine")
    ran = autofs("plugins", "new", *arguments)
    assert ran.code == 2 and words in ran.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
