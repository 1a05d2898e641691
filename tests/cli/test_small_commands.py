import json
import re
import subprocess
import sys

import polars as pl
import pytest
from running import QUICK, autofs, fit, houses, saved

HEAVY = {"torch", "litellm", "lightgbm", "optuna"}
WATCHED = """
import json, sys
def refuse(event, args):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("NETWORK", args, file=sys.stderr)
        raise OSError("no network")
sys.addaudithook(refuse)
from autofs.cli import main
try:
    main()
finally:
    print(json.dumps(sorted({name.partition(".")[0] for name in sys.modules})))
"""


def watched(*arguments):
    done = subprocess.run(
        [sys.executable, "-c", WATCHED, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0 and "NETWORK" not in done.stderr, done.stderr
    return set(json.loads(done.stdout.splitlines()[-1]))


@pytest.mark.parametrize("command", ["--help", "plugins"])
def test_help_and_listing_load_no_heavy_library(command):
    assert not watched(command) & {*HEAVY, "pandas", "polars", "numpy", "sklearn"}


def test_a_run_makes_no_connection(tmp_path):
    table = saved(houses(100), tmp_path / "t.csv")
    loaded = watched("fit", table, "--target", "y", "--out", tmp_path / "run", "--trials", 3, *QUICK)
    assert loaded & HEAVY == {"lightgbm", "optuna"}


def test_inspect_gives_kinds_and_ranges(tmp_path):
    table = houses(50)
    report = json.loads(autofs("inspect", saved(table, tmp_path / "t.csv"), "--target", "y", "--json").out)
    columns = {column["name"]: column for column in report["columns"]}
    assert report["rows"] == 50 and list(columns) == table.columns
    assert [columns[name]["kind"] for name in ("rooms", "town", "seen")] == ["number", "category", "datetime"]
    assert (columns["floors"]["min"], columns["floors"]["max"], columns["floors"]["missing"]) == (1, 4, 0)
    assert "town" in autofs("inspect", tmp_path / "t.csv").out


@pytest.mark.parametrize("method", ["mutual_info", "tree_importance"])
def test_select_prints_the_best_columns_first(tmp_path, method):
    import polars as pl

    table = houses(400).with_columns(y=3 * pl.col("people") + pl.col("rooms"))
    ran = autofs("select", saved(table, tmp_path / "t.csv"), "--target", "y", "--method", method, "--k", 2)
    assert ran.out.splitlines() == ["people", "rooms"]


def test_a_spreadsheet_formula_is_written_as_text(tmp_path):
    rows = houses(100, "binary").select(
        "rooms", pl.col("people").alias("=1+1"), pl.col("y").replace("dear", "=3+3")
    )
    table, run = saved(rows, tmp_path / "t.csv"), tmp_path / "run"
    fit(table, run, "--trials", 1, *QUICK)
    for command, formula in (("predict", "=3+3"), ("transform", "=1+1")):
        cells = re.split("[,\n]", autofs(command, run, table).out)
        assert f"'{formula}" in cells and formula not in cells
    table = saved(rows.with_columns(note=pl.lit("+ve")), tmp_path / "noted.csv")
    assert "'+ve" in autofs("predict", run, table, "--keep", "note", "--spreadsheet").out
