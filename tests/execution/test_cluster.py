"""A real Dask scheduler with two worker processes, on loopback."""

import os
import signal
import threading
import time

import polars as pl
import pytest
from distributed import Client, LocalCluster
from running import autofs, fit, houses, saved

from autofs import AutoFS

FULL_CARE = True

FLAGS = ("--use", "arithmetic", "--use", "calendar", "--use", "tree_importance", "--set", "search.folds=4")


def scores(folder):
    return (
        pl.read_csv(folder / "leaderboard.csv").sort("trial").select("pipeline", "params", "score", "state")
    )


@pytest.fixture
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def test_scores_equal_the_local_ones_even_if_a_worker_is_killed(cluster, tmp_path):
    table, out = saved(houses(300), tmp_path / "t.csv"), tmp_path / "cluster"
    victim = next(iter(cluster.run(os.getpid).values()))

    def kill():
        for _ in range(6000):
            if (out / "journal.log").exists() and (out / "journal.log").read_bytes().count(b"\n") > 2:
                return os.kill(victim, signal.SIGKILL)
            time.sleep(0.02)
        return None

    threading.Thread(target=kill, daemon=True).start()
    fit(table, out, "--trials", 6, "--cluster", cluster.scheduler.address, *FLAGS)
    fit(table, tmp_path / "local", "--trials", 6, "--jobs", 0, *FLAGS)
    assert victim not in cluster.run(os.getpid).values()
    assert scores(out).equals(scores(tmp_path / "local"))


def test_a_class_and_a_metric_that_no_worker_can_import_are_sent_to_it(cluster):
    class Crowding:
        def fit(self, X, y=None):
            return self

        def transform(self, X):
            return X.select(crowd=X["rooms"] / X["people"])

    def fitted(**settings):
        fs = AutoFS(
            trials=2, use=[Crowding], metric=lambda y, guess: abs(y - guess).mean(), cv=2, settings=settings
        )
        return fs.fit(houses(300), "y")

    remote, local = fitted(**{"search.cluster": cluster.scheduler.address}), fitted(**{"search.jobs": 0})
    assert (
        "crowd" in remote.get_feature_names_out() and remote.summary_["holdout"] == local.summary_["holdout"]
    )


def test_a_worker_that_lacks_a_plugin_is_named_before_the_search(cluster, stranger, tmp_path):
    stranger("pca")
    flags = ("--use", "pca", "--cluster", cluster.scheduler.address, "--out", tmp_path / "run")
    ran = autofs("fit", saved(houses(60), tmp_path / "t.csv"), "--target", "y", *flags)
    assert ran.code == 2 and "tcp://127.0.0.1" in ran.err and "lacks the plugin pca" in ran.err
    assert not (tmp_path / "run/journal.log").exists()


def test_a_worker_that_cannot_read_the_run_is_named_with_its_error_and_versions(cluster, tmp_path):
    def with_older_polars():
        from types import SimpleNamespace

        from autofs.execution import dask_worker

        real = dask_worker.metadata.version
        dask_worker.metadata = SimpleNamespace(version=lambda name: "0.1" if name == "polars" else real(name))
        dask_worker.pickle = SimpleNamespace(loads=lambda _: int("another format"))

    cluster.run(with_older_polars)
    flags = ("--cluster", cluster.scheduler.address, "--out", tmp_path / "run")
    ran = autofs("fit", saved(houses(60), tmp_path / "t.csv"), "--target", "y", *flags)
    assert ran.code == 2 and "another format" in ran.err
    assert f"It has polars 0.1, and this machine {pl.__version__}" in ran.err and "numpy" not in ran.err
