import io
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from running import autofs, houses, saved

from autofs import AutoFS, UserError, load
from autofs.cli import rows_to_score
from autofs.pipeline.fitted_pipeline import FittedPipeline
from benchmarks.assembling import assemble, saved_and_loaded

ROWS = houses(60, seed=4).drop("y")


@pytest.fixture(scope="module")
def pipeline(house_file):
    return load(house_file)


def test_one_dict_gives_what_a_batch_gives_without_polars(pipeline, monkeypatch):
    rows = [*ROWS.to_dicts(), dict.fromkeys(ROWS.columns)]
    rows.append(
        {**rows[0], "town": " nowhere", "people": 0, "rooms": float("nan"), "seen": "2024-05-06T07:08:09Z"}
    )
    chances, labels, features = pipeline.predict_proba(rows), pipeline.predict(rows), pipeline.transform(rows)
    monkeypatch.delattr(FittedPipeline, "features")
    assert np.array_equal([pipeline.predict_proba(row) for row in rows], chances)
    assert [pipeline.predict(row) for row in rows] == labels.to_list()
    assert [pipeline.transform(row) for row in rows] == features.to_dicts()


def test_one_dict_of_text_or_numpy_values_gives_the_same(pipeline):
    row = ROWS.row(0, named=True)
    for other in (
        {name: str(value) for name, value in row.items()},
        ROWS.to_pandas().iloc[0].to_dict(),
        {**row, "floors": np.int64(row["floors"]), "tags": ["extra"]},
    ):
        assert np.array_equal(pipeline.predict_proba(other), pipeline.predict_proba(row))


def test_one_dict_with_a_bad_value_warns_and_one_with_a_column_lacking_is_refused(pipeline, caplog):
    row = ROWS.row(0, named=True)
    assert pipeline.predict({**row, "rooms": "many"}) == pipeline.predict({**row, "rooms": None})
    assert "'rooms' has 1 cell that cannot be read" in caplog.text
    del row["town"]
    with pytest.raises(UserError, match="lack the column 'town'"):
        pipeline.predict(row)


def test_threads_share_a_pipeline_from_its_first_call(house_file, pipeline):
    fresh, expected, rows = load(house_file), pipeline.predict_proba(ROWS), ROWS.to_dicts()

    def work(turn):
        if turn % 8:
            return np.array_equal([fresh.predict_proba(row) for row in rows], expected)
        return np.array_equal(fresh.predict_proba(ROWS), expected)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert all(pool.map(work, range(32)))
    finally:
        sys.setswitchinterval(interval)


def test_results_come_in_the_container_that_the_rows_came_in(pipeline):
    labels = pipeline.predict(ROWS).to_list()
    frame = ROWS.to_pandas().set_axis([7] * 60).iloc[:, ::-1].assign(extra=1)
    assert pipeline.predict(frame).equals(pd.Series(labels, index=frame.index))
    assert pipeline.predict(ROWS.to_dict(as_series=False)).to_list() == labels
    for positional in (ROWS.rows(), np.array(ROWS.rows(), dtype=object)):
        assert pipeline.predict(positional).tolist() == labels
    assert pickle.loads(pickle.dumps(pipeline)).predict(ROWS).to_list() == labels


def test_a_model_fitted_on_an_array_with_weights_takes_arrays():
    x = np.random.default_rng(0).uniform(1, 9, (120, 3))
    model = AutoFS(trials=1, use=["arithmetic"], jobs=0, settings={"search.folds": 2, "data.allow": 2})
    model.fit(x, x[:, 2], sample_weight=x[:, 0])
    assert np.corrcoef(model.predict(x), x[:, 2])[0, 1] > 0.9
    for wrong in (x[:, :2], np.hstack([x, x[:, :1]])):
        with pytest.raises(UserError, match="fitted on 3 columns"):
            model.predict(wrong)


def test_loading_imports_only_what_it_uses(house_file, tmp_path):
    script = (
        "import sys, autofs; from autofs.cli.applying import RowsToScore, apply_to_rows; from pathlib import Path\n"
        "file, table = map(Path, sys.argv[1:])\n"
        "rows = RowsToScore(file, str(table), None, None)\n"
        "apply_to_rows(rows, table.with_name('out.csv'), [], [], keep=[], plugins=None, predict=False)\n"
        "print(*sys.modules)\n"
        "import polars; autofs.load(file).predict(polars.read_parquet(table)); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, house_file, saved(ROWS, tmp_path / "rows.parquet")]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    transforming, predicting = (set(line.split()) for line in lines)
    assert "lightgbm" in predicting and not transforming & {"lightgbm", "sklearn", "pandas"}
    unused = {
        "optuna",
        "torch",
        "litellm",
        "pydantic",
        "skops",
        "duckdb",
        "matplotlib",
        "jinja2",
        "autofs.search",
    }
    assert not predicting & unused


@pytest.mark.parametrize(("source", "out"), [("csv", "parquet"), ("parquet", "csv")])
def test_files_go_through_in_batches(house_file, pipeline, tmp_path, monkeypatch, source, out):
    heights, features = [], FittedPipeline.predictions
    monkeypatch.setattr(rows_to_score, "_ROWS_AT_ONCE", 25)
    monkeypatch.setattr(
        FittedPipeline,
        "predictions",
        lambda self, rows, *rest: heights.append(len(rows)) or features(self, rows, *rest),
    )
    table, result = saved(ROWS, tmp_path / f"rows.{source}"), tmp_path / f"out.{out}"
    assert autofs("predict", house_file, table, "--out", result).err == f"Wrote 60 rows to {result}.\n"
    assert heights == [25, 25, 10]
    written = getattr(pl, f"read_{out}")(result)
    assert written.columns == ["prediction", "probability_cheap", "probability_dear"]
    assert np.array_equal(written.drop("prediction").to_numpy(), pipeline.predict_proba(ROWS))
    printed = pl.read_csv(
        io.StringIO(autofs("transform", house_file, table).out.replace("'=", "=")),
        schema=pipeline.transform(ROWS).schema,
    )
    assert printed.equals(pipeline.transform(ROWS))


def test_an_error_late_in_a_file_leaves_the_earlier_output(house_file, tmp_path, monkeypatch):
    monkeypatch.setattr(rows_to_score, "_ROWS_AT_ONCE", 25)
    rows = ROWS.with_columns(ROWS["seen"].cast(pl.String).scatter(59, "01/02/2024"))
    (out := tmp_path / "out.csv").write_text("earlier")
    ran = autofs("transform", house_file, saved(rows, tmp_path / "rows.csv"), "--out", out)
    assert ran.code == 2 and "day or the month first" in ran.err
    assert out.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


def test_a_lone_missing_feature_keeps_its_row(tmp_path):
    rows = pl.DataFrame({"x": [0.5, None, 2.5] * 9})
    saved_and_loaded(assemble(rows)).save(file := tmp_path / "pipeline.autofs")
    assert (
        len(pd.read_csv(io.StringIO(autofs("transform", file, saved(rows, tmp_path / "rows.parquet")).out)))
        == 27
    )


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("rows.csv", (), "the table being read"),
        ("out.xls", (), ".csv, .tsv or .parquet"),
        ("out.csv", ("--set", "data.drop=[town]"), "fixed by the saved pipeline"),
    ],
)
def test_a_wrong_option_is_explained(house_file, tmp_path, name, flags, message):
    ran = autofs("predict", house_file, saved(ROWS, tmp_path / "rows.csv"), "--out", tmp_path / name, *flags)
    assert ran.code == 2 and message in ran.err
