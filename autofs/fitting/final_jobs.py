"""The two fits at the end of a run: for the verdict, and on all rows."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from autofs.fitting.calibrating import calibrated
from autofs.fitting.column_samples import sample_columns
from autofs.fitting.columns import Feature
from autofs.fitting.evaluating import (
    predict_test_rows,
    score_chance,
    score_prediction,
)
from autofs.fitting.feature_table import cross_fitted_table, streamed_table
from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.in_use import in_use
from autofs.fitting.jobs import Job, JobResult
from autofs.fitting.listing import list_features, list_members
from autofs.fitting.modelling import chosen_blocks, fit_model
from autofs.fitting.plans import RAW, Step
from autofs.fitting.rules import score_rules
from autofs.fitting.saving import cross_fitted_of, learned_features, saved_pipeline
from autofs.fitting.spare import fit_spares
from autofs.fitting.usual import main_reasons, usual_of
from autofs.language.printing import formula
from autofs.language.words import as_sentence, in_words
from autofs.pipeline.average import averaged
from autofs.pipeline.blocks import Opaque
from autofs.pipeline.files import to_files
from autofs.problem.problem import Problem


def fit_for_verdict(problem: Problem, threads: int, job: Job, log: JobLog) -> JobResult:
    """Where the held-out rows are tested half at a time, the second half keeps the first one's columns."""
    evaluator = job.plan.evaluator
    splits = [job.split] if job.split else problem.holdout_halves or [problem.splits["holdout"]]
    on = partial(FoldContext, problem, "holdout", threads, job.inner_folds)
    whole, known = on(job.split), np.arange(0) if problem.known_rows is None else problem.known_rows
    results, predictions, samples, on_known, alone = [], [], [], None, list[np.ndarray]()
    for train, test in splits:
        fold = on((train, np.concatenate([test, known]))) if len(known) or len(splits) > 1 else whole
        blocks, offered = chosen_blocks(fold, job, log)
        model, columns, rejected = fit_model(fold, job, offered, log)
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


def fit_all_rows(problem: Problem, threads: int, job: Job, log: JobLog) -> JobResult:
    split = problem.refit_split(is_raw=not job.plan.steps)
    fold = FoldContext(problem, "all", threads, job.inner_folds, split)
    blocks, offered = chosen_blocks(fold, job, log)
    model, columns, _ = fit_model(fold, job, offered, log)
    with fold.running(job.plan.evaluator, log):
        parts = saved_pipeline(fold, blocks, offered, tuple(columns.features), model)
    is_sample = len(fold.train_rows) < len(problem.data.rows)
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
        else replace(one, sentence=_described(problem, one))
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


def _described(problem: Problem, feature: Feature) -> str | None:
    """A column with no formula is told by the recipe's words on it, or by its plugin's."""
    if feature.plugin == RAW:
        return as_sentence(problem.context.descriptions.get(feature.name, f"the column {feature.name}"))
    return as_sentence(problem.plugin(feature.plugin).spec.description or f"a column of {feature.plugin}")
