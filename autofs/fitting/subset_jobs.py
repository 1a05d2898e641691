"""Making some columns once, and scoring the evaluator on subsets of them."""

from __future__ import annotations

import numpy as np

from autofs.fitting.evaluating import (
    fit_evaluator,
    predict_test_rows,
    score_chance,
    score_prediction,
)
from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.jobs import ColumnSample, Job, JobResult
from autofs.fitting.modelling import chosen_blocks
from autofs.problem.problem import Problem


def make_columns(problem: Problem, threads: int, job: Job, log: JobLog) -> JobResult:
    fold = FoldContext(problem, job.part, threads, job.inner_folds, job.split)
    blocks, offered = chosen_blocks(fold, job, log)
    sample = ColumnSample((fold.train_rows, fold.test_rows), offered.exactly(job.outputs or ()))
    return JobResult([], {}, choices={one.step.slot: one.choice for one in blocks}, samples=[sample])


def score_subset(problem: Problem, threads: int, job: Job, log: JobLog) -> JobResult:
    """The evaluator alone, with the care of a trial."""
    predictions = []
    for sample in job.samples:
        fold = FoldContext(problem, 0, threads, split=sample.split)
        columns = sample.columns.exactly(
            name for name in job.columns or () if name in sample.columns.features
        )
        model, _ = fit_evaluator(fold, job.plan.evaluator, columns, log)
        predictions.append(predict_test_rows(fold, job.plan.evaluator, model, columns, log))
    train, test = (np.concatenate(side) for side in zip(*(one.split for one in job.samples), strict=True))
    whole = FoldContext(problem, 0, threads, split=(np.unique(train), test))
    return JobResult([], {}, score_prediction(whole, np.concatenate(predictions)), score_chance(whole))
