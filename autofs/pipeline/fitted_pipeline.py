"""What a pipeline is made of, working on polars frames."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.language.evaluation import RelatedValues
from autofs.language.functions import add_functions
from autofs.language.lookups import uses_target
from autofs.language.tree import Expression, columns_of
from autofs.pipeline.average import Member, averaged
from autofs.pipeline.blocks import Block, Opaque, compute, formulas_in
from autofs.pipeline.cross_fitted import CrossFitted
from autofs.pipeline.drift import Drift, Profile
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.forks import require_threads
from autofs.pipeline.model import predict_with
from autofs.pipeline.one_row import OneRow
from autofs.pipeline.quantiles import Quantiles, sizes_of
from autofs.pipeline.spare_inputs import DELAY, calendar_parts, earlier_features
from autofs.pipeline.usual import Usual
from autofs.problem.target_transform import TargetTransform
from autofs.registry import AddedFunction
from autofs.sources.series.new_rows import target_in
from autofs.sources.sources import Sources
from autofs.sources.staleness import Stale
from autofs.table.calendar.units import time_numbers
from autofs.table.frames import pick
from autofs.table.kinds.schema import Schema
from autofs.table.kinds.target import Target
from autofs.terms import Kind, Notice

log = logging.getLogger("autofs")
Warn = Callable[[Notice], None]
_STALE_FEATURES = "their features are stale or missing, and the measured score does not hold for them"
_SPARED = "a simpler model, which allows for that, predicts them"


def log_notice(notice: Notice) -> None:
    log.warning(notice.message)


class Scored(NamedTuple):
    """With the typed rows, all their columns, the sources with these rows in them, and which a spare model scored."""

    scores: np.ndarray
    typed: pl.DataFrame
    features: pl.DataFrame
    sources: Sources
    is_spared: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class FittedPipeline:
    """``schema`` has only the columns that the pipeline reads, and ``profile`` describes them.

    ``columns`` are all the training table's, which tell a new file's header from its first row. ``weight``
    names the one that held the rows' weights. ``extracted`` has the columns of blocks that later blocks read.
    The model predicts the target through ``target_transform``. ``functions`` are those of plugins that formulas call.
    One of the ``spares`` predicts a stale row: that for ``past`` if only earlier rows are, or that for ``any``.
    A forecast is averaged with those of its ``members``. ``usual`` serves its reasons.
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
    sources: Sources = field(default_factory=Sources)
    target_transform: TargetTransform | None = None
    functions: Mapping[str, AddedFunction] = field(default_factory=dict)
    spares: Mapping[str, Fitted] = field(default_factory=dict)
    cross_fitted: CrossFitted | None = None
    quantiles: Quantiles | None = None
    members: tuple[Member, ...] = ()
    usual: Usual | None = None

    def with_related(
        self, related: Mapping[str, Any] | None, database: Any, warn: Warn = log_notice
    ) -> FittedPipeline:
        """With these files or frames, and the other tables from ``database``, in place of the stored ones."""
        if not related and database is None:
            return self
        return replace(self, sources=self._replaceable.with_tables(related or {}, database, warn))

    def with_events(self, related: Mapping[str, Any] | None, warn: Warn = log_notice) -> FittedPipeline:
        """With the rows of these files or frames after the stored ones."""
        return replace(self, sources=self._replaceable.with_events(related, warn)) if related else self

    @property
    def _replaceable(self) -> Sources:
        plugins = (block for block in self.blocks if isinstance(block, Opaque))
        if any(block.fitted.spec.needs_related and not block.reads.features for block in plugins):
            raise UserError(
                "This pipeline's related rows are inside a plugin, and cannot be replaced. "
                "Run its recipe again, with the newer rows."
            )
        return self.sources

    def with_history(self, rows: pl.DataFrame | None, warn: Warn = log_notice) -> FittedPipeline:
        """With newer rows and their targets, for features of earlier rows to read."""
        if rows is None:
            return self
        return replace(self, sources=self.sources.with_history(rows, self.schema, self.target, warn))

    def forecast(
        self, warn: Warn = log_notice, predict: Callable[..., pl.DataFrame] | None = None
    ) -> pl.DataFrame:
        """Each series and time of the horizon, with its ``predictions``, or what ``predict`` gives in their place."""
        rows = self.sources.future_rows(warn)
        found = (predict or self.predictions)(rows, warn)
        return rows.hstack([one.alias(one.name + "_") if one.name in rows.columns else one for one in found])

    @cached_property
    def reads_history(self) -> bool:
        """Whether a new row's features may depend on the other new rows."""
        return self.sources.reads_new_rows or self._plugin_looks_back

    @property
    def reads_related(self) -> bool:
        plugins = (block.fitted.spec for block in self.blocks if isinstance(block, Opaque))
        return bool(self.sources.graph.links) or any(spec.needs_related for spec in plugins)

    @cached_property
    def _plugin_looks_back(self) -> bool:
        return any(isinstance(block, Opaque) and block.fitted.spec.needs_time for block in self.blocks)

    def features(
        self, rows: pl.DataFrame, warn: Warn = log_notice, drift: Drift | None = None
    ) -> pl.DataFrame:
        """Of new rows."""
        return pick(self._features(rows, warn, drift, _STALE_FEATURES)[1], self.outputs)

    def transformed(
        self, rows: pl.DataFrame, warn: Warn = log_notice, drift: Drift | None = None
    ) -> pl.DataFrame:
        """``features``, but rows that were trained on get their cross-fitted ones."""
        heard: list[Notice] = []
        frame, columns, *_ = self._features(rows, heard.append, drift, _STALE_FEATURES)
        features = pick(columns, self.outputs)
        has_targets = self.target is not None and target_in(rows, self.target) is not None
        own = self.cross_fitted.put_into(features, frame, has_targets) if self.cross_fitted else features
        for notice in heard:
            if own is features or has_targets or notice.kind != "stale":
                warn(notice)
        return own

    def _features(
        self, rows: pl.DataFrame, warn: Warn, drift: Drift | None, if_stale: str
    ) -> tuple[pl.DataFrame, pl.DataFrame, list[Stale], Sources]:
        """The typed rows, all their columns, which of them are stale, and the sources with these rows in them."""
        require_threads()
        # Another pipeline in this process may have other functions of the same names.
        add_functions(one.function for one in self.functions.values())
        y, (frame, sources) = None, self.placed(rows, warn)
        for stale in (found := sources.stale_rows(frame)):
            warn(stale.notice(if_stale))
        if drift is not None:
            drift.add(frame)
        if self._plugin_looks_back and self.target and self.target.name in rows.columns:
            y = self.target.encode(rows.get_column(self.target.name))
        return frame, self._columns(frame, y, sources.values), found, sources

    def features_by(
        self, formula: Callable[[Expression], bool], plugin: Callable[[Fitted], bool]
    ) -> list[str]:
        """The outputs that come from such a formula or plugin, or from a column that does."""
        found: set[str] = set()
        for block in self.blocks:
            if isinstance(block, Opaque):
                is_such = plugin(block.fitted) or any(map(formula, formulas_in(block)))
                found.update(block.features if is_such or found & {*block.inputs} else ())
            else:
                found |= {
                    n for n, node in block.spelt_out.items() if formula(node) or found & {*columns_of(node)}
                }
        return [name for name in self.outputs if name in found]

    def computed(
        self, frame: pl.DataFrame, y: np.ndarray | None, related: RelatedValues | None
    ) -> pl.DataFrame:
        """The features of typed rows."""
        return pick(self._columns(frame, y, related), self.outputs)

    def _columns(
        self, frame: pl.DataFrame, y: np.ndarray | None, related: RelatedValues | None
    ) -> pl.DataFrame:
        """With those that only other features read."""
        columns = frame.to_dict()
        for block in self.blocks:
            made = compute(block, frame, y, related)
            columns.update(made.to_dict())
            frame = frame.hstack([column for column in made.get_columns() if column.name in self.extracted])
        return pl.DataFrame([*columns.values()])

    def placed(self, rows: pl.DataFrame, warn: Warn) -> tuple[pl.DataFrame, Sources]:
        """New rows as typed ones, and the sources with these rows in them."""
        missing = {name: column.missing for name, column in self.profile.items()}
        return self.sources.placed(rows, self.schema, self.target, warn, missing)

    @cached_property
    def one_row(self) -> OneRow:
        return OneRow(self, log_notice)

    def predictor(self) -> tuple[Target, Fitted]:
        if self.model is None or self.target is None:
            raise UserError("This pipeline was fitted without a target to predict. Use transform.")
        return self.target, self.model

    def scores(self, rows: pl.DataFrame, warn: Warn = log_notice, drift: Drift | None = None) -> np.ndarray:
        """A number for each row, or a probability for each row and class. ``drift`` is shown the rows."""
        return self.scored(rows, warn, drift).scores

    def scored(self, rows: pl.DataFrame, warn: Warn, drift: Drift | None) -> Scored:
        (target, model), transform = self.predictor(), self.target_transform

        def predicted(model: Fitted, inputs: pl.DataFrame, scale: TargetTransform | None) -> np.ndarray:
            found = predict_with(
                model.estimator, model.encoder.encode(inputs), target.task, len(target.classes)
            )
            return scale.restored(found, inputs) if scale else found

        frame, features, found, sources = self._features(
            rows, warn, drift, _SPARED if self.spares else _STALE_FEATURES
        )
        scores, is_spared = predicted(model, features, transform), np.zeros(frame.height, bool)
        for name in (name for name in ("past", "any") if name in self.spares):
            causes = [one for one in found if one.is_of_past == (name == "past") or len(self.spares) == 1]
            if (is_stale := np.any([one.rows for one in causes], axis=0)).any():
                spare, last = self.spares[name], min(one.last for one in causes)
                inputs = self._spare_inputs(spare, frame.filter(is_stale), features.filter(is_stale), last)
                scores[is_stale] = predicted(spare, inputs, transform and transform.unmarked)
                is_spared |= is_stale
        return Scored(self.averaged(scores, frame, sources), frame, features, sources, is_spared)

    def averaged(self, scores: np.ndarray, frame: pl.DataFrame | None, sources: Sources) -> np.ndarray:
        if not (self.target_transform and self.members and sources.panel and frame is not None):
            return scores
        forecasts = [one.forecast(sources.panel, frame) for one in self.members]
        return averaged(scores, forecasts, [one.weight for one in self.members], self.target_transform.lowest)

    def _spare_inputs(
        self, spare: Fitted, rows: pl.DataFrame, features: pl.DataFrame, last: float
    ) -> pl.DataFrame:
        """Features of events are taken as of the ``last`` one, if the model has learned how such features age."""
        time = str(self.sources.time)
        columns = features.to_dict() | calendar_parts(rows.get_column(time)).to_dict()
        if DELAY in spare.encoder.kinds:
            then = np.minimum(
                time_numbers(rows.get_column(time)),
                last + 1 if self.sources.graph.dated else np.nextafter(last, np.inf),
            )
            names = [name for name in self.ageing_features if name in spare.encoder.kinds]
            columns |= earlier_features(rows, time, then, names, self.of_typed).to_dict()
        return pl.DataFrame(columns)

    @cached_property
    def ageing_features(self) -> list[str]:
        """Those that read related tables' events, and neither the table's own past nor anything fitted."""
        others = self.features_by(
            lambda node: uses_target(node) or self.sources.may_go_stale(node, of_tables=False), lambda _: True
        )
        return [
            name
            for name in self.features_by(self.sources.may_go_stale, lambda _: False)
            if name not in others
        ]

    def of_typed(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self.computed(rows, None, self.sources.values)

    def codes(self, chances: np.ndarray) -> np.ndarray:
        """The predicted class for each row of probabilities."""
        threshold = self.predictor()[1].threshold
        return chances.argmax(axis=-1) if threshold is None else (chances[..., 1] > threshold).astype(int)

    def predictions(
        self, rows: pl.DataFrame, warn: Warn = log_notice, drift: Drift | None = None
    ) -> pl.DataFrame:
        """``prediction``, and ``probability_<label>`` for each class or ``quantile_<level>`` for each level."""
        return self.predictions_of(self.scored(rows, warn, drift))

    def predictions_of(self, scored: Scored) -> pl.DataFrame:
        target, scores = self.predictor()[0], scored.scores
        if quantiles := self.quantiles:
            values = quantiles.around(scores, sizes_of(scores, scored.typed, scored.sources))
            return pl.DataFrame({"prediction": scores, **dict(zip(quantiles.names, values.T, strict=True))})
        if target.task == "regression":
            return pl.DataFrame({"prediction": scores})
        chances = {f"probability_{label}": scores[:, code] for code, label in enumerate(target.classes)}
        return pl.DataFrame({"prediction": target.decode(self.codes(scores)), **chances})
