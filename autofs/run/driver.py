"""One run, from a problem to its results. A search and a refit are two courses that it can follow."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from autofs.execution.dispatch import Dispatcher
from autofs.execution.interrupts import uninterrupted
from autofs.execution.pool_size import open_pool
from autofs.fitting.jobs import Failure, Job, JobResult
from autofs.problem.dataset import Dataset
from autofs.problem.problem import Problem
from autofs.problem.questions.rows import by_cutoff
from autofs.problem.settings import Sizes
from autofs.problem.setup import make_problem
from autofs.recipe.schema import Recipe
from autofs.run.final_fits import FinalResult
from autofs.run.folder import Folder
from autofs.run.proxies import proxy_notices
from autofs.run.result import Result
from autofs.run.result_files import result_files, stored
from autofs.run.summary import summarise
from autofs.run.telling_features import refuse_telling_features
from autofs.run.watcher import Show, Warnings, Watcher, log_traceback
from autofs.search.budget import Clock
from autofs.search.loop import Progress
from autofs.search.trials import Trial
from autofs.temporary import TemporaryFolder
from autofs.terms import Notice


@dataclass(frozen=True, eq=False)
class Run:
    """What a course works with. Its workers have started."""

    recipe: Recipe
    problem: Problem
    dispatcher: Dispatcher
    folder: Folder | None
    clock: Clock
    warnings: Warnings
    show: Show

    def tick(self, doing: str) -> None:
        self.dispatcher.step()
        self.show(Progress(self.clock.elapsed, None, 0, None, None, doing))

    def run_all(self, jobs: Sequence[Job], doing: str) -> Sequence[JobResult | Failure | None]:
        """With no budget."""
        return self.dispatcher.run_all(
            jobs, self.recipe.search.timeout, lambda: self.tick(doing), lambda: math.inf
        )


@dataclass(frozen=True, eq=False)
class Findings:
    """``untested`` and ``skipped`` give each plugin's reason, and ``ended`` why the course did."""

    final: FinalResult
    ended: str
    notices: Sequence[Notice]
    usage: Mapping[str, float]
    trials: Sequence[Trial] = ()
    untested: Mapping[str, str] = field(default_factory=dict)
    skipped: Mapping[str, str] = field(default_factory=dict)


class Course(Protocol):
    """How a run comes to its pipeline."""

    @property
    def plugins(self) -> list[str]:
        """Those that the workers will need."""

    def most_jobs(self, problem: Problem) -> int:
        """How many it runs at once."""

    def opening_notices(self, problem: Problem) -> Sequence[Notice]: ...

    def follow(self, run: Run) -> Findings: ...


@dataclass(frozen=True, eq=False)
class Setup:
    """A run that has passed every check. ``data`` is not split yet."""

    recipe: Recipe
    data: Dataset
    problem: Problem
    sizes: Sizes
    course: Course


def default_folder(source: Path) -> Path:
    return Path("runs") / (source.name.partition(".")[0] or "run")


def drive(setup: Setup, folder: Folder | None, clock: Clock, watcher: Watcher) -> Result:
    """Without a folder, the result stays in memory."""
    if folder is None:
        return Result(_results(setup, None, clock, watcher), None, setup.recipe.own)
    from autofs.report import write_report

    with folder.claimed():
        if result := folder.finished_result(watcher.warn):
            return result
        if (resumed := folder.begin(setup.sizes)) != setup.sizes:
            setup = replace(setup, problem=make_problem(setup.recipe, setup.data, resumed))
        result = Result(_results(setup, folder, clock, watcher), folder.path, setup.recipe.own)
        write_report(folder.path)
        if result.summary["ended"] != "interrupted" and not result.summary["unfinished"]:
            folder.mark_finished()
    return result


@contextmanager
def started(setup: Setup, folder: Folder | None, clock: Clock, watcher: Watcher) -> Iterator[Run]:
    """With its workers, and its opening warnings said."""
    recipe, course, warnings = setup.recipe, setup.course, Warnings(watcher.warn)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryFolder()))
        problem = replace(setup.problem, context=replace(setup.problem.context, scratch=scratch))
        pool = open_pool(recipe.search, problem, course.most_jobs(problem), course.plugins)
        stack.enter_context(closing(pool)).start(problem)
        warnings.add([*problem.data.notices, *course.opening_notices(problem)])
        dispatcher = Dispatcher(pool, problem.folds, folder.keep_traceback if folder else log_traceback)
        yield Run(recipe, problem, dispatcher, folder, clock, warnings, watcher.show)


def _question(recipe: Recipe, data: Dataset) -> dict[str, Any] | None:
    if recipe.data.entity is None:
        return None
    fields = {name: getattr(recipe.data, name) for name in ("entity", "where", "every", "gap")}
    return fields | {"cutoffs": by_cutoff(data)}


def _results(setup: Setup, folder: Folder | None, clock: Clock, watcher: Watcher) -> dict[str, bytes]:
    with started(setup, folder, clock, watcher) as run:
        recipe, problem, data, warnings = run.recipe, run.problem, run.problem.data, run.warnings
        found = setup.course.follow(run)
        with uninterrupted():
            final = found.final
            refuse_telling_features(problem, final.scored, recipe.data.allow)
            warnings.add([*found.notices, *final.gains.notices, *proxy_notices(data.set_aside, final.scored)])
            summary = summarise(problem, found.trials, final, found.untested, warnings.heard, found.usage) | {
                "seconds": round(clock.elapsed, 1),
                "ended": found.ended,
                "skipped": found.skipped,
                "question": _question(recipe, data),
                "worker_seconds": run.dispatcher.seconds(),
            }
            return stored(result_files(recipe, problem, found.trials, final, summary), folder, warnings)
