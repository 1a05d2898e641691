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
import polars as pl

from autofs.fitting.averaging import learned_average
from autofs.fitting.block_files import lasting_block, shared_block
from autofs.fitting.calibrating import calibrated
from autofs.fitting.column_samples import sample_columns
from autofs.fitting.columns import Columns, Feature
from autofs.fitting.evaluating import (
    fit_evaluator,
    most_important,
    predict_test_rows,
    score_chance,
    score_model,
    score_prediction,
)
from autofs.fitting.feature_table import cross_fitted_table, streamed_table
from autofs.fitting.fold_context import FoldContext, JobLog, StepError
from autofs.fitting.fold_sample import FoldSample
from autofs.fitting.in_use import in_use
from autofs.fitting.jobs import Activity, BlockChoice, ColumnSample, Failure, Job, JobResult
from autofs.fitting.listing import list_features, list_members
from autofs.fitting.ordering import ordered_columns
from autofs.fitting.plans import RAW, Plan, Step
from autofs.fitting.representing import FittedBlock, represent
from autofs.fitting.rules import score_rules
from autofs.fitting.saving import cross_fitted_of, learned_features, saved_pipeline
from autofs.fitting.selecting import select
from autofs.fitting.spare import fit_spares
from autofs.fitting.stages import assemble, represent_in_stages
from autofs.fitting.usual import main_reasons, usual_of
from autofs.language.printing import formula
from autofs.language.words import as_sentence, in_words
from autofs.pipeline.average import averaged
from autofs.pipeline.blocks import Opaque
from autofs.pipeline.files import to_files
from autofs.pipeline.fitted import Fitted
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
        run = self._refit if job.part == "all" else self._holdout if job.part == "holdout" else self._trial
        run = self._sampled if job.samples else self._on_sample if job.rows else run
        run = self._columns if job.only_columns else run
        try:
            # A library's warnings would repeat for every fold; plugins speak through context.warn.
            with warnings.catch_warnings(action="ignore"):
                result = run(job, log)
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
            model, columns, _ = _fit_model(sample.fold, replace(job, plan=plan), columns, log)
            assert model is not None
            return score_model(sample.fold, plan.evaluator, model, columns, log)

        made = represent_in_stages(sample.fold, job.plan, partial(sample.block, log=log))
        columns, before = assemble(sample.fold, made), assemble(sample.fold, sample.blocks)
        own = sample.score = sample.score or score(job.beside, before, JobLog(log.seconds, log.report))
        if job.plan.selects or len(columns.features) > len(before.features):
            own = score(job.plan, columns, log)
        empty = [block.step.label for block in made if not block.had_candidates]
        return JobResult([*columns.features.values()], {}, own, beside=sample.score, no_candidates=empty)

    def _columns(self, job: Job, log: JobLog) -> JobResult:
        fold = FoldContext(self.problem, job.part, self.threads, job.inner_folds, job.split)
        blocks, offered = _chosen_blocks(fold, job, log)
        sample = ColumnSample((fold.train_rows, fold.test_rows), offered.exactly(job.outputs or ()))
        return JobResult([], {}, choices={one.step.slot: one.choice for one in blocks}, samples=[sample])

    def _trial(self, job: Job, log: JobLog) -> JobResult:
        plan, fold = job.plan, self._fold(job)
        made = represent_in_stages(fold, plan, partial(self._cached_block, log=log))
        blocks = {block.step.label: block for block in made}
        # A representation that made no column leaves the plan as it was, and its score too.
        useful = [step for step in plan.representations if blocks[step.label].features]
        key = (replace(plan, representations=useful).key, job.part, tuple(job.without))
        if key not in self._results:
            model, columns, _ = _fit_model(fold, job, assemble(fold, made), log)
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
            result = replace(result, score=score_prediction(fold, mean))
        if job.ordering:
            used = {one.name: one for one in result.features}
            columns = replace(assemble(fold, made).only(used), features=used)
            with fold.running(plan.evaluator, JobLog(report=log.report)):
                result = replace(result, order=ordered_columns(fold, columns, made, job.ordering))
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

    def _holdout(self, job: Job, log: JobLog) -> JobResult:
        """Where the held-out rows are tested half at a time, the second half keeps the first one's columns."""
        problem, evaluator = self.problem, job.plan.evaluator
        splits = [job.split] if job.split else problem.holdout_halves or [problem.splits["holdout"]]
        on = partial(FoldContext, problem, "holdout", self.threads, job.inner_folds)
        whole, known = on(job.split), np.arange(0) if problem.known_rows is None else problem.known_rows
        results, predictions, samples, on_known, alone = [], [], [], None, list[np.ndarray]()
        for train, test in splits:
            fold = on((train, np.concatenate([test, known]))) if len(known) or len(splits) > 1 else whole
            blocks, offered = _chosen_blocks(fold, job, log)
            model, columns, rejected = _fit_model(fold, job, offered, log)
            assert model is not None
            predicted = predict_test_rows(fold, evaluator, model, columns, log)
            members = {one.member: one.forecast for one in blocks if one.member and one.forecast is not None}
            alone.append(predicted[: len(test)])
            if members:
                predicted = averaged(
                    predicted, [*members.values()], [one.weight for one in members], columns.lowest
                )
            predictions.append(predicted[: len(test)])
            if len(known):
                fold, on_known = whole, score_prediction(on((train, known)), predicted[len(test) :])
            own = [one.name for one in rejected if one.name in offered.named]
            dropped = [one.name for one in rejected if one.name not in offered.sources and job.plan.selects]
            samples.append(sample_columns(fold, offered, columns, [*own, *dropped]))
            choices = {block.step.slot: block.choice for block in blocks}
            named = [name for name in offered.features if name in offered.named]
            results.append(
                JobResult(
                    [*columns.features.values()],
                    {},
                    rejected=rejected,
                    choices=choices,
                    named=named,
                    average={one.label: one.weight for one in members},
                )
            )
            job = job.repeating(results[0])
        in_order = np.argsort(np.concatenate([test for _, test in splits]))
        prediction = np.concatenate(predictions)[in_order]
        data, split = problem.data, (whole.train_rows, whole.test_rows)
        naive = data.setting.naive(data, problem.metric, split, prediction, partial(score_prediction, whole))
        score, chance = score_prediction(whole, prediction), score_chance(whole)
        result = replace(results[0], score=score, chance=chance, naive=naive, samples=samples, known=on_known)
        if result.average:
            result = replace(result, alone=score_prediction(whole, np.concatenate(alone)[in_order]))
        with whole.running(Step("baseline", "baseline", {}), JobLog()):
            rules = [] if job.plan.steps or job.outputs else [*score_rules(whole)]
        return calibrated(replace(result, rules=rules, in_use=in_use(whole, prediction)), whole, prediction)

    def _sampled(self, job: Job, log: JobLog) -> JobResult:
        """The evaluator alone, with the care of a trial."""
        predictions = []
        for sample in job.samples:
            fold = FoldContext(self.problem, 0, self.threads, split=sample.split)
            columns = sample.columns.exactly(
                name for name in job.columns or () if name in sample.columns.features
            )
            model, _ = fit_evaluator(fold, job.plan.evaluator, columns, log)
            predictions.append(predict_test_rows(fold, job.plan.evaluator, model, columns, log))
        train, test = (np.concatenate(side) for side in zip(*(one.split for one in job.samples), strict=True))
        whole = FoldContext(self.problem, 0, self.threads, split=(np.unique(train), test))
        return JobResult([], {}, score_prediction(whole, np.concatenate(predictions)), score_chance(whole))

    def _refit(self, job: Job, log: JobLog) -> JobResult:
        split = self.problem.refit_split(is_raw=not job.plan.steps)
        fold = FoldContext(self.problem, "all", self.threads, job.inner_folds, split)
        blocks, offered = _chosen_blocks(fold, job, log)
        model, columns, _ = _fit_model(fold, job, offered, log)
        with fold.running(job.plan.evaluator, log):
            parts = saved_pipeline(fold, blocks, offered, tuple(columns.features), model)
        is_sample = len(fold.train_rows) < len(self.problem.data.rows)
        parts = replace(
            parts,
            cross_fitted=None if is_sample else cross_fitted_of(fold, parts, columns),
            spares=fit_spares(fold, job.plan.evaluator, parts, columns, log),
            usual=usual_of(columns) if model else None,
        )
        with fold.running(job.plan.evaluator, log):
            pipeline, rows = to_files(parts)
        table = streamed_table(fold, parts) if is_sample else cross_fitted_table(fold, columns)
        made = {one.block.fitted: one for one in blocks if isinstance(one.block, Opaque)}
        graph, listing = list_features(
            parts, lambda block: (made[block.fitted].step, made[block.fitted].choice.answers)
        )
        listing["representations"] |= list_members(blocks)
        listing["inner_folds"] = job.inner_folds
        listing["evaluator"] = getattr(model and model.estimator, "refit_params_", {})
        features = [
            replace(one, formula=formula(node), sentence=as_sentence(in_words(node)))
            if (node := graph.written_out.get(name))
            else replace(one, sentence=_described(self.problem, one))
            for name, one in columns.features.items()
        ]
        return JobResult(
            features,
            {},
            pipeline=pipeline,
            rows=rows,
            is_learned=bool(learned_features(parts)),
            reads_related=parts.reads_related,
            table=table,
            listing=listing,
            reasons=main_reasons(parts, pl.DataFrame(fold.train.to_dict() | offered.train.to_dict())),
            target_transform=parts.target_transform,
            average={one.label: one.weight for one in parts.members},
            threshold=model.threshold if model else None,
        )


def _chosen_blocks(fold: FoldContext, job: Job, log: JobLog) -> tuple[list[FittedBlock], Columns]:
    def make(on: FoldContext, step: Step) -> FittedBlock:
        return represent(on, step, log, job.choices.get(step.slot))

    blocks = represent_in_stages(fold, job.plan, make, exact := job.outputs is not None)
    return blocks, assemble(fold, blocks, exact)


def _fit_model(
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


def _described(problem: Problem, feature: Feature) -> str | None:
    """A column with no formula is told by the recipe's words on it, or by its plugin's."""
    if feature.plugin == RAW:
        return as_sentence(problem.context.descriptions.get(feature.name, f"the column {feature.name}"))
    return as_sentence(problem.plugin(feature.plugin).spec.description or f"a column of {feature.plugin}")
