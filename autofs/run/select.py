"""One selector on all rows of a table, with no search."""

from __future__ import annotations

import warnings
from pathlib import Path

from autofs.errors import UserError
from autofs.execution.pool_size import threads_for
from autofs.fitting.fold_context import FoldContext, JobLog, StepError
from autofs.fitting.plans import Step
from autofs.fitting.selecting import select
from autofs.fitting.stages import assemble
from autofs.pipeline.fitted_pipeline import Warn
from autofs.problem.reading import make_dataset, read_source
from autofs.problem.setup import plain_problem
from autofs.recipe.options import options_of
from autofs.recipe.schema import Recipe
from autofs.temporary import TemporaryFolder
from autofs.terms import Notice


def select_alone(recipe: Recipe, warn: Warn) -> list[str]:
    """The columns that the recipe's one selector keeps, best first."""
    (option,) = options_of(recipe, "selector")
    data = make_dataset(recipe.data, read_source(recipe.data), recipe.search.seed)
    # With no search to choose among a parameter's values, the class's own default stands.
    given = (recipe.selectors or {})[option.label]
    params = {name: value for name, value in option.first.items() if name in option.fixed or name in given}
    log = JobLog()
    if params["k"] > len(data.features):
        message = (
            f"--k is {params['k']}, but the table has {len(data.features)} usable columns, so all are ranked."
        )
        log.notices.append(Notice("selector", None, message))
    with TemporaryFolder() as scratch, warnings.catch_warnings(action="ignore"):
        splits = (data.rows, data.rows[:0])
        problem = plain_problem(recipe, data, {"all": splits, "holdout": splits}, Path(scratch))
        if reason := problem.obstacle(option.spec, "selector"):
            advice = " Name one with --target." if data.target is None else ""
            raise UserError(f"The selector {option.label} cannot run here: {reason}.{advice}")
        fold = FoldContext(problem, "all", threads_for(data.table.frame.estimated_size()))
        try:
            selection = select(fold, Step(option.label, option.spec.name, params), assemble(fold, []), log)
        except StepError as error:
            raise UserError(f"The selector {option.label} failed. {error}") from error
    for notice in (*data.notices, *log.notices):
        warn(notice)
    return selection.kept[: params["k"]]
