"""Real worker processes, and the machine's share that they get."""

import os
import sys

import psutil
from running import QUICK, autofs, fit, houses, saved

from autofs.execution import pool_size
from autofs.execution.processes import ProcessPool
from autofs.fitting.jobs import Activity

FULL_CARE = True

FLAGS = ("--trials", 3, "--use", "arithmetic", "--use", "target_stats")


def test_workers_killed_in_a_trial_and_in_the_final_fits_change_nothing(tmp_path, monkeypatch):
    table, submit, wait = saved(houses(300), tmp_path / "t.csv"), ProcessPool.submit, ProcessPool.wait
    doomed, parts = {1, "holdout", "all"}, []

    def kill_while_fitting(pool, seconds):
        events = wait(pool, seconds)
        if parts[-1] in doomed and any(event == Activity("arithmetic") for _, event in events):
            doomed.remove(parts[-1])
            pool._workers[0].process.kill()
        return events

    monkeypatch.setattr(ProcessPool, "submit", lambda *args: parts.append(args[2].part) or submit(*args))
    monkeypatch.setattr(ProcessPool, "wait", kill_while_fitting)
    killed = fit(table, tmp_path / "killed", *FLAGS, "--jobs", 1, "--set", "search.folds=2")
    calm = fit(table, tmp_path / "calm", *FLAGS, *QUICK)
    assert not doomed and calm["verdict"] == "better"
    assert all(killed[key] == calm[key] for key in ("sentence", "holdout", "features", "warnings"))


def test_a_worker_that_cannot_start_names_the_cause(tmp_path, monkeypatch):
    table = saved(houses(60), tmp_path / "t.csv")
    monkeypatch.setattr("sys.executable", str(tmp_path / "no-python"))
    ran = autofs("fit", table, "--target", "y", "--out", tmp_path / "run", "--trials", 1)
    assert (
        ran.code == 2 and "could not start" in ran.err and "no-python" in ran.err and "space" not in ran.err
    )


def test_threads_follow_the_cores_that_joblib_counts(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    # joblib applies this as it does a container's quota.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert pool_size.threads_for(1e9) == 1


def test_free_memory_is_what_a_containers_limit_leaves(tmp_path):
    (tmp_path / "memory.stat").write_text("anon 300\nfile 500\n")
    (tmp_path / "memory.max").write_text("max\n")
    assert pool_size.free_memory(tmp_path) > psutil.virtual_memory().available / 2
    (tmp_path / "memory.max").write_text("1000\n")
    assert pool_size.free_memory(tmp_path) == 700
    (tmp_path / "memory").mkdir()
    (tmp_path / "memory/memory.stat").write_text("cache 1\ntotal_rss 100\n")
    (tmp_path / "memory/memory.limit_in_bytes").write_text("500\n")
    assert pool_size.free_memory(tmp_path) == 400


def test_workers_outlive_their_start_under_a_launcher(tmp_path, monkeypatch):
    """On Windows, a virtual environment's python.exe starts the real one as its child."""
    (launcher := tmp_path / "python").write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    summary = fit(
        saved(houses(300), tmp_path / "t.csv"), tmp_path / "run", *FLAGS[2:4], "--trials", 2, "--jobs", 1
    )
    assert summary["verdict"] == "better"
