"""Fitting a representation on one split."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.features.formulas import Formulas
from autofs.features.training import TrainingRows
from autofs.fitting.columns import Feature
from autofs.fitting.cross_fitting import cross_fitted, needs_cross_fitting
from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.jobs import BlockChoice, Cost, Picks
from autofs.fitting.members import training_windows
from autofs.fitting.plans import Step
from autofs.language.names import LONGEST_NAME, short_name
from autofs.language.printing import formula
from autofs.pipeline.average import Member
from autofs.pipeline.blocks import (
    Block,
    Opaque,
    block_state,
    compute,
    formulas_in,
    output_columns,
    read_formulas,
)
from autofs.pipeline.fitted import Fitted
from autofs.problem.target_transform import TargetTransform
from autofs.registry import OWN_FEATURES
from autofs.storage import archive
from autofs.table.frames import pick

# Where the saved fit's readings of the clock stand among its choices.
_PACE = "pace"


@dataclass(frozen=True, eq=False)
class FittedBlock:
    """A representation's columns on both sides of a split. Only the refit keeps the fitted ``block``.

    It has a ``scale`` if its formulas read a forecast's series or mark the scale of the target. A ``member`` of
    a forecast's average has no columns, and a ``forecast`` of the tested rows.
    """

    step: Step
    features: Sequence[Feature]
    train: pl.DataFrame
    test: pl.DataFrame
    block: Block | None
    choice: BlockChoice
    had_candidates: bool
    cost: Cost
    saw_extracted: bool
    scale: TargetTransform | None = None
    member: Member | None = None
    forecast: np.ndarray | None = None

    @property
    def size(self) -> int:
        return int(self.train.estimated_size() + self.test.estimated_size())


def represent(fold: FoldContext, step: Step, log: JobLog, choice: BlockChoice | None = None) -> FittedBlock:
    """With a ``choice``, the columns are given, and only what they learn from the rows is fitted."""
    if fold.problem.plugin(step.plugin).spec.stage == "member":
        return _fit_member(fold, step, log, choice or BlockChoice(0))
    with fold.running(step, log):
        if choice is not None and choice.formulas is not None:
            block, train, features = _fit_formulas(fold, choice.formulas)
        else:
            with _answering(fold, choice) as answers:
                block, train, features, idle = _fit_plugin(fold, step, log, choice.picks if choice else None)
            formulas = features if isinstance(block, Formulas) else None
            answers = json.loads(json.dumps(answers if formulas is None else {}))
            choice = BlockChoice(len(features), formulas, answers, idle, choice.picks if choice else None)
        test = train.clear()
        if features and fold.test.height:
            y = fold.problem.data.y
            test = compute(
                block,
                fold.test,
                y[fold.test_rows] if y is not None and fold.y is not None else None,
                fold.test_related,
            )
        if fold.part == 0 and isinstance(block, Opaque) and features:
            # Better to learn at the first trial than after the last that it cannot be saved.
            archive.pack(block_state(block))
    transform = None
    if isinstance(block, Formulas):
        transform = fold.problem.data.setting.transform_of(block.features)
    # These aggregates were at hand here, but a final fit has to compute them.
    cost, extra = log.costs[step.label], fold.sources.seconds_for(formulas_in(block))
    log.costs[step.label] = replace(cost, seconds=cost.seconds + extra)
    kept, had_candidates = block if fold.part == "all" else None, fold.state.had_candidates is not False
    return FittedBlock(
        step,
        features,
        train,
        test,
        kept,
        choice,
        bool(features) or had_candidates,
        log.costs[step.label],
        bool(fold.extracted),
        transform,
    )


@contextmanager
def _answering(fold: FoldContext, choice: BlockChoice | None) -> Iterator[dict[str, Any]]:
    """A plugin gets the answers that it gave before, and adds its new ones to them."""
    fold.state.choices = answers = dict(choice.answers) if choice else {}
    fold.state.paces, fold.state.repeats_paces = dict(answers.get(_PACE, {})), _PACE in answers
    yield answers
    if fold.part == "all" and (paces := {name: one for name, one in fold.state.paces.items() if one}):
        answers[_PACE] = paces


def _fit_member(fold: FoldContext, step: Step, log: JobLog, choice: BlockChoice) -> FittedBlock:
    """One that the search gave no weight is not fitted."""
    panel, member, forecast = fold.sources.panel, None, None
    assert panel is not None
    with fold.running(step, log), _answering(fold, choice) as answers:
        if choice.weight != 0:
            kinds = fold.problem.columns_for(fold.problem.plugin(step.plugin).spec)
            fitted, _ = fold.prepare(step, fold.train, kinds, log)
            fitted.estimator.fit(training_windows(fold))
            member = Member(step.label, fitted, choice.weight or 0.0)
            forecast = None if fold.part == "all" else member.forecast(panel, fold.test)
            if fold.part == 0:
                archive.pack(fitted.get_state())
    none, choice = pl.DataFrame(), replace(choice, answers=answers)
    return FittedBlock(
        step, [], none, none, None, choice, True, log.costs[step.label], False, None, member, forecast
    )


def _fit_plugin(
    fold: FoldContext, step: Step, log: JobLog, picks: Picks | None
) -> tuple[Block, pl.DataFrame, list[Feature], list[str]]:
    """The block, its training rows' columns, their descriptions, and the names of the idle ones."""
    spec = fold.problem.plugin(step.plugin).spec
    kinds = fold.problem.columns_for(spec) if picks else fold.columns_for(spec)
    if picks and picks.inputs is not None:
        known = fold.problem.data.table.schema.kinds | {**fold.extracted}
        kinds = {name: known[name] for name in picks.inputs}
    if not kinds and not picks:
        # It was there for extracted columns, and this plan has none.
        return Formulas({}, {}), pl.DataFrame(), [], []
    fitted, x = fold.prepare(step, fold.train, kinds, log)
    estimator, y = fitted.estimator, None if spec.learns_nothing else fold.y
    if hasattr(estimator, "fit_transform"):
        output = estimator.fit_transform(x, y)
    else:
        estimator.fit(x, y)
        output = estimator.transform(x)
    columns = output_columns(output, fold.train.height)
    if y is not None and needs_cross_fitting(spec, estimator):
        x, cv = fitted.encoder.encode(fold.train), fold.cv_for(spec)
        columns = cross_fitted(
            lambda: fold.prepare(step, fold.train, kinds, log)[0].estimator, x, y, cv, columns
        )
    block, descriptions = _describe(step, fitted, output, len(columns))
    if isinstance(block, Opaque):
        reads = read_formulas(getattr(estimator, "reads_", ()), kinds, fold.problem.data.sources.kinds)
        block = replace(block, reads=reads)
    reasons = getattr(estimator, "reasons_", None) or {}
    features = [
        Feature(name, description, step.plugin, reason=reasons.get(name))
        for name, description in zip(block.features, descriptions, strict=True)
    ]
    if picks:
        places = _picked_places(picks, getattr(estimator, "names_", ()), len(columns))
        block = block.renamed({features[place].name: name for name, place in places.items()})
        features = [replace(features[place], name=name) for name, place in places.items()]
        columns = [columns[place] for place in places.values()]
    elif fitted.code is not None and isinstance(block, Opaque):
        # A user's transformer often returns its input beside what it made.
        new = [i for i, column in enumerate(columns) if not _is_input(column, fold.train)]
        features, columns = [features[i] for i in new], [columns[i] for i in new]
        block = block.renamed({one.name: one.name for one in features})
    if not (picks or step.is_named) and any(len(one.name) > LONGEST_NAME for one in features):
        taken = set[str]()
        names = {one.name: fresh_name(short_name(one.name), taken) for one in features}
        block, features = block.renamed(names), [replace(one, name=names[one.name]) for one in features]
    idle = getattr(estimator, "idle_", [])
    return block, pl.DataFrame(dict(zip(block.features, columns, strict=True))), features, idle


def _is_input(column: pl.Series, train: pl.DataFrame) -> bool:
    return column.name in train.columns and column.equals(
        output_columns(pick(train, [column.name]), len(column))[0]
    )


def _picked_places(picks: Picks, names: Sequence[str], count: int) -> dict[str, int]:
    """Each listed feature's position in its plugin's output."""
    known: dict[int | str, int] = {place: place for place in range(count)}
    known |= {name: place for place, name in enumerate(names)}
    places: dict[str, int] = {}
    for name, column in picks.columns.items():
        if column not in known:
            raise UserError(
                f"{picks.lines[name]}On these rows the plugin makes no column {column!r}. Leave the feature out."
            )
        if known[column] in places.values():
            raise UserError(f"{picks.lines[name]}Another feature is this same column. Keep one.")
        places[name] = known[column]
    return places


def _fit_formulas(fold: FoldContext, chosen: Sequence[Feature]) -> tuple[Block, pl.DataFrame, list[Feature]]:
    from autofs.language.parsing import parse_any_length

    problem, taken = fold.problem, set[str]()
    features = [replace(feature, name=fresh_name(feature.name, taken)) for feature in chosen]
    kinds = problem.data.table.schema.kinds | {**fold.extracted}
    tables = problem.data.sources.kinds
    nodes = {one.name: parse_any_length(one.formula, kinds, tables) for one in features}
    cv = fold.cv_for(problem.plugin(OWN_FEATURES).spec)
    rows = TrainingRows(fold.train, fold.y, cv, problem.context.classes, fold.train_weights, fold.related)
    return (
        rows.fit(nodes),
        pl.DataFrame(dict(zip(nodes, rows.values([*nodes.values()]), strict=True))),
        features,
    )


def fresh_name(name: str, taken: set[str]) -> str:
    fresh, number = name, 1
    while fresh.casefold() in taken:
        number += 1
        ending = f"_{number}"
        fresh = (name if len(name) > LONGEST_NAME else name[: LONGEST_NAME - len(ending)]) + ending
    taken.add(fresh.casefold())
    return fresh


def _describe(step: Step, fitted: Fitted, output: Any, count: int) -> tuple[Block, list[str]]:
    estimator = fitted.estimator
    if isinstance(formulas := getattr(estimator, "_formulas", None), Formulas):
        return formulas, [formula(node) for node in formulas.features.values()]
    inputs, given = list(fitted.encoder.kinds), [f"{step.label}_{i}" for i in range(count)]
    if hasattr(output, "columns"):
        given = [str(name) for name in output.columns]
    elif hasattr(estimator, "get_feature_names_out"):
        # A pipeline has the method even if one of its steps lacks it.
        with suppress(AttributeError):
            given = [str(name) for name in estimator.get_feature_names_out(fitted.encoder.names)]
    taken: set[str] = set()
    names = [
        fresh_name(f"{step.label}_{name}" if name in inputs or name.isdigit() else name, taken)
        for name in given
    ]
    shown = ", ".join(inputs) if len(inputs) <= 4 else f"{len(inputs)} columns"
    descriptions = getattr(estimator, "formulas_", None)
    if descriptions is None:
        descriptions = [f"{step.label}({shown})[{i}]" for i in range(count)]
    if len(names) != count or len(descriptions) != count:
        raise ValueError(f"it returned {count} columns, {len(names)} names and {len(descriptions)} formulas")
    return Opaque(fitted, {name: i for i, name in enumerate(names)}), [str(text) for text in descriptions]
