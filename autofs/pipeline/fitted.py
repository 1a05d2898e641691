"""One plugin's fitted estimator with its input encoding, and how it is saved without pickle."""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from autofs.errors import UserError
from autofs.pipeline.archive import check_size
from autofs.pipeline.inputs import Encoder
from autofs.plugin import Spec
from autofs.registry import installed


class PluginError(UserError):
    """The file is whole, but a plugin that it names is not here."""


@dataclass(frozen=True, eq=False)
class Fitted:
    spec: Spec
    params: Mapping[str, Any]
    encoder: Encoder
    estimator: Any

    def get_state(self) -> dict[str, Any]:
        state = {"plugin": self.spec.name, "input": self.encoder.get_state()}
        if hasattr(self.spec.load(), "get_state"):
            return {**state, "params": self.params, "state": self.estimator.get_state()}
        from skops.io import dumps

        estimator = copy.copy(self.estimator)
        for name in ("context", "cv"):
            if name in vars(estimator):
                setattr(estimator, name, None)
        content = dumps(estimator)
        _trusted_types(content, self.spec)
        return {**state, "skops": content}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Fitted:
        name = state["plugin"]
        if name not in installed().plugins:
            reason = installed().errors.get(name, "it is not installed")
            raise PluginError(
                f"This pipeline needs the plugin {name!r}, but {reason}. Install it, and try again."
            )
        spec = installed().plugins[name].spec
        try:
            own = spec.load()
        except ImportError as error:
            raise PluginError(
                f"This pipeline needs the plugin {name!r}, which did not load: {error}"
            ) from error
        # The class decides, so a file cannot bring skops in for a plugin that never uses it.
        if not hasattr(own, "get_state"):
            from skops.io import loads

            check_size(state["skops"])
            estimator = loads(state["skops"], trusted=_trusted_types(state["skops"], spec))
            if isinstance(own, type) and not isinstance(estimator, own):
                raise TypeError(f"it holds a {type(estimator).__name__} for the plugin {name!r}")
        else:
            estimator = own(**state["params"])
            estimator.set_state(state["state"])
        return cls(spec, state.get("params", {}), Encoder(**state["input"]), estimator)


def _trusted_types(content: bytes, spec: Spec) -> list[str]:
    """The types beyond skops's own list that a dump holds, if all are estimators of the plugin's package."""
    from skops.io import get_untrusted_types

    own = spec.load()
    names = get_untrusted_types(data=content)
    for name in names:
        module, _, attribute = name.rpartition(".")
        # Looked up and never imported, so the file cannot make any module run.
        found = getattr(sys.modules.get(module), attribute, None)
        is_estimator = inspect.isclass(found) and hasattr(found, "get_params")
        related = module.split(".")[0] in ("sklearn", own.__module__.split(".")[0])
        if not (found is own or (is_estimator and related) or name in _PLAIN_DATA):
            raise UserError(
                f"The plugin {spec.name!r} holds a {name}, which cannot be saved or loaded safely. "
                "Give its class get_state() and set_state()."
            )
    return names


# Containers of numbers that scikit-learn's own estimators keep.
_PLAIN_DATA = (
    "numpy.dtype",
    "scipy.interpolate._bsplines.BSpline",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.tree._tree.Tree",
)
