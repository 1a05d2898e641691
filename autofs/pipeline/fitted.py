"""One plugin's fitted estimator with its input encoding, and how it is saved without pickle."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from autofs.errors import UserError
from autofs.own_code import NO_CODE, OwnCode
from autofs.pipeline.inputs import Encoder
from autofs.plugin import Spec
from autofs.plugin.building import is_instance, parameters_of
from autofs.registry import installed
from autofs.storage import skops_files

_FILLED = ("context", "cv")


class PluginError(UserError):
    """The file is whole, but a plugin that it names is not here."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """A user's own plugin has their classes and functions in ``code``, and an installed one None.

    An evaluator predicts the positive class above its ``threshold``, or else the likeliest class.
    """

    spec: Spec
    params: Mapping[str, Any]
    encoder: Encoder
    estimator: Any
    code: Mapping[str, Any] | None = field(default=None, repr=False)
    threshold: float | None = None

    def get_state(self) -> dict[str, Any]:
        spec, own = self.spec, self.spec.load()
        state: dict[str, Any] = {"plugin": spec.name, "input": self.encoder.get_state()}
        state |= {} if self.threshold is None else {"threshold": self.threshold}
        if hasattr(own, "get_state"):
            given = parameters_of(spec.estimator, deep=False) if is_instance(spec.estimator) else {}
            params = {name: value for name, value in given.items() if name not in _FILLED} | {**self.params}
            state, needs = state | {"params": params, "state": self.estimator.get_state()}, [own.__name__]
        else:
            estimator = copy.copy(self.estimator)
            for name in vars(estimator).keys() & _FILLED:
                setattr(estimator, name, None)
            state["skops"], needs = skops_files.dump(estimator, spec.name, self.code or {})
        flags = {"needs_time": spec.needs_time, "needs_related": spec.needs_related}
        return state if self.code is None else state | {"needs": needs, "flags": flags}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], supplied: OwnCode = NO_CODE) -> Fitted:
        name, code = state["plugin"], None
        own: Any
        if "needs" in state:
            code = _needed(name, state["needs"], supplied)
            own = code[state["needs"][0]] if "state" in state else None
        else:
            spec, own = _installed(name)
        # The class decides, so a file cannot bring skops in for a plugin that never uses it.
        if hasattr(own, "get_state"):
            estimator = own(**state["params"])
            estimator.set_state(state["state"])
        else:
            estimator = skops_files.load(state["skops"], name, own, code or {})
            if isinstance(own, type) and not isinstance(estimator, own):
                raise TypeError(f"it holds a {type(estimator).__name__} for the plugin {name!r}")
        if code is not None:
            spec = Spec(name, type(estimator), **state["flags"])
        threshold = None if "threshold" not in state else float(state["threshold"])
        return cls(spec, state.get("params", {}), Encoder(**state["input"]), estimator, code, threshold)


def _installed(name: str) -> tuple[Spec, Any]:
    if name not in installed().plugins:
        reason = installed().errors.get(name, "it is not installed")
        raise PluginError(
            f"This pipeline needs the plugin {name!r}, but {reason}. Install it, and try again."
        )
    spec = installed().plugins[name].spec
    try:
        return spec, spec.load()
    except ImportError as error:
        raise PluginError(f"This pipeline needs the plugin {name!r}, which did not load: {error}") from error


def _needed(plugin: str, names: list[str], supplied: OwnCode) -> dict[str, Any]:
    if lacking := ", ".join(name for name in names if name not in supplied.code):
        raise PluginError(
            f"This pipeline's plugin {plugin!r} needs your own {lacking}, and a saved file holds no code. Supply it "
            f"with autofs.load(path, plugins=[{lacking}]), or name the file that defines it with --plugins FILE.py."
        )
    return {name: supplied.code[name] for name in names}
