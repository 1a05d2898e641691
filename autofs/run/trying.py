"""What some formulas would each add to a run's features, on the rows that its search used."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from autofs.errors import UserError
from autofs.features.feature_list import FeatureList
from autofs.fitting.jobs import Job
from autofs.language.mending import checked
from autofs.language.printing import formula
from autofs.language.tree import Expression
from autofs.problem.problem import FEWEST_INNER_FOLDS
from autofs.run.driver import Setup, started
from autofs.run.folder import digest_of
from autofs.run.refit import Changes, Refit, finished, job_of, read_finished, read_refit
from autofs.run.subsets import SubsetScores
from autofs.run.telling_features import refuse_telling_features
from autofs.run.watcher import Watcher
from autofs.scoring.intervals import CONFIDENCE
from autofs.search.budget import Clock
from autofs.storage.run_folder import read_identity
from autofs.table.cells import shortened

MOST_FORMULAS = 500
# The folds are cut from so many rows. As many of them are used as test about this many in all.
_MOST_ROWS, _CUTS, _TESTED_ROWS = 10_000, 4, 2000
_NAME = "tried formula {}"


def try_formulas(
    folder: Path, texts: Sequence[str], changes: Changes, watcher: Watcher
) -> list[dict[str, Any]]:
    """For each, in order: the ``formula`` as it was given, its ``gain`` and the ``interval`` of that."""
    if len(texts) > MOST_FORMULAS:
        raise UserError(f"Try at most {MOST_FORMULAS} formulas at a time, not {len(texts):,}.")
    file, setup = _read(folder, changes)
    problem, names = setup.problem, [_NAME.format(number) for number in range(len(texts))]
    job = replace(_job_with(file, setup, dict(zip(names, texts, strict=True))), only_columns=True)
    count = min(problem.folds, 2 if len(problem.splits[0][1]) >= _TESTED_ROWS / 2 else _CUTS)
    jobs = [replace(job, part=fold, inner_folds=FEWEST_INNER_FOLDS) for fold in range(count)]
    clock, own = Clock(watcher.started or time.monotonic(), None), tuple(file.features)
    # The run has given its warnings.
    with started(
        replace(setup, course=Refit(job, ())), None, clock, replace(watcher, warn=lambda _: None)
    ) as run:
        folds = [*map(finished, run.run_all(jobs, "computing"))]
        refuse_telling_features(problem, folds[0], setup.recipe.data.allow)
        samples, subsets = [fold.samples[0] for fold in folds], [(*own, name) for name in names]
        scores = SubsetScores(
            samples, job.plan.evaluator, own, subsets, lambda jobs: run.run_all(jobs, "trying")
        )
    for failure in scores.failures:
        finished(failure)
    found = (scores.added(subset, own, own, CONFIDENCE) for subset in subsets)
    return [{"formula": text, **one.as_json()} for text, one in zip(texts, found, strict=True) if one]


def _read(folder: Path, changes: Changes) -> tuple[FeatureList, Setup]:
    """The run's own rows and splits, or its holdout would be among those that are tried on."""
    summary, data, table = read_finished(folder)
    if (identity := read_identity(folder)) is None:
        raise UserError(f"{folder} lacks some of a run's files. Name the folder that the run wrote.")
    if summary["task"] == "clustering":
        raise UserError("A formula's gain needs a target to predict, and this run has none.")
    same: list[tuple[tuple[str, ...], Any]] = [
        (("data", name), str(value)) for name in ("validation", "as_of") if (value := getattr(data, name))
    ]
    same += [
        (("search", "rows"), min(_MOST_ROWS, max(100, identity["sizes"]["rows"]))),
        (("search", "folds"), _CUTS),
    ]
    file, setup = read_refit(folder, table, (), [*same, *changes])
    is_other_file = data.path and digest_of(Path(data.path)) != identity["recipe"]["data"]["path"]
    if is_other_file or len(setup.problem.data.rows) != summary["rows"]:
        raise UserError(
            "The run's table has changed, so its held-out rows are no longer known. "
            "Run autofs refit on the table as it is now, and try formulas on that folder."
        )
    return file, setup


def _job_with(file: FeatureList, setup: Setup, texts: dict[str, str]) -> Job:
    """One message names every formula that cannot be tried."""
    problem = setup.problem

    def with_formulas(entries: dict[str, str]) -> Job:
        longer = file.model_copy(update={"features": {**file.features, **entries}})
        return job_of(longer, longer.graph(), setup.recipe, problem)

    def check(node: Expression) -> None:
        try:
            with_formulas({_NAME: formula(node)})
        except UserError as error:
            raise UserError(str(error).removeprefix(f"{_NAME}: ")) from None

    try:
        return with_formulas(texts)
    except UserError:
        columns, refusals = [*problem.data.table.schema.kinds, *file.entries], []
        for text in dict.fromkeys(texts.values()):
            try:
                checked(text, columns, problem.data.sources.kinds, check)
            except UserError as error:
                refusals.append(f"{shortened(text, 200)}: {error}")
        if refusals:
            raise UserError("\n".join(refusals)) from None
        raise
