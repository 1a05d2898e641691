"""Fitting the model that predicts a row whose events or earlier targets are stale."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from autofs.fitting.columns import Columns, Feature
from autofs.fitting.evaluating import fit_evaluator
from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.plans import RAW, Step
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.fitted_pipeline import FittedPipeline, calendar_parts


def fit_spare(
    fold: FoldContext, step: Step, parts: FittedPipeline, columns: Columns, log: JobLog
) -> Fitted | None:
    """On the features that cannot go stale and the parts of the time, with the rows and the care of a trial."""
    sources, problem = parts.sources, fold.problem
    stale = parts.features_by(sources.may_go_stale, lambda fitted: fitted.spec.needs_time)
    if not stale or parts.model is None or sources.time not in parts.schema.kinds:
        return None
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
