from functools import partial

import pytest
from running import houses

from autofs.pipeline.export.dialects import DIALECTS
from autofs.pipeline.export.python import to_python
from autofs.pipeline.export.sql import to_sql
from benchmarks import engines
from benchmarks.assembling import assemble

FORMULAS = [
    "log(rooms / people)",
    "hour(seen)",
    "target_mean_by(town)",
    "rooms - mean_by(rooms, town, floors)",
    "prefix(town, 6)",
]


@pytest.fixture(scope="session")
def postgres():
    if engines.postgres_programs() is None:
        pytest.skip("PostgreSQL is not installed (Debian's package: postgresql)")
    with engines.postgres() as connection:
        yield connection


@pytest.fixture(params=["duckdb", "postgres"])
def database(request):
    """A dialect's name, and a function that runs a query of it on some rows."""
    if request.param == "duckdb":
        return "duckdb", engines.in_duckdb
    return "postgres", partial(engines.in_postgres, request.getfixturevalue("postgres"))


@pytest.fixture(params=["duckdb", "postgres", "python"])
def exported(request):
    """A function that exports a pipeline, and runs the export on some rows."""
    if request.param == "python":
        return lambda parts, rows: engines.in_python(to_python(parts).code, rows)
    run = engines.in_duckdb
    if request.param == "postgres":
        run = partial(engines.in_postgres, request.getfixturevalue("postgres"))
    return lambda parts, rows: run(to_sql(parts, DIALECTS[request.param]).code, rows)


@pytest.fixture(scope="session")
def house_parts():
    return assemble(houses(task="binary"), FORMULAS, "y", {"n_estimators": 20})


@pytest.fixture(scope="session")
def house_file(house_parts, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "pipeline.autofs"
    path.write_bytes(house_parts.to_bytes())
    return path
