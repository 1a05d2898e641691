import os
from pathlib import Path
from unittest import mock

# Two test processes share two cores. Idle OpenMP threads that spin would slow both many times over.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from engine_fixtures import database, engine, exported, house_file, house_parts, postgres, spark  # noqa: F401
from hypothesis import HealthCheck, settings
from installing import install

from autofs.fitting import usual
from autofs.registry import installed
from autofs.run import feature_gains, subsets

settings.register_profile("quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _few_gains():
    """Each feature's gain and each order of the columns costs a fit."""
    with (
        mock.patch.object(feature_gains, "MOST_SINGLE", 2),
        mock.patch.object(subsets, "ORDERS", 2),
        mock.patch.object(usual, "_EXPLAINED_ROWS", 30),
    ):
        yield


@pytest.fixture(scope="session")
def _strangers(tmp_path_factory):
    folders = {}

    def folder_of(name):
        if name not in folders:
            folders[name] = install(Path(__file__).parent / "strangers" / name, tmp_path_factory.mktemp(name))
        return folders[name]

    return folder_of


@pytest.fixture
def stranger(_strangers, monkeypatch):
    """Make a package under tests/strangers an installed one, here and in child processes."""

    def add(name):
        folder = _strangers(name)
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        installed.cache_clear()

    yield add
    installed.cache_clear()


@pytest.fixture(scope="module", autouse=True)
def _quick_final_fits(request):
    """Final models stop on one or two inner folds, unless the module compares them with another process's."""
    from autofs_plugins.lightgbm import estimator

    rows = estimator._FINAL_STOPPING_ROWS if getattr(request.module, "FULL_CARE", False) else 200
    with mock.patch.object(estimator, "_FINAL_STOPPING_ROWS", rows):
        yield
