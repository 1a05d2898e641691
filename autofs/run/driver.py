"""One run, from a recipe to its results. Every way into autofs ends here."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from autofs.execution.dispatch import Dispatcher
from autofs.execution.interrupts import uninterrupted
from autofs.execution.pool_size import open_pool
from autofs.language.parsing import parse_untyped
from autofs.language.tree import columns_of
from autofs.problem.foreign_keys import with_foreign_keys
from autofs.problem.formula_guards import own_formulas
from autofs.problem.monotone import check_constraints
from autofs.problem.problem import Problem
from autofs.problem.reading import dataset_of, leak_notices, read_source
from autofs.problem.setup import choose_sizes, make_problem
from autofs.recipe.options import default_plugins, options_of
from autofs.recipe.schema import Recipe
from autofs.registry import installed
from autofs.run.final_fits import FinalFits
from autofs.run.folder import Folder
from autofs.run.proxies import dropped_columns, proxy_notices
from autofs.run.result import Result
from autofs.run.result_files import result_files, stored
from autofs.run.summary import failures, summarise, unfinished_notices
from autofs.run.untested_plugins import untested_plugins
from autofs.run.watcher import Warnings, Watcher, log_traceback
from autofs.scoring.splits import Split
from autofs.search.budget import Budget, Clock
from autofs.search.loop import Loop
from autofs.search.space import SearchSpace
from autofs.terms import ROLES, Notice


@dataclass(frozen=True, eq=False)
class _Setup:
    """What a search needs beside its problem. ``dropped`` has the columns that no feature should stand in for."""

    space: SearchSpace
    dropped: pl.DataFrame
    notices: list[Notice]


def default_folder(source: Path) -> Path:
    return Path("runs") / (source.name.partition(".")[0] or "run")


def run_in_folder(recipe: Recipe, out: Path, watcher: Watcher) -> Result:
    from autofs.report import write_report

    clock, read = (
        Clock(watcher.started or time.monotonic(), recipe.budget),
        cache(lambda: read_source(recipe.data)),
    )
    if isinstance(recipe.data.related, str):
        recipe.data = with_foreign_keys(recipe.data, read())
    folder = Folder(out, recipe)
    if out.exists():
        with folder.claimed():
            if result := folder.finished_result(watcher.warn):
                return result
    data = dataset_of(recipe, read())
    dropped = dropped_columns(recipe.data, read())
    read.cache_clear()
    sizes = choose_sizes(recipe, data)
    # Before the folder is made, so that a mistake in the recipe or the table leaves none behind.
    problem = make_problem(recipe, data, sizes)
    setup = _set_up(recipe, problem, dropped)
    with folder.claimed():
        if (resumed := folder.begin(sizes)) != sizes:
            problem = make_problem(recipe, data, resumed)
        files = _search(recipe, problem, setup, folder, clock, watcher)
        result = Result(files, out, recipe.own)
        write_report(out)
        if result.summary["ended"] != "interrupted" and not result.summary["unfinished"]:
            folder.mark_finished()
    return result


def run_in_memory(
    recipe: Recipe,
    rows: pl.DataFrame,
    watcher: Watcher,
    y: np.ndarray | None = None,
    cv: Sequence[Split] = (),
) -> Result:
    """``y`` is the target as the caller holds it, so that predicted labels compare equal to it."""
    clock = Clock(watcher.started or time.monotonic(), recipe.budget)
    recipe.data = with_foreign_keys(recipe.data, rows)
    data = dataset_of(recipe, rows, y, cv)
    problem = make_problem(recipe, data, choose_sizes(recipe, data))
    setup = _set_up(recipe, problem, dropped_columns(recipe.data, rows))
    return Result(_search(recipe, problem, setup, None, clock, watcher), None, recipe.own)


def _search(
    recipe: Recipe,
    problem: Problem,
    setup: _Setup,
    folder: Folder | None,
    clock: Clock,
    watcher: Watcher,
) -> dict[str, bytes]:
    warnings, space = Warnings(watcher.warn), setup.space
    warn = warnings.add
    settings, data = recipe.search, problem.data
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="autofs-")))
        problem = replace(problem, context=replace(problem.context, scratch=scratch))
        plugins = [option.spec.name for role in ROLES for option in options_of(recipe, role)]
        pool = open_pool(settings, problem, problem.folds, plugins)
        stack.enter_context(closing(pool))
        pool.start(problem)
        warn(
            [
                *setup.notices,
                *data.notices,
                *problem.holdout_warnings(),
                *_plugin_notices(recipe, space.skipped),
            ]
        )
        warn(leak_notices(data, recipe.data.time, recipe.data.group, problem.splits["holdout"][1]))
        if folder and folder.had_verdict:
            message = "This run had a verdict already, so its holdout is now used a second time."
            warn([Notice("resume", None, message)])
        if folder and problem.metric.is_reconstruction and folder.is_from_format_1:
            message = (
                "This run's first trials let a column estimate itself, which flatters them. Start a new run."
            )
            warn([Notice("resume", None, message)])
        # Imported while the workers start.
        from autofs.search.study import Study

        study = Study(space, folder.journal if folder else None, settings.seed, settings.sampler)
        dispatcher = Dispatcher(pool, problem.folds, folder.keep_traceback if folder else log_traceback)
        budget = Budget(clock, problem, space, len(pool.slots))
        loop = Loop(settings, space, study, budget, dispatcher, problem.folds, watcher.show)
        finals = FinalFits(loop, problem)
        try:
            loop.run(until=1)
            finals.fit_raw()
            ended = loop.run()
        except KeyboardInterrupt:
            loop.elect()
            if loop.winner is None:
                raise
            ended, finals.interrupted = "interrupted", True
            message = "Interrupted: saving the best pipeline so far. Run again to resume."
            warn([Notice("interrupted", None, message)])
        final = finals.finish()
        with uninterrupted():
            tried = [*loop.trials, *dict.fromkeys(loop.without_candidates.values())]
            heard = [notice for trial in tried for notice in trial.notices if notice.kind == "plugin"]
            skipped = {
                **space.skipped,
                **dict.fromkeys(loop.without_candidates, "it has no candidates in this table"),
            }
            warn(
                [
                    *failures(loop.trials, loop.banned),
                    *heard,
                    *final.refit.notices,
                    *unfinished_notices(final),
                    *final.gains.notices,
                    *proxy_notices(setup.dropped, final.scored),
                ]
            )
            untested = untested_plugins(loop, ended) | (skipped if _names_its_plugins(recipe) else {})
            for trial in tried:
                finals.usage.update(trial.usage)
            summary = summarise(problem, loop.trials, final, untested, warnings.heard, finals.usage)
            summary |= {
                "seconds": round(clock.elapsed, 1),
                "ended": ended,
                "skipped": skipped,
                "worker_seconds": dispatcher.seconds(),
            }
            return stored(result_files(recipe, problem, loop.trials, final, summary), folder, warnings)


def _set_up(recipe: Recipe, problem: Problem, dropped: pl.DataFrame) -> _Setup:
    formulas = own_formulas(recipe, problem)
    reads = {name: columns_of(parse_untyped(text)) for name, text in formulas.items()}
    notices = check_constraints(recipe, problem.data.features, reads)
    return _Setup(SearchSpace.of(recipe, problem, formulas), dropped, notices)


def _names_its_plugins(recipe: Recipe) -> bool:
    """A recipe with every plugin expects some not to apply. One that names a few expects them to run."""
    return not set(default_plugins(recipe)["representations"]) <= set(recipe.representations or ())


def _plugin_notices(recipe: Recipe, skipped: Mapping[str, str]) -> list[Notice]:
    registry = installed()
    messages = [
        f"The plugin {name} did not load, and takes no part. {why}" for name, why in registry.errors.items()
    ]
    if _names_its_plugins(recipe):
        messages += [f"The plugin {label} takes no part: {why}." for label, why in skipped.items()]
    return [Notice("plugin", None, message) for message in messages]
