"""The fitted pipeline that a run saves."""

from __future__ import annotations

import io
import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.files import replacing
from autofs.pipeline import archive
from autofs.pipeline.blocks import Block, Opaque, block_from_state, block_state, compute
from autofs.pipeline.containers import like
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.model import predict_with
from autofs.plugin.expressions.formulas import Formulas
from autofs.table.frames import to_frame
from autofs.table.schema import Schema
from autofs.table.target import Target
from autofs.terms import Notice

FILE_NAME = "pipeline.autofs"
log = logging.getLogger("autofs")
Warn = Callable[[Notice], None]


def log_notice(notice: Notice) -> None:
    log.warning(notice.message)


@dataclass(frozen=True, eq=False, repr=False)
class Parts:
    """What a pipeline is made of, working on polars frames. ``schema`` has only the columns that it reads.

    ``columns`` are all the training table's, which tell a new file's header from its first row.
    """

    schema: Schema
    columns: tuple[str, ...]
    blocks: tuple[Block, ...]
    outputs: tuple[str, ...]
    target: Target | None
    model: Fitted | None

    @cached_property
    def reads_history(self) -> bool:
        return any(isinstance(block, Opaque) and block.fitted.spec.needs_time for block in self.blocks)

    def features(self, rows: pl.DataFrame, warn: Warn = log_notice) -> pl.DataFrame:
        frame, y = self.schema.parse(rows, warn), None
        if not frame.height:
            raise UserError("There are no rows. Give a table with at least one.")
        if self.reads_history and self.target and self.target.name in rows.columns:
            y = self.target.encode(rows.get_column(self.target.name))
        columns = frame.to_dict()
        for block in self.blocks:
            columns.update(compute(block, frame, y).to_dict())
        return pl.DataFrame([columns[name] for name in self.outputs])

    def predictor(self) -> tuple[Target, Fitted]:
        if self.model is None or self.target is None:
            raise UserError("This pipeline was fitted without a target to predict. Use transform.")
        return self.target, self.model

    def scores(self, rows: pl.DataFrame, warn: Warn = log_notice) -> np.ndarray:
        target, model = self.predictor()
        x = model.encoder.encode(self.features(rows, warn))
        return predict_with(model.estimator, x, target.task, len(target.classes))

    def row_scores(self, row: Mapping[str, Any]) -> np.ndarray:
        """``scores`` for one row. Formulas and lookups are computed without polars, which is far quicker."""
        target, model = self.predictor()
        if model.encoder.form == "frame" or not all(isinstance(block, Formulas) for block in self.blocks):
            return self.scores(to_frame(row))
        parsed = self.schema.parse_row(row)
        values = dict(parsed)
        for block in self.blocks:
            values.update(block.transform_row(parsed))  # type: ignore[union-attr]
        return predict_with(
            model.estimator, model.encoder.encode_row(values), target.task, len(target.classes)
        )

    def predictions(self, rows: pl.DataFrame, warn: Warn = log_notice) -> pl.DataFrame:
        """The column ``prediction``, and ``probability_<label>`` for each class."""
        target, scores = self.predictor()[0], self.scores(rows, warn)
        if target.task == "regression":
            return pl.DataFrame({"prediction": scores})
        chances = {f"probability_{label}": scores[:, code] for code, label in enumerate(target.classes)}
        return pl.DataFrame({"prediction": target.decode(scores.argmax(axis=1)), **chances})

    def to_bytes(self) -> bytes:
        return archive.pack(
            {
                "schema": self.schema.to_json(),
                "columns": self.columns,
                "blocks": [block_state(block) for block in self.blocks],
                "outputs": self.outputs,
                "target": self.target and self.target.to_json(),
                "model": self.model and self.model.get_state(),
            }
        )

    @classmethod
    def read(cls, file: IO[bytes], source: str) -> Parts:
        state = archive.unpack(file, source)
        try:
            schema = Schema.from_json(state["schema"])
            blocks = tuple(block_from_state(block, schema.kinds) for block in state["blocks"])
            known = {*schema.kinds, *(name for block in blocks for name in block.features)}
            if unknown := set(state["outputs"]) - known:
                raise KeyError(min(unknown))
            target = state["target"] and Target.from_json(state["target"])
            model = state["model"] and Fitted.from_state(state["model"])
            return cls(schema, tuple(state["columns"]), blocks, tuple(state["outputs"]), target, model)
        except UserError:
            raise
        except Exception as error:
            raise archive.damaged(source, error) from error


class Pipeline:
    """Features and predictions for new rows. ``autofs.load`` returns one. It is safe to share among threads.

    Rows may be a pandas or polars frame, a NumPy array or a list of dicts, and the result is of the same
    kind (polars, for the list). One dict of values is one row, and gives plain values back.
    """

    def __init__(self, content: bytes, source: str = "The pipeline") -> None:
        self._content = content
        self._parts = Parts.read(io.BytesIO(content), source)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pipeline, (self._content,)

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

    def transform(self, rows: Any) -> Any:
        """The features of new rows. For the training rows use the run's cross-fitted ``features.parquet``."""
        features = self._parts.features(self._frame(rows))
        return features.row(0, named=True) if _is_row(rows) else like(features, rows)

    def predict(self, rows: Any) -> Any:
        """The predicted number or label of each row."""
        if not _is_row(rows):
            return like(self._parts.predictions(self._frame(rows))["prediction"], rows)
        scores, classes = self._parts.row_scores(rows)[0], self._parts.predictor()[0].classes
        return classes[scores.argmax()] if classes else float(scores)

    def predict_proba(self, rows: Any) -> np.ndarray:
        """An array with a row for each row and a column for each of ``classes``; one-dimensional for a dict."""
        if not self._parts.predictor()[0].classes:
            raise UserError("This pipeline predicts numbers, which have no class probabilities. Use predict.")
        return self._parts.row_scores(rows)[0] if _is_row(rows) else self._parts.scores(self._frame(rows))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the pipeline to a file that ``autofs.load`` and the commands read."""
        with replacing(Path(path)) as (draft,):
            draft.write_bytes(self._content)

    def _frame(self, rows: Any) -> pl.DataFrame:
        frame = to_frame(rows)
        if isinstance(rows, np.ndarray):
            # An array has no names, so its columns stand in the training table's order.
            target = self._parts.target
            names = [name for name in self._parts.columns if not (target and name == target.name)]
            if (
                set(frame.columns) <= set(names)
                and set(self._parts.schema.kinds) <= set(frame.columns)
                and frame.width == sum(map(str.isdigit, names))
            ):
                return frame
            if len(names) != frame.width:
                raise UserError(
                    f"The pipeline was fitted on {len(names)} columns, and the array has {frame.width}."
                )
            frame.columns = names
        return frame


def _is_row(rows: Any) -> bool:
    if not isinstance(rows, Mapping):
        return False
    first = next(iter(rows.values()), None)
    return isinstance(first, str) or not hasattr(first, "__len__")


def load(path: str | os.PathLike[str]) -> Pipeline:
    """Open a saved pipeline, or the one in a run's folder. No code in the file is run."""
    file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    try:
        content = file.read_bytes()
    except OSError as error:
        raise UserError(
            f"There is no pipeline at {file} ({error.strerror}). Name the folder of a finished run, "
            f"or its {FILE_NAME}."
        ) from error
    return Pipeline(content, str(file))


def load_parts(path: Path) -> Parts:
    return load(path)._parts
