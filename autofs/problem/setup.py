"""Setting up a run's problem: how many rows and folds the trials get, the splits, and the metric."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from autofs.errors import UserError
from autofs.plugin import Context
from autofs.problem.given_splits import crossing_notices
from autofs.problem.metric import check_scorable, choose_metric
from autofs.problem.panel_setup import describe_forecast
from autofs.problem.problem import Dataset, Part, Problem
from autofs.problem.related_views import RelatedTables
from autofs.recipe.options import evaluator_of, monotone_names
from autofs.recipe.schema import Recipe
from autofs.scoring.rolling import RollingSplitter
from autofs.scoring.splits import FEWEST_SERIES, Split, Splitter
from autofs.table.copies import find_copies
from autofs.table.series import find_series

MIN_ROWS = 20

# The folds should test about this many rows in all, repeats included.
_TESTED_ROWS = 7_000

_FEWEST_ROWS, _MOST_SEARCH_ROWS = 3000, 60_000

# The rows that each second of the budget pays for.
_ROWS_A_SECOND = 400

# The final fits train on at most this many times the rows of a trial. Only a forecast's refit has a limit.
_VERDICT_TIMES, _FORECAST_VERDICT_TIMES, _FORECAST_REFIT_TIMES = 4, 2, 8


@dataclass(frozen=True)
class Sizes:
    """The rows that trials use, and their number of folds.

    A run of format 1 was split without looking for copies and series, and is resumed in that way.
    """

    rows: int
    folds: int
    find_groups: bool = False


def choose_sizes(recipe: Recipe, data: Dataset) -> Sizes:
    """Use a sample of a large table, and repeat the folds of a small one, as far as the budget allows."""
    budget = recipe.budget or 120
    # Boosting grows a tree for each class.
    classes = len(data.target.classes) if data.target else 0
    width = (max(1.0, len(data.features) / 30) * max(1.0, classes / 4)) ** 0.5
    affordable = (
        _MOST_SEARCH_ROWS if recipe.budget is None else max(_FEWEST_ROWS, _ROWS_A_SECOND * budget / width)
    )
    rows = min(len(data.rows), recipe.search.rows or int(min(affordable, _MOST_SEARCH_ROWS)))
    # A fit takes time in proportion to the columns.
    tested = _TESTED_ROWS * min(1.0, budget / 120) / max(width, len(data.features) / 100)
    return Sizes(rows, recipe.search.folds or min(8, max(2, 2 * round(tested / (0.2 * rows) / 2))), True)


def plain_problem(
    recipe: Recipe, data: Dataset, splits: Mapping[Part, Split], scratch: Path | None = None
) -> Problem:
    """A problem with these splits."""
    metric = choose_metric(recipe, data)
    context = Context(
        task=data.task,
        metric=metric.name,
        objective=metric.objective,
        is_linear=evaluator_of(recipe).is_linear,
        target=recipe.data.target,
        classes=tuple(str(label).strip() for label in data.target.classes) if data.target else (),
        description=recipe.data.description,
        descriptions=recipe.data.descriptions,
        time=recipe.data.time,
        group=recipe.data.group,
        gap=0.0 if data.panel else data.splitter.gap,
        related=RelatedTables(data.database, sampled=False) if data.database else {},
        graph=RelatedTables(data.database, sampled=True) if data.database else {},
        scratch=scratch,
        zones=data.zones,
    )
    return Problem(data, splits, context, recipe.search.seed, metric, recipe.own)


def make_problem(recipe: Recipe, data: Dataset, sizes: Sizes) -> Problem:
    if len(data.rows) < MIN_ROWS:
        raise UserError(
            f"The table has {len(data.rows)} usable rows. An honest verdict needs at least {MIN_ROWS}."
        )
    if isinstance(data.splitter, RollingSplitter):
        problem = _forecast_problem(recipe, data, data.splitter, sizes)
    else:
        problem = _flat_problem(recipe, data, sizes)
    check_scorable(problem)
    return replace(problem, searched_rows=sizes.rows, withheld=monotone_names(recipe))


def _flat_problem(recipe: Recipe, data: Dataset, sizes: Sizes) -> Problem:
    given = _given_splits(data)
    data = replace(data, notices=(*data.notices, *crossing_notices(data, recipe.data, given)))
    data = _with_found_groups(data) if sizes.find_groups else data
    splitter = data.splitter
    if (
        not (halves := given[-1:] or splitter.holdout(data.rows))
        or min(len(train) for train, _ in halves) < 2
    ):
        columns = " and ".join(repr(name) for name in (recipe.data.time, recipe.data.group) if name)
        raise UserError(
            f"There are too few different values in {columns} to split the rows by. "
            f"Name a finer column{', or a smaller data.gap' if splitter.gap else ''}."
        )
    holdout = _joined(halves)
    sample = splitter.sample(holdout[0], sizes.rows)
    folds = splitter.given_within(sample) or _own_folds(recipe, splitter, sample, sizes.folds)
    _refuse_constant(data, holdout[0])
    unfit = np.setdiff1d(
        np.arange(data.first_validation or data.table.frame.height), data.rows, assume_unique=True
    )
    halves = [_sampled(splitter, half, _VERDICT_TIMES * sizes.rows) for half in halves]
    splits: dict[Part, Split] = {"holdout": _joined(halves), "all": (data.rows, unfit)}
    splits.update(enumerate(folds))
    return replace(plain_problem(recipe, data, splits), holdout_halves=halves if len(halves) > 1 else ())


def _given_splits(data: Dataset) -> list[Split]:
    """The user's splits. The last gives the verdict."""
    splits = data.splitter.given_within(data.rows)
    if data.first_validation is None:
        if splits and min(map(len, splits[-1])) < MIN_ROWS // 4:
            raise UserError(
                f"Your last split gives the verdict, and needs {MIN_ROWS // 4} usable rows on each side."
            )
        return splits
    if len(data.validation) < MIN_ROWS // 4:
        raise UserError(
            f"The validation table has {len(data.validation)} rows with a target, too few for a verdict."
        )
    return [*splits, (data.rows, data.validation)]


def _own_folds(recipe: Recipe, splitter: Splitter, rows: np.ndarray, count: int) -> list[Split]:
    # Unless the recipe gives their number, each fold tests a quarter of the rows.
    cuts, folds = recipe.search.folds or 4, []
    for repeat in range(1 if splitter.times is not None else math.ceil(count / cuts)):
        folds += splitter.nearest_folds(rows, cuts, salt=repeat)
    # Forward in time, the latest folds are the most like the future.
    return (folds[::-1] if splitter.times is not None else folds)[:count]


def _forecast_problem(recipe: Recipe, data: Dataset, splitter: RollingSplitter, sizes: Sizes) -> Problem:
    holdouts = splitter.holdout(data.rows)
    sample = splitter.sample(holdouts[0][0], sizes.rows) if holdouts else data.rows[:0]
    if not len(sample) or not (folds := splitter.rolling_folds(sample, sizes.folds)):
        raise UserError(
            "Too few times have a target to test a forecast. Give more history, or a shorter --horizon."
        )
    _refuse_constant(data, holdouts[0][0])
    train, test = _sampled(splitter, holdouts[0], _FORECAST_VERDICT_TIMES * max(sizes.rows, _FEWEST_ROWS))
    refit = splitter.thinned(data.rows, _FORECAST_REFIT_TIMES * max(sizes.rows, _FEWEST_ROWS))
    rest = np.setdiff1d(np.arange(data.table.frame.height), refit, assume_unique=True)
    splits: dict[Part, Split] = {
        "holdout": (train, splitter.thinned(test, _VERDICT_TIMES * sizes.rows)),
        "all": (refit, rest if len(refit) == len(data.rows) else rest[:0]),
    }
    splits.update(enumerate(folds))
    problem = plain_problem(recipe, data, splits)
    context = replace(problem.context, forecast=describe_forecast(data, holdouts[0][0]))
    return replace(problem, context=context, is_local=not recipe.search.cluster)


def _refuse_constant(data: Dataset, rows: np.ndarray) -> None:
    if data.target and data.y is not None and np.ptp(data.y[rows]) == 0:
        raise UserError(f"The target {data.target.name!r} is constant in the training rows. Give more rows.")


def _with_found_groups(data: Dataset) -> Dataset:
    """Have splits keep a row with its copies, and samples keep a panel's series whole."""
    splitter, frame = data.splitter, data.table.frame
    if splitter.times is not None:
        series = find_series(frame, splitter.times, FEWEST_SERIES)
        return replace(data, splitter=replace(splitter, series=series))
    if (
        splitter.groups is None
        and data.y is not None
        and not splitter.given
        and data.first_validation is None
    ):
        columns = [frame.get_column(name) for name in data.features]
        if found := find_copies(columns, data.y):
            return replace(
                data, splitter=replace(splitter, groups=found[0]), notices=(*data.notices, found[1])
            )
    return data


def _joined(splits: Sequence[Split]) -> Split:
    train, test = (np.unique(np.concatenate(side)) for side in zip(*splits, strict=True))
    return train, test


def _sampled(splitter: Splitter, split: Split, size: int) -> Split:
    """A split with fewer training rows. A series that loses all of its past is not tested either."""
    (train, test), sample = split, splitter.sample(split[0], size)
    if (series := splitter.series) is None:
        return sample, test
    kept = test[~np.isin(series[test], np.setdiff1d(series[train], series[sample]))]
    return sample, kept if len(kept) else test
