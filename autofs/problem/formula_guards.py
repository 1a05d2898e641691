"""Checking formulas that users wrote, which may read each other by name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping

import polars as pl

from autofs.errors import UserError, nearest
from autofs.features.graph import FeatureGraph, located
from autofs.language.functions import BUNDLED, added_in, calls_in, role_of
from autofs.language.lookups import lookups_in, uses_target
from autofs.language.parsing import aggregate, check_formula, parse_untyped
from autofs.language.printing import formula
from autofs.language.tree import Call, Column, Constant, Expression, call, walk
from autofs.problem.problem import Problem
from autofs.recipe.schema import Recipe
from autofs.terms import Kind

# The file and line of a feature, with its name, to start a message with.
LineOf = Callable[[str], str]
_KINDS: dict[object, Kind] = {pl.String: "category", pl.Datetime: "datetime"}


def check_names(names: Iterable[str], problem: Problem, line_of: LineOf) -> None:
    """SQL engines and spreadsheets ignore letter case in names."""
    data = problem.data
    roles = [data.weight, data.target and data.target.name, *data.sources.past_only]
    taken = {name.casefold() for name in (*data.table.schema.kinds, *roles) if name}
    for name in names:
        if name.casefold() in taken or not name.strip():
            raise UserError(f"{line_of(name)}A column or another feature has this name. Give it its own.")
        taken.add(name.casefold())


def checked_kind(node: Expression, problem: Problem, earlier: Mapping[str, Kind]) -> Kind:
    """The kind of a formula's values, if it can be computed honestly from the table and the ``earlier`` features."""
    data = problem.data
    kinds = data.table.schema.kinds | {**earlier}
    for name in _own_columns(node):
        if name in data.columns and name not in kinds:
            raise UserError(_why_unreadable(name, problem))
    for name in (name for name in added_in([node]) if name not in problem.own.registry.functions):
        raise UserError(
            f"There is no function {name!r}. {nearest(name, [*BUNDLED, *problem.own.registry.functions])}"
        )
    try:
        kind: Kind = "category" if check_formula(node, kinds, data.sources.kinds) == "text" else "number"
    except UserError as error:
        past_target = Column(str(problem.context.target), data.sources.past_name or "")
        if problem.context.classes and past_target in walk(node) and "text" in str(error):
            raise UserError(f"{error} A class is a text, whose rate is {_earlier_mean(problem)}.") from None
        raise
    data.sources.check(node)
    for lookup in lookups_in(node):
        if uses_target(lookup):
            _check_target_statistic(lookup, problem)
        elif any(calls_in([lookup], "series", "aggregate")):
            raise UserError(
                f"{lookup.op} reads all training rows, whose lags and aggregates tell of this row's future."
            )
    return kind


def check_proposal(node: Expression, problem: Problem, extracted: Mapping[str, Kind]) -> None:
    """A plugin's formula that came as text gets the guards of a user's, and may read only what a generator may."""
    checked_kind(node, problem, extracted)
    if has_scale(node):
        raise UserError("The search chooses the target's scale.")
    for name in {*_own_columns(node)} & {*problem.data.dropped, *problem.withheld}:
        raise UserError(f"It reads {name!r}, which no feature may.")


def has_scale(node: Expression) -> bool:
    """Whether it marks the target's scale, or is relative to it."""
    return any(calls_in([node], "scale"))


def own_formulas(recipe: Recipe, problem: Problem) -> dict[str, str]:
    """A recipe's ``features``, checked against the table, with those that they read written out."""

    def line_of(name: str) -> str:
        return f"{recipe.where('features', name)}{name}: "

    check_names(recipe.features, problem, line_of)
    nodes = FeatureGraph.read(recipe.features, list(recipe.features), line_of).written_out
    for name in recipe.features:
        with located(line_of(name)):
            checked_kind(node := nodes.get(name, Column(name)), problem, {})
            if has_scale(node):
                raise UserError(
                    "The search chooses the target's scale. Set it in a run's features.yaml instead."
                )
    return {name: formula(node) for name, node in nodes.items()}


def baseline_of(recipe: Recipe, problem: Problem) -> Expression | None:
    """It may read a dropped column, such as the score that is used today."""
    if recipe.data.baseline is None:
        return None
    data = problem.data
    aside = data.set_aside.schema if data.set_aside.height == data.table.frame.height else {}
    kinds: dict[str, Kind] = {name: _KINDS.get(dtype.base_type(), "number") for name, dtype in aside.items()}
    with located(f"{recipe.where('data', 'baseline')}In data.baseline: "):
        kind = checked_kind(node := parse_untyped(recipe.data.baseline), problem, kinds)
        if data.task == "clustering" or (data.task == "regression" and kind != "number") or has_scale(node):
            raise UserError(
                "It must give a prediction of the target, or for classes any value that sorts them."
            )
    return node


def _own_columns(node: Expression) -> Iterator[str]:
    """The columns that it reads in the row itself."""
    if isinstance(node, Column) and not node.table:
        yield node.name
    elif isinstance(node, Call) and role_of(node) != "series":
        for arg in node.args:
            yield from _own_columns(arg)


def _why_unreadable(name: str, problem: Problem) -> str:
    data = problem.data
    if name in data.dropped:
        return f"It reads {name!r}, which data.drop leaves out."
    if data.sources.panel and name != data.weight:
        return f"{name!r} is known only for the past. Read it through a function of series, such as lag."
    role = "weight" if name == data.weight else "target"
    is_in_past = role == "target" and data.sources.past_name
    earlier = f" Earlier rows do, as in {_earlier_mean(problem)}." if is_in_past else ""
    return f"It reads {name!r}, which is the {role}. New rows do not have it.{earlier}"


def _earlier_mean(problem: Problem) -> str:
    column, classes = (
        Column(str(problem.context.target), str(problem.data.sources.past_name)),
        problem.context.classes,
    )
    return formula(
        aggregate("mean", call("equal", column, Constant(classes[-1])) if classes else column, "last 5")
    )


def _check_target_statistic(lookup: Call, problem: Problem) -> None:
    classes = problem.context.classes
    if problem.data.task == "clustering":
        raise UserError(f"{lookup.op} needs a target.")
    if problem.refits_sample:
        raise UserError(
            f"{lookup.op} learns from the target, and a panel this large is refitted on a sample."
        )
    if lookup.op == "target_mean_by" and len(classes) > 2:
        raise UserError("target_mean_by needs a number or two classes. Use target_rate_by('CLASS', ...).")
    if isinstance(label := lookup.args[0], Constant) and str(label.value) not in classes:
        raise UserError(f"The target has no class {label.value!r}.")
