"""A search, from a recipe to its results."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from autofs.features.graph import FeatureGraph
from autofs.problem.dataset import Dataset
from autofs.problem.foreign_keys import with_foreign_keys
from autofs.problem.formula_guards import own_formulas
from autofs.problem.monotone import check_constraints
from autofs.problem.problem import Problem
from autofs.problem.reading import dataset_of
from autofs.problem.setup import choose_sizes, make_problem
from autofs.problem.source import read_rows
from autofs.recipe.options import names_its_representations, options_of
from autofs.recipe.schema import Recipe
from autofs.registry import installed
from autofs.run.driver import Findings, Run, Setup, drive
from autofs.run.final_fits import FinalFits
from autofs.run.folder import Folder
from autofs.run.result import Result
from autofs.run.summary import failures, unfinished_notices
from autofs.run.untested_plugins import untested_plugins
from autofs.run.watcher import Watcher
from autofs.scoring.splits import Split
from autofs.search.budget import Budget, Clock
from autofs.search.loop import Loop
from autofs.search.space import SearchSpace
from autofs.table.io.connections import one_snapshot
from autofs.terms import ROLES, Notice


def run_in_folder(recipe: Recipe, out: Path, watcher: Watcher) -> Result:
    clock = Clock(watcher.started or time.monotonic(), recipe.budget)
    read = cache(lambda: read_rows(recipe.data))
    with one_snapshot(recipe.data.database):
        if recipe.data.related:
            recipe.data = read()[0]
        folder = Folder(out, recipe)
        if out.exists():
            with folder.claimed():
                if result := folder.finished_result(watcher.warn):
                    return result
        data = dataset_of(recipe, read()[1])
    read.cache_clear()
    # The folder is made after the checks, so that a mistake in the recipe or the table leaves none behind.
    return drive(_set_up(recipe, data), folder, clock, watcher)


def run_in_memory(
    recipe: Recipe,
    rows: pl.DataFrame,
    watcher: Watcher,
    y: np.ndarray | None = None,
    cv: Sequence[Split] = (),
) -> Result:
    """``y`` is the target as the caller holds it, so that predicted labels compare equal to it."""
    clock = Clock(watcher.started or time.monotonic(), recipe.budget)
    with one_snapshot(recipe.data.database):
        recipe.data = with_foreign_keys(recipe.data, rows)
        data = dataset_of(recipe, rows, y, cv)
    return drive(_set_up(recipe, data), None, clock, watcher)


def _set_up(recipe: Recipe, data: Dataset) -> Setup:
    problem = make_problem(recipe, data, sizes := choose_sizes(recipe, data))
    formulas = own_formulas(recipe, problem)
    notices = check_constraints(
        recipe, problem.data.features, FeatureGraph.read(formulas, [*formulas], str).reads
    )
    return Setup(
        recipe,
        data,
        problem,
        sizes,
        Search(recipe, SearchSpace.of(recipe, problem, formulas), notices),
    )


@dataclass(frozen=True, eq=False)
class Search:
    """The course of trials, and then the winner's final fits."""

    recipe: Recipe
    space: SearchSpace
    notices: Sequence[Notice]

    @property
    def plugins(self) -> list[str]:
        return [option.spec.name for role in ROLES for option in options_of(self.recipe, role)]

    def most_jobs(self, problem: Problem) -> int:
        return problem.folds

    def opening_notices(self, problem: Problem) -> list[Notice]:
        messages = [
            f"The plugin {name} did not load, and takes no part. {why}"
            for name, why in installed().errors.items()
        ]
        if self._names_its_plugins:
            messages += [
                f"The plugin {label} takes no part: {why}." for label, why in self.space.skipped.items()
            ]
        return [
            *self.notices,
            *problem.holdout_warnings(),
            *(Notice("plugin", None, one) for one in messages),
        ]

    def follow(self, run: Run) -> Findings:
        # Imported while the workers start.
        from autofs.search.study import Study

        problem, space, settings, folder = run.problem, self.space, self.recipe.search, run.folder
        run.warnings.add(folder.resume_notices(problem.metric.is_reconstruction) if folder else ())
        study = Study(space, folder.journal if folder else None, settings.seed, settings.sampler)
        budget = Budget(run.clock, problem, space, len(run.dispatcher.pool.slots))
        loop = Loop(settings, space, study, budget, run.dispatcher, problem.folds, run.show)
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
            run.warnings.add([Notice("interrupted", None, message)])
        final, tried = finals.finish(), [*loop.trials, *dict.fromkeys(loop.without_candidates.values())]
        for trial in tried:
            finals.usage.update(trial.usage)
        heard = [notice for trial in tried for notice in trial.notices if notice.kind == "plugin"]
        notices = [
            *failures(loop.trials, loop.banned),
            *heard,
            *final.refit.notices,
            *unfinished_notices(final),
        ]
        skipped = {
            **space.skipped,
            **dict.fromkeys(loop.without_candidates, "it has no candidates in this table"),
        }
        untested = untested_plugins(loop, ended) | (skipped if self._names_its_plugins else {})
        return Findings(final, ended, notices, finals.usage, loop.trials, untested, skipped)

    @property
    def _names_its_plugins(self) -> bool:
        """A recipe with every plugin expects some not to apply. One that names a few expects them to run."""
        return names_its_representations(self.recipe)
