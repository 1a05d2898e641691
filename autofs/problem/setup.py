"""Setting up a run's problem: how many rows and folds the trials get, the splits, and the metric."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from autofs.errors import UserError
from autofs.plugin import Context
from autofs.problem.dataset import Dataset
from autofs.problem.formula_guards import baseline_of
from autofs.problem.from_evidence import settled
from autofs.problem.given_splits import MIN_ROWS
from autofs.problem.leaks import leak_notices, refusing_giveaways
from autofs.problem.metric import check_scorable, choose_metric
from autofs.problem.problem import Problem
from autofs.problem.related_views import RelatedTables
from autofs.problem.rules import simple_rules
from autofs.problem.settings import Sizes
from autofs.recipe.options import evaluator_of, metric_of, monotone_names
from autofs.recipe.schema import Recipe
from autofs.scoring.splits import Split
from autofs.terms import Part

# The folds should test about this many rows in all, repeats included.
_TESTED_ROWS = 7_000

_FEWEST_ROWS, _MOST_SEARCH_ROWS = 3000, 60_000

# The rows that each second of the budget pays for.
_ROWS_A_SECOND = 600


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
    tested = _TESTED_ROWS * min(1.0, budget / 60) / max(width, len(data.features) / 100)
    return Sizes(rows, recipe.search.folds or min(8, max(2, 2 * round(tested / (0.2 * rows) / 2))), True)


def plain_problem(
    recipe: Recipe,
    data: Dataset,
    splits: Mapping[Part, Split],
    scratch: Path | None = None,
    default_metric: str | None = None,
) -> Problem:
    """A problem with these splits."""
    metric = choose_metric(recipe, data, default_metric)
    recipe.own.add_to_language()
    database = data.sources.database
    graph = database and RelatedTables(database, sampled=True)
    context = Context(
        task=data.task,
        metric=metric.name,
        objective=metric.objective,
        is_linear=evaluator_of(recipe).is_linear,
        target=recipe.data.target,
        classes=data.target.labels if data.target else (),
        description=recipe.data.description,
        descriptions=recipe.data.descriptions,
        time=data.time,
        group=data.group,
        gap=data.setting.label_gap(data.splitter),
        related=RelatedTables(database, sampled=False) if database else {},
        graph=graph or {},
        exportable=recipe.search.exportable,
        scratch=scratch,
        zones=data.zones,
        tables=data.sources.kinds,
        past=data.sources.past_name,
    )
    context = replace(context, paths=graph.below) if graph else context
    if recipe.data.quantiles and data.task != "regression":
        raise UserError("data.quantiles needs a number to predict. Leave it out, or pass --task regression.")
    scales = data.setting.error_scales(data, metric, splits["holdout"][1]) if metric.by_series else None
    problem = Problem(data, splits, context, recipe.search.seed, metric, recipe.own)
    return replace(problem, error_scales=scales, quantiles=recipe.data.quantiles)


def make_problem(recipe: Recipe, data: Dataset, sizes: Sizes, named: Collection[str] = ()) -> Problem:
    """``named`` are the columns that a list of features reads."""
    if len(data.rows) < MIN_ROWS:
        raise UserError(
            f"The table has {len(data.rows)} usable rows. An honest verdict needs at least {MIN_ROWS}."
        )
    data = settled(data, recipe.data, named) if sizes.from_evidence else data
    splits = data.setting.splits(recipe, data, sizes)
    leaks = refusing_giveaways(leak_notices(splits.data, recipe.data, splits.parts["holdout"][1]))
    data = replace(splits.data, notices=(*splits.data.notices, *leaks))
    default, is_open = None, sizes.from_evidence and not metric_of(recipe)
    if is_open and (suited := data.setting.suited_metric(data, splits.parts["holdout"][0])):
        default, data = suited[0], replace(data, notices=(*data.notices, suited[1]))
    problem = replace(
        plain_problem(recipe, data, splits.parts, default_metric=default),
        known_rows=splits.known,
        holdout_halves=splits.halves,
        is_local=not recipe.search.cluster,
        searched_rows=sizes.rows,
        withheld=monotone_names(recipe),
    )
    check_scorable(problem)
    context = replace(problem.context, rules=simple_rules(data, recipe.data))
    return replace(problem, context=context, baseline=baseline_of(recipe, problem))
