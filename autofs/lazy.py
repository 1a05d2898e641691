"""Deferred imports, so that listing plugins or printing help loads no heavy library."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_exports(package: str, **modules: str) -> Callable[[str], Any]:
    """Make a package's ``__getattr__``, which imports each name from its submodule on first use.

    A module outside the package is named as in a relative import, with its dots.

    Examples
    --------
    >>> __getattr__ = lazy_exports("json", JSONDecoder="decoder")
    >>> __getattr__("JSONDecoder").__name__
    'JSONDecoder'
    """

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = modules[name]
        return getattr(import_module(module if module.startswith(".") else f".{module}", package), name)

    return find
