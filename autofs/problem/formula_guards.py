"""Checking formulas that users wrote, which may read each other by name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter

from autofs.errors import UserError
from autofs.language.aggregates import AGGREGATES
from autofs.language.lookups import lookups_in, uses_target
from autofs.language.parsing import check_formula, parse_untyped
from autofs.language.printing import formula
from autofs.language.series import SERIES
from autofs.language.tree import Call, Column, Constant, Expression, columns_of, substituted, walk
from autofs.pipeline.fitted_pipeline import tables_of
from autofs.problem.problem import Problem
from autofs.problem.target_transform import MARKS
from autofs.recipe.schema import Recipe
from autofs.terms import Kind

# The file and line of a feature, with its name, to start a message with.
LineOf = Callable[[str], str]
_MOST_PARTS = 100_000


@contextmanager
def located(prefix: str) -> Iterator[None]:
    """Start the message of a mistake in this block with where it was made."""
    try:
        yield
    except UserError as error:
        raise UserError(prefix + str(error)) from None


def in_order(reads: Mapping[str, Iterable[str]], line_of: LineOf) -> list[str]:
    """The features, each after those that it reads."""
    graph = {name: [other for other in others if other in reads] for name, others in reads.items()}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = error.args[1][::-1]
        raise UserError(f"{line_of(circle[0])}It reads itself: {' reads '.join(circle)}.") from None


def check_names(names: Iterable[str], problem: Problem, line_of: LineOf) -> None:
    """SQL engines and spreadsheets ignore letter case in names."""
    data = problem.data
    roles = [data.weight, data.target and data.target.name, *(data.panel.observed if data.panel else ())]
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
    kind: Kind = (
        "category" if check_formula(node, kinds, tables_of(data.database, data.panel)) == "text" else "number"
    )
    for lookup in lookups_in(node):
        if uses_target(lookup):
            _check_target_statistic(lookup, problem)
        elif _calls(lookup, (*SERIES, *AGGREGATES)):
            raise UserError(
                f"{lookup.op} reads all training rows, whose lags and aggregates tell of this row's future."
            )
    return kind


def has_scale(node: Expression) -> bool:
    """Whether it marks the target's scale, or is relative to it."""
    return _calls(node, (*MARKS, "relative"))


def written_out(node: Expression, formulas: Mapping[str, Expression]) -> Expression:
    node = substituted(node, formulas)
    if any(count >= _MOST_PARTS for count, _ in enumerate(walk(node))):
        raise UserError(f"With the features that it reads written out, it has over {_MOST_PARTS:,} parts.")
    return node


def own_formulas(recipe: Recipe, problem: Problem) -> dict[str, str]:
    """A recipe's ``features``, checked against the table, with those that they read written out."""

    def line_of(name: str) -> str:
        return f"{recipe.where('features', name)}{name}: "

    check_names(recipe.features, problem, line_of)
    nodes = {}
    for name, text in recipe.features.items():
        with located(line_of(name)):
            nodes[name] = parse_untyped(text)
    done: dict[str, Expression] = {}
    for name in in_order({name: columns_of(node) for name, node in nodes.items()}, line_of):
        with located(line_of(name)):
            done[name] = written_out(nodes[name], done)
            checked_kind(done[name], problem, {})
            if has_scale(done[name]):
                raise UserError(
                    "The search chooses the target's scale. Set it in a run's features.yaml instead."
                )
    return {name: formula(done[name]) for name in nodes}


def _calls(node: Expression, functions: tuple[str, ...]) -> bool:
    return any(isinstance(part, Call) and part.op in functions for part in walk(node))


def _own_columns(node: Expression) -> Iterator[str]:
    """The columns that it reads in the row itself."""
    if isinstance(node, Column) and not node.table:
        yield node.name
    elif isinstance(node, Call) and node.op not in SERIES:
        for arg in node.args:
            yield from _own_columns(arg)


def _why_unreadable(name: str, problem: Problem) -> str:
    data = problem.data
    if name in data.dropped:
        return f"It reads {name!r}, which data.drop leaves out."
    if data.panel and name != data.weight:
        return f"{name!r} is known only for the past. Read it through a function of series, such as lag."
    role = "weight" if name == data.weight else "target"
    return f"It reads {name!r}, which is the {role}. New rows do not have it."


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
