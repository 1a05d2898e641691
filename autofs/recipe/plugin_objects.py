"""A class, an estimator or a spec from ``use=`` or ``model=``, as a plugin."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from autofs.errors import UserError
from autofs.own_code import OwnCode
from autofs.plugin import Spec, hookimpl
from autofs.plugin.building import is_instance, parameters_of
from autofs.plugin.spec import Input
from autofs.registry import Plugin, declared, installed
from autofs.terms import KINDS, Role, Task

# What a saved pipeline may hold of these needs no supplying.
LIBRARIES = ("sklearn", "numpy", "scipy", "builtins", "lightgbm", "xgboost", "catboost")
_METHODS: dict[Role, str] = {"selector": "get_support", "representation": "transform", "evaluator": "predict"}
_TASKS: dict[str | None, tuple[Task, ...]] = {
    "classifier": ("binary", "multiclass"),
    "regressor": ("regression",),
}
_LINEAR = ("LinearSVC", "LinearSVR", "LinearDiscriminantAnalysis")


def as_plugin(given: Any, taken: OwnCode, table: Input, role: Role | None = None) -> OwnCode:
    """``table`` is the form in which the user gave the rows, and in which their own code gets them."""
    if not (isinstance(given, Spec) or hasattr(given, "fit")):
        raise UserError(
            f"{given!r} is no plugin. Give a plugin's name, a class or estimator with fit, or a Spec."
        )
    estimator = given
    if isinstance(given, Spec):
        estimator = given.load() if isinstance(given.estimator, str) else given.estimator
    if not (role := role or next((r for r, method in _METHODS.items() if hasattr(estimator, method)), None)):
        raise UserError(f"{_title(estimator)} has none of the methods {', '.join(_METHODS.values())}.")
    if isinstance(given, Spec):
        if given.name in taken.registry.plugins:
            raise UserError(f"The plugin name {given.name!r} is taken. Give the Spec another.")
        spec = replace(given, estimator=estimator)
    elif known := _installed(estimator, role):
        return OwnCode({known.spec.name: known})
    else:
        spec = _described(estimator, _free_name(estimator, role, taken), role, table)
    (plugin,) = declared(SimpleNamespace(**{role: hookimpl(lambda: [spec])}), "")
    assert isinstance(plugin, Plugin)
    code = code_in(spec)
    for name in (name for name in code.keys() & taken.code.keys() if code[name] is not taken.code[name]):
        raise UserError(f"Two classes or functions are named {name}, so they could not be saved. Rename one.")
    return OwnCode({spec.name: plugin}, code)


def code_in(given: Any) -> dict[str, Any]:
    """The user's own classes and functions that it is made of, by name."""
    estimator = given
    if isinstance(given, Spec):
        estimator = given.load() if isinstance(given.estimator, str) else given.estimator
    code: dict[str, Any] = {}
    for part in _parts(estimator):
        named = part if inspect.isclass(part) or inspect.isfunction(part) else type(part)
        if callable(part) or hasattr(part, "fit"):
            is_own = (named.__module__ or "").partition(".")[0] not in LIBRARIES
            if is_own and code.setdefault(named.__name__, named) is not named:
                raise UserError(
                    f"Two functions are named {named.__name__}, so they could not be saved. Name each."
                )
    return code


def _parts(estimator: Any) -> Iterator[Any]:
    yield estimator
    yield from parameters_of(estimator).values() if is_instance(estimator) else ()


def _title(estimator: Any) -> str:
    return (type(estimator) if is_instance(estimator) else estimator).__name__


def _free_name(estimator: Any, role: Role, taken: OwnCode) -> str:
    """The class's name in snake case. A pipeline has its last step's, and a function's transformer the function's."""
    last = estimator.steps[-1][1] if is_instance(estimator) and hasattr(estimator, "steps") else estimator
    title = getattr(getattr(last, "func", None), "__name__", None) or _title(last)
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", title).lower()
    name = re.sub(r"[^a-z0-9_]|^[^a-z]+", "", words) or role
    names = (name, *(f"{name}_{number}" for number in range(2, len(taken.plugins) + 4)))
    return next(one for one in names if one not in taken.registry.plugins)


def _installed(estimator: Any, role: Role) -> Plugin | None:
    """The installed plugin of this very class, with an estimator's own settings fixed."""
    own = type(estimator) if is_instance(estimator) else estimator
    for plugin in installed().plugins.values():
        spec = plugin.spec
        is_alike = plugin.role == role and str(spec.estimator).endswith(f":{own.__name__}")
        if is_alike and not own.__module__.startswith("sklearn") and spec.load() is own:
            defaults = inspect.signature(own).parameters
            values = parameters_of(estimator, deep=False) if is_instance(estimator) else {}
            changed = {
                n: value for n, value in values.items() if n in defaults and value != defaults[n].default
            }
            space = {name: values for name, values in spec.space.items() if name not in changed}
            return replace(plugin, spec=replace(spec, params={**spec.params, **changed}, space=space))
    return None


def _described(estimator: Any, name: str, role: Role, table: Input) -> Spec:
    """The spec that scikit-learn's tags, and the estimator's parts, call for."""
    from sklearn.utils import Tags, TargetTags, get_tags

    from autofs.plugin import FrameTransformer

    sample, tags = estimator, Tags(None, TargetTags(required=False))
    with suppress(AttributeError, TypeError):
        sample = estimator if is_instance(estimator) else estimator()
        tags = get_tags(sample)
    parts = [part for part in _parts(sample) if hasattr(part, "fit")]
    # What picks columns, or runs the user's functions, expects the user's table.
    picks = any(hasattr(part, "transformers") or hasattr(part, "func") for part in parts)
    picks |= is_instance(sample) and bool(parameters_of(sample).get("cat_features"))
    takes_labels = (tags.input_tags.categorical or tags.input_tags.string) and not tags.input_tags.allow_nan
    is_own = bool(code_in(sample)) and (role == "representation" or len(parts) > 1)
    if table == "frame" and not code_in(sample):
        # Parts of scikit-learn, such as make_column_selector, take no polars.
        table = "pandas"
    spec = Spec(name, estimator, needs_target=tags.target_tags.required)
    if role == "selector":
        k = getattr(sample, "k", None) if is_instance(estimator) else None
        return replace(spec, params={"k": k} if type(k) is int else {})
    if role == "evaluator":
        form = (
            table if picks or is_own or takes_labels else "codes" if tags.input_tags.allow_nan else "one_hot"
        )
        tasks = _TASKS.get(tags.estimator_type, ("binary", "multiclass", "regression"))
        if tags.estimator_type == "classifier" and not hasattr(sample, "predict_proba"):
            from sklearn.calibration import CalibratedClassifierCV

            spec = replace(spec, estimator=CalibratedClassifierCV(sample, cv=3, ensemble=False))
        return replace(spec, input=form, tasks=tasks, needs_target=True, is_linear=_is_linear(sample))
    if isinstance(sample, FrameTransformer):
        return replace(spec, input="frame")
    if picks or is_own:
        learns_nothing = not tags.requires_fit and table != "codes"
        return replace(spec, input=table, kinds=KINDS, learns_nothing=learns_nothing)
    if tags.input_tags.categorical and type(sample).__name__.endswith("Encoder"):
        return replace(spec, input="pandas", kinds=("category",))
    return replace(spec, input="unscaled" if len(parts) > 1 else "matrix", kinds=("number", "boolean"))


def _is_linear(model: Any) -> bool:
    last = model.steps[-1][1] if hasattr(model, "steps") else model
    return type(last).__module__.startswith("sklearn.linear_model") or type(last).__name__ in _LINEAR
