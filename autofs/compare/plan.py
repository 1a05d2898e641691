"""The settings, sizes and splits that a recipe asks to compare."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from itertools import islice, product

from autofs.compare.generators import names_generators
from autofs.errors import UserError
from autofs.fitting.plans import Step
from autofs.plugin import Choice
from autofs.problem.problem import Dataset
from autofs.problem.setup import MIN_ROWS
from autofs.recipe.options import options_of
from autofs.recipe.schema import Recipe
from autofs.scoring.splits import Split

_MOST_SETTINGS = 100
_SHARES = tuple(tenths / 10 for tenths in range(1, 11))


def record_environment(recipe: Recipe) -> None:
    """Put what the environment overrules into the recipe, so that results are credited to what gave them."""
    for option in options_of(recipe, "selector") if recipe.selectors else ():
        found = {name: os.environ.get(variable) for name, variable in option.spec.environment.items()}
        (recipe.selectors or {})[option.label].update({name: value for name, value in found.items() if value})


def settings_of(recipe: Recipe) -> list[Step]:
    """One step for each selector, or for each combination of the choices that the recipe lists for it."""
    steps = list(islice(_each_setting(recipe), _MOST_SETTINGS + 1))
    if not steps and not names_generators(recipe):
        raise UserError(
            "The recipe has no selectors to compare. List some under 'selectors:', or 'representations:'."
        )
    if len(steps) > _MOST_SETTINGS:
        raise UserError(
            f"The recipe makes more than {_MOST_SETTINGS} settings to compare. List fewer choices."
        )
    return list({step.label: step for step in steps}.values())


def _each_setting(recipe: Recipe) -> Iterator[Step]:
    given = recipe.selectors or {}
    for option in options_of(recipe, "selector"):
        listed = {
            name: space.values
            for name, space in option.space.items()
            if isinstance(space, Choice)
            and name in given[option.label]
            and name != "k"
            and len(space.values) > 1
        }
        for values in product(*listed.values()):
            choice = dict(zip(listed, values, strict=True))
            label = " ".join([option.label, *(f"{name}={value}" for name, value in choice.items())])
            params = {name: value for name, value in (option.first | choice).items() if name != "k"}
            # It asks for every column, and each size is then a cap on that.
            yield Step(label, option.spec.name, params, share=1.0)


def sizes_of(recipe: Recipe, width: int) -> tuple[int, ...]:
    wanted = recipe.compare.sizes or _SHARES
    for size in wanted:
        if isinstance(size, float) and size > 1:
            raise UserError(
                f"compare.sizes holds {size}, but a share is at most 1.0. Write a count with no point."
            )
    counts = (size if isinstance(size, int) else math.floor(size * width + 0.5) for size in wanted)
    return tuple(sorted({min(max(count, 1), width) for count in counts}))


def splits_of(recipe: Recipe, data: Dataset) -> list[Split]:
    """Each split tests a fifth of the rows, or with times the next stretch of them."""
    if len(data.rows) < MIN_ROWS:
        raise UserError(
            f"The table has {len(data.rows)} usable rows. A comparison needs at least {MIN_ROWS}."
        )
    splitter, count = data.splitter, recipe.compare.splits
    rows = splitter.sample(data.rows, recipe.search.rows or len(data.rows))
    if splitter.given:
        splits = splitter.given_within(rows)
    elif splitter.times is not None:
        splits = splitter.folds(rows, count)[-count:]
    else:
        splits = [
            split for repeat in range(math.ceil(count / 5)) for split in splitter.folds(rows, 5, repeat)
        ][:count]
    if len(splits) < 2:
        raise UserError(
            "The time or group column has too few different values for two splits. Name a finer one."
        )
    return splits
