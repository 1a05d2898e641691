"""Running jobs: represent, select and evaluate on one split, with a cache of the blocks already made."""

from __future__ import annotations

import time
import traceback
import warnings
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from autofs.fitting.averaging import learned_average
from autofs.fitting.block_files import lasting_block, shared_block
from autofs.fitting.columns import Columns
from autofs.fitting.evaluating import (
    predict_test_rows,
    score_model,
    score_prediction,
)
from autofs.fitting.final_jobs import fit_all_rows, fit_for_verdict
from autofs.fitting.fold_context import FoldContext, JobLog, StepError
from autofs.fitting.fold_sample import FoldSample
from autofs.fitting.jobs import Activity, BlockChoice, Failure, Job, JobResult
from autofs.fitting.modelling import fit_model
from autofs.fitting.ordering import ordered_columns
from autofs.fitting.plans import Plan, Step
from autofs.fitting.representing import FittedBlock
from autofs.fitting.stages import assemble, represent_in_stages
from autofs.fitting.subset_jobs import make_columns, score_subset
from autofs.problem.problem import Problem
from autofs.scoring.metrics import Score
from autofs.sources.sources import Sources
from autofs.terms import Part


class _Evaluated(NamedTuple):
    """The evaluator's result on a fold. A forecast's ``prediction`` is kept for the members that later plans add."""

    result: JobResult
    prediction: np.ndarray | None
    lowest: float | None


class JobRunner:
    """Lives in each worker. The cache holds at most ``cache_bytes`` of blocks, the least used going first."""

    def __init__(self, problem: Problem, threads: int, cache_bytes: float) -> None:
        self.problem, self.threads, self.cache_bytes = problem, threads, cache_bytes
        problem.own.add_to_language()
        self._folds: dict[Part, FoldContext] = {}
        self._blocks: OrderedDict[tuple[tuple[str, ...], Part], FittedBlock] = OrderedDict()
        self._results: dict[tuple[str, Part, tuple[str, ...]], _Evaluated] = {}
        self._sample: FoldSample | None = None

    def run(self, job: Job, report: Callable[[Activity], None] = lambda _: None) -> JobResult | Failure:
        log, start = JobLog(job.seconds, report), time.monotonic()
        try:
            # A library's warnings would repeat for every fold; plugins speak through context.warn.
            with warnings.catch_warnings(action="ignore"):
                result = self._way_of(job)(job, log)
        except StepError as error:
            lines = traceback.format_exception(error.__cause__)
            return Failure(error.label, str(error), usage=dict(log.usage), traceback="".join(lines))
        elapsed = time.monotonic() - start
        return replace(
            result,
            costs=log.costs,
            notices=log.notices,
            usage=dict(log.usage),
            busy=log.busy,
            elapsed=elapsed,
        )

    def _way_of(self, job: Job) -> Callable[[Job, JobLog], JobResult]:
        """Only trials use the cache."""
        if job.only_columns or job.samples:
            return partial(make_columns if job.only_columns else score_subset, self.problem, self.threads)
        if not isinstance(job.part, int):
            return partial(fit_all_rows if job.part == "all" else fit_for_verdict, self.problem, self.threads)
        return self._on_sample if job.rows else self._trial

    def _fold(self, job: Job) -> FoldContext:
        if job.part not in self._folds:
            self._folds[job.part] = FoldContext(
                self.problem, job.part, self.threads, job.inner_folds, sources=self._sources
            )
        return self._folds[job.part]

    def _on_sample(self, job: Job, log: JobLog) -> JobResult:
        """The steps of the plan beside it are not fitted again: their columns on the whole fold are cut."""
        assert job.beside is not None
        whole, key = self._fold(job), (job.beside.key, job.part, job.rows)
        if self._sample is None or self._sample.key != key:
            blocks = represent_in_stages(
                whole, job.beside, partial(self._cached_block, log=JobLog(log.seconds))
            )
            self._sample = FoldSample(key, whole, blocks, job.rows)
        sample = self._sample

        def score(plan: Plan, columns: Columns, log: JobLog) -> Score:
            model, columns, _ = fit_model(sample.fold, replace(job, plan=plan), columns, log)
            assert model is not None
            return score_model(sample.fold, plan.evaluator, model, columns, log)

        made = represent_in_stages(sample.fold, job.plan, partial(sample.block, log=log))
        columns, before = assemble(sample.fold, made), assemble(sample.fold, sample.blocks)
        own = sample.score = sample.score or score(job.beside, before, JobLog(log.seconds, log.report))
        if job.plan.selects or len(columns.features) > len(before.features):
            own = score(job.plan, columns, log)
        empty = [block.step.label for block in made if not block.had_candidates]
        return JobResult([*columns.features.values()], {}, own, beside=sample.score, no_candidates=empty)

    def _trial(self, job: Job, log: JobLog) -> JobResult:
        plan, fold = job.plan, self._fold(job)
        made = represent_in_stages(fold, plan, partial(self._cached_block, log=log))
        blocks = {block.step.label: block for block in made}
        # A representation that made no column leaves the plan as it was, and its score too.
        useful = [step for step in plan.representations if blocks[step.label].features]
        key = (replace(plan, representations=useful).key, job.part, tuple(job.without))
        if key not in self._results:
            model, columns, _ = fit_model(fold, job, assemble(fold, made), log)
            assert model is not None
            prediction = predict_test_rows(fold, plan.evaluator, model, columns, log)
            with fold.running(plan.evaluator, log):
                score = score_prediction(fold, prediction)
            result = JobResult([*columns.features.values()], dict(log.costs), score)
            self._results[key] = _Evaluated(
                result, prediction if fold.sources.panel else None, columns.lowest
            )
        result, kept, lowest = self._results[key]
        log.costs |= {
            step.label: result.costs[step.label] for step in (plan.selector, plan.evaluator) if step
        }
        choices = {label: block.choice for label, block in blocks.items()}
        forecasts = {label: one.forecast for label, one in blocks.items() if one.forecast is not None}
        if forecasts and kept is not None:
            weights, mean = learned_average(fold, kept, [*forecasts.values()], lowest)
            choices |= {
                label: BlockChoice(0, weight=one) for label, one in zip(forecasts, weights, strict=True)
            }
            result = replace(result, score=score_prediction(fold, mean), alone=result.score)
        if job.ordering:
            used = {one.name: one for one in result.features}
            columns = replace(assemble(fold, made).only(used), features=used)
            with fold.running(plan.evaluator, JobLog(report=log.report)):
                order, terms = ordered_columns(fold, columns, made, job.ordering)
            result = replace(result, order=order, terms=terms)
        empty = [label for label, block in blocks.items() if not block.had_candidates]
        is_staged = any((block.saw_extracted or block.scale) and block.features for block in blocks.values())
        return replace(result, choices=choices, no_candidates=empty, is_staged=is_staged)

    @cached_property
    def _sources(self) -> Sources:
        """With one cache for all folds."""
        data, splits = self.problem.data, self.problem.splits
        rows = [side for part, split in splits.items() if isinstance(part, int) for side in split]
        return data.sources.cached(data.table.frame, rows)

    def _cached_block(self, fold: FoldContext, step: Step, log: JobLog) -> FittedBlock:
        key = ((*fold.inputs, step.key), fold.part)
        make = shared_block if self.problem.plugin(step.plugin).spec.learns_nothing else lasting_block
        block = self._blocks[key] = self._blocks.pop(key) if key in self._blocks else make(fold, step, log)
        log.costs[step.label] = block.cost
        while sum(cached.size for cached in self._blocks.values()) > self.cache_bytes:
            self._blocks.popitem(last=False)
        return block
