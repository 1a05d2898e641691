"""Setting up a run's problem: how many rows and folds the trials get, the splits, and the metric."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from autofs.errors import UserError
from autofs.fitting.problem import Dataset, Part, Problem
from autofs.plugin import Context
from autofs.recipe.options import METRICS, metric_of
from autofs.recipe.schema import Recipe
from autofs.scoring.splits import Split

MIN_ROWS = 20

# The folds should test about this many rows in all, repeats included.
_TESTED_ROWS = 9_000

_MOST_SEARCH_ROWS = 60_000

# The rows that each second of the budget pays for, on two folds and on four.
_ROWS_A_SECOND, _ROWS_A_SECOND_ON_FOUR_FOLDS = 400, 260


@dataclass(frozen=True)
class Sizes:
    """The rows that trials use, and their number of folds."""

    rows: int
    folds: int


def choose_sizes(recipe: Recipe, data: Dataset) -> Sizes:
    """Use a sample of a large table, and repeat the folds of a small one, as far as the budget allows."""
    budget = recipe.budget or 120
    # Boosting grows a tree for each class.
    classes = len(data.target.classes) if data.target else 0
    width = (max(1.0, len(data.features) / 30) * max(1.0, classes / 4)) ** 0.5
    affordable = _MOST_SEARCH_ROWS if recipe.budget is None else max(3000, _ROWS_A_SECOND * budget / width)
    rows = min(len(data.rows), recipe.search.rows or int(min(affordable, _MOST_SEARCH_ROWS)))
    # A fit takes time in proportion to the columns.
    tested = _TESTED_ROWS * min(1.0, budget / 120) / max(width, len(data.features) / 100)
    fewest = 4 if rows * width**2 <= _ROWS_A_SECOND_ON_FOUR_FOLDS * budget else 2
    return Sizes(rows, recipe.search.folds or min(8, max(fewest, 2 * round(tested / (0.2 * rows) / 2))))


def make_context(recipe: Recipe, data: Dataset, scratch: Path | None) -> Context:
    labelled = data.target is not None
    allowed = METRICS[data.task] if labelled else ("neighbour_error",)
    metric = metric_of(recipe) or allowed[0]
    if metric not in allowed:
        task = f"the task {data.task}" if labelled else "a run with no target"
        raise UserError(f"The metric {metric} does not suit {task}. Use {' or '.join(allowed)}.")
    return Context(
        task=data.task,
        metric=metric,
        target=recipe.data.target,
        classes=tuple(str(label).strip() for label in data.target.classes) if data.target else (),
        description=recipe.data.description,
        descriptions=recipe.data.descriptions,
        time=recipe.data.time,
        group=recipe.data.group,
        gap=data.splitter.gap,
        related=data.related,
        scratch=scratch,
    )


def make_problem(recipe: Recipe, data: Dataset, sizes: Sizes) -> Problem:
    if len(data.rows) < MIN_ROWS:
        raise UserError(
            f"The table has {len(data.rows)} usable rows. An honest verdict needs at least {MIN_ROWS}."
        )
    splitter, holdout = data.splitter, data.splitter.holdout(data.rows)
    folds: list[Split] = []
    if holdout is not None:
        sample = splitter.sample(holdout[0], sizes.rows)
        # Unless the recipe gives their number, each fold tests a quarter of the rows.
        cuts = recipe.search.folds or 4
        for repeat in range(1 if splitter.times is not None else math.ceil(sizes.folds / cuts)):
            folds += splitter.folds(sample, cuts, salt=repeat)
        # Forward in time, the latest folds are the most like the future.
        folds = (folds[::-1] if splitter.times is not None else folds)[: sizes.folds]
    if holdout is None or len(folds) < 2:
        columns = " and ".join(repr(name) for name in (recipe.data.time, recipe.data.group) if name)
        raise UserError(
            f"There are too few different values in {columns} to split the rows by. "
            f"Name a finer column{', or a smaller data.gap' if splitter.gap else ''}."
        )
    if data.y is not None and np.ptp(data.y[holdout[0]]) == 0:
        raise UserError(
            f"The target {recipe.data.target!r} is constant in the training rows. Give more rows."
        )
    if data.y is not None and np.ptp(data.y[holdout[1]]) == 0 and metric_of(recipe) == "auroc":
        raise UserError(
            "The held-out rows are all of one class, so they have no AUROC. Use --metric log_loss."
        )
    unfit = np.setdiff1d(np.arange(data.table.frame.height), data.rows, assume_unique=True)
    splits: dict[Part, Split] = {
        "holdout": (splitter.sample(holdout[0], 4 * sizes.rows), holdout[1]),
        "all": (data.rows, unfit),
    }
    splits.update(enumerate(folds))
    return Problem(data, splits, make_context(recipe, data, None), recipe.search.seed)
