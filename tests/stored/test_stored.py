"""What an earlier autofs stored must open in this one, and give what it gave."""

import json
import shutil
from pathlib import Path

import pytest
from running import autofs as command

import autofs
from autofs.pipeline.archive import FORMAT
from autofs.registry import installed

HERE = Path(__file__).parent


def named(path):
    return f"{path.parent.name}/{path.stem}"


@pytest.mark.parametrize("path", sorted(HERE.glob("format-*/*.autofs")), ids=named)
def test_a_stored_pipeline_gives_its_stored_output(path):
    expected, pipeline = json.loads(path.with_suffix(".json").read_text()), autofs.load(path)
    found = json.loads(pipeline.transform(expected["rows"]).write_json())
    assert found == [pytest.approx(row) for row in expected["features"]]
    if "predictions" in expected:
        assert pipeline.predict(expected["rows"]).to_list() == pytest.approx(expected["predictions"])


def test_every_bundled_plugin_has_one_in_the_current_format():
    bundled = {name for name, plugin in installed().plugins.items() if plugin.package == "autofs"}
    assert bundled <= {path.stem for path in (HERE / f"format-{FORMAT}").glob("*.autofs")}


@pytest.mark.parametrize("stored", sorted(HERE.glob("format-*/run")), ids=named)
def test_a_stored_run_gives_its_report_and_resumes(stored, tmp_path):
    run = shutil.copytree(stored, tmp_path / "run")
    assert command("report", run).code == 0 and "a_per_b" in (run / "report.html").read_text()
    ran = command("run", run / "recipe.yaml", "--out", run, "--set", "search.trials=3")
    assert ran.code == 0, ran.err
    assert (run / "journal.log").read_bytes().startswith((stored / "journal.log").read_bytes())
    assert json.loads((run / "summary.json").read_text())["trials"] == 3
