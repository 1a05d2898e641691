import json
import os
import signal
import subprocess
import time

import polars as pl
import pytest
from filelock import FileLock
from optuna.storages.journal import JournalFileBackend
from running import COMMAND, QUICK, autofs, fit, houses, saved

import autofs as library
from autofs.execution.processes import ProcessPool
from autofs.fitting.jobs import JobResult
from autofs.run import driver
from autofs.run.folder import digest_of

FLAGS = ("--use", "arithmetic", "--use", "calendar", "--use", "tree_importance")


@pytest.fixture
def table(tmp_path):
    return saved(houses(300), tmp_path / "houses.csv")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def board(folder):
    return (
        pl.read_csv(folder / "leaderboard.csv")
        .sort("trial")
        .select("trial", "pipeline", "params", "score", "seconds")
    )


def started(table, out, trials, *flags):
    """A run in another process, once its journal holds this many trials."""
    command = [*COMMAND, "fit", table, "--target", "y", "--out", out, *FLAGS, *flags]
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    journal = out / "journal.log"
    while not journal.exists() or journal.read_bytes().count(b"\n") <= trials:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    return process


def test_more_trials_go_on_from_the_journal(table, tmp_path):
    fit(table, tmp_path / "run", "--trials", 3, *FLAGS, *QUICK)
    before = board(tmp_path / "run")
    summary = fit(table, tmp_path / "run", "--trials", 8, *FLAGS, *QUICK)
    fit(table, tmp_path / "whole", "--trials", 8, *FLAGS, *QUICK)
    assert board(tmp_path / "run").head(3).equals(before)
    assert board(tmp_path / "run").drop("seconds").equals(board(tmp_path / "whole").drop("seconds"))
    assert any("second time" in warning["message"] for warning in summary["warnings"])


def test_a_finished_run_is_not_redone_and_a_changed_one_is_refused(table, tmp_path):
    out = tmp_path / "run"
    fit(table, out, "--trials", 2, *FLAGS, *QUICK)
    before = contents(out)
    fit(table, out, "--trials", 2, *FLAGS, *QUICK)
    again = ("fit", table, "--target", "y", "--out", out, "--trials", 2, *FLAGS, *QUICK)
    for change, named in (
        (("--seed", 1), "search.seed"),
        (("--use", "groups"), "representations.groups"),
        (("--set", "representations.arithmetic.max_features=[2, 3]"), "arithmetic.max_features"),
    ):
        ran = autofs(*again, *change)
        assert ran.code == 2 and named in ran.err
    saved(houses(300, seed=1), table)
    assert "other data" in autofs(*again).err
    assert contents(out) == before


def test_the_resolved_recipe_repeats_the_run(table, tmp_path):
    fit(table, tmp_path / "run", "--trials", 3, *FLAGS, *QUICK)
    result = library.run(tmp_path / "run/recipe.yaml", tmp_path / "again")
    assert result.features.equals(pl.read_parquet(tmp_path / "run/features.parquet"))


def test_a_folder_of_other_files_or_in_use_is_left_alone(table, tmp_path):
    command = ("fit", table, "--target", "y", "--out", tmp_path, "--trials", 1, *QUICK)
    with FileLock(tmp_path / ".lock"):
        assert "Another run is using" in autofs(*command).err
    (tmp_path / "summary.json").write_text("mine")
    assert autofs(*command).code == 2 and (tmp_path / "summary.json").read_text() == "mine"


def test_a_killed_run_loses_and_repeats_no_trial(table, tmp_path):
    out = tmp_path / "run"
    process = started(table, out, 3, "--trials", 500, *QUICK)
    process.kill()
    process.communicate()
    whole = (out / "journal.log").read_bytes().rpartition(b"\n")[0]
    (out / "journal.log").write_bytes(whole + b'\n{"op_code": 4, "cut off')
    done = whole.count(b"\n")
    assert fit(table, out, "--trials", done + 2, *FLAGS, *QUICK)["trials"] == done + 2
    assert (out / "journal.log").read_bytes().startswith(whole)
    assert board(out).select("pipeline", "params").is_unique().all()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_saves_the_best_pipeline_so_far(table, tmp_path, monkeypatch, number):
    out = tmp_path / "run"
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    process = started(table, out, 3, "--trials", 500, "--jobs", 1, "--set", "search.folds=2")
    process.send_signal(number)
    _, err = process.communicate(timeout=120)
    assert process.returncode == 130 and "Traceback" not in err
    assert json.loads((out / "summary.json").read_text())["ended"] == "interrupted"
    assert not list((tmp_path / "temporary").iterdir())
    assert "rooms_per_people" in library.load(out).features


def test_ctrl_c_just_after_a_trial_is_written_keeps_that_trial(table, tmp_path, monkeypatch):
    write = JournalFileBackend.append_logs

    def write_and_interrupt(backend, logs):
        write(backend, logs)
        if "rooms_per_people" in json.dumps(logs):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(JournalFileBackend, "append_logs", write_and_interrupt)
    ran = autofs("fit", table, "--target", "y", "--out", tmp_path / "run", "--trials", 9, *FLAGS, *QUICK)
    assert ran.code == 130
    assert "rooms_per_people" in library.load(tmp_path / "run").features


def test_ctrl_c_as_a_final_fit_arrives_does_not_lose_it(table, tmp_path, monkeypatch):
    wait, refits = ProcessPool.wait, []

    def wait_and_interrupt(pool, seconds):
        events = wait(pool, seconds)
        for _, event in events:
            if isinstance(event, JobResult) and event.pipeline:
                refits.append(event)
                # The first refit is the raw table's.
                if len(refits) == 2:
                    signal.raise_signal(signal.SIGINT)
        return events

    monkeypatch.setattr(ProcessPool, "wait", wait_and_interrupt)
    flags = ("--trials", 3, "--budget", 120, "--jobs", 1, "--set", "search.folds=2")
    fit(table, tmp_path / "run", *FLAGS, *flags)
    assert len(refits) == 2
    assert "rooms_per_people" in library.load(tmp_path / "run").features


def test_ctrl_c_after_the_refit_still_writes_the_results(table, tmp_path, monkeypatch):
    summary = driver.summarise
    monkeypatch.setattr(
        driver, "summarise", lambda *args: signal.raise_signal(signal.SIGINT) or summary(*args)
    )
    ran = autofs("fit", table, "--target", "y", "--out", tmp_path / "run", "--trials", 3, *FLAGS, *QUICK)
    assert ran.code == 130 and "rooms_per_people" in library.load(tmp_path / "run").features


def test_a_changed_folder_of_parquet_files_is_other_data(tmp_path):
    part = tmp_path / "rows/year=2024/000000_0"
    part.parent.mkdir(parents=True)
    houses(50).write_parquet(part)
    before = digest_of(tmp_path / "rows")
    houses(50, seed=1).write_parquet(part)
    rewritten = digest_of(tmp_path / "rows")
    part.parent.rename(tmp_path / "rows/year=2025")
    assert len({before, rewritten, digest_of(tmp_path / "rows")}) == 3


def test_a_full_disk_leaves_the_earlier_results(table, tmp_path):
    import resource

    out = tmp_path / "run"
    fit(table, out, "--trials", 2, *FLAGS, *QUICK)
    before = contents(out)
    # No file may grow much beyond the journal, which is what a full disk does to a writer.
    limit = len(before["journal.log"]) + 8000
    command = [*COMMAND, "fit", table, "--target", "y", "--out", out, "--trials", 3, *FLAGS, *QUICK]
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        # Python would leave a cut-off bytecode file behind.
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert done.returncode == 2 and "Cannot write" in done.stderr and "Traceback" not in done.stderr
    after = contents(out)
    assert after.keys() == before.keys()
    assert all(
        after[name] == before[name] for name in ("pipeline.autofs", "features.parquet", "summary.json")
    )
    assert fit(table, out, "--trials", 3, *FLAGS, *QUICK)["trials"] == 3
