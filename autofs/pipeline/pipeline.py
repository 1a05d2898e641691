"""The fitted pipeline that a run saves, as users hold it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.own_code import NO_CODE, OwnCode
from autofs.pipeline.containers import is_positional, is_row, like
from autofs.pipeline.drift import MIN_ROWS, Drift
from autofs.pipeline.files import from_files, to_files
from autofs.pipeline.fitted_pipeline import FittedPipeline, Warn, log_notice
from autofs.pipeline.forks import require_threads
from autofs.pipeline.reasons import Reasons
from autofs.recipe.plugin_files import supplied
from autofs.storage import archive
from autofs.storage.files import replacing
from autofs.storage.run_folder import PIPELINE, ROWS_ENDING
from autofs.table.frames import to_frame

Output = TypeVar("Output")
Tables = Mapping[str, Any] | None
Address = str | os.PathLike[str] | None
NO_PROBABILITIES = "This pipeline predicts numbers, which have no class probabilities. Use predict."


class Pipeline:
    """Features and predictions for new rows. ``autofs.load`` returns one. It is safe to share among threads.

    Rows may be a pandas or polars frame, a NumPy array or a list of dicts, and the result is of the same
    kind (polars, for the list). One dict of values is one row, and gives plain values back.

    ``related`` maps names of related tables to frames or files, which replace the stored ones for that call.
    ``database`` is the address that the other related tables are then read from. ``history`` holds newer rows with
    their targets, for a forecast or for features of earlier rows to read in that call.
    """

    def __init__(
        self, content: bytes, source: str = "The pipeline", own: OwnCode = NO_CODE, rows: bytes | None = None
    ) -> None:
        self._files, self._own = (content, rows), OwnCode(code=own.code, functions=own.functions)
        self._parts = from_files(content, rows, source, own=own)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pipeline, (self._files[0], "The pipeline", self._own, self._files[1])

    @cached_property
    def _files(self) -> tuple[bytes, bytes | None]:
        """Those of an updated pipeline are made when they are first needed."""
        return to_files(self._parts)

    def __repr__(self) -> str:
        target = self._parts.target
        return f"<autofs pipeline: {len(self.features)} features{f' for {target.name!r}' if target else ''}>"

    @property
    def features(self) -> list[str]:
        """The names of the columns that ``transform`` returns."""
        return list(self._parts.outputs)

    @property
    def classes(self) -> list[Any]:
        """The target's labels, in the order of ``predict_proba``'s columns. Empty for regression."""
        return list(self._parts.target.classes) if self._parts.target else []

    def transform(
        self, rows: Any, *, related: Tables = None, database: Address = None, history: Any = None
    ) -> Any:
        """The rows' features. In a table of training rows they are cross-fitted, as in ``features.parquet``."""
        parts = self._given(related, database, history)
        if is_row(rows):
            return parts.one_row.features(rows)
        return like(self._watched(parts.transformed, rows), rows)

    def predict(
        self, rows: Any, *, related: Tables = None, database: Address = None, history: Any = None
    ) -> Any:
        """The predicted number or label of each row. Rows far from the training ones log a warning."""
        target, scores = (
            self._parts.predictor()[0],
            self._scores(rows, self._given(related, database, history)),
        )
        if is_row(rows):
            return target.classes[self._parts.codes(scores)] if target.classes else float(scores)
        values = target.decode(self._parts.codes(scores)) if target.classes else pl.Series(scores)
        return like(values.alias("prediction"), rows)

    def predict_proba(
        self, rows: Any, *, related: Tables = None, database: Address = None, history: Any = None
    ) -> np.ndarray:
        """An array with a row for each row and a column for each of ``classes``; one-dimensional for a dict."""
        if not self._parts.predictor()[0].classes:
            raise UserError(NO_PROBABILITIES)
        return self._scores(rows, self._given(related, database, history))

    def predict_quantiles(
        self, rows: Any, *, related: Tables = None, database: Address = None, history: Any = None
    ) -> Any:
        """The ``prediction``, and a column such as ``quantile_0.9`` for each of the recipe's ``data.quantiles``."""
        if self._parts.quantiles is None:
            raise UserError(
                "This pipeline has no quantiles. Fit or refit it with data.quantiles, such as [0.1, 0.9]."
            )
        return self._table(self._given(related, database, history).predictions, rows)

    def explain(
        self, rows: Any, n: int = 3, *, related: Tables = None, database: Address = None, history: Any = None
    ) -> Any:
        """The predictions, with ``reason_1`` … ``reason_n`` in plain words and each one's ``effect``.

        With ``effect_base`` and ``effect_rest``, the effects add up to the number, or to the class's probability.
        """
        return self._table(partial(Reasons(self._given(related, database, history)).explained, n), rows)

    def forecast(
        self, history: Any = None, *, related: Tables = None, database: Address = None
    ) -> pl.DataFrame:
        """A row for each series and each step of the horizon after the last known target, with its ``prediction``."""
        require_threads()
        return self._given(related, database, history).forecast()

    def updated(self, *, related: Tables = None, history: Any = None) -> Pipeline:
        """A pipeline that also has these newer rows of related tables, and these newer rows with their targets.

        Give each event once, since two alike count twice. The model is not fitted again, and this pipeline stays.
        """
        require_threads()
        other = Pipeline.__new__(Pipeline)
        other._own, other._parts = self._own, self._given(None, None, history).with_events(related)
        return other

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the pipeline to a file that ``autofs.load`` and the commands read, and its rows, if any, beside it."""
        content, rows = self._files
        files = {Path(path): content} | ({_rows_beside(Path(path)): rows} if rows else {})
        with replacing(*files) as drafts:
            for draft, content in zip(drafts, files.values(), strict=True):
                draft.write_bytes(content)

    def _given(self, related: Tables, database: Address, history: Any) -> FittedPipeline:
        if related or database or history is not None:
            require_threads()
        parts = self._parts.with_related(related, database)
        return parts.with_history(None if history is None else to_frame(history))

    def _scores(self, rows: Any, parts: FittedPipeline) -> np.ndarray:
        return parts.one_row.scores(rows)[0] if is_row(rows) else self._watched(parts.scores, rows)

    def _table(self, compute: Callable[[pl.DataFrame, Warn, Drift], pl.DataFrame], rows: Any) -> Any:
        """Several columns, in the form that the rows came in."""
        found = self._watched(compute, [rows] if is_row(rows) else rows)
        return found.row(0, named=True) if is_row(rows) else like(found, rows)

    def _watched(self, compute: Callable[[pl.DataFrame, Warn, Drift], Output], rows: Any) -> Output:
        """Compute on the rows, and log a warning for each column that has drifted."""
        require_threads()
        frame = self._frame(rows)
        drift = Drift(self._parts.profile if frame.height >= MIN_ROWS else {})
        output = compute(frame, log_notice, drift)
        for notice in drift.notices():
            log_notice(notice)
        return output

    def _frame(self, rows: Any) -> pl.DataFrame:
        frame, parts = to_frame(rows), self._parts
        if not is_positional(rows):
            return frame
        set_aside = (parts.target and parts.target.name, parts.weight)
        names = [name for name in parts.columns if name not in set_aside]
        if len(names) != frame.width:
            raise UserError(
                f"The pipeline was fitted on {len(names)} columns, and the array has {frame.width}. "
                "Give the training table's columns in their order, without the target and the weights."
            )
        frame.columns = names
        return frame


def load(path: str | os.PathLike[str], plugins: Any = None) -> Pipeline:
    """Open a saved pipeline, or the one in a run's folder. No code in the file is run.

    ``plugins`` supplies your own classes and functions, if it needs any: themselves, or their files or modules.
    """
    content, rows, source = _read(Path(path))
    return Pipeline(content, source, supplied(plugins), rows)


def load_parts(path: Path, with_model: bool = True, plugins: Any = None) -> FittedPipeline:
    return from_files(*_read(path), with_model, supplied(plugins))


def _rows_beside(file: Path) -> Path:
    return file.with_name(file.name + ROWS_ENDING)


def _read(path: Path) -> tuple[bytes, bytes | None, str]:
    file = path / PIPELINE if path.is_dir() else path
    try:
        with file.open("rb") as stream:
            content, rows = archive.read(stream, str(file)), _rows_beside(file)
        return content, rows.read_bytes() if rows.is_file() else None, str(file)
    except OSError as error:
        raise UserError(
            f"There is no pipeline at {file} ({error.strerror}). Name the folder of a finished run, "
            f"or its {PIPELINE}."
        ) from error
