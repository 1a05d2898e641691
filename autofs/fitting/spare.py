"""Fitting the models that predict a row whose events or earlier targets are stale."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from autofs.fitting.columns import Columns, Feature
from autofs.fitting.evaluating import fit_evaluator
from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.plans import RAW, Step
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.pipeline.spare_inputs import DELAY, ERA, calendar_parts, earlier_features
from autofs.sources.staleness import STALE_PAUSES
from autofs.table.calendar.units import time_numbers
from autofs.terms import Kind


def fit_spares(
    fold: FoldContext, step: Step, parts: FittedPipeline, columns: Columns, log: JobLog
) -> dict[str, Fitted]:
    """One for any stale row. Where some features read related tables, another for rows whose events are current."""
    sources = parts.sources
    if parts.model is None or sources.time not in parts.schema.kinds:
        return {}
    every, of_past = (
        parts.features_by(
            partial(sources.may_go_stale, of_tables=of_tables), lambda fitted: fitted.spec.needs_time
        )
        for of_tables in (True, False)
    )
    stale = {"any": every, "past": of_past if of_past != every else []}
    return {
        name: _fit_spare(fold, step, parts, names, columns, log) for name, names in stale.items() if names
    }


def _fit_spare(
    fold: FoldContext, step: Step, parts: FittedPipeline, stale: list[str], columns: Columns, log: JobLog
) -> Fitted:
    """On the other features and the parts of the time, with the rows and the care of a trial.

    It also gets the stale features of events, each row's as they were some while before it.
    """
    problem, sources = fold.problem, fold.problem.data.sources
    rows = problem.data.splitter.sample(fold.train_rows, problem.searched_rows or len(fold.train_rows))
    at, kept = (
        np.searchsorted(fold.train_rows, rows),
        columns.exactly(n for n in columns.features if n not in stale),
    )
    time = str(sources.time)
    train = (calendar := calendar_parts(fold.train.get_column(time))).hstack(kept.train)[at]
    kinds: dict[str, Kind] = {**dict.fromkeys(calendar.columns, "number"), **kept.kinds}
    if ageing := [name for name in parts.ageing_features if name in stale]:
        now = time_numbers(fold.train.get_column(time))[at]
        soonest = STALE_PAUSES * min(link.pause for link in parts.sources.graph.watched())
        # Each order of delay, from the first that is stale to a third of the rows' span, gets as many rows.
        low, high = np.log([soonest, max(soonest, np.ptp(now) / 3)])
        delays = np.exp(np.random.default_rng(problem.seed).uniform(low, high, len(now)))
        train = train.hstack(earlier_features(fold.train[at], time, now - delays, ageing, parts.of_typed))
        kinds |= {name: columns.kinds[name] for name in ageing} | {DELAY: "number", ERA: "number"}
    inputs = replace(
        kept,
        features={name: Feature(name, name, RAW) for name in train.columns},
        kinds=kinds,
        train=train,
        test=train.clear(),
        scale=columns.scale and columns.scale.unmarked,
    )
    sample = FoldContext(problem, 0, fold.threads, split=(rows, rows[:0]))
    return fit_evaluator(sample, step, inputs, JobLog(log.seconds, log.report))[0]
