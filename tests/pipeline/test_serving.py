"""Predictions that other systems can use: with the rows' ids, and from MLflow."""

import io
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from running import autofs, houses, saved

from autofs import load
from autofs.cli import rows_to_score

ROWS = houses(50, seed=5).with_columns(id=pl.int_range(50).cast(pl.String).str.zfill(4))


@pytest.mark.parametrize("command", ["predict", "transform"])
def test_kept_columns_come_first_as_the_file_has_them(command, house_file, tmp_path, monkeypatch):
    monkeypatch.setattr(rows_to_score, "_ROWS_AT_ONCE", 20)
    table = saved(ROWS, tmp_path / "rows.csv")
    kept, plain = (
        pl.read_csv(io.StringIO(autofs(command, house_file, table, *flags).out), infer_schema=False)
        for flags in (("--keep", "id", "--keep", "town", "--keep", "id"), ())
    )
    assert kept.columns[:2] == ["id", "town"] and kept.select("id", "town").equals(ROWS.select("id", "town"))
    assert kept.select(plain.columns).equals(plain)


def test_a_kept_column_that_is_lacking_or_would_hide_an_output_is_refused(house_file, tmp_path):
    table, out = saved(ROWS.with_columns(prediction=1), tmp_path / "rows.csv"), tmp_path / "out.csv"
    for name, message in (("ID", "Did you mean 'id'"), ("prediction", "so does a column of the output")):
        ran = autofs("predict", house_file, table, "--keep", name, "--out", out)
        assert ran.code == 2 and message in ran.err and not out.exists()


def test_mlflow_loads_a_logged_model_that_predicts_the_same(house_file, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    import mlflow

    with mlflow.start_run():
        model = mlflow.pyfunc.log_model(
            name="houses", loader_module="autofs", data_path=str(house_file), pip_requirements=["autofs"]
        )
    rows = ROWS.drop("y").to_pandas()
    predicted = mlflow.pyfunc.load_model(model.model_uri).predict(rows)
    np.testing.assert_array_equal(predicted, load(house_file).predict(rows))


FORKING = """
import os, signal, sys, autofs
from autofs.pipeline import forks

forks._PATIENCE_SECONDS = 1
pipeline, rows = autofs.load(sys.argv[1]), autofs.read_table(sys.argv[2])
expected, row = pipeline.predict(rows)[0], rows.row(0, named=True)
if not os.fork():
    signal.alarm(30)
    print(pipeline.predict(row) == expected, flush=True)
    for given in (rows, row | {"rooms": "1,234.5"}):
        try:
            pipeline.predict(given)
        except autofs.UserError as error:
            print(error, flush=True)
    os._exit(0)
os.wait()
"""


def test_after_a_fork_one_row_is_predicted_and_a_frame_gets_an_error_in_place_of_a_hang(house_file, tmp_path):
    command = [sys.executable, "-c", FORKING, house_file, saved(ROWS, tmp_path / "rows.parquet")]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.stdout.startswith("True") and ran.stdout.count("Load the pipeline after the fork") == 2, (
        ran.stderr
    )
