"""A package's public class, which is imported on first use so that listing plugins loads no heavy library."""

from collections.abc import Callable
from typing import Any

from autofs.plugin import Spec


def export_class(spec: Spec) -> Callable[[str], Any]:
    """A package's ``__getattr__``, which gives the class that ``spec`` names."""

    def find(name: str) -> Any:
        if not spec.estimator.endswith(f":{name}"):
            raise AttributeError(f"the plugin {spec.name!r} has no attribute {name!r}")
        return spec.load()

    return find
