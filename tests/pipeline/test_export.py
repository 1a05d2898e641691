import ast
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from running import QUICK, autofs, fit, houses, saved

from autofs import UserError, load
from autofs.export.dialects import DIALECTS
from autofs.export.python import to_python
from autofs.export.runtime import runtime_source
from autofs.export.sql import to_sql
from autofs.plugin import Column, Constant, call, formula
from autofs.table.frames import to_frame
from benchmarks import export as benchmark
from benchmarks.assembling import assemble
from benchmarks.engines import in_duckdb, in_python, largest_difference, load_into_postgres, typed_like

SHARED = Path(__file__).parents[3] / "shared"
AWKWARD = [
    *("<script>alert(1)</script>", "[red]", "$x$", 'a"; DROP TABLE input; --', "'); import os #", "*", "^a$"),
    *(
        "line\nbreak",
        "back\\",
        "{0} %s ?",
        "größe 😀",
        "v1",
        "input",
        "input_row",
        "step_1",
        "select",
        "\x1b[31m",
    ),
]


def test_users_text_stays_text(exported):
    rows = pl.DataFrame({name: np.roll(AWKWARD, i).tolist() * 2 for i, name in enumerate(AWKWARD)})
    named, formulas = to_frame(rows), {}
    for text, name in zip(AWKWARD, named.columns, strict=True):
        formulas[f"{name} count"] = formula(call("count_by", Column(name)))
        formulas[f"is {text}"] = formula(call("equal", Column(name), Constant(text)))
    parts = assemble(named.head(20), formulas, kinds=dict.fromkeys(named.columns, "category"))
    found, expected = exported(parts, rows), parts.features(named)
    assert found.columns == expected.columns
    assert largest_difference(found, expected) == 0
    assert all(expected.get_column(f"is {text}").sum() == 2 for text in AWKWARD)


def test_many_rows_keep_their_order_and_number():
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"key": random.integers(0, 9000, 300_000) / 2, "size": random.normal(size=300_000)})
    parts = assemble(rows.head(3000), {"mean": "mean_by(size, key)"})
    assert (
        largest_difference(in_duckdb(to_sql(parts, DIALECTS["duckdb"]).code, rows), parts.features(rows)) == 0
    )


def test_lookups_are_joined_by_hash_and_share_their_join(postgres):
    rows = houses(3000).with_columns(pl.col("rooms").round(2))
    parts = assemble(rows, ["count_by(town, rooms)", "mean_by(people, town, rooms)"], "y")
    load_into_postgres(postgres, rows)
    plan = str(postgres.execute("EXPLAIN " + to_sql(parts, DIALECTS["postgres"]).code).fetchall())
    assert plan.count("Join") == 1 and "Nested Loop" not in plan


def test_names_past_63_bytes_stay_apart_in_postgres(database):
    dialect, run = database
    long = "é" * 40
    rows = pl.DataFrame({long: np.arange(30) / 4})
    parts = assemble(rows, {f"{long}_half": f'"{long}" / 2', f"{long}_third": f'"{long}" / 3'})
    export = to_sql(parts, DIALECTS[dialect])
    found = run(export.code, rows)
    assert largest_difference(found, parts.features(rows)) == 0
    if dialect == "postgres":
        assert found.columns == ["é" * 31, "é" * 30 + "_2", "é" * 30 + "_3"]
        assert all(repr(name) in note for name, note in zip(found.columns, export.notes, strict=True))
    else:
        assert (found.columns, export.notes) == (list(parts.outputs), ())


def test_a_column_that_the_engine_would_mistake_for_another_is_named():
    rows = pl.DataFrame({"x": np.arange(30) / 4, "X": np.arange(30) / 8})
    export = to_sql(assemble(rows, {"small": "x + 1", "big": "X + 1"}), DIALECTS["duckdb"])
    assert [note.split()[2] for note in export.notes] == ["'X'", "'big'"]
    assert in_duckdb(export.code, rows.drop("X")).columns == ["x", "small"]


def test_a_date_pattern_with_no_sql_form_is_named():
    parts = assemble(houses(60), ["hour(seen)", "rooms / people"], "y")
    columns = tuple(
        replace(one, format="%G-W%V-%u") if one.name == "seen" else one for one in parts.schema.columns
    )
    notes = to_sql(replace(parts, schema=replace(parts.schema, columns=columns)), DIALECTS["duckdb"]).notes
    assert len(notes) == 2 and all("%G-W%V-%u" in note for note in notes)


def test_a_table_too_wide_for_postgres_is_refused():
    parts = assemble(pl.DataFrame(np.random.default_rng(0).normal(size=(12, 900))))
    with pytest.raises(UserError, match="PostgreSQL allows 1,664"):
        to_sql(parts, DIALECTS["postgres"])


def test_a_missing_column_is_an_error_that_names_it(house_parts):
    rows = houses(5).drop("people")
    with pytest.raises(ValueError, match="lack the column 'people'"):
        in_python(to_python(house_parts).code, rows)
    with pytest.raises(duckdb.Error, match="people"):
        in_duckdb(to_sql(house_parts, DIALECTS["duckdb"]).code, rows)


def test_the_module_takes_pandas_and_keeps_its_index(house_parts, house_file):
    rows = houses(9).to_pandas().set_axis([5, 5, 3, 2, 8, 1, 0, 9, 7])
    pd.testing.assert_frame_equal(
        in_python(to_python(house_parts).code, rows), load(house_file).transform(rows)
    )


def test_the_module_runs_with_only_polars_and_numpy(house_file, tmp_path):
    ran = autofs("export", house_file, "--to", "python")
    assert (ran.code, ran.err) == (0, "")
    imported = {
        (getattr(node, "module", None) or node.names[0].name).partition(".")[0]
        for node in ast.walk(ast.parse(ran.out))
        if isinstance(node, ast.Import | ast.ImportFrom)
    }
    assert imported - sys.stdlib_module_names == {"numpy", "polars"}
    (tmp_path / "features.py").write_text(ran.out, encoding="utf-8")
    rows = houses(30, seed=1)
    saved(rows, tmp_path / "rows.csv")
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['autofs', 'pandas', 'pyarrow', 'sklearn']));"
        "import features, polars; features.transform(polars.read_csv('rows.csv')).write_parquet('out.parquet')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert pl.read_parquet(tmp_path / "out.parquet").equals(load(house_file).transform(rows))


def test_the_runtime_needs_only_polars_and_numpy_whatever_order_it_is_asked_in(house_parts):
    imports = (
        node
        for node in ast.walk(ast.parse(to_python(house_parts).code))
        if isinstance(node, ast.Import | ast.ImportFrom)
    )
    packages = {(getattr(node, "module", None) or node.names[0].name).partition(".")[0] for node in imports}
    # Those of pandas and Arrow are imported only for their own frames.
    assert packages - sys.stdlib_module_names - {"pandas", "pyarrow"} == {"polars", "numpy"}
    needed = {"autofs.features.formulas": ["Formulas"], "autofs.language.tree": ["Column"]}
    for order in (needed, dict(reversed(needed.items()))):
        exec(runtime_source(order), names := {})
        assert names["Formulas"]({"x": names["Column"]("a")}, {}).inputs == ["a"]


def test_the_command_prints_a_query(house_file, database):
    dialect, run = database
    ran = autofs("export", house_file.parent, "--to", "sql", *["--dialect", dialect] * (dialect != "duckdb"))
    rows = houses(50, seed=2)
    assert (ran.code, ran.err) == (0, "")
    expected = load(house_file).transform(rows)
    assert largest_difference(typed_like(run(ran.out, rows), expected), expected) < 1e-12


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--to", "pyton"), "Did you mean 'python'"),
        (("--to", "sql", "--dialect", "oracle"), "duckdb, postgres"),
        (("--to", "python", "--dialect", "duckdb"), "Leave it out"),
    ],
)
def test_a_wrong_option_is_explained(house_file, flags, message):
    ran = autofs("export", house_file, *flags)
    assert (ran.code, ran.out) == (2, "") and message in ran.err


def test_features_of_a_plugin_are_named_and_the_option_keeps_them_out(stranger, tmp_path):
    stranger("pca")
    table = saved(houses(200), tmp_path / "houses.csv")
    flags = (*QUICK, "--trials", 3, "--use", "pca", "--use", "calendar")
    summary = fit(
        table,
        tmp_path / "any",
        *flags,
        "--set",
        "search.require=[pca, ratio]",
        "--set",
        "features.ratio=rooms / people",
    )
    opaque = [feature["name"] for feature in summary["features"] if feature["plugin"] == "pca"]
    assert opaque
    for language, mark, run in (("sql", "--", in_duckdb), ("python", "#", in_python)):
        ran = autofs("export", tmp_path / "any", "--to", language)
        top = "\n".join(ran.out.splitlines()[: len(opaque) + 3])
        assert ran.code == 0 and top.startswith(mark)
        assert all(word in place for word in (*opaque, "search.exportable: true") for place in (top, ran.err))
        kept = [name for name in load(tmp_path / "any").features if name not in opaque]
        assert run(ran.out, houses(5)).columns == kept

    fit(table, tmp_path / "plain", *flags, "--set", "search.exportable=true")
    assert "pca" not in (tmp_path / "plain" / "leaderboard.csv").read_text()
    assert autofs("export", tmp_path / "plain", "--to", "sql").err == ""


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the suite's tables in ../shared")
@pytest.mark.parametrize("table", benchmark.TABLES)
def test_exports_agree_on_suite_tables(table, postgres):
    train, new, entry = benchmark.read(table, SHARED, 600)
    results = benchmark.compare(benchmark.made_to_a_rule(train, entry), new, postgres)
    assert results["unseen"] and results["zero divisors"]
    assert max(results[engine] for engine in benchmark.ENGINES) <= 1e-6
