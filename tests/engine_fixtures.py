import os
from functools import partial
from types import SimpleNamespace

import pytest
from running import houses

from autofs.export.dialects import DIALECTS
from autofs.export.python import to_python
from autofs.export.sql import to_sql
from autofs.table.frames import to_frame
from benchmarks import engines
from benchmarks.assembling import assemble, saved_and_loaded

FORMULAS = [
    "log(rooms / people)",
    "hour(seen)",
    "target_mean_by(town)",
    "rooms - mean_by(rooms, town, floors)",
    "prefix(town, 6)",
]
# Spark takes seconds to plan each query, so it joins every engine's tests only on request.
DATABASES = ["duckdb", "postgres", "sqlite", *["spark"] * bool(os.environ.get("AUTOFS_TEST_ALL_IN_SPARK"))]


@pytest.fixture(scope="session")
def postgres():
    if engines.postgres_programs() is None:
        pytest.skip("PostgreSQL is not installed (Debian's package: postgresql)")
    with engines.postgres() as connection:
        yield connection


@pytest.fixture(scope="session")
def spark():
    if not engines.has_java():
        pytest.skip("Spark needs Java, which is not installed (Debian's package: default-jre-headless)")
    settings = {
        # Not UTC, and with summer time, so that a query which depends on the zone fails.
        "spark.sql.session.timeZone": "America/St_Johns",
        # For the deepest formula.
        "spark.sql.analyzer.maxIterations": "1000",
        # Java's optimising compiler does not pay for itself on a few rows.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    with engines.spark(settings) as session:
        yield session


def _runner(request):
    run = getattr(engines, f"in_{request.param}")
    return (
        partial(run, request.getfixturevalue(request.param))
        if request.param in ("postgres", "spark")
        else run
    )


@pytest.fixture(params=DATABASES)
def database(request):
    """A dialect's name, and a function that runs a query of it on some rows."""
    return request.param, _runner(request)


@pytest.fixture
def engine(database):
    """A dialect's ``name``, and ``run(parts, rows, related)``, which exports a pipeline to it and runs that."""
    name, run = database

    def exported(parts, rows, related={}, predict=False):  # noqa: B006
        return run(to_sql(parts, DIALECTS[name], predict).code, rows, related)

    return SimpleNamespace(name=name, run=exported)


@pytest.fixture(params=[*DATABASES, "python"])
def exported(request):
    """A function that exports a pipeline, and runs the export on some rows."""
    run = _runner(request)

    def result(parts, rows):
        if request.param == "python":
            return run(to_python(parts).code, rows)
        found = run(to_sql(parts, DIALECTS[request.param]).code, rows)
        return (
            engines.typed_like(found, parts.features(to_frame(rows))) if request.param == "sqlite" else found
        )

    result.engine = request.param
    return result


@pytest.fixture(scope="session")
def house_parts():
    return assemble(houses(task="binary"), FORMULAS, "y", {"n_estimators": 20})


@pytest.fixture(scope="session")
def house_file(house_parts, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "pipeline.autofs"
    saved_and_loaded(house_parts).save(path)
    return path
