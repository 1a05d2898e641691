"""A pipeline's features and scores for one row. Formulas are computed without polars, which is far quicker."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from autofs.features.formulas import Formulas
from autofs.language.functions import add_functions
from autofs.language.tree import columns_of
from autofs.pipeline.forks import require_threads
from autofs.pipeline.inputs import FRAMES
from autofs.pipeline.model import predict_with
from autofs.sources.sources import Sources, Warn
from autofs.table.frames import to_frame

if TYPE_CHECKING:
    from autofs.pipeline.fitted_pipeline import FittedPipeline


class _Row(NamedTuple):
    """All the values of one row. Where it reads other rows, it is ``typed`` as a frame too, and in the ``sources``."""

    values: Mapping[Any, Any]
    typed: pl.DataFrame | None
    sources: Sources


class OneRow:
    """A row that cannot be computed so, such as a stale one, is a batch of one."""

    def __init__(self, parts: FittedPipeline, warn: Warn) -> None:
        self._parts, self._warn = parts, warn
        self._formulas = [block for block in parts.blocks if isinstance(block, Formulas)]
        self._leaves = [*dict.fromkeys(leaf for block in self._formulas for leaf in block.leaves)]
        keys = {name for leaf in self._leaves for name in columns_of(leaf)}
        is_plain = len(self._formulas) == len(parts.blocks) and keys.isdisjoint(parts.extracted)
        self._has_row_form = is_plain and all(block.has_row_form for block in self._formulas)

    def features(self, row: Mapping[str, Any]) -> dict[str, Any]:
        if (found := self._computed(row)) is None:
            return self._parts.features(to_frame([row])).row(0, named=True)
        return {name: found.values[name] for name in self._parts.outputs}

    def scores(self, row: Mapping[str, Any]) -> np.ndarray:
        parts, (target, model) = self._parts, self._parts.predictor()
        if model.encoder.form in FRAMES or (found := self._computed(row)) is None:
            return parts.scores(to_frame([row]))
        scores = predict_with(
            model.estimator, model.encoder.encode_row(found.values), target.task, len(target.classes)
        )
        if transform := parts.target_transform:
            scores = transform.restored(scores, {name: [found.values[name]] for name in transform.names})
        return parts.averaged(scores, found.typed, found.sources)

    def _computed(self, row: Mapping[str, Any]) -> _Row | None:
        if not self._has_row_form:
            return None
        parts, frame, sources = self._parts, None, self._parts.sources
        add_functions(one.function for one in parts.functions.values())
        values: dict[Any, Any]
        if sources.is_empty:
            values = parts.schema.parse_row(row, self._warn, require_threads)
        else:
            require_threads()
            frame, sources = parts.placed(to_frame([row]), self._warn)
            if sources.stale_rows(frame):
                return None
            values = {node: one[0] for node, one in sources.values(frame, self._leaves).items()}
            values.update(frame.row(0, named=True))
        for block in self._formulas:
            values.update(block.transform_row(values))
        return _Row(values, frame, sources)
