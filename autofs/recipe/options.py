"""A recipe's plugins, matched with the installed ones: what is fixed, and what the search may choose."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from autofs.errors import UserError, nearest
from autofs.own_code import NO_CODE, OwnCode
from autofs.plugin import Choice, Float, Int, Spec
from autofs.plugin.building import parameter_names
from autofs.plugin.spaces import Space
from autofs.recipe.schema import Recipe
from autofs.scoring.metrics import BUNDLED, bundled
from autofs.terms import TASKS, Role, Task

SECTIONS: dict[Role, str] = {
    "representation": "representations",
    "selector": "selectors",
    "evaluator": "evaluator",
}
_MONOTONE = "monotone_constraints"
_FILLED_BY_CORE = ("cv", "context")


class RecipeError(UserError):
    """A mistake at ``place``, the path of keys that leads to it."""

    def __init__(self, place: tuple[str, ...], message: str) -> None:
        super().__init__(message)
        self.place = place


@dataclass(frozen=True)
class Option:
    """A plugin as a recipe sets it up. ``label`` is its name there, which tells apart two settings of one."""

    label: str
    role: Role
    spec: Spec
    fixed: Mapping[str, Any]
    space: Mapping[str, Space]

    @property
    def first(self) -> dict[str, Any]:
        """The parameters that the search tries first."""
        return {**self.fixed, **{name: space.first for name, space in self.space.items()}}


def resolve(recipe: Recipe) -> Recipe:
    """Check a recipe's plugins, and write out the default ones."""
    recipe.evaluator = recipe.evaluator or {default_evaluator(recipe.data.target, recipe.data.task): {}}
    if recipe.representations is None and recipe.selectors is None:
        recipe = recipe.model_copy(update=default_plugins(recipe))
    recipe.representations, recipe.selectors = recipe.representations or {}, recipe.selectors or {}
    labels = [option.label for role in SECTIONS for option in options_of(recipe, role)]
    place = ("search", "require")
    for name in recipe.search.require:
        if name not in labels and name not in recipe.features:
            raise RecipeError(
                place,
                f"search.require names {name!r}, which the recipe does not list. "
                f"{nearest(name, [*labels, *recipe.features])}",
            )
    if sum(name in recipe.selectors for name in recipe.search.require) > 1:
        raise RecipeError(place, "search.require names two selectors, but a pipeline has at most one.")
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise RecipeError(
            ("selectors", twice[0]), f"The recipe uses the name {twice[0]!r} twice. Rename one."
        )
    metric_of(recipe)
    monotone_names(recipe)
    return recipe


_DEAR_ON_A_PANEL = 5


def names_its_representations(recipe: Recipe) -> bool:
    """Whether it lists some or none of them, and does not have all the default ones."""
    return not {*default_plugins(recipe)["representations"]} <= {*(recipe.representations or ())}


def default_plugins(recipe: Recipe) -> dict[str, dict[str, Any]]:
    """Every plugin that runs unnamed, and needs no horizon or linear evaluator that the recipe lacks.

    A forecast goes without selectors, since its features are screened already, and without the dear plugins that know
    nothing of series.
    """
    registry, has_horizon = recipe.own.registry, recipe.data.horizon is not None

    def takes_part(spec: Spec, role: str) -> bool:
        if has_horizon and not spec.needs_horizon and (role == "selector" or spec.cost > _DEAR_ON_A_PANEL):
            return False
        is_served = (has_horizon or not spec.needs_horizon) and (
            evaluator_of(recipe).is_linear or not spec.is_linear
        )
        return is_served and not (spec.needs_network or spec.only_where_named)

    return {
        SECTIONS[role]: {
            name: {} for name in registry.names(role) if takes_part(registry.plugins[name].spec, role)
        }
        for role in ("representation", "selector")
    }


def default_evaluator(target: str | None, task: str | None) -> str:
    return "clustering" if target is None or task == "clustering" else "lightgbm"


def options_of(recipe: Recipe, role: Role) -> list[Option]:
    section = SECTIONS[role]
    return [
        make_option(role, label, given, (section, label), recipe.own)
        for label, given in getattr(recipe, section).items()
    ]


def evaluator_of(recipe: Recipe) -> Spec:
    ((label, given),) = recipe.evaluator.items()
    return make_option(
        "evaluator", label, {"plugin": given.get("plugin", label)}, ("evaluator", label), recipe.own
    ).spec


def implied_task(recipe: Recipe) -> Task | None:
    """The recipe's task, or the kind that its evaluator or its bundled metric alone serves."""
    name = metric_of(recipe)
    metric = bundled(name) if name and name not in recipe.own.code else None
    tasks = {*evaluator_of(recipe).tasks} & {*(metric.tasks if metric else TASKS)}
    is_regression = tasks == {"regression"} and recipe.data.target is not None
    return recipe.data.task or ("regression" if is_regression else None)


def metric_of(recipe: Recipe) -> str | None:
    """The metric that the recipe asks for, if any."""
    ((label, given),) = recipe.evaluator.items()
    if given.get("metric") is None:
        return None
    if (name := str(given["metric"]).strip()) in recipe.own.code:
        return name
    try:
        if metric := bundled(name):
            return metric.name
        from autofs.scoring.scorers import scorer_names

        if name.lower() not in scorer_names():
            known = [*BUNDLED, *recipe.own.code]
            close = get_close_matches(name, scorer_names(), cutoff=0.8)
            raise UserError(f"There is no metric {name!r}. {nearest(name, [*known, *close])}")
    except UserError as error:
        raise RecipeError(("evaluator", label, "metric"), str(error)) from None
    return name.lower()


def monotone_names(recipe: Recipe) -> list[str]:
    """The features that the evaluator's predictions must only rise, or only fall, with."""
    ((label, given),) = recipe.evaluator.items()
    constraints, place = given.get(_MONOTONE) or {}, ("evaluator", label, _MONOTONE)
    if not isinstance(constraints, dict):
        return []
    for name, direction in constraints.items():
        if direction not in (1, 0, -1) or isinstance(direction, bool):
            raise RecipeError(
                (*place, name), f"{name!r} cannot be {direction!r}: give 1 to rise, or -1 to fall."
            )
    return [name for name, direction in constraints.items() if direction]


def as_fixed(params: Mapping[str, Any]) -> dict[str, Any]:
    """Parameters as a recipe fixes them, where a bare list would be values to choose from."""
    return {
        name: [list(value)] if isinstance(value, list | tuple) else value for name, value in params.items()
    }


def make_option(
    role: Role, label: str, given: Mapping[str, Any], place: tuple[str, ...] = (), own: OwnCode = NO_CODE
) -> Option:
    given = dict(given)
    if role == "evaluator":
        given.pop("metric", None)
    try:
        spec = own.registry.find(str(given.pop("plugin", label)), role).spec
    except UserError as error:
        raise RecipeError(place, str(error)) from None
    fixed, space = dict(spec.params), dict(spec.space)
    for name, value in given.items():
        if name not in spec.space and name not in spec.params:
            _check_parameter(spec, role, name, (*place, name))
        fixed.pop(name, None)
        space.pop(name, None)
        try:
            searched = (
                None
                if name == _MONOTONE and isinstance(value, dict)
                else _space_of(value, spec.space.get(name))
            )
        except (TypeError, ValueError) as error:
            raise RecipeError((*place, name), f"{label}.{name}: {error}.") from None
        _check_numbers(label, value, searched, spec.space.get(name), (*place, name))
        if searched is None:
            fixed[name] = value
        else:
            space[name] = searched
    if role == "selector" and "k" in given:
        _check_sizes(label, space.get("k", Choice([fixed.get("k")])), (*place, "k"))
    return Option(label, role, spec, fixed, space)


def _check_parameter(spec: Spec, role: Role, name: str, place: tuple[str, ...]) -> None:
    try:
        names = parameter_names(spec)
    except Exception:
        # A class that does not import is reported by its first trial, and the run goes on.
        return
    valid = [key for key in names or () if key not in _FILLED_BY_CORE] + ["metric"] * (role == "evaluator")
    if name in _FILLED_BY_CORE or not (name in valid or names is None):
        raise RecipeError(place, f"{spec.name} has no parameter {name!r}. {nearest(name, valid)}")


def _check_numbers(
    label: str, value: Any, searched: Space | None, own: Space | None, place: tuple[str, ...]
) -> None:
    """A parameter that the plugin itself searches over numbers takes numbers, or a word such as auto."""
    values = searched.values if isinstance(searched, Choice) else () if searched else (value,)
    wanted = (int,) if isinstance(own, Int) else (int, float)
    for one in values if isinstance(own, Float) else ():
        if type(one) not in wanted and one not in (None, "auto"):
            kind = "whole number" if isinstance(own, Int) else "number"
            raise RecipeError(place, f"{label}.{place[-1]} takes a {kind}, not {one!r}.")


def _check_sizes(label: str, sizes: Space, place: tuple[str, ...]) -> None:
    values = sizes.values if isinstance(sizes, Choice) else (sizes.low, sizes.high)
    if not all(type(value) is int and value >= 1 for value in values):
        raise RecipeError(place, f"{label}.k is a number of columns: a whole number of at least 1.")


def _space_of(value: Any, own: Space | None) -> Space | None:
    if isinstance(value, list):
        return Choice(value)
    if not (isinstance(value, dict) and value.keys() & {"low", "high"}):
        return None
    for key in value.keys() - {"low", "high", "log"}:
        raise ValueError(f"a range has no key {key!r}; it takes low, high and log")
    low, high, log = value.get("low"), value.get("high"), value.get("log", False)
    if not (isinstance(low, int | float) and isinstance(high, int | float) and isinstance(log, bool)):
        raise ValueError("a range needs numbers for low and high, and true or false for log")
    if isinstance(low, int) and isinstance(high, int) and type(own) is not Float:
        return Int(low, high, log)
    return Float(low, high, log)
