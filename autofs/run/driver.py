"""One run, from a recipe to its results. Every way into autofs ends here."""

from __future__ import annotations

import json
import logging
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from autofs.execution.dispatch import Dispatcher
from autofs.execution.interrupts import uninterrupted
from autofs.execution.pool_size import open_pool
from autofs.fitting.jobs import Failure, Job
from autofs.fitting.problem import Problem
from autofs.pipeline.parts import Warn, log_notice
from autofs.recipe.options import default_plugins, options_of
from autofs.recipe.schema import Recipe
from autofs.registry import installed
from autofs.run.dataset import leak_notices, make_dataset, read_source
from autofs.run.final_fits import FinalFits
from autofs.run.folder import RESULTS, Folder
from autofs.run.foreign_keys import with_foreign_keys
from autofs.run.problem_setup import choose_sizes, make_problem
from autofs.run.result import Result
from autofs.run.summary import as_text_cells, failures, leaderboard, summarise, unfinished_notices
from autofs.run.untested_plugins import untested_plugins
from autofs.run_folder import FEATURES, LEADERBOARD, PIPELINE, SUMMARY
from autofs.search.budget import Budget, Clock
from autofs.search.loop import Loop, Progress
from autofs.search.space import SearchSpace
from autofs.terms import ROLES, Notice

Show = Callable[[Progress], None]
# A larger table of features stays on disk until it is asked for.
_HELD_BYTES = 2**28


@dataclass(frozen=True)
class Watcher:
    """Who hears of a run as it goes, and when its budget began."""

    warn: Warn = log_notice
    show: Show = lambda _: None
    started: float | None = None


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
            if folder.is_finished:
                watcher.warn(
                    Notice("resume", None, f"{out} already holds this run, finished. Nothing was redone.")
                )
                held = (
                    name for name in RESULTS if name != FEATURES or (out / name).stat().st_size < _HELD_BYTES
                )
                return Result({name: (out / name).read_bytes() for name in held}, out)
    data = make_dataset(recipe.data, read(), recipe.search.seed, in_memory=bool(recipe.search.cluster))
    read.cache_clear()
    sizes = choose_sizes(recipe, data)
    # Before the folder is made, so that a mistake in the recipe or the table leaves none behind.
    problem = make_problem(recipe, data, sizes)
    space = SearchSpace.of(recipe, problem)
    with folder.claimed():
        if (resumed := folder.begin(sizes)) != sizes:
            problem = make_problem(recipe, data, resumed)
        files = _search(recipe, problem, space, folder, clock, watcher)
        result = Result(files, out)
        write_report(out)
        if result.summary["ended"] != "interrupted" and not result.summary["unfinished"]:
            folder.mark_finished()
    return result


def run_in_memory(
    recipe: Recipe, rows: pl.DataFrame, watcher: Watcher, y: np.ndarray | None = None
) -> Result:
    """``y`` is the target as the caller holds it, so that predicted labels compare equal to it."""
    clock = Clock(watcher.started or time.monotonic(), recipe.budget)
    data = make_dataset(recipe.data, rows, recipe.search.seed, in_memory=bool(recipe.search.cluster))
    if data.target and y is not None:
        data = replace(data, target=data.target.labelled_as(rows.get_column(data.target.name), y))
    problem = make_problem(recipe, data, choose_sizes(recipe, data))
    return Result(_search(recipe, problem, SearchSpace.of(recipe, problem), None, clock, watcher), None)


def _search(
    recipe: Recipe,
    problem: Problem,
    space: SearchSpace,
    folder: Folder | None,
    clock: Clock,
    watcher: Watcher,
) -> dict[str, bytes]:
    notices: list[Notice] = []

    def warn(found: list[Notice]) -> None:
        for notice in found:
            if notice not in notices:
                notices.append(notice)
                watcher.warn(notice)

    settings, data = recipe.search, problem.data
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="autofs-")))
        problem = replace(problem, context=replace(problem.context, scratch=scratch))
        plugins = [option.spec.name for role in ROLES for option in options_of(recipe, role)]
        pool = open_pool(settings, data.table.frame.estimated_size(), problem.folds, plugins)
        stack.enter_context(closing(pool))
        pool.start(problem)
        warn([*data.notices, *problem.holdout_warnings(), *_plugin_notices(recipe, space.skipped)])
        warn(leak_notices(data, recipe.data.time, recipe.data.group, problem.splits["holdout"][1]))
        if folder and folder.had_verdict:
            message = "This run had a verdict already, so its holdout is now used a second time."
            warn([Notice("resume", None, message)])
        # Imported while the workers start.
        from autofs.search.study import Study

        study = Study(space, folder.journal if folder else None, settings.seed, settings.sampler)
        dispatcher = Dispatcher(pool, problem.folds, folder.keep_traceback if folder else _log_traceback)
        budget = Budget(clock, problem, space, len(pool.slots))
        loop = Loop(settings, space, study, budget, dispatcher, problem.folds, watcher.show)
        finals = FinalFits(loop, problem.context)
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
                ]
            )
            untested = untested_plugins(loop, ended) | (skipped if _names_its_plugins(recipe) else {})
            for trial in tried:
                finals.usage.update(trial.usage)
            summary = summarise(problem, loop.trials, final, untested, notices, finals.usage)
            summary |= {
                "seconds": round(clock.elapsed, 1),
                "ended": ended,
                "skipped": skipped,
                "worker_seconds": {"all": round(dispatcher.elapsed, 2), "plugins": round(dispatcher.busy, 2)},
            }
            board = as_text_cells(leaderboard(loop.trials, final, problem.context.metric))
            files: dict[str, bytes | Path] = {
                PIPELINE: final.refit.pipeline,
                FEATURES: final.refit.table,
                LEADERBOARD: board.write_csv().encode(),
                SUMMARY: json.dumps(summary, indent=1, ensure_ascii=False).encode(),
            }
            if folder:
                folder.write(files)
        return {
            name: content if isinstance(content, bytes) else content.read_bytes()
            for name, content in files.items()
            if isinstance(content, bytes) or not folder
        }


def _log_traceback(job: Job, failure: Failure) -> None:
    logging.getLogger("autofs").info("%s failed.\n%s", job.plan.title, failure.traceback)


def _names_its_plugins(recipe: Recipe) -> bool:
    """A recipe with every plugin expects some not to apply. One that names a few expects them to run."""
    return not set(default_plugins(recipe.data.horizon)["representations"]) <= set(
        recipe.representations or ()
    )


def _plugin_notices(recipe: Recipe, skipped: Mapping[str, str]) -> list[Notice]:
    registry = installed()
    messages = [
        f"The plugin {name} did not load, and takes no part. {why}" for name, why in registry.errors.items()
    ]
    if _names_its_plugins(recipe):
        messages += [f"The plugin {label} takes no part: {why}." for label, why in skipped.items()]
    return [Notice("plugin", None, message) for message in messages]
