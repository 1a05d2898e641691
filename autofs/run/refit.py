"""A run with no search: exactly the features of a list, a new model, and a verdict of their own."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.features.feature_list import FeatureList, read_feature_list
from autofs.features.graph import FeatureGraph
from autofs.fitting.jobs import Failure, Job, JobResult
from autofs.fitting.plans import Plan, Step
from autofs.own_code import OwnCode
from autofs.problem.foreign_keys import with_foreign_keys
from autofs.problem.monotone import check_constraints
from autofs.problem.problem import Problem
from autofs.problem.reading import dataset_of
from autofs.problem.setup import choose_sizes, make_problem
from autofs.problem.source import read_rows
from autofs.recipe.loading import Place, recorded_data, resolve_paths
from autofs.recipe.options import options_of
from autofs.recipe.schema import Data, Recipe
from autofs.registry import OWN_FEATURES
from autofs.run.driver import Findings, Run, Setup, drive
from autofs.run.feature_file import read_feature_file
from autofs.run.feature_gains import FeatureGains, measure_gains
from autofs.run.final_fits import FinalResult
from autofs.run.folder import Folder
from autofs.run.result import Result
from autofs.run.staging import staged
from autofs.run.watcher import Watcher
from autofs.scoring.intervals import gains_by_split
from autofs.scoring.splits import Split
from autofs.scoring.verdict import judge
from autofs.search.budget import Clock
from autofs.search.trials import Trial
from autofs.storage.run_folder import RECIPE, SUMMARY, read_summary
from autofs.table.cells import quoted
from autofs.table.io.addresses import names_table
from autofs.table.io.connections import one_snapshot
from autofs.terms import Notice

Changes = Iterable[tuple[Place, Any]]


def table_changes(related: Mapping[str, Any] | None, database: Any) -> list[tuple[Place, Any]]:
    """The changes that put these files or frames, and this database, in place of a list's own."""
    changes: list[tuple[Place, Any]] = [(("data", "database"), str(database))] * (database is not None)
    for name, rows in (related or {}).items():
        rows = Path(rows).expanduser().absolute() if isinstance(rows, str | Path) else rows
        changes += [(("data", "related", name, "path"), rows), (("data", "related", name, "table"), None)]
    return changes


def refit_in_folder(
    source: Path, table: str | None, out: Path, without: Collection[str], changes: Changes, watcher: Watcher
) -> Result:
    clock = Clock(watcher.started or time.monotonic(), None)
    file, setup = read_refit(source, table, without, changes)
    made = file.model_dump_json(include={"features", "helpers", "representations", "inner_folds", "columns"})
    folder = Folder(out, setup.recipe, hashlib.sha256(repr([made, sorted(without)]).encode()).hexdigest())
    return drive(setup, folder, clock, watcher)


def read_finished(folder: Path) -> tuple[dict[str, Any], Data, str | None]:
    """A finished run's summary, its recipe's ``data``, and the file or table that had its rows."""
    if not (folder / SUMMARY).is_file():
        raise UserError(f"There is no {SUMMARY} in {folder}. Name the folder of a finished run.")
    summary, data = read_summary((folder / SUMMARY).read_bytes()), recorded_data(folder / RECIPE)
    return summary, data, str(data.path) if data.path else data.table


def read_refit(
    source: Path, table: str | None, without: Collection[str], changes: Changes
) -> tuple[FeatureList, Setup]:
    """A list of features, set up on the rows of ``table``. For a question, that is its database."""
    changes, (text, path) = list(changes), read_feature_file(source)
    file = read_feature_list(text, str(path), changes)
    if file.data.get("entity") and table is not None:
        file = read_feature_list(text, str(path), changes := [*changes, *table_changes(None, table)])
    recipe = file.recipe(Path() if ("plugins",) in dict(changes) else path.parent)
    resolve_paths(recipe.data, path.parent, {place for place, _ in changes})
    if recipe.data.entity is None:
        _set_table(recipe, table)
    recipe.own.add_to_language()
    with one_snapshot(recipe.data.database):
        graph, (recipe.data, raw) = file.graph(without), read_rows(recipe.data)
        return file, _set_up(file, graph, without, recipe, raw)


def refit_in_memory(
    file: FeatureList,
    rows: pl.DataFrame,
    without: Collection[str],
    y: np.ndarray | None,
    own: OwnCode,
    cv: Sequence[Split],
) -> tuple[Result, Recipe]:
    """``y`` is the target as the caller holds it."""
    clock, recipe = Clock(time.monotonic(), None), file.recipe(own=own)
    recipe.own.add_to_language()
    return drive(
        _set_up(file, file.graph(without), without, recipe, rows, y, cv), None, clock, Watcher()
    ), recipe


def _set_table(recipe: Recipe, table: str | None) -> None:
    if table is None:
        raise UserError(
            "Name the TABLE to fit on. Only a run that was fitted with --entity makes its own rows."
        )
    data = recipe.data
    is_named = data.database is not None and names_table(table)
    data.path, data.table = (None, table) if is_named else (Path(table).expanduser().resolve(), None)


def _set_up(
    file: FeatureList,
    graph: FeatureGraph,
    without: Collection[str],
    recipe: Recipe,
    raw: pl.DataFrame,
    y: np.ndarray | None = None,
    cv: Sequence[Split] = (),
) -> Setup:
    recipe.data = with_foreign_keys(recipe.data, raw)
    section, present = recipe.data, {*raw.columns}
    graph.require_columns(raw.columns)
    # A column that no feature reads may be gone.
    section.drop = [name for name in section.drop if name in present]
    section.fold = section.fold if section.fold in present else None
    section.kinds = {name: kind for name, kind in section.kinds.items() if name in present}
    section.formats = {name: spelling for name, spelling in section.formats.items() if name in present}
    roles = (section.target, section.weight, section.time, section.group, *section.series, *section.observed)
    known = {*(file.columns or present), *graph.columns, *section.drop, *roles}
    unknown = [name for name in raw.columns if name not in known]
    message = (
        f"The table has new columns, which no feature reads and the verdict leaves out: {quoted(unknown)}."
    )
    notices = [*[Notice("refit", None, message)] * bool(unknown), *_still_read(graph, without)]
    cut = section.model_copy(update={"drop": [*section.drop, *unknown]})
    data = dataset_of(recipe.model_copy(update={"data": cut}), raw, y, cv)
    sizes = choose_sizes(recipe, data)
    # A time that only formulas read need not reach the raw model.
    named = {name for name in graph.columns if name in graph.outputs or data.features.get(name) != "datetime"}
    problem = make_problem(recipe, data, sizes, named)
    job = job_of(file, graph, recipe, problem)
    notices += check_constraints(
        recipe, data.features, {**{name: [] for name in file.entries}, **graph.reads}
    )
    return Setup(recipe, data, problem, sizes, Refit(job, notices))


def job_of(file: FeatureList, graph: FeatureGraph, recipe: Recipe, problem: Problem) -> Job:
    """The fit of exactly the graph's outputs on all rows."""
    steps, (option,) = staged(graph, file, problem), options_of(recipe, "evaluator")
    if reason := problem.obstacle(option.spec, "evaluator"):
        raise UserError(f"The evaluator {option.label} cannot run here: {reason}.")
    plan = Plan(Step(option.label, option.spec.name, option.first), [step for step, _ in steps])
    choices = {step.slot: choice for step, choice in steps}
    return Job(plan, "all", choices=choices, inner_folds=file.inner_folds, outputs=graph.outputs)


def _still_read(graph: FeatureGraph, without: Collection[str]) -> Iterable[Notice]:
    """Warnings about features that were left out, and still reach the model through others."""
    for name in without:
        if readers := [other for other, names in graph.reads.items() if name in names]:
            message = f"{name!r} is left out, but {quoted(readers)} still read{'s' * (len(readers) == 1)} it."
            yield Notice("refit", name, message)


@dataclass(frozen=True, eq=False)
class Refit:
    """The course of one ``job``, fitted for the verdict and on all rows."""

    job: Job
    notices: Sequence[Notice]

    @property
    def plugins(self) -> list[str]:
        return [step.plugin for step in (*self.job.plan.steps, self.job.plan.evaluator)]

    def most_jobs(self, problem: Problem) -> int:
        return 3

    def opening_notices(self, problem: Problem) -> list[Notice]:
        return [*self.notices, *problem.holdout_warnings(with_folds=False)]

    def follow(self, run: Run) -> Findings:
        job, problem, limit = self.job, run.problem, run.recipe.search.timeout

        run_all = partial(run.run_all, doing="refitting")
        # The fit on all rows is the longest, so the verdict and the gains go on beside it.
        longest, raw_plan = run.dispatcher.submit(job, limit), Plan(job.plan.evaluator)
        scored, reference = map(finished, run_all([replace(job, part="holdout"), Job(raw_plan, "holdout")]))
        assert scored.score and reference.score
        periods = []
        if problem.data.setting.has_few_periods(problem.data, problem.splits["holdout"][1]):
            earlier = [problem.splits[part] for part in range(problem.folds)]
            jobs = [
                replace(one, part="holdout", split=split)
                for split in earlier
                for one in (job, Job(raw_plan, "holdout"))
            ]
            scores = [score for result in run_all(jobs) if (score := finished(result).score)]
            periods = gains_by_split(scores[::2], scores[1::2])
        verdict = judge(problem.metric, scored.score, reference.score, scored.chance, periods=periods)
        gains = (
            FeatureGains()
            if problem.data.task == "clustering"
            else measure_gains(scored, reference.score, job.plan, (), run_all)
        )
        while longest.result is None:
            run.tick("refitting")
        saved, plan = finished(longest.result), job.plan
        if not plan.steps and {*(job.outputs or ())} != {*problem.data.features}:
            # A choice among the raw columns is a pipeline too.
            plan = replace(plan, representations=[Step(OWN_FEATURES, OWN_FEATURES, {})])
        raw, listed = (Trial(0, one, "refit", None, "complete") for one in (raw_plan, plan))
        final = FinalResult(
            verdict,
            raw,
            listed,
            listed,
            replace(saved, rejected=scored.rejected),
            None,
            scored,
            gains,
            (reference.known, scored.known),
            reference.rules,
        )
        usage = {name: sum(one.usage.get(name, 0) for one in (saved, scored)) for name in saved.usage}
        return Findings(final, "refit", [*scored.notices, *saved.notices], usage)


def finished(result: JobResult | Failure | None) -> JobResult:
    if isinstance(result, Failure):
        raise UserError(
            f"The features could not be fitted. {f'{result.label}: ' * bool(result.label)}{result.reason}"
        )
    assert result is not None
    return result
