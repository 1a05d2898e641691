"""A run with no search: exactly the features of a list, a new model, and a verdict of their own."""

from __future__ import annotations

import hashlib
import math
import tempfile
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.execution.dispatch import Dispatcher
from autofs.execution.interrupts import uninterrupted
from autofs.execution.pool_size import open_pool
from autofs.fitting.jobs import Failure, Job, JobResult, Listed
from autofs.fitting.plans import Plan, Step
from autofs.own_code import OwnCode
from autofs.problem.foreign_keys import with_foreign_keys
from autofs.problem.monotone import check_constraints
from autofs.problem.problem import Problem
from autofs.problem.reading import dataset_of, leak_notices, read_source
from autofs.problem.setup import Sizes, choose_sizes, make_problem
from autofs.recipe.feature_list import FeatureList, read_feature_list
from autofs.recipe.loading import Place, resolve_paths
from autofs.recipe.options import options_of
from autofs.recipe.schema import Recipe
from autofs.registry import OWN_FEATURES
from autofs.run.feature_file import read_feature_file
from autofs.run.feature_gains import FeatureGains, measure_gains
from autofs.run.final_fits import FinalResult
from autofs.run.folder import Folder
from autofs.run.listed_features import ListedFeatures
from autofs.run.proxies import dropped_columns, proxy_notices
from autofs.run.result import Result
from autofs.run.result_files import result_files, stored
from autofs.run.summary import summarise
from autofs.run.watcher import Warnings, Watcher, log_traceback
from autofs.scoring.splits import Split
from autofs.scoring.verdict import judge
from autofs.search.loop import Progress
from autofs.search.trials import Trial
from autofs.table.cells import quoted
from autofs.terms import Notice

Changes = Iterable[tuple[Place, Any]]


@dataclass(frozen=True, eq=False)
class _Refit:
    """A feature list that was checked against a table."""

    recipe: Recipe
    problem: Problem
    sizes: Sizes
    listed: Listed
    inner_folds: int
    dropped: pl.DataFrame
    notices: Sequence[Notice]


def table_changes(related: Mapping[str, Any] | None, database: Any) -> list[tuple[Place, Any]]:
    """The changes that put these files or frames, and this database, in place of a list's own."""
    changes: list[tuple[Place, Any]] = [(("data", "database"), str(database))] * (database is not None)
    for name, rows in (related or {}).items():
        changes += [(("data", "related", name, "path"), rows), (("data", "related", name, "table"), None)]
    return changes


def refit_in_folder(
    source: Path, table: str, out: Path, without: Collection[str], changes: Changes, watcher: Watcher
) -> Result:
    from autofs.report import write_report

    started, changes = watcher.started or time.monotonic(), list(changes)
    text, path = read_feature_file(source)
    file = read_feature_list(text, str(path), changes)
    recipe, features = (
        file.recipe(Path() if ("plugins",) in dict(changes) else path.parent),
        ListedFeatures(file, without),
    )
    resolve_paths(recipe.data, path.parent, {place for place, _ in changes})
    _set_table(recipe, table)
    raw = read_source(recipe.data)
    recipe.data = with_foreign_keys(recipe.data, raw)
    made = file.model_dump_json(include={"features", "helpers", "representations", "inner_folds", "columns"})
    refit = _prepare(file, features, recipe, raw)
    del raw
    folder = Folder(out, refit.recipe, hashlib.sha256(repr([made, sorted(without)]).encode()).hexdigest())
    with folder.claimed():
        if result := folder.finished_result(watcher.warn):
            return result
        folder.begin(refit.sizes)
        files = _fit(refit, folder, watcher, started)
        write_report(out)
        folder.mark_finished()
    return Result(files, out, recipe.own)


def refit_in_memory(
    file: FeatureList,
    rows: pl.DataFrame,
    without: Collection[str],
    y: np.ndarray | None,
    own: OwnCode,
    cv: Sequence[Split],
) -> tuple[Result, Recipe]:
    """``y`` is the target as the caller holds it."""
    started = time.monotonic()
    refit = _prepare(file, ListedFeatures(file, without), file.recipe(own=own), rows, y, cv)
    return Result(_fit(refit, None, Watcher(), started), None, own), refit.recipe


def _set_table(recipe: Recipe, table: str) -> None:
    """With a database, a name that is no file is that of a table in it."""
    data, path = recipe.data, Path(table).expanduser()
    is_named = data.database is not None and not path.exists() and not path.suffix
    data.path, data.table = (None, table) if is_named else (path.resolve(), None)


def _prepare(
    file: FeatureList,
    features: ListedFeatures,
    recipe: Recipe,
    raw: pl.DataFrame,
    y: np.ndarray | None = None,
    cv: Sequence[Split] = (),
) -> _Refit:
    section, present = recipe.data, {*raw.columns}
    features.require_columns(raw.columns)
    # A column that no feature reads may be gone.
    section.drop = [name for name in section.drop if name in present]
    section.fold = section.fold if section.fold in present else None
    section.kinds = {name: kind for name, kind in section.kinds.items() if name in present}
    section.formats = {name: spelling for name, spelling in section.formats.items() if name in present}
    roles = (section.target, section.weight, section.time, section.group, *section.series, *section.observed)
    known = {*(file.columns or present), *features.columns, *section.drop, *roles}
    unknown = [name for name in raw.columns if name not in known]
    message = (
        f"The table has new columns, which no feature reads and the verdict leaves out: {quoted(unknown)}."
    )
    notices = [*[Notice("refit", None, message)] * bool(unknown), *features.notices()]
    cut = section.model_copy(update={"drop": [*section.drop, *unknown]})
    data = dataset_of(recipe.model_copy(update={"data": cut}), raw, y, cv)
    sizes = choose_sizes(recipe, data)
    problem = make_problem(recipe, data, sizes)
    listed = features.staged(problem)
    notices += check_constraints(recipe, data.features, {name: [] for name in file.entries} | features.reads)
    return _Refit(recipe, problem, sizes, listed, file.inner_folds, dropped_columns(section, raw), notices)


def _fit(refit: _Refit, folder: Folder | None, watcher: Watcher, started: float) -> dict[str, bytes]:
    recipe, data, warnings = refit.recipe, refit.problem.data, Warnings(watcher.warn)
    (option,) = options_of(recipe, "evaluator")
    if reason := refit.problem.obstacle(option.spec, "evaluator"):
        raise UserError(f"The evaluator {option.label} cannot run here: {reason}.")
    raw_plan = Plan(Step(option.label, option.spec.name, option.first))
    steps = {one.step.label: one.step for stage in refit.listed.stages for one in stage}
    plan = replace(raw_plan, representations=[*steps.values()] or [Step(OWN_FEATURES, OWN_FEATURES, {})])
    if not steps and {*refit.listed.outputs} == {*data.features}:
        plan = raw_plan
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="autofs-")))
        problem = replace(refit.problem, context=replace(refit.problem.context, scratch=scratch))
        plugins = [step.plugin for step in (*steps.values(), plan.evaluator) if step.plugin != OWN_FEATURES]
        pool = stack.enter_context(closing(open_pool(recipe.search, problem, 3, plugins)))
        pool.start(problem)
        warnings.add([*refit.notices, *data.notices, *problem.holdout_warnings(with_folds=False)])
        warnings.add(leak_notices(data, recipe.data.time, recipe.data.group, problem.splits["holdout"][1]))
        dispatcher = Dispatcher(pool, problem.folds, folder.keep_traceback if folder else log_traceback)

        def tick() -> None:
            dispatcher.step()
            watcher.show(Progress(time.monotonic() - started, None, 0, None, None, "refitting"))

        def run(jobs: Sequence[Job]) -> Sequence[JobResult | Failure | None]:
            return dispatcher.run_all(jobs, recipe.search.timeout, tick, lambda: math.inf)

        job = Job(plan, "all", inner_folds=refit.inner_folds, listed=refit.listed)
        # The fit on all rows is the longest, so the verdict and the gains go on beside it.
        longest = dispatcher.submit(job, recipe.search.timeout)
        scored, reference = map(_finished, run([replace(job, part="holdout"), Job(raw_plan, "holdout")]))
        assert scored.score and reference.score
        verdict = judge(problem.metric, scored.score, reference.score, scored.chance)
        raw, listed = (Trial(0, one, "refit", None, "complete") for one in (raw_plan, plan))
        gains = FeatureGains() if data.task == "clustering" else measure_gains(scored, plan, (), run)
        while longest.result is None:
            tick()
        saved = _finished(longest.result)
        final = FinalResult(
            verdict, raw, listed, listed, replace(saved, rejected=scored.rejected), None, scored, gains
        )
        with uninterrupted():
            warnings.add(
                [*scored.notices, *saved.notices, *gains.notices, *proxy_notices(refit.dropped, scored)]
            )
            usage = {name: sum(one.usage.get(name, 0) for one in (saved, scored)) for name in saved.usage}
            summary = summarise(problem, [], final, {}, warnings.heard, usage)
            summary |= {"seconds": round(time.monotonic() - started, 1), "ended": "refit", "skipped": {}}
            summary["worker_seconds"] = dispatcher.seconds()
            return stored(result_files(recipe, problem, [], final, summary), folder, warnings)


def _finished(result: JobResult | Failure | None) -> JobResult:
    if isinstance(result, Failure):
        raise UserError(
            f"The features could not be fitted. {f'{result.label}: ' * bool(result.label)}{result.reason}"
        )
    assert result is not None
    return result
