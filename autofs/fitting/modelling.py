"""From a job's blocks to its model: the columns that it gets, and its fit."""

from __future__ import annotations

from dataclasses import replace

from autofs.fitting.columns import Columns, Feature
from autofs.fitting.evaluating import (
    fit_evaluator,
    most_important,
)
from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.jobs import Job
from autofs.fitting.plans import Step
from autofs.fitting.representing import FittedBlock, represent
from autofs.fitting.selecting import select
from autofs.fitting.stages import assemble, represent_in_stages
from autofs.pipeline.fitted import Fitted


def chosen_blocks(fold: FoldContext, job: Job, log: JobLog) -> tuple[list[FittedBlock], Columns]:
    def make(on: FoldContext, step: Step) -> FittedBlock:
        return represent(on, step, log, job.choices.get(step.slot))

    blocks = represent_in_stages(fold, job.plan, make, exact := job.outputs is not None)
    return blocks, assemble(fold, blocks, exact)


def fit_model(
    fold: FoldContext, job: Job, offered: Columns, log: JobLog
) -> tuple[Fitted | None, Columns, list[Feature]]:
    """Select and fit the evaluator. Gives the model, its columns, and the features that were left out."""
    plan, without = job.plan, {*job.without}
    hidden = {*offered.idle, *(name for name, origin in offered.origins.items() if origin in without)}
    columns = offered.only(name for name in offered.features if name not in hidden) if hidden else offered
    if job.order:
        columns = columns.ordered(job.order)
    elif job.outputs is not None:
        columns = offered.exactly(job.outputs)
    elif job.columns is not None:
        columns = offered.only(job.columns)
    elif plan.selector:
        selection = select(fold, plan.selector, columns, log, plan.cap)
        explained = {
            name: replace(feature, reason=selection.reasons.get(name, feature.reason))
            for name, feature in offered.features.items()
        }
        offered = replace(offered, features=explained)
        columns = offered.only(selection.kept, plan.cap if selection.ranking else None)
    if plan.cap and len(columns.features) > plan.cap:
        columns = columns.only(most_important(fold, plan.evaluator, columns, plan.cap, log), plan.cap)
    model = None
    if job.part != "all" or fold.y is not None:
        model, columns = fit_evaluator(fold, plan.evaluator, columns, log)
    return model, columns, [one for name, one in offered.features.items() if name not in columns.features]
