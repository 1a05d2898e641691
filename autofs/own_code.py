"""Plugins, models and metrics that a user brings with no package."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from autofs.pickling import pickled
from autofs.registry import Plugin, Registry, installed


@dataclass(frozen=True, eq=False)
class OwnCode:
    """``code`` has the user's classes, functions and scorers under the names that recipes and saved files use."""

    plugins: Mapping[str, Plugin] = field(default_factory=dict)
    code: Mapping[str, Any] = field(default_factory=dict)

    @property
    def registry(self) -> Registry:
        """These plugins beside the installed ones."""
        others = installed()
        return Registry({**others.plugins, **self.plugins}, others.errors) if self.plugins else others

    def __reduce__(self) -> tuple[Any, ...]:
        """What a notebook, a script or a lone file defines is sent whole, since a worker may be unable to import it."""
        return (
            (_unpickled, (pickled((self.plugins, self.code), self.code),))
            if self.code or self.plugins
            else (OwnCode, ())
        )

    def __or__(self, other: OwnCode) -> OwnCode:
        return OwnCode({**self.plugins, **other.plugins}, {**self.code, **other.code})


def _unpickled(content: bytes) -> OwnCode:
    return OwnCode(*pickle.loads(content))


NO_CODE = OwnCode()
