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
from autofs.pipeline.fitted_pipeline import FittedPipeline, calendar_parts


def fit_spares(
    fold: FoldContext, step: Step, parts: FittedPipeline, columns: Columns, log: JobLog
) -> dict[str, Fitted]:
    """One without any feature that can go stale. Where some read related tables, another keeps those."""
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
    return {name: _fit_spare(fold, step, names, columns, log) for name, names in stale.items() if names}


def _fit_spare(fold: FoldContext, step: Step, stale: list[str], columns: Columns, log: JobLog) -> Fitted:
    """On the other features and the parts of the time, with the rows and the care of a trial."""
    problem, sources = fold.problem, fold.problem.data.sources
    rows = problem.data.splitter.sample(fold.train_rows, problem.searched_rows or len(fold.train_rows))
    at, kept = (
        np.searchsorted(fold.train_rows, rows),
        columns.exactly(n for n in columns.features if n not in stale),
    )
    calendar = calendar_parts(fold.train.get_column(str(sources.time)))
    train = calendar.hstack(kept.train)[at]
    inputs = replace(
        kept,
        features={name: Feature(name, name, RAW) for name in train.columns},
        kinds={**dict.fromkeys(calendar.columns, "number"), **kept.kinds},
        train=train,
        test=train.clear(),
    )
    sample = FoldContext(problem, 0, fold.threads, split=(rows, rows[:0]))
    return fit_evaluator(sample, step, inputs, JobLog(log.seconds, log.report))[0]
