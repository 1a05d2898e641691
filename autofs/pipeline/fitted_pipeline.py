"""What a pipeline is made of, working on polars frames."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.features.formulas import Formulas
from autofs.language.checking import Tables
from autofs.language.evaluation import RelatedValues
from autofs.own_code import NO_CODE, OwnCode
from autofs.pipeline.blocks import Block, Opaque, block_from_state, block_state, compute, kinds_of
from autofs.pipeline.drift import ColumnProfile, Drift, Profile
from autofs.pipeline.fitted import Fitted, PluginError
from autofs.pipeline.forks import require_threads
from autofs.pipeline.inputs import FRAMES
from autofs.pipeline.model import predict_with
from autofs.problem.target_transform import TargetTransform
from autofs.sources.related.database import Database
from autofs.sources.series.new_rows import as_written, future_rows, placed, with_history
from autofs.sources.series.panel import Panel
from autofs.storage import archive
from autofs.table.frames import to_frame
from autofs.table.kinds.schema import Schema
from autofs.table.kinds.target import Target
from autofs.terms import Kind, Notice

log = logging.getLogger("autofs")
Warn = Callable[[Notice], None]


def log_notice(notice: Notice) -> None:
    log.warning(notice.message)


def tables_of(database: Database | None, panel: Panel | None) -> Tables:
    """The kinds of the columns that formulas read in other rows."""
    return {**(database.graph.kinds if database else {}), **({"": panel.kinds} if panel else {})}


def values_of(related: RelatedValues | None, panel: Panel | None) -> RelatedValues | None:
    return panel.beside(related) if panel else related


@dataclass(frozen=True, eq=False, repr=False)
class FittedPipeline:
    """``schema`` has only the columns that the pipeline reads, and ``profile`` describes them.

    ``columns`` are all the training table's, which tell a new file's header from its first row. ``weight``
    names the one that held the rows' weights. ``extracted`` has the columns of blocks that later blocks read.
    A forecast has a ``panel``, and its model predicts the target in ``scale``.
    """

    schema: Schema
    columns: tuple[str, ...]
    blocks: tuple[Block, ...]
    outputs: tuple[str, ...]
    target: Target | None
    model: Fitted | None
    profile: Profile = field(default_factory=dict)
    weight: str | None = None
    extracted: Mapping[str, Kind] = field(default_factory=dict)
    database: Database | None = None
    panel: Panel | None = None
    scale: TargetTransform | None = None

    @cached_property
    def related_kinds(self) -> Tables:
        return tables_of(self.database, self.panel)

    def with_related(
        self, related: Mapping[str, Any] | None, database: Any, warn: Warn = log_notice
    ) -> FittedPipeline:
        """With these files or frames, and the other tables from ``database``, in place of the stored ones."""
        if not related and database is None:
            return self
        if any(isinstance(block, Opaque) and block.fitted.spec.needs_related for block in self.blocks):
            raise UserError(
                "This pipeline's related rows are inside a plugin or from an earlier release, and cannot be replaced. "
                "Run its recipe again, with the newer rows."
            )
        if self.database is None:
            raise UserError("This pipeline was fitted without related tables. Leave them out.")
        return replace(self, database=self.database.replaced(related or {}, database, warn))

    def with_history(self, rows: pl.DataFrame | None, warn: Warn = log_notice) -> FittedPipeline:
        """With newer targets for a forecast to start from."""
        if rows is None:
            return self
        panel, target = self._forecasting()
        return replace(self, panel=with_history(panel, rows, target, warn))

    def forecast(self, warn: Warn = log_notice) -> pl.DataFrame:
        """Each series and time of the horizon, with its prediction."""
        rows = future_rows(self._forecasting()[0], warn)
        name = "prediction" + "_" * ("prediction" in rows.columns)
        return pl.DataFrame([*map(as_written, rows.get_columns()), pl.Series(name, self.scores(rows, warn))])

    def _forecasting(self) -> tuple[Panel, Target]:
        if self.panel is None or self.target is None:
            raise UserError(
                "This pipeline is no forecast. Use predict on rows of your own, or fit with --horizon."
            )
        return self.panel, self.target

    @cached_property
    def reads_history(self) -> bool:
        return self.panel is not None or any(
            isinstance(block, Opaque) and block.fitted.spec.needs_time for block in self.blocks
        )

    def features(
        self, rows: pl.DataFrame, warn: Warn = log_notice, drift: Drift | None = None
    ) -> pl.DataFrame:
        require_threads()
        y, panel, database = None, self.panel, self.database
        if panel and self.target:
            frame, panel = placed(panel, rows, self.target, warn)
        else:
            frame = self.schema.parse(rows, warn)
        if not frame.height:
            raise UserError("There are no rows. Give a table with at least one.")
        if drift is not None:
            drift.add(frame)
        if self.reads_history and self.target and self.target.name in rows.columns:
            y = self.target.encode(rows.get_column(self.target.name))
        for notice in database.stale_notices(frame) if database else ():
            warn(notice)
        return self.computed(frame, y, values_of(database.values if database else None, panel))

    def computed(
        self, frame: pl.DataFrame, y: np.ndarray | None, related: RelatedValues | None
    ) -> pl.DataFrame:
        """The features of typed rows."""
        columns = frame.to_dict()
        for block in self.blocks:
            made = compute(block, frame, y, related)
            columns.update(made.to_dict())
            frame = frame.hstack([column for column in made.get_columns() if column.name in self.extracted])
        return pl.DataFrame([columns[name] for name in self.outputs])

    def row_features(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """``features`` for one row. Formulas and lookups are computed without polars, which is far quicker."""
        if len(self._formulas) < len(self.blocks) or self.related_kinds:
            return self.features(to_frame([row])).row(0, named=True)
        values = self.schema.parse_row(row, log_notice, require_threads)
        for block in self._formulas:
            values.update(block.transform_row(values))
        return {name: values[name] for name in self.outputs}

    @cached_property
    def _formulas(self) -> list[Formulas]:
        return [block for block in self.blocks if isinstance(block, Formulas)]

    def predictor(self) -> tuple[Target, Fitted]:
        if self.model is None or self.target is None:
            raise UserError("This pipeline was fitted without a target to predict. Use transform.")
        return self.target, self.model

    def scores(self, rows: pl.DataFrame, warn: Warn = log_notice, drift: Drift | None = None) -> np.ndarray:
        """A number for each row, or a probability for each row and class. ``drift`` is shown the rows."""
        target, model = self.predictor()
        features = self.features(rows, warn, drift)
        scores = predict_with(
            model.estimator, model.encoder.encode(features), target.task, len(target.classes)
        )
        return self.scale.restored(scores, features) if self.scale else scores

    def row_scores(self, row: Mapping[str, Any]) -> np.ndarray:
        target, model = self.predictor()
        if model.encoder.form in FRAMES or self.scale:
            return self.scores(to_frame([row]))
        x = model.encoder.encode_row(self.row_features(row))
        return predict_with(model.estimator, x, target.task, len(target.classes))

    def codes(self, chances: np.ndarray) -> np.ndarray:
        """The predicted class for each row of probabilities."""
        threshold = self.predictor()[1].threshold
        return chances.argmax(axis=-1) if threshold is None else (chances[..., 1] > threshold).astype(int)

    def predictions(
        self, rows: pl.DataFrame, warn: Warn = log_notice, drift: Drift | None = None
    ) -> pl.DataFrame:
        """The column ``prediction``, and ``probability_<label>`` for each class."""
        target, scores = self.predictor()[0], self.scores(rows, warn, drift)
        if target.task == "regression":
            return pl.DataFrame({"prediction": scores})
        chances = {f"probability_{label}": scores[:, code] for code, label in enumerate(target.classes)}
        return pl.DataFrame({"prediction": target.decode(self.codes(scores)), **chances})

    def to_bytes(self) -> bytes:
        return archive.pack(
            {
                "schema": self.schema.to_json(),
                "columns": self.columns,
                "weight": self.weight,
                "profile": [[name, column.get_state()] for name, column in self.profile.items()],
                "blocks": [block_state(block) for block in self.blocks],
                "outputs": self.outputs,
                "target": self.target and self.target.to_json(),
                "model": self.model and self.model.get_state(),
                "extracted": [*self.extracted.items()],
                "database": self.database and self.database.get_state(),
                "panel": self.panel and self.panel.get_state(),
                "scale": self.scale and asdict(self.scale),
            }
        )

    @classmethod
    def from_bytes(
        cls, content: bytes, source: str, with_model: bool = True, own: OwnCode = NO_CODE
    ) -> FittedPipeline:
        """Without the model, its library is not imported either."""
        state = archive.unpack(content, source)
        try:
            schema = Schema.from_json(state["schema"])
            extracted = dict(state.get("extracted", ()))
            database = Database.from_state(state["database"]) if state.get("database") else None
            panel = Panel.from_state(state["panel"]) if state.get("panel") else None
            kinds, tables = schema.kinds | extracted, tables_of(database, panel)
            parts = cls(
                schema,
                tuple(state["columns"]),
                tuple(block_from_state(block, kinds, tables, own) for block in state["blocks"]),
                tuple(state["outputs"]),
                None if state["target"] is None else Target.from_json(state["target"]),
                None if state["model"] is None or not with_model else Fitted.from_state(state["model"], own),
                {name: ColumnProfile.from_state(column) for name, column in state["profile"]},
                state["weight"],
                extracted,
                database,
                panel,
                TargetTransform(**state["scale"]) if state.get("scale") else None,
            )
            parts._check()
        except PluginError:
            raise
        except Exception as error:
            raise archive.damaged(source, error) from error
        return parts

    def _check(self) -> None:
        """Find out now, and not at the first request, that the saved parts do not belong together."""
        if not all(isinstance(name, str) for name in (*self.columns, *self.outputs)):
            raise TypeError("a column's name is not text")
        if not self.outputs or len(set(self.outputs)) < len(self.outputs):
            raise ValueError("its features are lacking or repeated")
        kinds: dict[str, Kind | None] = {**self.schema.kinds}
        for block in self.blocks:
            kinds.update(kinds_of(block, {**self.schema.kinds, **self.extracted}, self.related_kinds))
        if unknown := {*self.outputs, *self.extracted} - {*kinds} | {*self.profile} - {*self.schema.kinds}:
            raise ValueError(f"nothing makes the column {min(unknown)!r}")
        if any(kinds[name] != "category" for name, one in self.profile.items() if one.labels is not None):
            raise ValueError("a column that is no category has labels")
        if any(kinds[name] != "number" for name, one in self.profile.items() if one.values or one.sizes):
            raise ValueError("a column that is no number has a range")
        if self.scale and not {*self.scale.names} <= {*self.outputs}:
            raise ValueError("the target's scale is not among its features")
        if self.model is not None:
            self.model.encoder.check({name: kinds[name] for name in self.outputs})
        if self.target is not None and not _is_sound(self.target):
            raise ValueError("the target's labels do not fit its task")


def _is_sound(target: Target) -> bool:
    count = len(target.classes)
    return (
        isinstance(target.name, str)
        and {"regression": count == 0, "binary": count == 2, "multiclass": count > 1}.get(target.task, False)
        and count == len(target.keys)
        and {type(label) for label in target.classes} in (set(), {str}, {int}, {float}, {bool})
    )
