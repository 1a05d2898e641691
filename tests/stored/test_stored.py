"""What an earlier autofs stored must open in this one, and give what it gave."""

import io
import json
import shutil
import zipfile
from dataclasses import fields
from pathlib import Path

import polars as pl
import pytest
from running import autofs as command

import autofs
from autofs.features.feature_list import read_feature_list
from autofs.language.functions import BUNDLED as FUNCTIONS
from autofs.language.functions import calls_in
from autofs.pipeline.files import to_files
from autofs.pipeline.pipeline import load_parts
from autofs.plugin import FormulaTransformer
from autofs.registry import installed
from autofs.storage import archive, run_folder
from autofs.table.kinds.rules import ColumnRule
from benchmarks import engines
from benchmarks.assembling import saved_and_loaded

FULL_CARE = True

HERE = Path(__file__).parent
CORE = [*HERE.glob("format-*/language*.autofs"), *HERE.glob("format-*/spellings*.autofs")]
BUNDLED = {name: plugin for name, plugin in installed().plugins.items() if plugin.package == "autofs"}


def named(path):
    return f"{path.parent.name}/{path.stem}"


@pytest.mark.parametrize("path", sorted(HERE.glob("format-*/*.autofs")), ids=named)
def test_a_stored_pipeline_gives_its_stored_output(path):
    expected, pipeline = json.loads(path.with_suffix(".json").read_text()), autofs.load(path)
    found = json.loads(pipeline.transform(expected["rows"]).write_json())
    # A pretrained encoder works in single precision, whose last digit depends on the processor.
    tolerance = {"abs": 1e-5} if path.stem in ("embedding", "chronos") else {}
    assert found == [pytest.approx(row, **tolerance) for row in expected["features"]]
    if "predictions" in expected:
        assert pipeline.predict(expected["rows"]).to_list() == pytest.approx(
            expected["predictions"], **tolerance
        )


def test_every_bundled_plugin_function_and_rule_for_reading_is_stored():
    assert BUNDLED.keys() <= {path.stem for path in HERE.glob("format-*/*.autofs")}
    parts = [load_parts(path, with_model=False) for path in CORE]
    rules = {key for one in parts for column in one.schema.to_json() for key in column}
    assert rules == {field.name for field in fields(ColumnRule)}
    nodes = [node for one in parts for block in one.blocks for node in block.features.values()]
    called = {one.op for one in calls_in(nodes, *{one.role for one in FUNCTIONS.values()})}
    assert FUNCTIONS.keys() - called == {"log_shift_by"}
    assert (HERE / f"format-{archive.FORMAT}/language_of_windows.autofs").exists()
    assert (HERE / f"format-{run_folder.FORMAT}/run").is_dir()


@pytest.mark.parametrize("path", sorted(HERE.glob(f"format-{archive.FORMAT}/language*.autofs")), ids=named)
def test_what_is_saved_does_not_change_without_a_new_format(path):
    with zipfile.ZipFile(path) as before, zipfile.ZipFile(io.BytesIO(to_files(load_parts(path))[0])) as now:
        assert json.loads(before.read("pipeline.json")) == json.loads(now.read("pipeline.json"))


def test_the_events_inside_a_format_1_pipeline_can_be_replaced():
    shops = pl.DataFrame({"shop": ["shop 1"], "size": [7.5]})
    row = json.loads((HERE / "format-1/related.json").read_text())["rows"][0] | {"shop": "shop 1"}
    assert (
        autofs.load(HERE / "format-1/related.autofs").transform(row, related={"shops": shops})["shops_size"]
        == 7.5
    )


@pytest.mark.parametrize("path", sorted(HERE.glob("format-*/history*.autofs")), ids=named)
def test_an_upgraded_history_is_saved_and_read_again(path, tmp_path):
    saved_and_loaded(load_parts(path)).save(tmp_path / "new.autofs")
    rows = json.loads(path.with_suffix(".json").read_text())["rows"]
    assert autofs.load(tmp_path / "new.autofs").transform(rows).equals(autofs.load(path).transform(rows))


def test_an_upgraded_forecast_still_leaves_out_the_weekends():
    days = autofs.load(HERE / "format-2-windows/weekdays.autofs").forecast().to_series(-2)
    assert days.dt.weekday().unique().sort().to_list() == [1, 2, 3]


def test_the_windows_of_a_first_feature_list_become_formulas():
    window = {"near": 0, "far": 4, "steps": True, "horizon": 0.0}
    feature = {
        "name": "y_mean",
        "keys": ["shop"],
        "source": {"column": "y", "level": None},
        "averaged": False,
    }
    feature["terms"] = [{"statistic": "mean", "window": window, "sign": 1}]
    fields = {
        "version": 1,
        "features": {"shop": "shop", "recent": {"plugin": "history", "column": "y_mean"}},
        "data": {"target": "y", "time": "day", "kinds": {"day": "datetime"}},
        "representations": {"history": {"choices": {"features": [feature]}}},
    }
    file = read_feature_list(json.dumps(fields), "features.yaml")
    assert file.features["recent"] == "mean(past.y, by shop, last 4 values)" and not file.representations


def test_no_bundled_plugin_is_saved_through_skops_which_names_modules_and_classes():
    for name, plugin in BUNDLED.items():
        if plugin.role != "selector" and set(plugin.spec.tasks) != {"clustering"}:
            own = plugin.spec.load()
            assert hasattr(own, "get_state") or issubclass(own, FormulaTransformer), name


@pytest.fixture(params=sorted(HERE.glob("format-*/run")), ids=named)
def stored(request):
    return request.param


@pytest.fixture
def run(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "run")


def output(*arguments):
    ran = command(*arguments)
    assert ran.code == 0, ran.err
    return ran.out


def test_a_stored_run_transforms_predicts_and_exports(stored, tmp_path):
    expected = json.loads(stored.with_name("arithmetic.json").read_text())
    rows = pl.DataFrame(expected["rows"])
    rows.write_csv(table := tmp_path / "rows.csv")
    output("transform", stored, table, "--out", tmp_path / "features.parquet")
    for features in (
        pl.read_parquet(tmp_path / "features.parquet"),
        engines.in_duckdb(output("export", stored, "--to", "sql"), rows),
        engines.in_python(output("export", stored, "--to", "python"), rows),
    ):
        assert json.loads(features.write_json()) == [pytest.approx(row) for row in expected["features"]]
    predicted = pl.read_csv(output("predict", stored, table).encode())["prediction"]
    assert predicted.to_list() == pytest.approx(expected["predictions"])


def test_a_stored_run_gives_its_report_and_its_result(run):
    summary = json.loads((run / "summary.json").read_text())
    output("report", run)
    page = (run / "report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("Better than the raw", "a / b", "raw + arithmetic"))
    assert f"{summary['holdout']['raw']:.3g}" in page
    result = autofs.run(run / "recipe.yaml", run)
    assert all(result.summary[key] == summary[key] for key in summary.keys() - {"features"})
    assert all(
        old.items() <= new.items()
        for old, new in zip(summary["features"], result.summary["features"], strict=True)
    )
    assert result.leaderboard["trial"].to_list() == [1, 0]
    assert result.features.columns == [*result.pipeline.features, "y"]


def test_a_stored_run_resumes_and_keeps_every_field(stored, run):
    output("run", run / "recipe.yaml", "--out", run, "--set", "search.trials=3")
    assert (run / "journal.log").read_bytes().startswith((stored / "journal.log").read_bytes())
    before, now = (json.loads((folder / "summary.json").read_text()) for folder in (stored, run))
    assert now["trials"] == 3 and before.keys() <= now.keys()
    assert before["holdout"].keys() <= now["holdout"].keys()
    assert before["features"][0].keys() <= now["features"][0].keys()
    before, now = (pl.read_csv(folder / "leaderboard.csv").columns for folder in (stored, run))
    assert set(before) <= set(now)


@pytest.mark.parametrize(
    ("identity", "message"),
    [('{"format": 99}', "format 99, from a newer autofs"), ('{"format": 1, "recipe": {}}', "is damaged")],
)
def test_a_newer_or_damaged_run_is_refused_and_left_as_it_is(run, identity, message):
    (run / "run.json").write_text(identity)
    before = {path.name: path.read_bytes() for path in run.iterdir()}
    for ran in (command("report", run), command("run", run / "recipe.yaml", "--out", run)):
        assert ran.code == 2 and message in ran.err
    assert {path.name: path.read_bytes() for path in run.iterdir()} == before
