"""Deferred imports, so that listing plugins or printing help loads no heavy library."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_exports(package: str, **modules: str) -> Callable[[str], Any]:
    """Make a package's ``__getattr__``, which imports each name from its module on first use.

    Examples
    --------
    >>> __getattr__ = lazy_exports("json", JSONDecoder="json.decoder")
    >>> __getattr__("JSONDecoder").__name__
    'JSONDecoder'
    """

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(modules[name]), name)

    return find
