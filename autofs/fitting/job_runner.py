"""Running jobs: represent, select and evaluate on one split, with a cache of the blocks already made."""

from __future__ import annotations

import io
import time
import warnings
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from autofs.fitting.evaluating import fit_evaluator, most_important, score_chance, score_model
from autofs.fitting.fold_context import FoldContext, JobLog, StepError
from autofs.fitting.jobs import Activity, Failure, Job, JobResult
from autofs.fitting.plans import Step
from autofs.fitting.problem import Part, Problem
from autofs.fitting.representing import Columns, FittedBlock, assemble, represent
from autofs.fitting.selecting import select
from autofs.pipeline.drift import profile_of
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.parts import Parts


class JobRunner:
    """Lives in each worker. The cache holds at most ``cache_bytes`` of blocks, the least used going first."""

    def __init__(self, problem: Problem, threads: int, cache_bytes: float) -> None:
        self.problem, self.threads, self.cache_bytes = problem, threads, cache_bytes
        self._folds: dict[Part, FoldContext] = {}
        self._blocks: OrderedDict[tuple[str, Part], FittedBlock] = OrderedDict()
        self._outcomes: dict[tuple[str, Part], JobResult] = {}

    def run(self, job: Job, report: Callable[[Activity], None] = lambda _: None) -> JobResult | Failure:
        log, start = JobLog(job.seconds, report), time.monotonic()
        try:
            # A library's warnings would repeat for every fold; plugins speak through context.warn.
            with warnings.catch_warnings(action="ignore"):
                outcome = self._run(job, log)
        except StepError as error:
            return Failure(error.label, str(error), usage=dict(log.usage))
        # A cached outcome may come from a plan with further, empty blocks.
        costs = {**outcome.costs, **log.costs}
        return replace(
            outcome,
            costs={
                label: costs[label]
                for label in (*job.plan.labels, job.plan.evaluator.label)
                if label in costs
            },
            notices=log.notices,
            usage=dict(log.usage),
            busy=log.busy,
            elapsed=time.monotonic() - start,
        )

    def _run(self, job: Job, log: JobLog) -> JobResult:
        plan, fold = job.plan, self._fold(job.part)
        blocks = [self._block(fold, step, log) for step in plan.representations]
        # A representation that found nothing leaves the plan as it was, and its score too.
        useful = [step for step, made in zip(plan.representations, blocks, strict=True) if made.features]
        key = (replace(plan, representations=useful).key, job.part)
        if key in self._outcomes:
            return self._outcomes[key]
        offered = columns = assemble(fold, blocks)
        if plan.selector:
            selection = select(fold, plan.selector, columns, log, plan.cap)
            explained = {
                name: replace(feature, reason=selection.reasons.get(name, feature.reason))
                for name, feature in columns.features.items()
            }
            offered = replace(columns, features=explained)
            columns = offered.only(selection.kept[: plan.cap] if selection.ranking else selection.kept)
        if plan.cap and len(columns.features) > plan.cap:
            columns = columns.only(most_important(fold, plan.evaluator, columns, plan.cap, log))
        model = None
        if job.part != "all" or fold.y is not None:
            model, columns = fit_evaluator(fold, plan.evaluator, columns, log)
        outcome = JobResult(list(columns.features.values()), dict(log.costs))
        if job.part == "all":
            rejected = [feature for name, feature in offered.features.items() if name not in columns.features]
            with fold.running(plan.evaluator, log):
                pipeline = _parts(fold, blocks, columns, model).to_bytes()
            return replace(outcome, rejected=rejected, pipeline=pipeline, table=_table(fold, columns))
        assert model is not None
        outcome = replace(outcome, score=score_model(fold, plan.evaluator, model, columns, log))
        if job.part == "holdout":
            return replace(outcome, chance=score_chance(fold))
        if plan.selector is None:
            self._outcomes[key] = outcome
        return outcome

    def _fold(self, part: Part) -> FoldContext:
        if not isinstance(part, int):
            return FoldContext(self.problem, part, self.threads)
        if part not in self._folds:
            self._folds[part] = FoldContext(self.problem, part, self.threads)
        return self._folds[part]

    def _block(self, fold: FoldContext, step: Step, log: JobLog) -> FittedBlock:
        key = (step.key, fold.part)
        if key in self._blocks:
            self._blocks.move_to_end(key)
            log.costs[step.label] = self._blocks[key].cost
            return self._blocks[key]
        made = represent(fold, step, log)
        if isinstance(fold.part, int):
            self._blocks[key] = made
            while sum(block.size for block in self._blocks.values()) > self.cache_bytes:
                self._blocks.popitem(last=False)
        return made


def _parts(fold: FoldContext, made: Sequence[FittedBlock], columns: Columns, model: Fitted | None) -> Parts:
    data, blocks = fold.problem.data, []
    for number, one in enumerate(made):
        names = {old: new for new, (source, old) in columns.sources.items() if source == number}
        if names and one.block is not None:
            blocks.append(one.block.renamed(names))
    read = {*columns.features, *(name for block in blocks for name in block.inputs)}
    schema = data.table.schema.select([name for name in data.table.schema.kinds if name in read])
    outputs, profile = tuple(columns.features), profile_of(fold.train, schema.kinds)
    return Parts(schema, data.columns, tuple(blocks), outputs, data.target, model, profile, data.weight)


def _table(fold: FoldContext, columns: Columns) -> bytes:
    """Every input row in order, cross-fitted, with the target."""
    data, table = fold.problem.data, columns.train
    if len(fold.test_rows):
        table = pl.concat([table, columns.test])[
            np.argsort(np.concatenate([fold.train_rows, fold.test_rows]))
        ]
    if data.target is not None and data.y is not None:
        table = table.hstack([data.target.decode(data.y)])
    buffer = io.BytesIO()
    table.write_parquet(buffer, compression_level=1)
    return buffer.getvalue()
