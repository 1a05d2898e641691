"""Applying a saved pipeline to new rows, and writing what comes out."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl

from autofs.cli.rows_to_score import RowsToScore
from autofs.cli.terminal import note, warn
from autofs.errors import UserError, nearest
from autofs.pipeline.drift import Drift
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.pipeline.pipeline import load_parts
from autofs.pipeline.reasons import Reasons
from autofs.report.figures import counted
from autofs.storage.files import replacing
from autofs.table.calendar.spelling import plainly
from autofs.table.io.connections import one_snapshot
from autofs.table.io.options import ReadOptions
from autofs.table.io.reading import read_file
from autofs.table.io.spreadsheets import as_text_cells
from autofs.terms import Notice

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_PARQUET = (".parquet", ".pq")


def apply_to_rows(
    rows: RowsToScore,
    out: Path | None,
    settings: list[str],
    related: list[str],
    history: Path | None = None,
    *,
    keep: list[str],
    plugins: list[str] | None,
    predict: bool,
    spreadsheet: bool = False,
    explain: int | None = None,
    into: str | None = None,
) -> None:
    _check_out(out, rows.file, history)
    if into is not None:
        _check_into(into, rows.address, out)
    if related and rows.as_of:
        raise UserError(
            "With --as-of, the rows and their events come from one database. Give it with --database."
        )
    options = _read_options(settings)
    with one_snapshot(rows.related_from):
        parts = _load(
            rows.run,
            related,
            rows.related_from,
            history,
            options,
            plugins,
            predict,
            not rows.file or bool(into),
        )
        batches = rows.batches(parts, options, keep)
    placing, time = rows.placing(parts) if into or rows.as_of else ([], None)
    apply, drift = _predicting(parts, explain) if predict else parts.transformed, Drift(parts.profile)
    heard: set[tuple[str, str | None]] = set()

    def once(notice: Notice) -> None:
        if (notice.kind, notice.column) not in heard:
            heard.add((notice.kind, notice.column))
            warn(notice)

    def results() -> Iterator[pl.DataFrame]:
        for batch in batches:
            kept = [*(name for name in placing if name in batch.columns), *keep]
            yield _with_kept(apply(batch, once, drift), batch, kept, parts)
        for notice in drift.notices():
            warn(notice)

    if into is None:
        _write(
            (_with_plain_time(one, time) for one in results()) if rows.as_of else results(), out, spreadsheet
        )
        return
    from autofs.table.io.writing import write_rows

    found = pl.concat(results(), how="vertical_relaxed")
    found = pl.DataFrame([_as_time(column, parts) if column.name == time else column for column in found])
    old = write_rows(str(rows.address), into, found, time if time in found.columns else None)
    note(f"Wrote {counted(found.height, 'row')} to the table {into!r}{f', in place of {old:,}' * bool(old)}.")


def _as_time(column: pl.Series, parts: FittedPipeline) -> pl.Series:
    """A cut-off is the same one however a file spells it."""
    if column.dtype == pl.String and column.name in parts.schema.kinds:
        return parts.schema.select([column.name]).parse(pl.DataFrame([column])).to_series()
    if column.dtype == pl.String:
        from autofs.table.kinds.type_table import type_table

        return type_table(
            pl.DataFrame([column]), kinds={column.name: "datetime" if parts.sources.clock else "number"}
        ).frame.to_series()
    return column.cast(pl.Datetime("us")) if column.dtype == pl.Date else column


def _predicting(parts: FittedPipeline, reasons: int | None) -> Callable[..., pl.DataFrame]:
    return parts.predictions if reasons is None else partial(Reasons(parts).explained, reasons)


def _with_plain_time(rows: pl.DataFrame, time: str | None) -> pl.DataFrame:
    return pl.DataFrame([plainly(column) if column.name == time else column for column in rows])


def _check_into(table: str, address: str | None, out: Path | None) -> None:
    from autofs.table.io.writing import check_writable

    if address is None or out:
        raise UserError(
            "Give --into or --out, not both." if out else "--into needs a database. Name it with --database."
        )
    check_writable(address, table)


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
    explain: int | None,
) -> None:
    _check_out(out, history)
    parts = _load(run, related, database, history, _read_options(settings), plugins, with_model=True)
    _write(iter([parts.forecast(warn, _predicting(parts, explain))]), out, spreadsheet)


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
    has_other_use: bool = False,
) -> FittedPipeline:
    """A database that ``has_other_use`` is no mistake where the pipeline reads no related table."""
    parts = load_parts(run, with_model, plugins)
    database = None if has_other_use and parts.sources.database is None else database
    parts = parts.with_related(dict(map(named_file, related)), database, warn)
    return parts.with_history(read_file(history, options, expected=parts.columns), warn) if history else parts


def _write(frames: Iterator[pl.DataFrame], out: Path | None, spreadsheet: bool) -> None:
    if out is None or out.suffix.lower() in _SEPARATORS:
        frames = (as_text_cells(frame, spreadsheet) for frame in frames)
    if out is None:
        _write_text(frames, sys.stdout.buffer, ",")
        return
    heights: list[int] = []

    def measured() -> Iterator[pl.DataFrame]:
        for frame in frames:
            heights.append(frame.height)
            yield frame

    with replacing(out) as (draft,), draft.open("wb") as file:
        if out.suffix.lower() in _PARQUET:
            _write_parquet(measured(), file)
        else:
            _write_text(measured(), file, _SEPARATORS[out.suffix.lower()])
    note(f"Wrote {counted(sum(heights), 'row')} to {out}.")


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
