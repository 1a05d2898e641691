"""Everything that a worker needs to run any trial: the data, its splits, and the metric."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from autofs.errors import UserError
from autofs.plugin import Context, Spec
from autofs.recipe.options import METRICS, metric_of
from autofs.recipe.schema import Recipe
from autofs.search.dataset import Dataset
from autofs.table.splits import Split
from autofs.terms import FEATURE_KINDS, Kind, Notice, Role

MIN_ROWS = 20
# The folds should test about this many rows in all, repeats included.
_TESTED_ROWS = 9_000
_MOST_SEARCH_ROWS = 60_000
# The rows that each second of the budget pays for, on two folds and on four.
_ROWS_A_SECOND, _ROWS_A_SECOND_ON_FOUR_FOLDS = 400, 260

# Cross-fitted values are the more like those of new rows the more folds made them. That is worth about a point of
# gain, so in the final fits the representations that cost little get twice the folds.
_INNER_FOLDS, _CHEAP, _MOST_FINELY_FOLDED = 5, 3.5, 50_000

# A fold's number; the split for the verdict; or all rows, with those unfit for training as its test part.
Part = int | Literal["holdout", "all"]


@dataclass(frozen=True)
class Sizes:
    """The rows that trials use, and their number of folds."""

    rows: int
    folds: int


@dataclass(frozen=True, eq=False)
class Problem:
    data: Dataset
    splits: Mapping[Part, Split]
    context: Context
    seed: int

    @property
    def folds(self) -> int:
        return sum(isinstance(part, int) for part in self.splits)

    def inner_folds(self, final: Spec | None = None) -> int:
        """The folds that plugins cross-fit by, or that a representation does in a ``final`` fit."""
        fine = final is not None and final.cost <= _CHEAP and len(self.data.rows) <= _MOST_FINELY_FOLDED
        return _INNER_FOLDS * (1 + fine)

    def doubts(self) -> list[Notice]:
        """What makes this holdout a weak witness."""
        data, (_, rows), found = self.data, self.splits["holdout"], []
        if data.splitter.groups is not None and np.ptp(data.splitter.groups[rows]) == 0:
            found.append(
                "The holdout is a single group, so the verdict says nothing of how other groups differ."
            )
        if data.y is not None and np.ptp(data.y[rows]) == 0:
            found.append("The target is the same in every held-out row, so the verdict says little.")
        return [Notice("holdout", None, message) for message in found]

    def columns_for(self, spec: Spec) -> dict[str, Kind]:
        """The raw columns that a representation is given."""
        data = self.data
        # A dropped time or group column still places a row, for the plugins that look back in time.
        placing = {self.context.time, self.context.group} if spec.needs_time else set()
        if spec.needs_related:
            placing |= {self.context.time, *(key for table in data.related.values() for key in table.keys)}
        return {
            name: kind
            for name, kind in data.table.schema.kinds.items()
            if name in placing or (kind in spec.kinds and name not in data.dropped)
        }

    def obstacle(self, spec: Spec, role: Role) -> str | None:
        """Why a plugin cannot take part, if it cannot."""
        task = self.data.task
        if task == "clustering" and spec.needs_target:
            return "it needs a target"
        if task not in spec.tasks:
            return f"it does not serve the task {task}"
        if spec.needs_time and self.context.time is None:
            return "it needs a time column, from --time or data.time"
        if spec.needs_related and not self.data.related:
            return "it needs a table under data.related"
        if role == "representation" and not self.columns_for(spec):
            return f"the table has no column of the kinds that it takes ({', '.join(spec.kinds)})"
        if role == "selector" and not set(spec.kinds) & {*self.data.features.values()} & {*FEATURE_KINDS}:
            return f"the table has no column of the kinds that it takes ({', '.join(spec.kinds)})"
        return None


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
