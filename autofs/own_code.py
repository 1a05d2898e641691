"""Plugins, functions, models and metrics that a user brings with no package."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from autofs.pickling import pickled
from autofs.registry import AddedFunction, Plugin, Registry, installed


@dataclass(frozen=True, eq=False)
class OwnCode:
    """``code`` has the user's classes, functions and scorers under the names that recipes and saved files use."""

    plugins: Mapping[str, Plugin] = field(default_factory=dict)
    code: Mapping[str, Any] = field(default_factory=dict)
    functions: Mapping[str, AddedFunction] = field(default_factory=dict)

    @property
    def registry(self) -> Registry:
        """These plugins beside the installed ones."""
        others = installed()
        if not (self.plugins or self.functions):
            return others
        return Registry(
            {**others.plugins, **self.plugins}, others.errors, {**others.functions, **self.functions}
        )

    def add_to_language(self) -> None:
        """Let the formulas of this process call these functions and the installed ones."""
        from autofs.language.functions import add_functions

        add_functions(one.function for one in self.registry.functions.values())

    def __reduce__(self) -> tuple[Any, ...]:
        """What a notebook, a script or a lone file defines is sent whole, since a worker may be unable to import it."""
        parts = (self.plugins, self.code, self.functions)
        return (_unpickled, (pickled(parts, self.code),)) if any(parts) else (OwnCode, ())

    def __or__(self, other: OwnCode) -> OwnCode:
        return OwnCode(
            {**self.plugins, **other.plugins},
            {**self.code, **other.code},
            {**self.functions, **other.functions},
        )


def _unpickled(content: bytes) -> OwnCode:
    return OwnCode(*pickle.loads(content))


NO_CODE = OwnCode()
