"""Making a plugin's estimator, whether its spec has a class or a ready estimator to copy."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from autofs.plugin.spec import Spec


def is_instance(estimator: Any) -> bool:
    return hasattr(estimator, "fit") and not isinstance(estimator, type)


def parameters_of(estimator: Any, deep: bool = True) -> dict[str, Any]:
    return estimator.get_params(deep=deep) if hasattr(estimator, "get_params") else dict(vars(estimator))


def parameter_names(spec: Spec) -> list[str] | None:
    """Those that a recipe may set, or None if it takes any."""
    parameters = inspect.signature(spec.load()).parameters
    if any(one.kind is one.VAR_KEYWORD for one in parameters.values()):
        return None
    return [*(parameters_of(spec.estimator) if is_instance(spec.estimator) else parameters)]


def build(spec: Spec, params: Mapping[str, Any], fills: Mapping[str, Callable[[], Any]]) -> Any:
    """``fills`` give what the core knows. A ready estimator gets them only where it has None."""
    # The core's k is the recipe's, held to the number of columns.
    params = {name: value for name, value in params.items() if name != "k" or name not in fills}
    if not is_instance(spec.estimator):
        accepted = inspect.signature(own := spec.load()).parameters
        return own(**{name: fill() for name, fill in fills.items() if name in accepted} | params)
    from sklearn.base import clone

    estimator = clone(spec.estimator, safe=False)
    filled = {
        name: fills[last]()
        for name, value in parameters_of(estimator).items()
        if (last := name.rpartition("__")[2]) in fills
        and (name == "k" or (value is None and last in (name, "random_state")))
    }
    params = filled | params
    if hasattr(estimator, "set_params"):
        return estimator.set_params(**params)
    vars(estimator).update(params)
    return estimator
