"""Applying a saved pipeline to a file, and writing what comes out."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import polars as pl

from autofs.cli.terminal import note, warn
from autofs.errors import UserError, nearest
from autofs.pipeline.drift import Drift
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.pipeline.pipeline import load_parts
from autofs.storage.files import replacing
from autofs.table.io.options import ReadOptions
from autofs.table.io.reading import read_batches, read_file
from autofs.table.io.spreadsheets import as_text_cells
from autofs.terms import Notice

_ROWS_AT_ONCE, _CELLS_AT_ONCE = 100_000, 5_000_000
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_PARQUET = (".parquet", ".pq")


def apply_to_file(
    run: Path,
    table: Path,
    out: Path | None,
    settings: list[str],
    related: list[str],
    database: str | None,
    history: Path | None = None,
    *,
    keep: list[str],
    plugins: list[str] | None,
    predict: bool,
    spreadsheet: bool = False,
) -> None:
    _check_out(out, table, history)
    options = _read_options(settings)
    parts = _load(run, related, database, history, options, plugins, with_model=predict)
    apply, drift = parts.predictions if predict else parts.transformed, Drift(parts.profile)
    at_once = min(_ROWS_AT_ONCE, 1 + _CELLS_AT_ONCE // (len(parts.columns) + len(parts.outputs)))
    # Each batch reads the related tables again, so it is larger.
    at_once *= 10 if parts.sources.kinds else 1
    heard: set[tuple[str, str | None]] = set()

    def once(notice: Notice) -> None:
        if (notice.kind, notice.column) not in heard:
            heard.add((notice.kind, notice.column))
            warn(notice)

    def results() -> Iterator[pl.DataFrame]:
        # History features look at earlier rows, wherever in the file those stand.
        batches = (
            [read_file(table, options, expected=parts.columns)]
            if parts.reads_history
            else read_batches(table, options, expected=parts.columns, rows=at_once)
        )
        for batch in batches:
            yield _with_kept(apply(batch, once, drift), batch, keep, parts)
        for notice in drift.notices():
            warn(notice)

    _write(results(), out, spreadsheet)


def _with_kept(
    result: pl.DataFrame, rows: pl.DataFrame, keep: list[str], parts: FittedPipeline
) -> pl.DataFrame:
    """The kept columns come first, as the file has them. One that is a feature too is there already."""
    for name in keep:
        if name not in rows.columns:
            raise UserError(f"The table has no column {name!r} for --keep. {nearest(name, rows.columns)}")
        if name in result.columns and not (name in parts.outputs and name in parts.schema.kinds):
            raise UserError(
                f"--keep names {name!r}, and so does a column of the output. Rename it in the table."
            )
    kept = {name: (result if name in result.columns else rows).get_column(name) for name in keep}
    return pl.DataFrame(kept | result.to_dict())


def forecast_to_file(
    run: Path,
    out: Path | None,
    settings: list[str],
    related: list[str],
    database: str | None,
    history: Path | None,
    plugins: list[str] | None,
    spreadsheet: bool,
) -> None:
    _check_out(out, history)
    rows = _load(run, related, database, history, _read_options(settings), plugins, with_model=True).forecast(
        warn
    )
    _write(iter([rows]), out, spreadsheet)


def _check_out(out: Path | None, *tables: Path | None) -> None:
    if out and out.suffix.lower() not in (*_SEPARATORS, *_PARQUET):
        raise UserError(f"Cannot tell how to write {out}. End its name in .csv, .tsv or .parquet.")
    if out and out.exists() and any(table and table.exists() and out.samefile(table) for table in tables):
        raise UserError(f"{out} is the table being read, which would be lost. Choose another --out.")


def _load(
    run: Path,
    related: list[str],
    database: str | None,
    history: Path | None,
    options: ReadOptions,
    plugins: list[str] | None,
    with_model: bool,
) -> FittedPipeline:
    parts = load_parts(run, with_model, plugins).with_related(dict(map(named_file, related)), database, warn)
    return parts.with_history(read_file(history, options, expected=parts.columns), warn) if history else parts


def _write(frames: Iterator[pl.DataFrame], out: Path | None, spreadsheet: bool) -> None:
    if out is None or out.suffix.lower() in _SEPARATORS:
        frames = (as_text_cells(frame, spreadsheet) for frame in frames)
    if out is None:
        _write_text(frames, sys.stdout.buffer, ",")
        return
    heights: list[int] = []

    def counted() -> Iterator[pl.DataFrame]:
        for frame in frames:
            heights.append(frame.height)
            yield frame

    with replacing(out) as (draft,), draft.open("wb") as file:
        if out.suffix.lower() in _PARQUET:
            _write_parquet(counted(), file)
        else:
            _write_text(counted(), file, _SEPARATORS[out.suffix.lower()])
    note(f"Wrote {sum(heights):,} row{'s' * (sum(heights) != 1)} to {out}.")


def named_file(text: str) -> tuple[str, Path]:
    name, equals, path = text.partition("=")
    if not (name and equals and path):
        raise UserError(f"--related takes NAME=FILE, such as orders=orders.parquet, not {text!r}.")
    return name, Path(path).expanduser()


def _read_options(settings: list[str]) -> ReadOptions:
    if not settings:
        return ReadOptions()
    from autofs.recipe.loading import read_data

    data = read_data({}, settings)
    if extra := data.model_fields_set - vars(ReadOptions()).keys():
        raise UserError(f"data.{min(extra)} is fixed by the saved pipeline. Leave it out.")
    return data.read_options()


def _write_text(frames: Iterable[pl.DataFrame], file: IO[bytes], separator: str) -> None:
    for number, frame in enumerate(frames):
        # Most readers would skip the blank line of a lone missing value, and the rows would shift.
        empty = '""' if frame.width == 1 else ""
        file.write(
            frame.write_csv(include_header=number == 0, separator=separator, null_value=empty).encode()
        )


def _write_parquet(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(frames).to_arrow()
    with ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(frame.to_arrow())
